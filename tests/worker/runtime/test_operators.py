"""What operators, and Kafka's own housekeeping, do to offsets and topics."""

from contextlib import closing
from dataclasses import replace

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from statecast.kafka.client import Unavailable
from statecast.kafka.kafka_python.cluster import KafkaPythonCluster
from statecast.operations import state
from statecast.recovery import topics
from statecast.recovery.resume import InputRecreated
from statecast_models.core.errors import InputError
from tests.support.pipeline import Message
from tests.support.proxy import SlowLink
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline(partitions=1).create_input()


@pytest.fixture
def crashed(pipeline):
    """After 30 messages, with a checkpoint at the first 15."""
    worker = ThreadWorker(pipeline, checkpoint={"max_replay_offsets": 15})
    pipeline.feed(5)
    pipeline.drain()
    worker.stop()
    worker = ThreadWorker(pipeline)
    pipeline.feed(5)
    pipeline.drain()
    worker.crash()
    pipeline.wait(lambda: pipeline.cluster.group_size() == 0)
    assert pipeline.to_replay() == 15
    return pipeline


def set_offset(admin, pipeline, offset):
    admin.alter_group_offsets(pipeline.name, {TopicPartition(pipeline.input, 0): OffsetAndMetadata(offset, "", -1)})
    assert list(pipeline.offsets().values()) == [offset]


def remove_input(admin, pipeline, before):
    admin.delete_records({TopicPartition(pipeline.input, 0): before})


def recreate_input(admin, pipeline):
    admin.delete_topics([pipeline.input])
    pipeline.wait(lambda: pipeline.cluster.topic(pipeline.input) is None)
    pipeline.create_input()


def test_an_offset_moved_back_repeats_nothing(crashed, admin, verdict, caplog):
    set_offset(admin, crashed, 3)
    crashed.feed(5)
    ThreadWorker(crashed)
    assert verdict(crashed) == EXACT
    crashed.wait(lambda: "was moved back to 3" in caplog.text)


def test_an_expired_offset_is_put_back_from_the_marker(crashed, verdict, caplog):
    crashed.cluster.delete_offsets(crashed.sources)
    assert crashed.offsets() == {}
    crashed.feed(5)
    ThreadWorker(crashed, input={"start": "latest"})
    assert verdict(crashed) == EXACT
    crashed.wait(lambda: "has no offset" in caplog.text)


def test_an_offset_moved_ahead_skips_those_readings_for_good(crashed, admin, verdict, caplog):
    absorbed = list(crashed.sent)
    crashed.feed(5)
    set_offset(admin, crashed, 45)
    absorbed += crashed.feed(5)
    worker = ThreadWorker(crashed)
    crashed.drain()
    worker.crash()  # the next replay must not absorb what was skipped
    absorbed += crashed.feed(5)
    ThreadWorker(crashed)
    assert verdict(crashed, absorbed) == EXACT
    assert "skipping offsets 30 to 44" in caplog.text


def test_unread_input_lost_to_retention_is_a_gap(pipeline, admin, verdict, caplog):
    worker = ThreadWorker(pipeline)
    absorbed = pipeline.feed(5)
    pipeline.drain()
    worker.stop()
    pipeline.feed(5)
    remove_input(admin, pipeline, before=30)
    absorbed += pipeline.feed(5)
    worker = ThreadWorker(pipeline)
    assert verdict(pipeline, absorbed) == EXACT
    assert worker.metric("lost_offsets_total") == 15
    assert "retention removed 15 unread offsets" in caplog.text


@pytest.mark.parametrize("first_kept", [21, 36])
def test_input_lost_from_the_replay_range_is_a_gap(crashed, admin, model, caplog, first_kept):
    crashed.feed(10)
    remove_input(admin, crashed, before=first_kept)
    worker = ThreadWorker(crashed)
    crashed.drain()
    sent = crashed.sent
    over_the_gap = Undisturbed(model).forecast(sent[:15] + sent[first_kept:])
    expected = Undisturbed(model).forecast(sent[:30]) + over_the_gap[-(60 - max(first_kept, 30)) :]
    assert compare(crashed.published(), expected) == EXACT
    assert worker.metric("lost_offsets_total") == first_kept - 15
    assert "that were to be replayed" in caplog.text


def test_a_recreated_input_stops_every_worker_until_the_state_is_reset(pipeline, admin, model):
    worker = ThreadWorker(pipeline)
    old = pipeline.feed(5)
    pipeline.drain()
    pipeline.workers.remove(worker)
    recreate_input(admin, pipeline)
    pipeline.new_writer()
    new = pipeline.feed(10)  # beyond the old offset, so only the topic's id can tell
    assert isinstance(worker.failure(), InputRecreated)
    assert "statecast state reset" in str(ThreadWorker(pipeline).failure())
    assert len(pipeline.published()) == 15

    state.reset(pipeline.cluster, pipeline.config)
    ThreadWorker(pipeline)
    pipeline.drain()
    assert compare(pipeline.published(), Undisturbed(model).forecast(old) + Undisturbed(model).forecast(new)) == EXACT


def test_an_added_partition_is_read_from_its_first_message_and_reported(pipeline, verdict, caplog):
    worker = ThreadWorker(pipeline, input={"start": "latest"})
    pipeline.wait(worker.is_ready)
    pipeline.feed(5, ["s0"])
    pipeline.drain()
    pipeline.partitions = pipeline.cluster.add_partitions(pipeline.input, 2).partitions
    pipeline.feed(5, ["s0", "s1"])
    assert verdict(pipeline) == EXACT
    assert pipeline.cluster.topic(pipeline.config.state_topic).partitions == 2
    assert "has 2 partitions, but its states were kept for 1" in caplog.text


def test_starting_at_the_latest_message_leaves_out_history_once(pipeline, verdict):
    pipeline.feed(5)
    worker = ThreadWorker(pipeline, input={"start": "latest"})
    pipeline.drain()
    worker.crash()
    new = pipeline.feed(5)
    ThreadWorker(pipeline, input={"start": "latest"})
    assert verdict(pipeline, new) == EXACT


def test_a_compacted_input_and_a_state_topic_that_deletes_are_refused(new_pipeline):
    error = ThreadWorker(new_pipeline().create_input({"cleanup.policy": "compact"})).failure()
    assert isinstance(error, InputError)
    assert "is compacted" in str(error)

    pipeline = new_pipeline().create_input()
    pipeline.cluster.create_topic(pipeline.config.state_topic, 2, {"cleanup.policy": "compact,delete"})
    assert "would delete states" in str(ThreadWorker(pipeline).failure())


def test_a_starting_worker_waits_for_its_input_and_through_an_outage(new_pipeline, verdict, monkeypatch):
    pipeline = new_pipeline()
    worker = ThreadWorker(pipeline)
    pipeline.wait(lambda: "waiting for the input topic" in worker.get("/readyz")[1])
    assert worker.get("/healthz") == (200, "ok")
    create, failures = KafkaPythonCluster.create_topic, [Unavailable("Kafka is away")]

    def fail_once(cluster, name, *arguments):
        if name == pipeline.config.output.topic and failures:
            raise failures.pop()
        return create(cluster, name, *arguments)

    monkeypatch.setattr(KafkaPythonCluster, "create_topic", fail_once)
    pipeline.create_input().feed(5)
    assert verdict(pipeline) == EXACT
    assert not failures


def test_a_sensor_on_two_partitions_and_messages_without_keys_are_reported(new_pipeline, caplog):
    pipeline = new_pipeline().create_input()
    for partition in range(2):
        pipeline.write([b'{"sensor": "pump", "time": 1772359200, "value": 1}'], [None], partition)
    ThreadWorker(pipeline)
    pipeline.drain()
    assert "has messages without a key" in caplog.text
    assert "the sensor 'pump' is on partitions" in caplog.text


@pytest.mark.parametrize(("damaged", "lost"), [(10, 0), (9, 15)], ids=["after the replay", "within it"])
def test_skipping_past_a_damaged_batch_always_works(crashed, kafka, admin, damaged, lost):
    crashed.feed(2)
    set_offset(admin, crashed, 36)
    crashed.feed(1)
    with closing(SlowLink(kafka)) as link:
        whole = Message.of("s0", damaged).encode()
        link.edits[whole] = whole.upper()  # so its batch's checksum is wrong
        worker = ThreadWorker(crashed, kafka={"bootstrap_servers": link.bootstrap_servers})
        crashed.drain()
        assert worker.metric("lost_offsets_total") == lost
        worker.crash()
    assert len(crashed.published()) == 33


def test_a_second_group_is_refused_the_state_topic_by_the_worker_check_and_reset(crashed, statecast, monkeypatch):
    monkeypatch.setattr("statecast.operations.check.Forecaster", lambda *_: None)
    second = {"kafka": {"group_id": f"{crashed.name}-2"}, "checkpoint": {"topic": crashed.config.state_topic}}
    refusal, before = f"belongs to the group '{crashed.name}'", crashed.stored()
    assert refusal in str(ThreadWorker(crashed, **second).failure())
    crashed.wait(lambda: statecast("state", "reset", "-y", "-c", crashed.config_file(**second))[2].count(refusal))
    code, report, _ = statecast("check", "-c", crashed.config_file(**second))
    assert (code, refusal in report) == (1, True)
    # Groups that read different topics never meet there, and one's reset leaves the other's states.
    assert statecast("state", "reset", "-y", "-c", crashed.config_file(input={"topic": "other"}, **second))[0] == 0
    assert crashed.stored() == before


def test_a_topic_may_gain_its_first_id(pipeline, verdict, monkeypatch):
    kind = type(pipeline.cluster)
    topic = kind.topic
    with monkeypatch.context() as old_broker:
        old_broker.setattr(kind, "topic", lambda *asked: (found := topic(*asked)) and replace(found, id=""))
        worker = ThreadWorker(pipeline)
        pipeline.feed(2)
        pipeline.drain()
        assert [marker.topic_id for marker in pipeline.stored().markers.values()] == [""]
    pipeline.wait(lambda: pipeline.feed(1) and all(one.topic_id for one in pipeline.stored().markers.values()))
    assert verdict(pipeline) == EXACT
    worker.stop()


def test_the_state_topic_is_made_without_segment_settings_where_they_are_refused(
    pipeline, verdict, statecast, monkeypatch, caplog
):
    monkeypatch.setitem(topics.STATE_SETTINGS, "segment.bytes", "1")  # which Apache Kafka refuses too
    monkeypatch.setattr("statecast.operations.check.Forecaster", lambda *_: None)
    pipeline.feed(2)
    code, report, _ = statecast("check", "-c", pipeline.config_file())
    assert (code, "goes without segment.ms" in report) == (0, True)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert pipeline.cluster.topic(pipeline.config.state_topic).config["cleanup.policy"] == "compact"
    assert "goes without segment.ms" in caplog.text
