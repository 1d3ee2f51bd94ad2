"""A group with topics of its own on a real broker: what goes in, and what comes out."""

import json
import math
import threading
import time
import uuid
import zlib
from contextlib import closing
from typing import NamedTuple

import kafka
import yaml

from statecast.config import Config
from statecast.kafka import connect
from statecast.kafka.client import Outgoing, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.operations import state
from tests.support.models import HOUR, START


def eventually(probe, seconds=90, pause=0.05):
    """The first true value of `probe`. The deadline is for a machine that is very busy."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{probe.__qualname__} was not true within {seconds} s")
        time.sleep(pause)
    return value


class Message(NamedTuple):
    sensor: str
    step: int  # hours since `START`
    values: dict

    @staticmethod
    def of(sensor, step, fields=("value",)):
        """A daily wave with noise, which depends on the arguments alone."""

        def value(field):
            own, noise = (zlib.crc32(text.encode()) / 2**32 for text in (sensor + field, f"{step}{sensor}{field}"))
            return round(20 + 30 * own + 3 * math.sin(2 * math.pi * (step / 24 + own)) + 2 * noise, 3)

        return Message(sensor, step, {field: value(field) for field in fields})

    @property
    def time(self):
        return START + round(self.step * HOUR)

    def encode(self):
        return json.dumps({"sensor": self.sensor, "time": self.time // 1_000_000, "values": self.values}).encode()


class Pipeline:
    """`settings` are sections of the config. The model is expected in `directory / "model"`."""

    def __init__(self, servers, directory, partitions=2, **settings):
        self.name = f"group-{uuid.uuid4().hex[:8]}"
        self.directory = directory
        self.partitions = partitions
        self.sensors = [f"s{number}" for number in range(3 * partitions)]
        self.sent = []
        self.step = 0
        self.workers = []
        self._settings = _merged(
            {
                "model": {"path": str(directory / "model"), "device": "cpu"},
                "kafka": {"bootstrap_servers": servers, "group_id": self.name, "session_timeout": "20s"},
                "input": {"topic": f"{self.name}-readings"},
                "output": {"topic": f"{self.name}-forecasts", "commit_interval": "50ms"},
                "checkpoint": {"interval": "1h"},
                "metrics": {"port": 0},
            },
            settings,
        )
        self.config = Config(**self._settings)
        self.input = self.config.input.topics[0]
        self.cluster = connect(
            self.config_with(kafka={"transaction_timeout": "60s"}).kafka
        )  # patient, for a busy machine
        self._writer = self.cluster.writer()

    def create_input(self, config=None):
        self.cluster.create_topic(self.input, self.partitions, config or {})
        return self

    def new_writer(self):
        """The old one's sequence numbers mean nothing to a recreated topic."""
        self._writer.close()
        self._writer = self.cluster.writer()

    def close(self):
        self._writer.close()
        self.cluster.close()

    def config_with(self, **settings):
        return Config(**_merged(self._settings, settings))

    def config_file(self, **settings):
        path = self.directory / f"{uuid.uuid4().hex[:8]}.yaml"
        path.write_text(yaml.safe_dump(_merged(self._settings, settings)))
        return path

    @property
    def sources(self):
        return [TopicPartition(self.input, number) for number in range(self.partitions)]

    def partition_of(self, sensor):
        """The number at the end of a sensor's name picks its partition."""
        return int(sensor[len(sensor.rstrip("0123456789")) :] or 0) % self.partitions

    def feed(self, steps, sensors=None):
        """Sends the next steps, and returns their messages."""
        first, self.step = self.step, self.step + steps
        return self.send([Message.of(one, step) for step in range(first, self.step) for one in sensors or self.sensors])

    def send(self, messages):
        self._writer.write(
            [
                Outgoing(self.input, number, [one.sensor.encode() for one in some], [one.encode() for one in some])
                for number in range(self.partitions)
                if (some := [one for one in messages if self.partition_of(one.sensor) == number])
            ]
        )
        self.sent.extend(messages)
        return messages

    def write(self, values, keys=None, partition=0, topic=None):
        """Any bytes, which do not count as sent readings."""
        self._writer.write([Outgoing(topic or self.input, partition, keys or [b"key"] * len(values), values)])

    def wait(self, probe, seconds=90):
        """Like `eventually`, but gives up as soon as a worker has failed."""

        def checked():
            for worker in self.workers:
                worker.check()
            return probe()

        checked.__qualname__ = probe.__qualname__
        return eventually(checked, seconds)

    def ends(self):
        return {source: log.high for source, log in self.cluster.watermarks(self.sources).items()}

    def offsets(self):
        found = self.cluster.stable_offsets(self.sources)
        return {source: offset.position for source, offset in found.items() if offset}

    def behind(self, ends):
        """The partitions that no worker has committed up to `ends`, with the offset that each has."""
        found = self.cluster.stable_offsets(self.sources)
        return {
            source: found.get(source, "held by a transaction")
            for source, end in ends.items()
            if not ((one := found.get(source)) and one.token and one.position >= end)
        }

    def drain(self, seconds=120):
        """Waits until the workers have committed the end of every partition."""
        ends = self.ends()
        self.wait(lambda: not self.behind(ends), seconds)

    def stored(self):
        return state.read_contents(self.cluster, self.config)

    def to_replay(self):
        return sum(marker.next - marker.replay_from for marker in self.stored().markers.values())

    def batches(self, topic):
        """All that is committed in a topic."""
        with closing(read_topic(self.cluster, self.cluster.topic(topic), threading.Event())) as batches:
            return list(batches)

    def published(self):
        return [json.loads(value) for batch in self.batches(self.config.output.topic) for value in batch.values]

    def dead_letters(self):
        """The key, value and headers of each, read by the library's own consumer."""
        topic = self.config.dead_letter_topic
        count = sum(len(batch.offsets) for batch in self.batches(topic))
        servers = self.config.kafka.bootstrap_servers
        letters = []
        with closing(kafka.KafkaConsumer(bootstrap_servers=servers, isolation_level="read_committed")) as consumer:
            consumer.assign(
                [kafka.TopicPartition(topic, number) for number in range(self.cluster.topic(topic).partitions)]
            )
            consumer.seek_to_beginning()

            def complete():
                letters.extend(letter for some in consumer.poll(100).values() for letter in some)
                return len(letters) >= count

            eventually(complete)
        found = [(one.key, one.value, {name: text.decode() for name, text in one.headers}) for one in letters]
        return sorted(found, key=lambda letter: (int(letter[2]["partition"]), int(letter[2]["offset"])))


def _merged(settings, changes):
    """A model's `path` of None takes the key out."""
    merged = settings | changes
    merged |= {name: settings.get(name, {}) | part for name, part in changes.items() if isinstance(part, dict)}
    return merged | {"model": {key: value for key, value in merged["model"].items() if value is not None}}
