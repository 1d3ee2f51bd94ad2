"""Restoring from a state topic in every condition that Kafka, or an accident, can leave it in."""

import struct
import threading
from contextlib import closing

import pytest
from crc32c import crc32c
from kafka import KafkaProducer
from kafka.admin import ConfigResource

from statecast.kafka.client import TopicPartition
from statecast.kafka.kafka_python import reader
from statecast.recovery import codec
from statecast.recovery.topics import STATE_SETTINGS
from statecast.runtime import restore
from statecast.runtime.stalls import StallWatch
from statecast_models.core.readings import Series
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare

EAGER_CLEANER = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "100"}


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline(partitions=1).create_input()


def run_and_crash(pipeline, steps=10):
    worker = ThreadWorker(pipeline)
    pipeline.feed(steps)
    pipeline.drain()
    worker.crash()


def state_keys(pipeline):
    return [key for batch in pipeline.batches(pipeline.config.state_topic) for key in batch.keys]


def write_state(pipeline, key, value):
    pipeline.write([value], [key], topic=pipeline.config.state_topic)


def write_many_checkpoints(pipeline):
    worker = ThreadWorker(pipeline, checkpoint={"max_replay_offsets": 4})
    for steps in (2, 2, 2, 2, 2, 1):
        pipeline.feed(steps)
        pipeline.drain()
    worker.crash()


def await_compaction(pipeline):
    def compacted():
        write_state(pipeline, b"a write rolls the segment", None)
        keys = [key for key in state_keys(pipeline) if key.startswith(b"[")]
        return len(keys) == len(set(keys))

    pipeline.wait(compacted)


def test_a_restore_after_compaction_is_exact(pipeline, verdict):
    pipeline.cluster.create_topic(pipeline.config.state_topic, 1, STATE_SETTINGS | EAGER_CLEANER)
    write_many_checkpoints(pipeline)
    await_compaction(pipeline)
    pipeline.feed(10)
    worker = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert worker.metric("replayed_messages_total") == 3


def test_a_state_log_that_is_cleaned_while_it_is_read_restores_exactly(pipeline, verdict, admin, monkeypatch):
    topic = pipeline.config.state_topic
    pipeline.cluster.create_topic(topic, 1, STATE_SETTINGS | {"min.compaction.lag.ms": "3600000"})
    write_many_checkpoints(pipeline)
    assert len(state_keys(pipeline)) > 15

    step, cleaned = restore.Restorer.step, threading.Event()

    def stall_after_the_first_record(restorer, timeout):
        if len(restorer._index) == 0 or cleaned.wait(timeout):
            step(restorer, timeout)

    monkeypatch.setattr(reader, "_PARTITION_BYTES", 1)  # a batch per fetch, so the rest is read after the cleaning
    monkeypatch.setattr(restore, "_POLL_MESSAGES", 1)
    monkeypatch.setattr(restore.Restorer, "step", stall_after_the_first_record)
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: worker.metric("series"))
    admin.alter_configs([ConfigResource("TOPIC", topic, EAGER_CLEANER | {"min.compaction.lag.ms": "0"})])
    await_compaction(pipeline)
    assert worker.metric("restores_total") == 0
    cleaned.set()
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT


def test_an_empty_state_partition_and_an_empty_input_are_taken_at_once(pipeline):
    worker = ThreadWorker(pipeline)
    pipeline.wait(worker.is_ready)
    assert (worker.metric("restores_total"), worker.metric("series")) == (1, 0)


def test_a_state_log_that_ends_in_a_transaction_marker_is_read_to_its_end(pipeline, verdict):
    run_and_crash(pipeline)
    last = [batch for batch in pipeline.batches(pipeline.config.state_topic) if batch.offsets][-1]
    assert last.offsets[-1] + 1 < pipeline.cluster.watermarks([last.source])[last.source].high
    pipeline.feed(10)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT


def test_a_restore_waits_out_an_open_transaction_and_names_one_that_stays(pipeline, verdict, monkeypatch, caplog):
    first = ThreadWorker(pipeline)
    pipeline.feed(5)
    pipeline.drain()
    servers = pipeline.config.kafka.bootstrap_servers
    with closing(KafkaProducer(bootstrap_servers=servers, transactional_id=f"{pipeline.name}-zombie")) as zombie:
        zombie.init_transactions()
        zombie.begin_transaction()
        key = codec.state_key(pipeline.input, Series("s0", "value"))
        zombie.send(pipeline.config.state_topic, None, key, partition=0).get(60)
        pipeline.feed(5, [*pipeline.sensors, "new0"])
        pipeline.drain()
        first.crash()
        second = ThreadWorker(pipeline)
        pipeline.wait(lambda: second.metric("series") == 3)
        assert second.get("/readyz") == (503, "restoring 1 partitions")
        check = StallWatch.check
        with monkeypatch.context() as later:
            later.setattr(StallWatch, "check", lambda watch, waits, now: check(watch, waits, now + 60))
            pipeline.wait(lambda: "of the state topic, most likely for a transaction" in second.get("/readyz")[1])
        assert "find-hanging" in caplog.text
        zombie.abort_transaction()
    pipeline.feed(5, [*pipeline.sensors, "new0"])
    assert verdict(pipeline) == EXACT


def test_a_damaged_state_restarts_its_series_alone(pipeline, model, caplog):
    run_and_crash(pipeline)
    before = list(pipeline.sent)
    write_state(pipeline, codec.state_key(pipeline.input, Series("s0", "value")), b"noise" * 100)
    write_state(pipeline, b"no key of ours", b"noise")
    after = pipeline.feed(10)
    worker = ThreadWorker(pipeline)
    pipeline.drain()

    undisturbed = Undisturbed(model)
    expected = undisturbed.forecast(before)
    del undisturbed.states["s0", "value"]
    assert compare(pipeline.published(), expected + undisturbed.forecast(after)) == EXACT
    assert worker.metric("damaged_records_total") == 2
    assert "has 2 damaged records" in caplog.text


def test_a_damaged_marker_is_rebuilt_with_no_harm(pipeline, verdict):
    run_and_crash(pipeline)
    write_state(pipeline, codec.marker_key(TopicPartition(pipeline.input, 0)), b"noise")
    pipeline.feed(10)
    worker = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert worker.metric("damaged_records_total") == 1
    assert pipeline.stored().unreadable == 0


def test_a_newer_record_stops_the_worker_until_it_is_superseded(pipeline, verdict):
    run_and_crash(pipeline)
    key, content = codec.state_key(pipeline.input, Series("future", "value")), bytes([codec.FORMAT_VERSION + 1])
    write_state(pipeline, key, struct.pack("<I", crc32c(content)) + content)
    pipeline.feed(10)
    assert "written by a newer Statecast" in str(ThreadWorker(pipeline).failure())
    assert len(pipeline.published()) == 30

    write_state(pipeline, key, None)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT


def test_a_lost_state_topic_is_reported_and_repeats_nothing(pipeline, model, admin, caplog):
    run_and_crash(pipeline)
    before = list(pipeline.sent)
    admin.delete_topics([pipeline.config.state_topic])
    pipeline.wait(lambda: pipeline.cluster.topic(pipeline.config.state_topic) is None)
    after = pipeline.feed(10)
    ThreadWorker(pipeline)
    pipeline.drain()
    expected = Undisturbed(model).forecast(before) + Undisturbed(model).forecast(after)
    assert compare(pipeline.published(), expected) == EXACT
    pipeline.wait(lambda: "the state topic has no marker" in caplog.text)
