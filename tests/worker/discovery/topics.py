"""Topics to look at: readings to encode, and a log in memory, which lets many shapes be tried quickly."""

import json
import math
import random
import zlib
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from statecast.config import Config, load_config
from statecast.discovery import Plan, discover
from statecast.discovery.access import access_of
from statecast.discovery.choices import Choices
from statecast.discovery.tracks import decoded_parts
from statecast.discovery.writing import config_text, write_config
from statecast.formats import decoder_for
from statecast.kafka.client import Batch, Topic, TopicPartition, Watermarks
from statecast_models.core.clock import EPOCH
from tests.support.models import START

T0 = START // 1_000_000


class Reading(NamedTuple):
    sensor: str
    s: int  # seconds since the epoch
    temp: float
    rpm: int
    n: int = 0  # its place among its sensor's

    @property
    def number(self):
        return int(self.sensor.rpartition("-")[2])

    @property
    def ms(self):
        return self.s * 1000

    def written(self, pattern="%Y-%m-%dT%H:%M:%SZ"):
        return (EPOCH + timedelta(seconds=self.s)).strftime(pattern)


class Record(NamedTuple):
    value: object  # bytes, text, or anything for JSON
    key: str | bytes | None = None
    stamp: int = T0 * 1000
    partition: int | None = None  # else by the key, or in turn

    @property
    def encoded(self):
        value = self.value if isinstance(self.value, bytes | str | None) else json.dumps(self.value)
        return [part.encode() if isinstance(part, str) else part for part in (self.key, value)]


def wave(sensor, seconds, step):
    """Each sensor has its own level, and a period of 48 of its steps."""
    return 20 + zlib.crc32(sensor.encode()) % 60 + 5 * math.sin(2 * math.pi * seconds / step / 48)


def plant(steps, seconds, stagger=0):
    """`steps` are the sensors' intervals by name. In order of time."""
    rng, readings = random.Random(0), []
    for place, (sensor, step) in enumerate(steps.items()):
        for n, s in enumerate(range(T0 + place * stagger, T0 + seconds, step)):
            temp = round(wave(sensor, s, step) + rng.gauss(0, 0.1), 2)
            readings.append(Reading(sensor, s, temp, 900 + 100 * place + rng.randrange(20), n))
    return sorted(readings, key=lambda one: one.s)


def changes(sensor, seconds, mean, seed=0):
    """A valve that reports only when it moves."""
    rng, s, readings = random.Random(seed), T0, []
    while (s := s + 1 + int(rng.expovariate(1 / mean))) < T0 + seconds:
        readings.append(Reading(sensor, s, 100 * (len(readings) % 2), 0, len(readings)))
    return readings


def delayed(readings, steps, share, by, seed=0):
    """Each with the second at which it arrives, in that order."""
    rng = random.Random(seed)
    late = [(one.s + (by * steps[one.sensor] + 0.5 if rng.random() < share else 0), one) for one in readings]
    return sorted(late, key=lambda pair: pair[0])


def partition_of(record, place, partitions):
    key = record.encoded[0]
    return record.partition if record.partition is not None else (zlib.crc32(key) if key else place) % partitions


class Log:
    """A cluster with one topic, and its reader."""

    def __init__(self, records, partitions=3, settings=None):
        self._topic = Topic("plant", "", partitions, settings or {})
        self._logs = {source: [] for source in self._topic.sources}
        self._positions = {}
        for place, record in enumerate(records):
            source = TopicPartition("plant", partition_of(record, place, partitions))
            self._logs[source].append((record.stamp, *record.encoded))

    def topic(self, name):
        return self._topic if name == "plant" else None

    def has_group(self, name):
        return False

    def watermarks(self, sources):
        return {source: Watermarks(0, len(self._logs[source])) for source in sources}

    def reader(self):
        return self

    def follow(self, source, position):
        self._positions[source] = position

    def drop(self, source):
        del self._positions[source]

    def close(self):
        pass

    def poll(self, timeout, max_messages):
        batches = [self._batch(source, start, start + 500) for source, start in self._positions.items()]
        self._positions = {batch.source: batch.position for batch in batches}
        return batches

    def everything(self):
        return [self._batch(source, 0, len(log)) for source, log in self._logs.items() if log]

    def _batch(self, source, start, end):
        end = min(end, len(self._logs[source]))
        columns = map(list, zip(*self._logs[source][start:end], strict=True))
        return Batch(source, list(range(start, end)), *columns, end, 0)


@dataclass
class Found:
    plan: Plan
    config: Config
    text: str
    log: Log

    @property
    def said(self):
        remarks = self.plan.remarks
        return "\n".join([*remarks.facts.values(), *remarks.notes, *remarks.warnings])

    def readings(self):
        """The sensor, field, second and value of all that a worker with this config reads, and its dead letters."""
        found, letters = [], 0
        for _, decoded in decoded_parts(decoder_for(self.config, self.config.model.timezone), self.log.everything()):
            columns = zip(decoded.series, decoded.time.tolist(), decoded.value.tolist(), strict=True)
            found += [(*series, time / 1e6, value) for series, time, value in columns]
            letters += len(decoded.rejections)
        return sorted(found), letters

    def entry(self, sensor, field="value"):
        return self.config.entries[self.config.entry_of(sensor, field)]


def look(folder, records, partitions=3, settings=None, registry=None, **choices):
    log, out = Log(records, partitions, settings), folder / "statecast.yaml"
    base = Config(schema_registry={"url": registry.url}) if registry else Config()
    plan = discover(base, log, Choices("plant", **choices).checked())
    access = access_of(base, out, bool(registry))
    write_config(text := config_text(plan, access), access, True)
    return Found(plan, load_config(out), text, log)
