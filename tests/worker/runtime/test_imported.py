"""Imported models on real Kafka, in real processes."""

import json

import numpy as np
import pandas as pd

import statecast as api
from tests.models.importers import networks
from tests.models.importers.networks import FIELDS, WINDOW
from tests.support.pipeline import Message
from tests.support.processes import WorkerProcess
from tests.support.verdict import EXACT, compare
from tests.worker.runtime.test_signals import QUICK_EVICTION, kill_between_checkpoints

SCALER = {"min": 15, "max": 55}


def frame_of(messages):
    return pd.DataFrame({"sensor": one.sensor, "time": one.time, **one.values} for one in messages)


def imported(pipeline, network, **settings):
    source = networks.saved(network, pipeline.directory / "network.keras")
    model = api.import_model(source, step="1h", scaler=SCALER, **settings)
    model.save(pipeline.config.model.path)
    return model


def published(pipeline, sensor, field):
    return [one for one in pipeline.published() if (one["sensor"], one["field"]) == (sensor, field)]


def shown(statecast, pipeline, sensor):
    code, out, _ = statecast("state", "show", sensor, "--config", pipeline.config_file(), "--json")
    assert code == 0
    return json.loads(out)


def test_a_stateful_network_goes_on_after_a_kill_as_keras_does_without_one(pipeline, statecast):
    model = imported(pipeline, networks.stateful())
    second = kill_between_checkpoints(pipeline)
    assert second.metric("replayed_messages_total") >= 60
    frame = frame_of(pipeline.sent)
    for sensor, own in frame.groupby("sensor"):
        expected = networks.carried(networks.stateful(), (own[["value"]].to_numpy() - 15) / 40)
        made = np.array([one["forecast"] for one in published(pipeline, sensor, "value")])
        np.testing.assert_allclose((made - 15) / 40, expected, rtol=0, atol=1e-5)

    second.terminate()
    assert second.wait() == 0
    state, traced = shown(statecast, pipeline, "s0"), model.trace(frame, only="s0")
    assert (state["readings"], state["warm"], state["c"][1]) == (50, True, [None] * 6)
    for name, saved in (("lstm_0/h", state["h"][0]), ("lstm_0/c", state["c"][0]), ("gru_0/h", state["h"][1][:4])):
        np.testing.assert_allclose(traced[name][0, -1], saved, atol=1e-6)


def test_a_multivariate_window_network_is_killed_between_the_fields_of_a_step(pipeline, statecast):
    def singly(steps, fields=(*FIELDS, "spare")):
        return [Message.of(one, step, [field]) for step in steps for field in fields for one in pipeline.sensors]

    sample = frame_of(Message.of("old", step, FIELDS) for step in range(60))
    imported(pipeline, networks.windowed(), data=sample, fields=FIELDS, targets=("load", "temp"))
    settings = {"kafka": QUICK_EVICTION | {"instance_id": "pod-0"}, "checkpoint": {"max_replay_offsets": 120}}
    pipeline.send(singly(range(10)) + singly([10], FIELDS[:1]))
    first = WorkerProcess(pipeline, **settings)
    pipeline.drain()
    pipeline.wait(lambda: pipeline.to_replay() == 0)
    assert first.metric("readings_skipped_total", reason="other_field") == 60
    pipeline.send(singly([10], FIELDS[1:]) + singly([11, 14]) + singly([15], FIELDS[1:]))
    pipeline.drain()
    first.crash()
    assert pipeline.to_replay() == 72
    pipeline.send(singly(range(16, 26)))
    second = WorkerProcess(pipeline, **settings)
    pipeline.drain()

    file = pipeline.directory / "readings.jsonl"
    file.write_bytes(b"\n".join(message.encode() for message in pipeline.sent))
    printed = [json.loads(line) for line in statecast("forecast", pipeline.config.model.path, file)[1].splitlines()]
    assert len(printed) == 24 * 6 * 2
    assert printed[0]["quantiles"].keys() == {"0.1", "0.9"}
    assert compare(pipeline.published(), printed) == EXACT

    second.terminate()
    assert second.wait() == 0
    state = shown(statecast, pipeline, "s0")
    assert (state["field"], state["readings"], state["warm"]) == ("*", 24, True)
    assert state["window"] == [list(Message.of("s0", step, FIELDS).values.values()) for step in range(26 - WINDOW, 26)]
    assert ", ".join(map(str, state["last_value"])) in statecast("state", "show", "s0", "-c", pipeline.config_file())[1]
