"""What every client must do when brokers fail: give up in time, and recover by itself."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count, takewhile

import psutil
import pytest
from kafka import KafkaAdminClient

from statecast.broker import LocalKafka, free_port
from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.client import Aborted, Offset, Unavailable
from tests.worker.kafka.harness import Harness, eventually, frozen, killed, read_to, to, values_of


class Clients:
    """One of each, already at work on one partition."""

    def __init__(self, harness):
        self.cluster = harness.connect(session_timeout="2s", transaction_timeout="3s")
        self.source = harness.partition()
        self.member = harness.member(self.source, self.cluster)
        self.reader = harness.own(self.cluster.reader())
        self.writer = harness.own(self.cluster.writer())
        self.transactor = harness.own(self.cluster.transactor())
        self.reader.follow(self.source, 0)
        self.seen = []
        self.work(b"before")

    def work(self, value):
        """Writes, commits and reads, trying again as a worker would."""

        def attempt():
            with suppress(Unavailable, Aborted):
                self.writer.write([to(self.source, b"written")])
                self.transactor.prepare()
                assignment = eventually(self.member.poll)
                self.transactor.commit([to(self.source, value)], {self.source: Offset(1, value.decode())}, assignment)
                return self.cluster.watermarks([self.source])[self.source].high
            return None

        self.seen += values_of(read_to(self.reader, self.source, eventually(attempt, 90)))


def failures(*calls):
    """What each call raises. They run side by side, as each waits out its deadline."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return [type(future.exception()) for future in [pool.submit(call) for call in calls]]


def resources():
    return threading.active_count(), psutil.Process().num_fds()


def test_an_address_with_no_broker_is_named_and_costs_no_socket(client):
    address = f"127.0.0.1:{free_port()}"
    files = psutil.Process().num_fds()
    with pytest.raises(Unavailable, match=f"no Kafka broker answers at {address}"):
        connect(KafkaConfig(bootstrap_servers=address, client=client, transaction_timeout="1s"))
    assert psutil.Process().num_fds() <= files + 1  # the admin fixture may be reconnecting


@pytest.mark.parametrize("outage", [killed, frozen])
def test_every_call_ends_during_an_outage_and_works_after_it(harness, outage):
    clients = Clients(harness)
    source, assignment = clients.source, clients.member.poll()
    unprepared = harness.own(harness.connect(transaction_timeout="3s").transactor())
    with outage(harness.broker):
        assert failures(
            lambda: clients.cluster.stable_offsets([source]),
            unprepared.prepare,
            # More than the sockets can hold, which is what makes a polite close hang.
            lambda: clients.writer.write([to(source, *[b"x" * 400_000] * 40)]),
            lambda: clients.transactor.commit([to(source, b"lost")], {source: Offset(9, "")}, assignment),
        ) == [Unavailable, Unavailable, Unavailable, Aborted]
        assert clients.member.poll() is None
        assert clients.reader.poll(0.1, 10) == []
    clients.work(b"after")
    assert b"lost" not in clients.seen
    assert clients.seen.count(b"before") == 1
    assert b"after" in clients.seen
    assert harness.offset(source) == Offset(1, "after")


def test_clients_given_up_during_an_outage_leave_no_thread_or_socket(harness):
    source = harness.partition()
    clusters = [harness.connect(transaction_timeout="3s") for _ in range(4)]
    assignment = harness.assignment(source)
    threads, files = resources()
    transactors = [harness.transactor(cluster) for cluster in clusters[:2]]
    transactors[0].commit([to(source, b"a")], {source: Offset(1, "")}, assignment)
    member, reader = clusters[2].member([source.topic]), clusters[2].reader()
    reader.follow(source, 0)
    read_to(reader, source, 1)
    member.poll()
    large = [to(source, *[b"x" * 400_000] * 40)]
    with frozen(harness.broker):
        assert failures(
            lambda: transactors[0].commit(large, {source: Offset(2, "")}, assignment),
            lambda: transactors[1].commit([], {source: Offset(2, "")}, assignment),
            clusters[2].transactor().prepare,
            lambda: clusters[3].writer().write(large),
            member.close,
            reader.close,
        ) == [Aborted, Aborted, Unavailable, Unavailable, type(None), type(None)]
        assert eventually(lambda: all(now <= then for now, then in zip(resources(), (threads, files), strict=True)))


def test_an_interrupt_in_the_middle_of_a_commit_is_not_swallowed(harness):
    source = harness.partition()
    transactor, assignment = harness.transactor(), harness.assignment(source)
    interrupt = threading.Timer(0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with frozen(harness.broker):
            interrupt.start()
            with pytest.raises(KeyboardInterrupt):
                transactor.commit([to(source, b"lost")], {source: Offset(1, "")}, assignment)
    finally:
        interrupt.cancel()
        signal.signal(signal.SIGINT, previous)
    transactor.prepare()
    transactor.commit([to(source, b"kept")], {source: Offset(2, "")}, assignment)
    assert harness.committed(source) == [b"kept"]


@pytest.mark.slow
def test_three_nodes_outlive_the_loss_of_the_coordinator(tmp_path, client):
    with LocalKafka(tmp_path, nodes=3) as cluster, ExitStack() as stack:
        harness = Harness(stack, cluster, client, "three")
        clients = Clients(harness)
        with KafkaAdminClient(bootstrap_servers=cluster.bootstrap_servers) as admin:
            (offsets_log,) = admin.describe_topics(["__consumer_offsets"])
        assert harness.cluster.topic(clients.source.topic).config["min.insync.replicas"] == "2"
        with killed(cluster, offsets_log["partitions"][0]["leader_id"]):
            clients.work(b"during")
        clients.work(b"after")
        assert list(dict.fromkeys(clients.seen)) == [b"written", b"before", b"during", b"after"]


@pytest.mark.slow
def test_topics_are_made_through_the_moments_when_every_broker_is_fenced(tmp_path):
    """As after a long pause. Kafka then refuses with the error of a cluster that has too few brokers."""
    late_heartbeats = {"broker.heartbeat.interval.ms": "2000", "broker.session.timeout.ms": "1200"}
    with LocalKafka(tmp_path, settings=late_heartbeats) as broker, ExitStack() as stack:
        harness = Harness(stack, broker, "kafka-python", "fenced")  # both clients make topics in the same way
        maker, asker, grower = (harness.connect(request_timeout="1min") for _ in range(3))
        grown = grower.create_topic("grown", 1, {}).name
        end = time.monotonic() + 5

        def again(attempt):
            for turn in takewhile(lambda _: time.monotonic() < end, count()):
                assert attempt(turn)
                time.sleep(0.2)

        assert (
            failures(
                lambda: again(lambda _: maker.create_topic(harness.name(), 1, {})),
                lambda: again(lambda _: asker.may_create_topic("never", 1, {})),
                lambda: again(lambda turn: grower.add_partitions(grown, turn + 2)),
            )
            == [type(None)] * 3
        )
