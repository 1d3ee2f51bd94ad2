"""One suite for both back ends: `test_jax.py` runs it again under KERAS_BACKEND=jax, where TensorFlow is absent."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.resume import ResumeFile
from statecast_models.training.tensorboard import EventLog
from statecast_models.training.trained_batches import Batch
from tests.support.models import table
from tests.support.training import Counting


@pytest.fixture(scope="module")
def backend():
    return Counting()


def fitted(backend, progress, out, resume=False, log=None, **settings):
    from statecast_models.training.fit import fit
    from statecast_models.training.trained_objective import TrainedObjective

    recipe = Recipe(**{"horizon": 2, "units": 4, "updates": 20, "peepholes": True} | settings)
    random = np.random.default_rng(0)
    plan = make_plan(
        table(random.normal(size=100).round(3)), recipe, None, None
    )  # noise, which is soon learned by heart
    lessons = TrainedObjective(plan, plan.spec, backend, random)
    return fit(plan, lessons, backend, random, progress, ResumeFile(plan, out, resume=resume), log)


def test_an_update_sends_its_batch_and_fetches_nothing_even_while_it_logs(backend, tmp_path):
    counts, log = [], EventLog(tmp_path / "logs", None)
    fitted(backend, lambda *_: counts.append((backend.sent, backend.fetched)), tmp_path / "model", log=log)
    sent, fetched = np.diff(counts, axis=0).T
    assert set(sent) == {len(Batch._fields) + 2}  # the dropout mask and the learning rate
    assert (np.flatnonzero(fetched) + 2).tolist() == [10, 20]  # the validations
    events = EventAccumulator(str(tmp_path / "logs"), {"histograms": 0}).Reload()
    assert [one.step for one in events.Histograms("lstm_0/peephole_forget")] == [0, 10, 20]


def test_a_run_that_stops_early_resumes_to_the_same_end_from_before_and_after_that_end(backend, tmp_path):
    def interrupt(update, _):
        if update == 45:
            raise KeyboardInterrupt

    rough = {"learning_rate": 0.1, "updates": 200}
    whole = fitted(backend, lambda *_: None, tmp_path / "whole", **rough)
    assert 45 < whole.updates < 200
    with pytest.raises(KeyboardInterrupt):
        fitted(backend, interrupt, tmp_path / "model", **rough)
    for _ in range(2):
        resumed = fitted(backend, lambda *_: None, tmp_path / "model", resume=True, **rough)
        np.testing.assert_equal(vars(resumed), vars(whole))


def test_a_stored_resume_file_goes_on(backend, tmp_path):
    """It was written after update 10. A new format gets a new file, and this one never changes."""
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "resume" / "v1.resume.npz", tmp_path)
    updates = []
    resumed = fitted(backend, lambda update, _: updates.append(update), tmp_path / "v1", resume=True)
    assert updates == list(range(11, 21))
    for name, weight in fitted(backend, lambda *_: None, tmp_path / "whole").weights.items():
        np.testing.assert_allclose(resumed.weights[name], weight, atol=2e-4)
