"""Clients of one group, on topics of their own, closed when the test ends."""

import itertools
import os
import signal
import time
from contextlib import closing, contextmanager

from kafka import KafkaProducer

from statecast.broker.readiness import ask
from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.client import Outgoing, TopicPartition


def eventually(probe, seconds=40):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.01)
    return value


def to(source, *values, key=b"key"):
    return Outgoing(source.topic, source.partition, [key] * len(values), values)


def settle(members, partitions):
    """Polls until the members share that many partitions and all have some. Returns their assignments."""

    def shared():
        assignments = [member.poll() for member in members]
        if all(each and each.partitions for each in assignments):
            owned = [source for each in assignments for source in each.partitions]
            return len(owned) == len(set(owned)) == partitions and assignments
        return False

    return eventually(shared)


def read_to(reader, source, end):
    """The batches of `source` until the position reaches `end`."""
    batches = []

    def arrived():
        batches.extend(batch for batch in reader.poll(0.1, 100_000) if batch.source == source)
        return batches and batches[-1].position >= end

    eventually(arrived)
    return batches


def values_of(batches):
    return [value for batch in batches for value in batch.values]


@contextmanager
def frozen(broker, node=0):
    """A broker may wake up to be fenced until its next heartbeat. That is over before another test gets it."""
    os.kill(broker.pid(node), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(broker.pid(node), signal.SIGCONT)
        port = int(broker.bootstrap_servers.split(",")[node].rpartition(":")[2])
        eventually(lambda: all(time.sleep(0.1) or port in ask(port).live_ports for _ in range(10)))


@contextmanager
def killed(broker, node=0):
    broker.kill(node)
    try:
        yield
    finally:
        broker.start(node)


class Harness:
    def __init__(self, stack, broker, client, group):
        self.broker = broker
        self.group = group
        self._client = client
        self._stack = stack
        self._numbers = itertools.count()
        self.cluster = self.connect()

    def own(self, thing):
        return self._stack.enter_context(closing(thing))

    def config(self, **settings):
        servers = self.broker.bootstrap_servers
        return KafkaConfig(bootstrap_servers=servers, group_id=self.group, client=self._client, **settings)

    def connect(self, **settings):
        return self.own(connect(self.config(**settings)))

    def name(self):
        return f"{self.group}-{next(self._numbers)}"

    def topic(self, partitions, config=None):
        name = self.cluster.create_topic(self.name(), partitions, config or {}).name
        return [TopicPartition(name, number) for number in range(partitions)]

    def partition(self, config=None):
        return self.topic(1, config)[0]

    def member(self, source, cluster=None):
        return self.own((cluster or self.cluster).member([source.topic]))

    def assignment(self, source):
        return eventually(self.member(source).poll)

    def transactor(self, cluster=None):
        transactor = self.own((cluster or self.cluster).transactor())
        transactor.prepare()
        return transactor

    def reader(self, *sources, position=0):
        reader = self.own(self.cluster.reader())
        for source in sources:
            reader.follow(source, position)
        return reader

    def write(self, *messages):
        with closing(self.cluster.writer()) as writer:
            writer.write(messages)

    def end(self, source):
        return self.cluster.watermarks([source])[source].high

    def committed(self, source):
        """Every committed value, once no transaction is open."""
        with closing(self.cluster.reader()) as reader:
            reader.follow(source, 0)
            return values_of(read_to(reader, source, self.end(source)))

    def offset(self, source):
        return eventually(lambda: self.cluster.stable_offsets([source]))[source]

    def foreign_producer(self, **settings):
        """The library's own producer, as another program would use it."""
        producer = KafkaProducer(bootstrap_servers=self.broker.bootstrap_servers, retry_backoff_ms=10, **settings)
        self._stack.callback(producer.close, timeout=1)
        return producer

    def open_transaction(self, source, *values):
        producer = self.foreign_producer(transactional_id=self.name())
        producer.init_transactions()
        producer.begin_transaction()
        for value in values:
            producer.send(source.topic, value, key=b"key", partition=source.partition)
        producer.flush()
        return producer
