"""`trace` beside a real worker."""

import numpy as np
import pandas as pd

import statecast as api
from statecast_models.serving import folder
from tests.support.inside import with_peepholes
from tests.support.threads import ThreadWorker


def test_the_last_step_of_a_trace_is_the_state_that_a_worker_checkpoints(pipeline, statecast):
    path, file = pipeline.directory / "peepholes", pipeline.directory / "states.npz"
    folder.save(with_peepholes(layers=2, activation="softsign"), path)
    worker = ThreadWorker(pipeline, model={"path": str(path)})
    pipeline.feed(40, ["s0", "s1", "s2"])
    pipeline.feed(9, ["s0"])
    pipeline.feed(20, ["s0", "s1"])
    pipeline.drain()
    worker.stop()
    config = pipeline.config_file(model={"path": str(path)})
    assert statecast("state", "export", "--config", config, "--out", file)[0] == 0

    frame = pd.DataFrame({"sensor": one.sensor, "time": one.time, **one.values} for one in pipeline.sent)
    traced = api.load(path).trace(frame)
    assert traced["length"].tolist() == [69, 69, 40]
    with np.load(file) as saved:
        order = np.argsort(saved["sensor"])
        assert saved["sensor"][order].tolist() == traced["sensor"].tolist()
        for layer in range(2):
            for part in "hc":
                last = traced[f"lstm_{layer}/{part}"][np.arange(3), traced["length"] - 1]
                assert np.abs(last).max() > 0.05
                np.testing.assert_allclose(last, saved[part][order, layer], rtol=1e-5, atol=1e-5)
