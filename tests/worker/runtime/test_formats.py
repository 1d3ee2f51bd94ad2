"""Formats on a real broker: the same forecasts from each, outages of the registry, `record` and `send`."""

import json
import shutil
import subprocess
import time
from contextlib import closing

import kafka as kafka_python
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from statecast.kafka.client import Outgoing, Refused
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.writers import FORMATS, Point, serializer, settings_for, writer

OUTPUTS = {"influx": "influx", "senml": "influx", "avro": "avro"}


@pytest.fixture
def registry():
    with closing(LocalRegistry()) as registry:
        yield registry


def send(pipeline, write, messages, together=1):
    for number in range(pipeline.partitions):
        points = [
            Point(one.sensor, one.time, one.values) for one in messages if pipeline.partition_of(one.sensor) == number
        ]
        if points:
            pipeline.write(
                [write(points[at : at + together]) for at in range(0, len(points), together)], partition=number
            )
    pipeline.sent.extend(messages)


def steps(which, sensors=("s0", "s1")):
    return [Message.of(sensor, step, ("temp", "rpm")) for step in which for sensor in sensors]


def judged(pipeline, statecast, model):
    """What `tail` shows, against an undisturbed run."""
    pipeline.drain()
    _, out, _ = statecast("tail", "--config", pipeline.config_file(), "--no-follow", "--from-beginning", "--json")
    return compare(list(map(json.loads, out.splitlines())), Undisturbed(model).forecast(pipeline.sent))


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_readings_give_the_same_forecasts(new_pipeline, registry, statecast, model, format):
    output = {"format": OUTPUTS.get(format, "json")}
    pipeline = new_pipeline(partitions=1, output=output, **settings_for(format, registry)).create_input()
    ThreadWorker(pipeline)
    write = writer(format, registry)
    send(pipeline, write, steps(range(10)))
    pipeline.write([b"<unreadable/>"])
    send(pipeline, write, steps(range(10, 30))[::-1], together=40)
    pipeline.sent.sort(key=lambda message: message.step)
    assert judged(pipeline, statecast, model) == EXACT
    assert [batch.values for batch in pipeline.batches(pipeline.config.dead_letter_topic) if batch.values] == [
        [b"<unreadable/>"]
    ]


def test_a_registry_outage_loses_nothing_at_the_start_in_mid_turn_or_in_a_replay(
    new_pipeline, registry, statecast, model
):
    pipeline = new_pipeline(output={"format": "avro"}, **settings_for("avro", registry)).create_input()
    write, (flowing, held) = writer("avro", registry), pipeline.sources

    def waits(worker):
        asked = len(registry.requests)
        pipeline.wait(lambda: len(registry.requests) > asked + 1 and "schema registry" in worker.get("/readyz")[1])

    send(pipeline, write, steps(range(5)))
    # An array has another schema, which the worker will first meet during an outage.
    write([Point("unsent", 0, {})] * 2)
    registry.failure = "hang up"
    waits(worker := ThreadWorker(pipeline))
    registry.failure = None
    pipeline.drain()

    registry.failure = 503, b""
    send(pipeline, write, steps(range(5, 9), ["s1"]), together=2)
    waits(worker)
    # Each turn that absorbs these goes on to the other partition, and fails there.
    send(pipeline, write, steps(range(5, 9), ["s0"]))
    pipeline.wait(lambda: pipeline.offsets() == {flowing: 9, held: 5})
    registry.failure = None
    pipeline.drain()

    worker.crash()
    assert pipeline.to_replay() == 16
    send(pipeline, write, steps(range(9, 12)))
    registry.failure = "hang up"
    waits(worker := ThreadWorker(pipeline))
    assert worker.metric("partitions", phase="restoring") == 2
    registry.failure = None
    assert judged(pipeline, statecast, model) == EXACT
    assert (worker.metric("replayed_messages_total"), pipeline.dead_letters()) == (16, [])


def test_a_schema_in_a_header_is_read_and_stays_with_a_dead_letter_and_a_refusal_ends_the_worker(
    new_pipeline, registry
):
    pipeline = new_pipeline(partitions=1, **settings_for("avro", registry)).create_input()
    headers = []
    value = serializer(registry, "double", **{"schema.id.serializer": header_schema_id_serializer})(
        1.5, headers=headers
    )
    with closing(pipeline.cluster.writer()) as producer:
        producer.write([Outgoing(pipeline.input, 0, [b"pump"] * 2, [value, value[:3]], [headers] * 2)])
    worker = ThreadWorker(pipeline)
    pipeline.drain()
    assert [one["sensor"] for one in pipeline.published()] == ["pump"]
    (letters,) = [batch for batch in pipeline.batches(pipeline.config.dead_letter_topic) if batch.values]
    assert (letters.values, letters.schema_ids) == ([value[:3]], {0: dict(headers)})

    registry.login = "me:secret"
    pipeline.write([registry.add("int") + b"\2"])
    assert isinstance(worker.failure(), Refused)
    assert list(pipeline.offsets().values()) == [2]


def test_record_writes_recent_readings_of_every_topic_and_leaves_no_trace(new_pipeline, statecast, kafka, admin):
    pipeline = new_pipeline(input={"format": "influx"}).create_input()
    other, out = pipeline.cluster.create_topic(f"{pipeline.name}-more", 1, {}).name, pipeline.directory / "history.csv"
    record = ("record", "--config", pipeline.config_file(input={"topic": [pipeline.input, other]}), "--out", out)
    assert statecast(*record)[::2] == (2, f"error: {pipeline.input}, {other} has no messages yet\n")

    with closing(kafka_python.KafkaProducer(bootstrap_servers=kafka.bootstrap_servers)) as producer:
        for value, (topic, partition, days) in enumerate([(0, 0, 20), (0, 0, 2), (0, 0, 30), (0, 1, 1), (1, 0, 0)]):
            line, stamp = f"pump,in={topic} temp={value} {1772359200 + value}", int(time.time() - 86_400 * days) * 1000
            producer.send([pipeline.input, other][topic], line.encode(), partition=partition, timestamp_ms=stamp).get(
                30
            )
    code, said, warned = statecast(*record, "--since", "14d")
    assert (code, said) == (
        0,
        f"Recorded 3 readings of 2 series, 2026-03-01T10:00:01Z to 2026-03-01T10:00:04Z, in {out}.\n",
    )
    assert "1 series are spread over partitions" in warned
    found = read_files([out], DataOptions()).readings
    assert (sorted(found.series), found.value.tolist()) == ([("pump,in=0", "temp"), ("pump,in=1", "temp")], [1, 3, 4])
    assert (pipeline.offsets(), pipeline.name in str(admin.list_groups())) == ({}, False)

    code, _, error = statecast("record", "--config", pipeline.config_file(input={"format": "json"}), "--out", out)
    assert (code, "looks like input.format: influx" in error, "none of the 4 messages" in error) == (2, True, True)
    assert statecast(*record[:-1], out.with_suffix(".xlsx"))[0] == 2


def test_record_waits_out_a_registry_outage(new_pipeline, registry, statecast, monkeypatch):
    pipeline = new_pipeline(**settings_for("avro", registry)).create_input()
    send(pipeline, writer("avro", registry), steps(range(3)))
    registry.failure, said = "hang up", []
    monkeypatch.setattr(
        "statecast.cli.record.say", lambda line: said.append(line) or setattr(registry, "failure", None)
    )
    _, out, _ = statecast("record", "--config", pipeline.config_file(), "--out", pipeline.directory / "history.parquet")
    assert (out.startswith("Recorded 12 readings of 4 series"), said[0].endswith("trying again")) == (True, True)


def test_send_writes_nothing_that_the_worker_would_refuse(pipeline, statecast):
    data = pipeline.directory / "wide.csv"
    data.write_text("time,temp,rpm,flow\n2026-03-01 00:00,1,5,3\n2026-03-01 01:00,2,4,7\n")
    for changes, words in [
        ({"input": {"format": "influx"}}, "input.format: influx would not read"),
        ({"input": {"paths": {"time": "ts"}}}, "input.paths would not read"),
        ({"limits": {"max_message_bytes": 64}}, "raise limits.max_message_bytes"),
    ]:
        code, _, error = statecast("send", data, "--config", pipeline.config_file(**changes))
        assert (code, words in error) == (2, True)
    assert statecast("send", data, "--sensor", "x" * 1025, "--config", pipeline.config_file())[0] == 2
    assert sum(pipeline.ends().values()) == 0
    statecast("send", data, "--config", pipeline.config_file(limits={"max_message_bytes": 100}))
    assert [len(value) <= 100 for batch in pipeline.batches(pipeline.input) for value in batch.values] == [True] * 6


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_what_kcat_sends_is_read_in_every_codec(new_pipeline, kafka, model):
    pipeline = new_pipeline(partitions=1).create_input()
    ThreadWorker(pipeline)
    for place, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        messages = steps(range(6 * place, 6 * place + 6))
        lines = "".join(f"{one.sensor}|{json.dumps({'time': one.time, 'values': one.values})}\n" for one in messages)
        options = ["-b", kafka.bootstrap_servers, "-t", pipeline.input, "-K|", "-X", f"compression.codec={codec}"]
        subprocess.run(["kcat", "-P", *options], input=lines.encode(), check=True, timeout=60)
        pipeline.sent.extend(messages)
    pipeline.drain()
    assert compare(pipeline.published(), Undisturbed(model).forecast(pipeline.sent)) == EXACT
