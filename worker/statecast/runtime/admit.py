"""Admitting decoded messages: how many fit the transaction, which row takes each reading, and what is left out."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statecast.config import LimitsConfig
from statecast.formats.input.decoded import Decoded, Rejection
from statecast.kafka import batches
from statecast.kafka.client import Batch
from statecast.logs import Throttle
from statecast.recovery.codec import state_key
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.fields import Wiring
from statecast_models.core.readings import Series
from statecast_models.series.grid import MISSING, OTHER_FIELD, OUTCOMES

logger = logging.getLogger(__name__)

_DEAD_LETTER_OVERHEAD = 300


class Accepted(NamedTuple):
    """Readings that their series have yet to absorb, as `Forecaster.place` takes them."""

    row: Ints
    time: Ints
    value: Floats
    fold: Ints
    lane: Ints


@dataclass(frozen=True)
class Admitted:
    batch: Batch  # the messages that fit
    rest: Batch
    cost: int  # about how many bytes of output they make

    accepted: Accepted
    places: Ints  # in the batch, of each accepted reading's message
    rejections: list[Rejection]
    unused: Ints  # [outcomes] readings that go no further
    filtered: int  # readings
    empty: int  # messages that gave nothing at all

    created: Ints  # the rows of new series
    first_messages: Ints  # the place in the batch that began each of those
    inherited: Ints  # rows from another model's records, which have their first reading under this one


class Admission:
    """`state_room` is how many bytes of key and value the state topic takes in one record."""

    def __init__(
        self,
        limits: LimitsConfig,
        state_room: int,
        wiring: Wiring,
        index: SeriesIndex,
        store: StateStore,
        publisher: Publisher,
    ) -> None:
        self._limits, self._state_room, self._fields = limits, state_room, wiring.fields
        self._index, self._store, self._publisher = index, store, publisher
        self._throttle = Throttle(logger)

    def admit(self, batch: Batch, decoded: Decoded, room: int, wall_ms: int) -> Admitted:
        """Whole messages until they make `room` bytes of output, and one at least. New series get rows."""
        rows = self._index.find(batch.source, decoded.series)
        output = self._output_sizes(decoded, rows)
        excessive = self._excessive(output)
        costs = self._costs(batch, decoded, rows, output, decoded.rejections + excessive)
        if (fitting := int(np.searchsorted(np.cumsum(costs), room)) + 1) < decoded.messages:
            decoded = decoded.first(fitting)
            rows, excessive = rows[: len(decoded.series)], self._excessive(output[:fitting])
        batch, rest = batches.split(batch, decoded.messages)

        within = output[decoded.message] <= self._limits.max_output_bytes
        usable = within & ~np.isnan(decoded.value)
        unknown = np.flatnonzero(usable & (rows < 0))
        created, firsts, refusals = self._create(batch, decoded, unknown)
        if len(created):
            rows[unknown] = self._index.find(batch.source, [decoded.series[i] for i in unknown])

        use = self._unabsorbed(batch, decoded, rows, usable)
        inherited = self._store.settle(rows[use], decoded.time[use])
        return Admitted(
            batch=batch,
            rest=rest,
            cost=int(costs[: decoded.messages].sum()),
            accepted=self._accept(batch, decoded, rows, use, wall_ms),
            places=decoded.message[use],
            rejections=decoded.rejections + excessive + refusals,
            unused=self._unused(batch, decoded, within),
            filtered=len(decoded.filtered),
            empty=_count_empty(decoded),
            created=created,
            first_messages=decoded.message[firsts],
            inherited=inherited,
        )

    def readmit(self, batch: Batch, decoded: Decoded, wall_ms: int) -> Accepted:
        """For a replay, which advances the series that have a state record, and no other."""
        rows = self._index.find(batch.source, decoded.series)
        within = self._output_sizes(decoded, rows)[decoded.message] <= self._limits.max_output_bytes
        use = self._unabsorbed(batch, decoded, rows, within & ~np.isnan(decoded.value))
        use = use[~self._store.saved_already(rows[use], decoded.time[use])]
        self._store.settle(rows[use], decoded.time[use])
        return self._accept(batch, decoded, rows, use, wall_ms)

    def _output_sizes(self, decoded: Decoded, rows: Ints) -> Ints:
        """About how many bytes of forecasts each message makes, whether or not its series are known yet."""
        has_value, sizes = ~np.isnan(decoded.value), np.zeros(len(rows), np.int64)
        known, unknown = has_value & (rows >= 0), np.flatnonzero(has_value & (rows < 0))
        sizes[known] = self._publisher.sizes[rows[known]]
        if series := [decoded.series[i] for i in unknown.tolist()]:
            size_of = {one: self._publisher.size_of(Series(*one)) for one in set(series)}
            sizes[unknown] = list(map(size_of.__getitem__, series))
        return np.bincount(decoded.message, sizes, decoded.messages).astype(np.int64)

    def _excessive(self, output: Ints) -> list[Rejection]:
        detail = "its forecasts would take about {:,} bytes, which is over limits.max_output_bytes: send fewer at once"
        places = np.flatnonzero(output > self._limits.max_output_bytes).tolist()
        return [Rejection(place, "too_much_output", detail.format(output[place])) for place in places]

    def _costs(self, batch: Batch, decoded: Decoded, rows: Ints, output: Ints, rejections: list[Rejection]) -> Ints:
        """The bytes that each message adds to a transaction: forecasts and first states, or a dead letter."""
        states, known = np.zeros(len(rows), np.int64), rows >= 0
        states[known] = self._index.entries["inherited"][rows[known]] * self._store.record_size
        for i in np.flatnonzero(~known & ~np.isnan(decoded.value)).tolist():
            states[i] = self._state_size(batch, Series(*decoded.series[i]))
        costs: Ints = output + np.bincount(decoded.message, states, decoded.messages).astype(np.int64)
        for place, _, _ in rejections:
            costs[place] = len(batch.keys[place] or b"") + len(batch.values[place] or b"") + _DEAD_LETTER_OVERHEAD
        return costs

    def _state_size(self, batch: Batch, series: Series) -> int:
        return len(state_key(batch.source.topic, series)) + self._store.record_size

    def _create(self, batch: Batch, decoded: Decoded, unknown: Ints) -> tuple[Ints, Ints, list[Rejection]]:
        """Rows for these readings' series, the first reading of each, and the messages whose series got none."""
        first: dict[Series, int] = {}
        refusals: dict[int, Rejection] = {}
        limit, held = self._limits.max_series, len(self._index)
        for i, place in zip(unknown.tolist(), decoded.message[unknown].tolist(), strict=True):
            if (series := Series(*decoded.series[i])) in first:
                continue
            if held + len(first) >= limit:
                detail = f"this worker holds its limit of {limit} series: raise limits.max_series, or add workers"
                refusals[place] = Rejection(place, "series_limit", detail)
            elif self._state_size(batch, series) > self._state_room:
                detail = "with names this long, a state would not fit the state topic: raise its max.message.bytes"
                refusals[place] = Rejection(place, "too_large", detail)
            else:
                first[series] = i
        firsts = np.fromiter(first.values(), np.int64, len(first))
        created = self._store.create(batch.source, list(first), decoded.time[firsts]) if first else firsts
        return created, firsts, list(refusals.values())

    def _unabsorbed(self, batch: Batch, decoded: Decoded, rows: Ints, usable: Flags) -> Ints:
        """Those of the usable readings that come after the last message of their series."""
        use = np.flatnonzero(usable & (rows >= 0))
        offsets = np.array(batch.offsets, np.int64)[decoded.message[use]]
        return use[offsets > self._index.entries["offset"][rows[use]]]

    def _accept(self, batch: Batch, decoded: Decoded, rows: Ints, use: Ints, wall_ms: int) -> Accepted:
        self._index.touch(rows[use], np.array(batch.offsets, np.int64)[decoded.message[use]], wall_ms)
        return Accepted(rows[use], decoded.time[use], decoded.value[use], decoded.fold[use], decoded.lanes[use])

    def _unused(self, batch: Batch, decoded: Decoded, within: Flags) -> Ints:
        outcomes = np.zeros(len(OUTCOMES), np.int64)
        outcomes[OTHER_FIELD] = others = np.count_nonzero(within & (decoded.lanes < 0))
        outcomes[MISSING] = np.count_nonzero(within & np.isnan(decoded.value)) - others
        if others and others == len(decoded.value):
            text = "messages in %s have none of the model's fields, %.200s, and give no forecast"
            self._throttle.warning("other_field", text, batch.source, list(self._fields))
        return outcomes


def _count_empty(decoded: Decoded) -> int:
    gave = np.zeros(decoded.messages, np.bool_)
    gave[decoded.message] = gave[decoded.filtered] = True
    return decoded.messages - int(gave.sum()) - len(decoded.rejections)
