"""The ordering stage with no Kafka. Times are in seconds after `START`."""

from typing import NamedTuple

import numpy as np

from statecast.config import Config
from statecast.kafka.client import Batch, TopicPartition
from statecast.ordering import journal
from statecast.ordering.layout import Arrivals
from statecast.ordering.messages import OrderedDecoder
from statecast.ordering.orderer import Orderer, Output
from statecast.ordering.roster import UNKNOWN
from statecast.ordering.rules import Rules
from statecast.recovery.model import Models
from tests.support.models import START


class Sent(NamedTuple):
    came: float
    sensor: str
    time: float
    value: float = 1.0
    field: str = "value"
    fold: float = 0


class Passed(NamedTuple):
    sensor: str
    field: str
    time: float
    value: float
    held: bool
    known: dict  # by input, its values by time


def rules_for(**settings):
    config = Config(**settings)
    return Rules(config, Models.open(config).of_entry)


def micro(seconds):
    return START + np.rint(np.asarray(seconds, float) * 1e6).astype(np.int64)


def passed_in(decoded):
    def known(i):
        ranges = zip(decoded.inputs, decoded.known.start[i], decoded.known.end[i], strict=True) if decoded.known else ()
        seconds, values = decoded.known and (decoded.known.time - START) / 1e6, decoded.known and decoded.known.value
        return {name: dict(zip(seconds[a:b], values[a:b], strict=True)) for name, a, b in ranges if b > a}

    columns = zip(decoded.series, (decoded.time - START) / 1e6, decoded.value, decoded.held, strict=True)
    return [Passed(*series, *map(np.generic.item, rest), known(i)) for i, (series, *rest) in enumerate(columns)]


class Desk:
    """Each call is a transaction, or several where `budget` is small. It returns what was passed on."""

    def __init__(self, partitions=1, budget=1 << 30, **settings):
        self.rules, self.budget, self._partitions = rules_for(**settings), budget, partitions
        self.orderer, self.head = Orderer(self.rules, partitions, 1), journal.Head("group", 1)
        self.records, self.outputs, self.passed, self.messages = {}, [], [], []

    def send(self, readings):
        first, readings = len(self.passed), list(readings)
        while readings:
            rows = self.orderer.roster.find("", [(one.sensor, one.field) for one in readings])
            assert (rows < UNKNOWN).all()
            came, _, time, value, _, fold = zip(*readings, strict=True)
            columns = micro(came), rows, micro(time), micro(fold) - START, np.array(value, float)
            output, arrivals = Output(), Arrivals(np.arange(len(rows)), *columns)
            readings = readings[self.orderer.take(arrivals, 0 * rows + 1, arrivals.stamp[-1], self.budget, output) :]
            self._commit(output)
        return self.passed[first:] + self.tick(None)

    def tick(self, wall):
        """The sources are caught up at this time."""
        first = len(self.passed)
        while wall is not None or self.orderer.is_due:
            self.orderer.tick(wall and int(micro(wall)), self.budget, output := Output())
            self._commit(output)
            wall = None
        return self.passed[first:]

    def crash(self, **settings):
        """Goes on from the records alone."""
        self.rules = rules_for(**settings) if settings else self.rules
        self.head = journal.read_head(self.records[journal.HEAD_KEY])
        self.orderer = Orderer(self.rules, self._partitions, 1, self.head.clock)
        self.orderer.roster.load(journal.read_sheets(self.head, self.records, self.orderer.roster.sheets()))

    def count(self, fate):
        return sum(count for one in self.outputs for (own, _), count in one.fates.items() if own == fate)

    def _commit(self, output):
        self.head.clock = self.orderer.clock
        records = journal.write("stage", 4_096, self.head, self.orderer.roster.sheets())
        self.records.update(zip(records.keys, records.values, strict=True))
        self.outputs.append(output)
        for outgoing in output.messages:
            keys, values = list(outgoing.keys), list(outgoing.values)
            self.messages += zip(keys, values, strict=True)
            while keys:
                batch = Batch(TopicPartition("ordered", 0), [], [], keys, values, 0, 0)
                decoded = OrderedDecoder(self.rules.input_names).decode(batch, 10_000)
                assert not decoded.rejections
                self.passed += passed_in(decoded)
                keys, values = keys[decoded.messages :], values[decoded.messages :]
