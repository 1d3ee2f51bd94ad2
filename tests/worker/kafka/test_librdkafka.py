"""The guards against librdkafka's faults that the conformance suite does not already provoke."""

import sys
import threading
from contextlib import closing

import pytest
from confluent_kafka import Consumer
from kafka import errors, structs

from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.client import Aborted, Offset, Outgoing
from statecast.kafka.deadline import Deadline
from statecast.kafka.librdkafka.transactor import group_metadata
from statecast_models.core.errors import InputError
from tests.worker.kafka.harness import eventually, settle, to


@pytest.fixture
def client():
    return "librdkafka"


def on_kafka_python(harness):
    return harness.own(connect(harness.config().model_copy(update={"client": "kafka-python"})))


def test_a_missing_package_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(InputError, match=r'pip install "\.\[librdkafka\]"$'):
        connect(KafkaConfig(client="librdkafka"))


def test_group_metadata_is_written_as_the_library_writes_it(harness):
    consumer = harness.own(Consumer({"bootstrap.servers": harness.broker.bootstrap_servers, "group.id": harness.group}))
    consumer.subscribe([harness.partition().topic])
    eventually(lambda: consumer.poll(0.1) is None and consumer.assignment())
    ours = structs.ConsumerGroupMetadata(harness.group, 1, consumer.memberid())
    assert group_metadata(ours) == consumer.consumer_group_metadata()


def test_both_clients_share_a_group_and_read_each_others_tokens(harness):
    source, other = harness.topic(2)[0], on_kafka_python(harness)
    ours, theirs = settle([harness.member(source), harness.member(source, other)], 2)
    (our_source,), (their_source,) = ours.partitions, theirs.partitions
    harness.transactor().commit([], {our_source: Offset(1, "ours")}, ours)
    harness.transactor(other).commit([], {their_source: Offset(2, "theirs")}, theirs)
    assert eventually(lambda: other.stable_offsets([our_source])) == {our_source: Offset(1, "ours")}
    assert harness.offset(their_source) == Offset(2, "theirs")


def test_both_clients_put_a_key_on_the_same_partition(harness):
    partitions = harness.topic(3)
    keys = [b"", *(b"\xff" * length + b"%d" % length for length in range(40))]
    message = Outgoing(partitions[0].topic, None, keys, keys)
    harness.write(message)
    with closing(on_kafka_python(harness).writer()) as writer:
        writer.write([message])
    for source in partitions:
        values = harness.committed(source)
        assert values[: len(values) // 2] == values[len(values) // 2 :] != []


def test_a_call_that_ignores_its_timeout_is_abandoned(harness):
    transactor, release = harness.transactor(), threading.Event()
    try:
        with pytest.raises(errors.KafkaTimeoutError):
            transactor._producer.complete(lambda *_: release.wait(), Deadline(0.1))
    finally:
        release.set()


def test_a_message_that_was_not_delivered_aborts_the_commit(harness):
    source = harness.partition()
    transactor, assignment = harness.transactor(), harness.assignment(source)

    def messages():
        yield to(source, b"dropped")
        transactor._producer.handle.purge()
        yield to(source, b"delivered")

    with pytest.raises(Aborted):
        transactor.commit(messages(), {source: Offset(1, "")}, assignment)
    transactor.prepare()
    assert harness.offset(source) is None
    transactor.commit([to(source, b"kept")], {source: Offset(1, "")}, assignment)
    assert harness.committed(source) == [b"kept"]


def test_partitions_of_one_number_in_two_topics_stay_apart(harness):
    first, second = harness.partition(), harness.partition()
    harness.write(to(first, b"first"), to(second, b"second"))
    reader, found = harness.reader(first, second), {}

    def both():
        found.update({batch.source: batch.values for batch in reader.poll(0.1, 10) if batch.values})
        return len(found) == 2

    eventually(both)
    assert found == {first: [b"first"], second: [b"second"]}
