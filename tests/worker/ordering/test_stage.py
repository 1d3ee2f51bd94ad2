"""The stage in real workers, on Kafka."""

import json
import random
import time
from collections import Counter

import pytest

from statecast.kafka.client import Outgoing
from statecast.recovery.ordered import stage_topic
from statecast.runtime import budget
from statecast_models.core.clock import format_time
from statecast_models.serving import folder, shipped
from tests.support import ordered, poison
from tests.support.models import START
from tests.support.pipeline import Message, eventually
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare

STEPS = {"flow": 10, "tank": 300, "meter": 900}
NESTED = {"paths": {"sensor": "device.id", "time": "at", "values": "data"}, "rekey": True, "lateness": 3}


def plant(seed, count=120):
    """In the order of their arrival: one reading in fifty is two steps late, and so are a first and a last one."""
    rng, sent = random.Random(seed), []
    for sensor, step in STEPS.items():
        for n in range(count):
            is_late = rng.random() < 0.02 or (sensor, n) in (("tank", 0), ("flow", 1), ("meter", count - 2))
            message = {"device": {"id": sensor}, "at": START // 10**6 + n * step, "data": {"v": 20 + rng.random()}}
            sent.append(((n + 2.5 * is_late) * step, json.dumps(message).encode()))
    return [message for _, message in sorted(sent)]


def scatter(pipeline, values, seed=0):
    """With no keys, each on any partition."""
    rng = random.Random(seed)
    places = [rng.randrange(pipeline.partitions) for _ in values]
    parts = {n: [one for one, own in zip(values, places, strict=True) if own == n] for n in set(places)}
    pipeline._writer.write([Outgoing(pipeline.input, n, [None] * len(some), some) for n, some in parts.items()])


@pytest.mark.parametrize(("partitions", "is_live"), [(1, False), (3, False), (3, True)])
def test_each_reading_of_an_unkeyed_late_topic_is_forecast_on_its_own_step(new_pipeline, partitions, is_live):
    pipeline, sent = new_pipeline(partitions=partitions, model={"path": None}, input=NESTED).create_input(), plant(1)
    if is_live:
        pipeline.wait(ThreadWorker(pipeline).is_ready)
        for start in range(0, len(sent), 6):
            scatter(pipeline, sent[start : start + 6], start)
            time.sleep(0.03)
    else:
        scatter(pipeline, sent)
        ThreadWorker(pipeline)
    pipeline.wait(lambda: pipeline.workers[0].metric("forecasts_total") >= len(sent))
    for sensor, step in STEPS.items():
        own = [(one["origin"], one["step_seconds"]) for one in pipeline.published() if one["sensor"] == sensor]
        assert own == [(format_time(START + n * step * 10**6), step) for n in range(120)]


@pytest.mark.both_clients
def test_what_waits_outlives_a_crash_and_what_is_too_late_or_unreadable_is_told(
    new_pipeline, model, caplog, monkeypatch
):
    poison.plant(monkeypatch.setattr)
    pipeline = new_pipeline(input={"lateness": "3h"}).create_input()
    worker, steps = ThreadWorker(pipeline), [*range(8), 9, 10]
    pipeline.send([Message.of(sensor, step) for step in steps for sensor in ("s0", "s1")])
    pipeline.write([b"not json", poison.message(poison.STAGES[0], Message.of("s0", 11))])
    ordered.drain(pipeline)
    pipeline.wait(lambda: worker.metric("ordering_waiting_readings") == 4)
    assert len(pipeline.published()) == 16
    worker.crash()

    pipeline.send([Message.of("s0", 8), *(Message.of("s1", step) for step in (11, 12, 13, 8))])
    worker = ThreadWorker(pipeline)
    ordered.drain(pipeline)
    expected = [Message.of("s0", n) for n in range(11)] + [Message.of("s1", n) for n in range(14) if n != 8]
    assert compare(pipeline.published(), Undisturbed(model).forecast(expected)) == EXACT
    assert [(told["topic"], told["reason"]) for _, _, told in pipeline.dead_letters()] == [
        (pipeline.input, "malformed"),
        (pipeline.input, "unforeseen"),
    ]
    assert worker.metric("ordering_faults_total", reason="late") == 1
    assert "later than input.lateness allows, and have no forecast of their own: 1 of 's1'" in caplog.text


def test_a_valve_is_forecast_where_it_stands_until_hold_runs_out(new_pipeline):
    pipeline = new_pipeline(model={"path": None, "step": "100ms", "hold": "4s", "horizon": 5}).create_input()
    worker = ThreadWorker(pipeline)
    pipeline.wait(worker.is_ready)
    now = time.time_ns() // 10**9 * 1000
    pipeline.write(
        [json.dumps({"sensor": "valve", "time": now + at, "value": v}).encode() for at, v in ((-500, 0), (0, 70))]
    )
    pipeline.wait(lambda: worker.metric("forecasts_total") >= 46)
    time.sleep(1)
    ordered.drain(pipeline)

    made = pipeline.published()
    assert [one["origin"] for one in made] == [format_time((now + 100 * n) * 1000) for n in range(-5, 41)]
    assert [(one["reading"], one.get("held")) for one in made[4:7]] == [(0, True), (70, None), (70, True)]
    assert made[-1]["forecast"] == pytest.approx([70] * 5, abs=1)
    assert not any("anomaly" in one for one in made if one.get("held"))
    assert worker.metric("ordering_held_steps_total") == 44


def test_a_weather_feed_on_its_own_topic_reaches_every_partition_as_it_stood(new_pipeline, tmp_path):
    feed = {
        "sensor": "weather",
        "field": "temp",
        "topic": f"feed-{tmp_path.name[-8:]}-{time.time_ns()}",
        "format": "influx",
    }
    pipeline = new_pipeline(model={"path": None, "step": "1h", "horizon": 3, "inputs": [feed]}).create_input()
    pipeline.cluster.create_topic(feed["topic"], 1, {})
    for step in range(12):  # each version is told by its value, and covers the hours to come
        lines = [b"weather temp=%d,wind=3 %d" % (step, Message.of("", step + n).time * 1000) for n in range(6)]
        time.sleep(0.002)
        pipeline.write(lines, topic=feed["topic"])
        time.sleep(0.002)
        pipeline.feed(1)
    ThreadWorker(pipeline), ThreadWorker(pipeline)
    ordered.drain(pipeline)

    decoded = ordered.read_ordered(pipeline, ["temp"])
    ranges = zip(decoded.known.start[:, 0], decoded.known.end[:, 0], strict=True)
    assert [decoded.known.value[a:b].max() for a, b in ranges] == ((decoded.time - START) // 3_600_000_000).tolist()
    assert Counter(one["sensor"] for one in pipeline.published()) == dict.fromkeys(pipeline.sensors, 12)
    assert compare(pipeline.published(), ordered.offline(pipeline)) == EXACT


def latest_known(pipeline):
    """For each reading, how many hours after it the input was known."""
    ThreadWorker(pipeline)
    ordered.drain(pipeline)
    decoded = ordered.read_ordered(pipeline, ["temp"])
    assert (decoded.known.end > decoded.known.start).all()
    return ((decoded.known.time[decoded.known.end[:, 0] - 1] - decoded.time) // 3_600_000_000).tolist()


def test_a_reading_knows_the_input_that_follows_it_in_its_message(new_pipeline):
    pipeline = new_pipeline(model={"path": None, "step": "1h", "inputs": ["temp"]}).create_input()
    pipeline.write([Message("m", step, {"load": 1, "temp": step}).encode() for step in range(8)])
    assert latest_known(pipeline) == [0] * 8


@pytest.mark.parametrize("named_by", ["the config", "a feed", "the folder"])
def test_send_writes_inputs_ahead_of_the_readings(new_pipeline, statecast, tmp_path, monkeypatch, named_by):
    monkeypatch.setattr("statecast.operations.send._CHUNK", 12)
    feed = {"field": "temp", "topic": f"feed-{time.time_ns()}"}
    model = {"path": None, "step": "1h", "horizon": 3, "inputs": [feed if named_by == "a feed" else "temp"]}
    if named_by == "the folder":
        folder.save(shipped.pretrained(None, step="1h", horizon=3, inputs=("temp",)), tmp_path / "informed")
        model = {"path": str(tmp_path / "informed")}
    pipeline = new_pipeline(model=model).create_input()
    rows = [f"2026-03-01T{hour:02}:00Z,{hour % 5 if hour < 20 else ''},{hour % 7}" for hour in range(24)]
    (data := tmp_path / "meter.csv").write_text("\n".join(["time,load,temp", *rows]))
    assert statecast("send", data, "--config", pipeline.config_file())[0] == 0
    ahead = latest_known(pipeline)
    assert (len(ahead), min(ahead) >= 3) == (20, True)


def test_send_refuses_an_input_whose_topic_has_another_format(new_pipeline, statecast, tmp_path):
    pipeline = new_pipeline(model={"path": None, "inputs": [{"field": "temp", "topic": "sky", "format": "influx"}]})
    (data := tmp_path / "meter.csv").write_text("time,load,temp\n2026-03-01T00:00Z,1,2\n2026-03-01T01:00Z,3,5")
    status, _, errors = statecast("send", data, "--config", pipeline.config_file())
    assert (status, "the input 'temp' on sky" in errors) == (2, True), errors


def test_a_source_that_gains_a_partition_is_merged_with_it_at_once(new_pipeline, verdict):
    pipeline = new_pipeline(partitions=1, input={"rekey": True}).create_input()
    worker = ThreadWorker(pipeline)
    pipeline.feed(6, ["s0"])
    pipeline.wait(lambda: worker.metric("forecasts_total") == 6)
    pipeline.cluster.add_partitions(pipeline.input, 2)
    pipeline.partitions = 2
    pipeline.drain()
    later = [Message.of("s0", step) for step in range(6, 12)]
    scatter(pipeline, [one.encode() for one in reversed(later)])
    pipeline.wait(lambda: worker.metric("forecasts_total") == 12)
    assert verdict(pipeline, pipeline.sent + later) == EXACT


def test_a_recreated_feed_needs_only_a_restart(new_pipeline, admin):
    feed = {"sensor": "weather", "field": "temp", "topic": f"feed-{time.time_ns()}"}
    pipeline = new_pipeline(model={"path": None, "step": "1h", "inputs": [feed]}).create_input()
    pipeline.cluster.create_topic(feed["topic"], 1, {})
    pipeline.write([Message("weather", step, {"temp": 1}).encode() for step in range(9)], topic=feed["topic"])
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("ordering_inputs_total") == 9)
    admin.delete_topics([feed["topic"]])
    eventually(lambda: not pipeline.cluster.topic(feed["topic"]))
    pipeline.cluster.create_topic(feed["topic"], 1, {})
    assert str(worker.failure()).endswith("while in use: restart the worker")

    pipeline.new_writer()
    pipeline.write([Message("weather", 0, {"temp": 2}).encode()], topic=feed["topic"])
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("ordering_inputs_total") == 1)


def test_large_unreadable_messages_keep_to_a_transactions_size(new_pipeline, monkeypatch):
    monkeypatch.setattr(budget, "MAX_BYTES", 200_000)
    pipeline = new_pipeline(input={"rekey": True}).create_input()
    pipeline.write([b"x" * 100_000] * 18)
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("dead_letters_total") == 18)
    assert worker.metric("commit_seconds_count") >= 6


def test_a_damaged_or_reset_stage_repeats_only_what_the_operator_asks_for(new_pipeline, verdict, statecast, caplog):
    pipeline = new_pipeline(input={"lateness": 2}).create_input()
    for key in (b"0-0", b"head", None):
        pipeline.feed(6)
        worker = ThreadWorker(pipeline)
        pipeline.wait(lambda worker=worker: worker.metric("forecasts_total") == 36)
        worker.stop()
        if key:
            pipeline.write([b"noise"] * 2, [key, key.replace(b"0-", b"1-")], topic=stage_topic(pipeline.config))
    assert verdict(pipeline) == EXACT
    assert caplog.text.count("has a damaged record") >= 2

    code, listed, _ = statecast("state", "list", "--config", pipeline.config_file())
    assert (code, len(listed.splitlines())) == (0, 7)
    assert statecast("state", "reset", "--yes", "--config", pipeline.config_file())[0] == 0
    ThreadWorker(pipeline)
    ordered.drain(pipeline)
    assert verdict(pipeline) == EXACT._replace(repeated=len(pipeline.sent))


def test_check_and_record_know_of_the_stage(new_pipeline, statecast, tmp_path):
    pipeline = new_pipeline(input={"rekey": True}).create_input({"cleanup.policy": "compact"})
    pipeline.write([Message.of("s0", step).encode() for step in (0, 2, 4)], partition=0)
    pipeline.write([Message.of("s0", step).encode() for step in (1, 3, 5)], partition=1)
    code, report, _ = statecast("check", "--config", pipeline.config_file())
    assert (code, "SPREAD" in report) == (0, False)
    assert f"the ordering stage's topic {pipeline.name}-stage does not exist, and a worker may create it" in report

    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("forecasts_total") == 6)
    assert "checkpoints hold 1 series on 2 partitions" in statecast("check", "--config", pipeline.config_file())[1]
    report = statecast("check", "--config", pipeline.config_file(input={"rekey": False}))[1]
    assert "workers will switch the ordering stage off" in report
    absent = {"path": None, "inputs": [{"field": "temp", "topic": "absent-feed"}]}
    code, report, _ = statecast("check", "--principal", "User:a", "--config", pipeline.config_file(model=absent))
    assert (code, "the input topic absent-feed does not exist" in report) == (1, True)
    assert all(f"--topic {name}" in report for name in ("absent-feed", f"{pipeline.name}-ordered"))

    out = tmp_path / "ordered.jsonl"
    assert statecast("record", "--ordered", "--config", pipeline.config_file(), "--out", out)[0] == 0
    recorded = [json.loads(line)["time"] for line in out.read_text().splitlines()]
    assert recorded == [one["origin"] for one in pipeline.published()]


def test_a_bug_that_one_sensor_meets_in_the_forecaster_costs_no_other_its_forecast(new_pipeline, verdict, monkeypatch):
    poison.plant(monkeypatch.setattr)
    pipeline, bad = new_pipeline(input={"rekey": True}).create_input(), Message(poison.STAGES[1], 0, {"value": 1.5})
    pipeline.write([bad.encode()])
    pipeline.feed(6)
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("dead_letters_total") and worker.metric("forecasts_total") == 36)
    assert verdict(pipeline) == EXACT
    ((_, value, told),) = pipeline.dead_letters()
    assert (told["reason"], told["topic"]) == ("unforeseen", f"{pipeline.name}-ordered")
    assert json.loads(value) == [{"sensor": bad.sensor, "time": format_time(START), "values": bad.values}]
