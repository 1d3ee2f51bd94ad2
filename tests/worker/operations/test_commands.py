"""`send`, `tail` and `state`."""

import json
import threading
import tracemalloc

import numpy as np
import pytest

from statecast.broker.ports import free_port
from statecast.cli import tail
from statecast.operations import latest
from statecast.operations.state_view import write_npz
from tests.support.pipeline import Message, eventually
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def stopped(pipeline):
    worker = ThreadWorker(pipeline)
    pipeline.feed(30)
    pipeline.drain()
    worker.stop()
    return pipeline


def test_a_sent_file_comes_out_of_tail_as_its_forecasts(new_pipeline, statecast, model):
    pipeline = new_pipeline(partitions=4)
    config, data = pipeline.config_file(), pipeline.directory / "plant.csv"
    messages = [Message.of(sensor, step, ("temp", "rpm")) for step in range(20) for sensor in ("pump", "fan")]
    rows = [f"2026-03-01 {one.step:02}:00,{one.sensor},{one.values['temp']},{one.values['rpm']}" for one in messages]
    data.write_text("\n".join(["time,sensor,temp,rpm", *rows]))

    code, out, _ = statecast("send", data, "--config", config)
    assert (code, out) == (0, f"Sent 80 readings of 4 series to {pipeline.input}, in 40 messages.\n")
    sent = [pair for batch in pipeline.batches(pipeline.input) for pair in zip(batch.keys, batch.values, strict=True)]
    assert all(key.decode() == json.loads(value)["sensor"] for key, value in sent)
    code, _, error = statecast("tail", "--config", config, "--no-follow")
    assert (code, "a worker creates it" in error) == (2, True)

    ThreadWorker(pipeline)
    pipeline.drain()
    tail = ("tail", "--config", config, "--no-follow", "--from-beginning")
    assert compare(objects(statecast(*tail, "--json")[1]), Undisturbed(model).forecast(messages)) == EXACT
    lines = statecast(*tail, "--sensor", "fan")[1].splitlines()
    assert len(lines) == 40
    assert lines[0].startswith("2026-03-01T00:00:00Z  fan  temp  next ")
    assert lines[0].endswith("in 6 steps  (warming up)")


def test_tail_waits_for_its_topic_and_follows_until_it_is_stopped(pipeline, statecast, monkeypatch):
    stop, shown = threading.Event(), []

    def describe(value):
        shown.append(value)
        if len(shown) == 6:
            stop.set()
        return "a forecast"

    monkeypatch.setattr(tail, "stop_event", lambda: stop)
    monkeypatch.setattr(tail, "say", lambda _: (ThreadWorker(pipeline), pipeline.feed(1)))
    monkeypatch.setattr("statecast.operations.tail.describe", describe)
    assert statecast("tail", "--config", pipeline.config_file())[:2] == (0, "a forecast\n" * 6)


@pytest.mark.parametrize("command", ["send", "tail"])
def test_an_unreachable_broker_is_named_in_the_last_line(pipeline, statecast, command):
    address, data = f"127.0.0.1:{free_port()}", pipeline.directory / "one.csv"
    data.write_text("time,value\n2026-03-01 00:00,1\n2026-03-01 01:00,2\n")
    config = pipeline.config_file(kafka={"bootstrap_servers": address, "transaction_timeout": "1s"})
    code, out, error = statecast(command, *[data] * (command == "send"), "--config", config)
    assert (code, out, error.count("error")) == (1, "", 1)
    assert error.splitlines()[-1].startswith(f"error: no Kafka broker answers at {address}")


def test_list_show_and_export_give_the_checkpointed_states(stopped, statecast, model):
    config, file = ("--config", stopped.config_file()), stopped.directory / "states.npz"
    undisturbed = Undisturbed(model)
    undisturbed.forecast(stopped.sent)

    _, table, note = statecast("state", "list", *config)
    assert table.splitlines()[1].split("\t") == [
        "s0",
        "value",
        "2026-03-02T05:00:00Z",
        "30",
        "0",
        "87",
        model.fingerprint,
    ]
    assert note == "6 series on 2 partitions; a restart would replay 0 offsets.\n"
    assert [one["sensor"] for one in objects(statecast("state", "list", "--json", *config)[1])] == stopped.sensors

    (shown,) = objects(statecast("state", "show", "s5", "--json", *config)[1])
    assert (shown["last_value"], shown["warm"]) == (stopped.sent[-1].values["value"], True)
    assert str(shown["last_value"]) in statecast("state", "show", "s5", *config)[1]
    code, _, error = statecast("state", "show", "s", *config)
    assert (code, "has no state for 's'" in error) == (2, True)

    assert statecast("state", "export", "--out", file, *config)[0] == 0
    with np.load(file) as arrays:
        assert arrays["sensor"].tolist() == stopped.sensors
        lstm = np.stack([arrays["h"], arrays["c"]], 2).reshape(6, -1)
    expected = np.concatenate([undisturbed.states[sensor, "value"].network["lstm"] for sensor in stopped.sensors])
    np.testing.assert_allclose(lstm, expected, atol=1e-5)
    assert objects(statecast("state", "export", *config)[1])[-1] == shown


def test_there_is_nothing_to_list_or_reset_before_a_worker_has_run(pipeline, statecast):
    config = "--config", pipeline.config_file()
    assert statecast("state", "list", "--json", *config)[:2] == statecast("state", "export", *config)[:2] == (0, "")
    assert statecast("state", "reset", "--yes", *config)[:2] == (0, f"Deleted 0 records from {pipeline.name}-state.\n")


def test_reset_refuses_a_live_group_asks_first_and_then_starts_over(pipeline, statecast, model):
    reset = "state", "reset", "--config", pipeline.config_file()
    worker = ThreadWorker(pipeline)
    pipeline.feed(5)
    pipeline.drain()
    code, _, error = statecast(*reset, "--yes")
    assert (code, "has 1 live member: stop every worker" in error) == (1, True)
    worker.stop()
    eventually(lambda: pipeline.cluster.group_size() == 0)

    for answer in ("n\n", ""):
        code, _, error = statecast(*reset, answer=answer)
        assert (code, "publish its forecasts again" in error) == (1, True)
    assert len(pipeline.stored().states) == 6
    assert statecast(*reset, answer="y\n")[0] == 0
    assert (pipeline.stored().states, pipeline.stored().markers, pipeline.offsets()) == ([], {}, {})

    ThreadWorker(pipeline)
    pipeline.drain()
    assert compare(pipeline.published(), Undisturbed(model).forecast(pipeline.sent)) == EXACT._replace(repeated=30)


def test_resetting_one_sensor_leaves_the_others_and_repeats_nothing(stopped, statecast, model):
    undisturbed = Undisturbed(model)
    expected = undisturbed.forecast(stopped.sent)
    assert statecast("state", "reset", "--sensor", "s1", "--yes", "--config", stopped.config_file())[0] == 0
    del undisturbed.states["s1", "value"]
    expected += undisturbed.forecast(stopped.feed(5))
    ThreadWorker(stopped)
    stopped.drain()
    assert compare(stopped.published(), expected) == EXACT


def test_tail_finds_the_latest_few_of_a_quiet_sensor_and_of_a_busy_one(pipeline, statecast, monkeypatch):
    monkeypatch.setattr(latest, "_FIRST_OFFSETS", 5)
    pipeline.feed(3, ["quiet0"])
    pipeline.feed(100)
    ThreadWorker(pipeline)
    pipeline.drain()
    command = "tail", "--config", pipeline.config_file(), "--no-follow", "--json", "--sensor"
    for sensor in ("quiet0", "s1"):
        published = [one for one in pipeline.published() if one["sensor"] == sensor]
        assert objects(statecast(*command, sensor)[1]) == published[-latest.FEW :]
    code, out, note = statecast(*command, "nobody")
    assert (code, out, "holds no forecast of 'nobody'" in note) == (0, "", True)


def test_one_long_name_does_not_widen_an_export_and_readers_get_what_they_did(tmp_path):
    names = np.array(["é" * 1024, *map(str, range(10_000))], object)  # 41 MB at one width
    tracemalloc.start()
    with (tmp_path / "states.npz").open("wb") as file:
        write_npz(file, {"sensor": names, "offset": np.arange(len(names)), "none": names[:0]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16e6
    assert (tmp_path / "states.npz").stat().st_size < 5e5
    with np.load(tmp_path / "states.npz") as arrays:
        assert (arrays["sensor"].dtype, arrays["sensor"].tolist()) == ("<U1024", names.tolist())
        assert (arrays["offset"][-1], arrays["none"].shape) == (10_000, (0,))
