"""Seeded records for any input format, each with what may become of it."""

import random
import time
from collections import Counter
from typing import NamedTuple

from statecast.kafka.client import KEY_SCHEMA_ID, MAX_RECORD_BYTES, VALUE_SCHEMA_ID
from statecast_models.core.clock import DAY, EARLIEST, LATEST, SECOND
from tests.support.models import HOUR, START
from tests.support.wire import Record
from tests.worker.formats.writers import Point

# A steady record must give forecasts and a bad one a dead letter. A wild or damaged one may do either.
SHARES = {"steady": 60, "wild": 15, "damaged": 15, "bad": 10}
WANTED, UNWANTED = ("temp", "rpm"), "noise"  # fields

_SENSORS = 100  # of each kind, on each partition
_VALUES = [0.0, -0.0, 5e-324, 1e-300, 1e29, -1e29, 1e30, -1e30, 2.0**63]
_TIMESTAMPS = [-1, 0, 1, -(2**63), 2**63 - 1]
_HEADER_KEYS = [b"", b"trace", b"temp\xb0C", b"\xff\0", b"_schema_id"]
_SCHEMA_KEYS = [KEY_SCHEMA_ID.encode(), VALUE_SCHEMA_ID.encode()]
_RUBBISH = [None, b"", b"\xff\xfe\0", b"[" * 5000, b'{"a":' * 300, b"\0\0\0"]


class Made(NamedTuple):
    record: Record
    kind: str
    readings: int | None  # None where only decoding can tell


class Generator:
    """`write` makes a message of points. `filters` says that the worker leaves out the field `UNWANTED`."""

    def __init__(self, seed, write, filters):
        self.due = Counter()  # forecasts, by steady sensor
        self._random, self._write, self._filters = random.Random(seed), write, filters
        self._steps = Counter()

    def batch(self, partition, count):
        kinds = self._random.choices(list(SHARES), list(SHARES.values()), k=count)
        return [getattr(self, f"_{kind}")(partition) for kind in kinds]

    def oversized(self):
        """A record that no reader holds, which fits a batch only when compressed."""
        return Made(Record(b"oversized", bytes(MAX_RECORD_BYTES + 1)), "bad", 0)

    def _steady(self, partition):
        sensor = f"steady-{partition}-{self._random.randrange(_SENSORS)}"
        self._steps[sensor] += 1
        values = {field: round(self._random.gauss(20, 3), 2) for field in self._fields()}
        self.due[sensor] += len(values) - (self._filters and UNWANTED in values)
        payload = self._write([Point(sensor, START + self._steps[sensor] * HOUR, values)])
        return Made(self._record(sensor.encode(), payload, _HEADER_KEYS), "steady", len(values))

    def _wild(self, partition):
        points = [self._wild_point(partition) for _ in range(self._random.choice([1, 1, 1, 3]))]
        record = self._record(self._key(), self._write(points), _HEADER_KEYS)
        return Made(record, "wild", sum(len(point.values) for point in points))

    def _damaged(self, partition):
        rng, payload = self._random, self._write([self._wild_point(partition)])
        at = rng.randrange(len(payload))
        insert = rng.choice([rng.randbytes(rng.randrange(4)), b"null", b'"', b"-", b"e999", b"\\ud800", b"\n"])
        payload = payload[:at] + insert + payload[at + rng.randrange(4) :]
        return Made(self._record(self._key(), payload, _HEADER_KEYS + _SCHEMA_KEYS), "damaged", None)

    def _bad(self, partition):
        rng, point = self._random, self._wild_point(partition)
        if (luck := rng.random()) < 0.002:
            payload = self._write([point]) + b" " * 300_000
        elif luck < 0.3:
            payload = self._write([point._replace(values={WANTED[0]: 1e31})])
        elif luck < 0.35:
            payload = self._write([point._replace(sensor="s" * 1025, values={WANTED[0]: 1.0})])
        else:
            payload = rng.choice(_RUBBISH)
        return Made(self._record(self._key(), payload, _HEADER_KEYS), "bad", 0)

    def _wild_point(self, partition):
        rng = self._random
        sensor = f"wild-{partition}-{rng.randrange(_SENSORS)}"
        self._steps[sensor] += rng.choice([1, 1, 1, 1, 0, -1, 5, 200])
        moment = START + self._steps[sensor] * HOUR
        if rng.random() < 0.1:
            moment = rng.choice([rng.randrange(EARLIEST, LATEST), EARLIEST - DAY, LATEST + DAY, 0, moment + 3650 * DAY])
        values = {field: rng.choice(_VALUES) if rng.random() < 0.1 else rng.gauss(0, 100) for field in self._fields()}
        return Point(sensor, moment // SECOND * SECOND, values)

    def _fields(self):
        return self._random.choice([WANTED[:1]] * 6 + [WANTED, (WANTED[0], UNWANTED), (UNWANTED,)])

    def _key(self):
        return self._random.choice([None, b"", b"wild", self._random.randbytes(6), b"\xff" * 2000])

    def _record(self, key, value, header_keys):
        rng, timestamp, headers = self._random, time.time_ns() // 1_000_000, ()
        if rng.random() < 0.1:
            timestamp = rng.choice([*_TIMESTAMPS, rng.randrange(-(2**63), 2**63)])
        if rng.random() < 0.2:
            contents = [None, b"", rng.randbytes(5), rng.randbytes(17)]
            headers = tuple((rng.choice(header_keys), rng.choice(contents)) for _ in range(rng.randint(1, 3)))
        return Record(key, value, timestamp, headers)
