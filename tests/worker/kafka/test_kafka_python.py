"""The guards against kafka-python's faults that the conformance suite does not already provoke."""

import random
import time
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer, structs
from kafka.admin import MemberToRemove
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription

from statecast.kafka import connect
from statecast.kafka.client import Aborted, Assignment, Offset, Unavailable
from statecast.kafka.kafka_python.producer import Producer
from tests.support.proxy import SlowLink
from tests.worker.kafka.harness import eventually, frozen, read_to, settle, to, values_of


@pytest.fixture
def client():
    return "kafka-python"


def test_an_expired_batch_aborts_the_commit(harness):
    source = harness.partition()
    assignment = harness.assignment(source)
    transactor = harness.transactor()
    # Every batch now expires before it is sent, while the broker stays willing to commit.
    transactor._producer._queue.config["delivery_timeout_ms"] = 0
    with pytest.raises(Aborted, match="Expiring"):
        transactor.commit([to(source, b"a")], {source: Offset(1, "")}, assignment)
    transactor.prepare()
    assert harness.offset(source) is None
    assert harness.committed(source) == []


def test_a_producer_sleeps_while_the_broker_is_slow(harness, monkeypatch):
    source, link = harness.partition(), harness.own(SlowLink(harness.broker, 5e6))
    config = harness.config(transaction_timeout="60s").model_copy(update={"bootstrap_servers": link.bootstrap_servers})
    transactor, assignment = harness.transactor(harness.own(connect(config))), harness.assignment(source)
    client, waits = transactor._producer._link.client, []
    poll = client.poll
    monkeypatch.setattr(client, "poll", lambda timeout_ms: (waits.append(timeout_ms), poll(timeout_ms)))
    transactor.commit([to(source, *[bytes(400_000)] * 10)], {source: Offset(1, "")}, assignment)
    assert 0 < waits.count(0) < 50  # one after each request


def test_offsets_of_a_failed_commit_stay_out_of_the_next(harness):
    first, second = harness.topic(2)
    transactor, current = harness.transactor(), harness.assignment(first)
    wrong = Assignment(current.partitions, current.generation._replace(generation_id=99))
    with pytest.raises(Aborted, match="new generation"):
        transactor.commit([], {first: Offset(5, "")}, wrong)
    transactor.prepare()
    transactor.commit([], {second: Offset(1, "")}, current)
    assert (harness.offset(first), harness.offset(second)) == (None, Offset(1, ""))


def test_a_slow_transaction_is_not_blamed_on_a_twin(harness, monkeypatch):
    source = harness.partition()
    assignment = harness.assignment(source)
    transactor = harness.transactor(harness.connect(transaction_timeout="500ms"))
    confirm = Producer.confirm

    def confirm_until_aborted(*arguments):
        confirm(*arguments)
        eventually(lambda: harness.end(source) == 2)  # the message, and the broker's abort marker

    monkeypatch.setattr(Producer, "confirm", confirm_until_aborted)
    with pytest.raises(Aborted, match=r"longer than kafka\.transaction_timeout"):
        transactor.commit([to(source, b"a")], {source: Offset(1, "")}, assignment)


def test_a_commit_without_a_generation_is_never_sent(harness):
    source = harness.partition()
    evicted = Assignment(frozenset([source]), structs.ConsumerGroupMetadata(harness.group))
    with pytest.raises(Aborted, match="no generation"):
        harness.transactor().commit([to(source, b"a")], {source: Offset(1, "")}, evicted)
    assert (harness.offset(source), harness.end(source)) == (None, 0)


def test_an_evicted_member_is_fenced_and_then_rejoins(harness, admin):
    source = harness.partition()
    member, transactor = harness.member(source), harness.transactor()
    old = eventually(member.poll)
    admin.remove_group_members(harness.group, [MemberToRemove(member_id=old.generation.member_id)])
    with pytest.raises(Aborted, match="new generation"):
        transactor.commit([], {source: Offset(1, "")}, old)
    new = eventually(lambda: (assignment := member.poll()) is not old and assignment)
    transactor.prepare()
    transactor.commit([], {source: Offset(2, "")}, new)
    assert harness.offset(source).position == 2


def test_a_join_that_ends_between_polls_is_kept(harness):
    source = harness.topic(2)[0]
    first, second = harness.member(source), harness.member(source)
    (alone,) = settle([first], 2)
    eventually(lambda: second.poll() is None and harness.cluster.group_size() == 2)
    eventually(lambda: first.poll() not in (None, alone))  # the second's join ends meanwhile
    generations = [each.generation.generation_id for each in settle([first, second], 2)]
    assert generations == [alone.generation.generation_id + 1] * 2


def test_control_batches_emptied_by_compaction_are_passed(harness):
    eager = {"segment.ms": "50", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}
    source = harness.partition({"cleanup.policy": "compact"} | eager)
    # As after a crash: the successor aborts the transaction, and the log keeps only its marker.
    crashed = harness.open_transaction(source, b"aborted")
    harness.foreign_producer(transactional_id=crashed.config["transactional_id"]).init_transactions()
    writer = harness.own(harness.cluster.writer())
    servers = harness.broker.bootstrap_servers
    consumer = harness.own(KafkaConsumer(bootstrap_servers=servers, isolation_level="read_committed"))
    consumer.assign([structs.TopicPartition(*source)])

    def library_fails():
        time.sleep(0.1)
        writer.write([to(source, b"overwritten")])
        consumer.seek(structs.TopicPartition(*source), 0)
        try:
            consumer.poll(1000)
        except RuntimeError as error:
            return "StopIteration" in str(error)
        return False

    eventually(library_fails)
    writer.write([to(source, b"last")])
    values = values_of(read_to(harness.reader(source), source, harness.end(source)))
    assert values[-1] == b"last"
    assert b"aborted" not in values


def test_a_writer_stops_taking_messages_while_the_broker_takes_none(harness):
    source = harness.partition()
    writer = harness.own(harness.connect(transaction_timeout="1s").writer())
    writer.write([to(source, b"a")])
    messages = iter([to(source, b"x" * 400_000)] * 200)
    with frozen(harness.broker), pytest.raises(Unavailable):
        writer.write(messages)
    assert len(list(messages)) > 100


@pytest.mark.parametrize("seed", range(3))
def test_the_sticky_assignor_gives_each_partition_one_owner_whatever_is_claimed(seed):
    rng = random.Random(seed)
    everyone = {f"member-{number}": StickyPartitionAssignor() for number in range(6)}
    for generation in range(200):
        # Members come back with claims from long ago, on partitions that may be gone.
        count, present = rng.randint(1, 16), rng.sample(sorted(everyone), rng.randint(1, 6))
        cluster = SimpleNamespace(topics=lambda: {"t"}, partitions_for_topic=lambda _, n=count: set(range(n)))
        claims = {name: everyone[name].metadata({"t"}).encode() for name in present}
        members = [
            SimpleNamespace(member_id=name, metadata=ConsumerProtocolSubscription.decode(claim))
            for name, claim in claims.items()
        ]
        shares = []
        for name, assigned in StickyPartitionAssignor().assign(cluster, members).items():
            decoded = ConsumerProtocolAssignment.decode(assigned.encode())
            everyone[name].on_assignment(decoded, generation)
            shares.append([each.partition for each in decoded.partitions()])
        assert sorted(number for share in shares for number in share) == list(range(count))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_the_sticky_assignor_gives_each_partition_one_owner_among_members_with_different_topics(seed):
    rng = random.Random(seed)
    everyone = {f"member-{number}": StickyPartitionAssignor() for number in range(5)}
    lists = {name: set(rng.sample("abc", rng.randint(1, 3))) for name in everyone}
    for generation in range(200):
        counts = {topic: rng.randint(1, 6) for topic in "abc"}
        present = rng.sample(sorted(everyone), rng.randint(1, 5))
        wanted = {name: lists[name] for name in present}
        cluster = SimpleNamespace(topics=counts.keys, partitions_for_topic=lambda topic, n=counts: set(range(n[topic])))
        members = [
            SimpleNamespace(
                member_id=name, metadata=ConsumerProtocolSubscription.decode(everyone[name].metadata(topics).encode())
            )
            for name, topics in wanted.items()
        ]
        owned = []
        for name, assigned in StickyPartitionAssignor().assign(cluster, members).items():
            decoded = ConsumerProtocolAssignment.decode(assigned.encode())
            everyone[name].on_assignment(decoded, generation)
            assert {each.topic for each in decoded.partitions()} <= wanted[name]
            owned += decoded.partitions()
        topics = sorted(set().union(*wanted.values()))
        assert sorted(owned) == [(topic, number) for topic in topics for number in range(counts[topic])]
