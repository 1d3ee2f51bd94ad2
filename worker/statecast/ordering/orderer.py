"""Readings in the order of their arrival go in, and messages for the ordered topic come out. It does no I/O."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from statecast.kafka.blobs import Blobs
from statecast.kafka.client import Batch, Outgoing, TopicPartition
from statecast.ordering import messages
from statecast.ordering.deciding import decide
from statecast.ordering.layout import FATES, MAX_WINDOW, NEVER, Arrivals, Released
from statecast.ordering.replay import Replay
from statecast.ordering.roster import Roster
from statecast.ordering.rules import Rules
from statecast.ordering.sources import arrival_times
from statecast.recovery.ordered import ordered_topic
from statecast_models.core.arrays import Ints, groups
from statecast_models.core.clock import SECOND
from statecast_models.core.kernels import kernel

_READINGS, _POINTS = 1 << 15, 1 << 18  # released between two looks at the budget
_NONE = np.zeros(0, np.int64)
NO_ARRIVALS = Arrivals(_NONE, _NONE, _NONE, _NONE, _NONE, np.zeros(0))


@dataclass
class Output:
    """Of one transaction."""

    messages: list[Outgoing] = field(default_factory=list)
    size: int = 0
    readings: int = 0  # taken, and the same for `inputs`
    inputs: int = 0
    held: int = 0  # steps
    fates: Counter[tuple[str, str]] = field(default_factory=Counter)  # by fate and sensor


class Orderer:
    def __init__(self, rules: Rules, source_partitions: int, partitions: int, clock: int = 0) -> None:
        self._table, self._topic = rules.table(source_partitions), ordered_topic(rules.config)
        self.roster, self.clock = Roster(rules, self._table, partitions), clock
        self._gathers = any(model.spec.wiring.width > 1 for model in rules.models)
        self._replay = Replay(clock)
        self._next_look = 0
        points = (_POINTS + 2 * rules.width * MAX_WINDOW) * bool(rules.width)
        self._released = Released(
            counts=np.zeros(2, np.int64),
            row=np.empty(_READINGS, np.int64),
            time=np.empty(_READINGS, np.int64),
            value=np.empty(_READINGS),
            held=np.empty(_READINGS, np.bool_),
            ranges=np.empty((_READINGS, rules.width, 2), np.int64),
            point_time=np.empty(points, np.int64),
            point_value=np.empty(points),
        )

    def take(self, arrivals: Arrivals, homes: Ints, wall: int, budget: int, output: Output) -> int:
        """Whole messages, until the output has about `budget` bytes. Returns how many readings that was."""
        fates = np.zeros(len(arrivals.row), np.int64)
        count = self._decide(arrivals, fates, 0, budget, output)
        rows, series, inputs = arrivals.row[:count], self.roster.series, self.roster.inputs
        own = np.flatnonzero(rows >= 0)
        series["record"]["seen"][rows[own]], series["record"]["home"][rows[own]] = wall, homes[own]
        inputs["record"]["seen"][~rows[rows < 0]] = wall
        output.readings, output.inputs = output.readings + len(own), output.inputs + count - len(own)
        for row, fate in zip(rows[fates[:count] > 0].tolist(), fates[fates > 0].tolist(), strict=True):
            output.fates[FATES[fate], series["name"][row][0] if row >= 0 else inputs["name"][~row][1]] += 1
        if len(own) and self._table["hold"].any():
            self._replay.saw(int(np.median(arrivals.time[own])), self.clock)
        return count

    def tick(self, wall: int | None, budget: int, output: Output) -> None:
        """Passes on what is due. `wall` is a time by which all that had been written has been taken."""
        self.clock = max(self.clock, wall or 0)
        self._replay.settle(self.clock)
        if wall and wall >= self._next_look and self._table["hold"].any():
            self._next_look = wall + SECOND // 2
            self._follow_the_clock()
        if self.is_due and output.size < budget:
            self._decide(NO_ARRIVALS, NO_ARRIVALS.row, self.clock, budget, output)

    def flush(self, budget: int, output: Output) -> bool:
        """Passes on every reading that waits, and holds no longer. Returns whether that is done."""
        series = self.roster.series
        self._table["lateness"] = self._table["late_steps"] = self._table["skew"] = self._table["hold"] = 0
        series["due"][series["record"]["count"] > 0] = 0
        self._decide(NO_ARRIVALS, NO_ARRIVALS.row, max(self.clock, 1), budget, output)
        return not self.waiting

    @property
    def is_due(self) -> bool:
        return bool(self.roster.series["due"].min(initial=NEVER) <= self.clock)

    @property
    def waiting(self) -> int:
        series = self.roster.series
        return int(series["record"]["count"][series["due"] < NEVER].sum())

    def _follow_the_clock(self) -> None:
        """A held series that is behind comes up to the wall clock, or while history is replayed, up to that."""
        series = self.roster.series
        rows = np.flatnonzero((series["due"] < NEVER) & (self._table["hold"] > 0)[series["entry"]])
        rows = rows[series["record"]["lag"][rows] > 0]
        own = series["record"][rows]
        lag = self._replay.lags(own, self._table[series["entry"][rows]], self.clock)
        moved = rows[lag < own["lag"]]
        series["record"]["lag"][rows], series["due"][moved] = lag, 0

    def _decide(self, arrivals: Arrivals, fates: Ints, until: int, budget: int, output: Output) -> int:
        at, end, is_done = 0, len(arrivals.row), False
        while not is_done:
            given = self.roster.memory, self._released, arrivals, fates, (at, end), (self.clock, until)
            at, self.clock, is_done = decide(*given)
            self._encode(output)
            if output.size >= budget:
                end, until = int(arrivals.message.searchsorted(arrivals.message[at - 1], "right")) if at else 0, 0
        return end

    def _encode(self, output: Output) -> None:
        released, series = self._released, self.roster.series
        if not len(rows := released.row[: released.counts[0]]):
            return
        sensors, partitions = series["sensor"][rows], series["partition"][rows]
        # A network that takes several fields needs each step's together.
        order = np.lexsort([_ranks(rows, released.time, series.size), sensors] if self._gathers else [sensors])
        fields = np.frombuffer(bytearray().join(series["field"][rows].tolist()), np.uint8)
        codes = self.roster.input_codes[series["entry"][rows]]
        labels = messages.Labels(sensors, series["field_size"][rows].cumsum(), fields, codes)
        content, ends, firsts = messages.encode(released, labels, order)
        sizes = np.diff(ends, prepend=0)
        for partition, which in groups(partitions[firsts]):
            values = Blobs(content, (ends - sizes)[which], sizes[which])
            keys = series["key"][rows[firsts[which]]].tolist()
            output.messages.append(Outgoing(self._topic, partition, keys, values))
        output.size += len(content) + 32 * len(ends)
        output.held += int(released.held[: len(rows)].sum())
        released.counts[:] = 0


def compile_kernels(rules: Rules) -> None:
    """Before the worker joins its group, which would have to wait for it."""
    orderer, output = Orderer(rules, 1, 1), Output()
    orderer.roster.adopt([("sensor", "field")], np.ones(1, np.int64), 0)
    one = np.zeros(1, np.int64)
    orderer.take(Arrivals(one, one + 1, one, one, one, np.zeros(1)), one, 0, NEVER, output)
    orderer.flush(NEVER, output)
    orderer.roster.series.remove(one)
    _ranks(one, one, 1), arrival_times(one, 0, True)
    batch = Batch(TopicPartition("", 0), [0], [0], [b"sensor"], [output.messages[0].values[0]], 1, 0)
    messages.OrderedDecoder(rules.input_names).decode(batch, 1)


@kernel
def _ranks(rows: Ints, times: Ints, size: int) -> Ints:
    """Times that never fall within a series, so that sorting by them keeps its order."""
    highest, ranks = np.full(size, -NEVER), np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        highest[row] = ranks[i] = max(highest[row], times[i])
    return ranks
