"""Admitting decoded messages: how many fit the transaction, which row takes each reading, and what is left out."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statecast.config import Config
from statecast.formats.input.decoded import Decoded, Rejection
from statecast.kafka import batches
from statecast.kafka.client import Batch
from statecast.logs import Throttle
from statecast.recovery.codec import state_key
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast_models.core.arrays import Floats, Ints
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
    rejections: list[Rejection]
    unused: Ints  # [outcomes] readings that go no further
    created: Ints  # the rows of new series
    first_messages: Ints  # the place in the batch that began each of those


class Admission:
    def __init__(
        self, config: Config, wiring: Wiring, index: SeriesIndex, store: StateStore, publisher: Publisher
    ) -> None:
        self._limits, self._index, self._store, self._publisher = config.limits, index, store, publisher
        self._fields, self._throttle = wiring.fields, Throttle(logger)

    def admit(self, batch: Batch, decoded: Decoded, room: int, wall_ms: int) -> Admitted:
        """Whole messages until they make `room` bytes of output, and one at least. New series get rows."""
        rows = self._index.find(batch.source, decoded.series)
        costs = self._costs(batch, decoded, rows)
        if (fitting := int(np.searchsorted(np.cumsum(costs), room)) + 1) < decoded.messages:
            decoded = decoded.first(fitting)
            rows = rows[: len(decoded.series)]
        batch, rest = batches.split(batch, decoded.messages)

        unknown = np.flatnonzero((rows < 0) & ~np.isnan(decoded.value))
        created, firsts = self._create(batch, decoded, unknown)
        rows[unknown] = self._index.find(batch.source, [decoded.series[i] for i in unknown])
        return Admitted(
            batch=batch,
            rest=rest,
            cost=int(costs[: decoded.messages].sum()),
            accepted=self._accept(batch, decoded, rows, wall_ms),
            rejections=sorted(decoded.rejections + self._refusals(decoded.message[unknown[rows[unknown] < 0]])),
            unused=self._unused(batch, decoded),
            created=created,
            first_messages=decoded.message[firsts],
        )

    def readmit(self, batch: Batch, decoded: Decoded, wall_ms: int) -> Accepted:
        """For a replay, which advances the series that have a state record, and no other."""
        return self._accept(batch, decoded, self._index.find(batch.source, decoded.series), wall_ms)

    def _costs(self, batch: Batch, decoded: Decoded, rows: Ints) -> Ints:
        """The bytes that each message adds to a transaction."""
        known = rows >= 0
        per_reading = np.zeros(len(rows), np.int64)
        per_reading[known] = self._publisher.sizes[rows[known]]
        for i in np.flatnonzero(~known).tolist():
            series = Series(*decoded.series[i])
            per_reading[i] = self._publisher.size_of(series) + self._store.record_size + len(state_key("", series))
        costs = np.bincount(decoded.message, per_reading, decoded.messages).astype(np.int64)
        for place, _, _ in decoded.rejections:
            costs[place] = len(batch.keys[place] or b"") + len(batch.values[place] or b"") + _DEAD_LETTER_OVERHEAD
        return costs

    def _create(self, batch: Batch, decoded: Decoded, unknown: Ints) -> tuple[Ints, Ints]:
        """Rows for as many of these readings' series as the worker may hold, and the first reading of each."""
        first: dict[Series, int] = {}
        for i in unknown.tolist():
            first.setdefault(Series(*decoded.series[i]), i)
        if not first:
            return unknown, unknown
        series = list(first)[: max(self._limits.max_series - len(self._index), 0)]
        firsts = np.array([first[one] for one in series], np.int64)
        return self._store.create(batch.source, series, decoded.time[firsts]), firsts

    def _refusals(self, places: Ints) -> list[Rejection]:
        limit = self._limits.max_series
        detail = f"this worker holds its limit of {limit} series: raise limits.max_series, or add workers"
        return [Rejection(place, "series_limit", detail) for place in sorted(set(places.tolist()))]

    def _accept(self, batch: Batch, decoded: Decoded, rows: Ints, wall_ms: int) -> Accepted:
        offsets = np.array(batch.offsets, np.int64)[decoded.message]
        use = np.flatnonzero((rows >= 0) & ~np.isnan(decoded.value))
        use = use[offsets[use] > self._index.entries["offset"][rows[use]]]
        self._index.touch(rows[use], offsets[use], wall_ms)
        return Accepted(rows[use], decoded.time[use], decoded.value[use], decoded.fold[use], decoded.lanes[use])

    def _unused(self, batch: Batch, decoded: Decoded) -> Ints:
        outcomes = np.zeros(len(OUTCOMES), np.int64)
        outcomes[OTHER_FIELD] = others = np.count_nonzero(decoded.lanes < 0)
        outcomes[MISSING] = np.isnan(decoded.value).sum() - others
        if others and others == len(decoded.value):
            text = "messages in %s have none of the model's fields, %.200s, and give no forecast"
            self._throttle.warning("other_field", text, batch.source, list(self._fields))
        return outcomes
