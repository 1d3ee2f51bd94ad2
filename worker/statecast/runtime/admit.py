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
from statecast.recovery.model import Models
from statecast.runtime.latest import LatestKeeper
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.known import Known
from statecast_models.core.readings import Series
from statecast_models.series.grid import MISSING, OTHER_FIELD, OUTCOMES
from statecast_models.serving.pool import Pool

logger = logging.getLogger(__name__)

_DEAD_LETTER_OVERHEAD = _FORECAST_OVERHEAD = 300

_New = dict[tuple[str, str], int]  # the model of each series that has no row yet


class Accepted(NamedTuple):
    """Readings that their series have yet to absorb, as `Pool.place` takes them."""

    row: Ints
    time: Ints
    value: Floats
    fold: Ints
    lane: Ints
    held: Flags | None
    known: Known | None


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
        models: Models,
        pool: Pool,
        index: SeriesIndex,
        store: StateStore,
        publisher: Publisher,
        latest: LatestKeeper,
    ) -> None:
        self._limits, self._state_room, self._models, self._pool = limits, state_room, models, pool
        self._index, self._store, self._publisher, self._latest = index, store, publisher, latest
        self._throttle = Throttle(logger)

    def admit(self, batch: Batch, decoded: Decoded, room: int, wall_ms: int) -> Admitted:
        """Whole messages until they make `room` bytes of output, and one at least. New series get rows."""
        rows = self._index.find(batch.source, decoded.series)
        new = self._models_of_new(decoded, rows)
        sizes = self._output_sizes(decoded, rows, new)
        output = _by_message(decoded, sizes)
        excessive = self._excessive(output)
        costs = self._costs(batch, decoded, rows, new, sizes, decoded.rejections + excessive)
        if (fitting := int(np.searchsorted(np.cumsum(costs), room)) + 1) < decoded.messages:
            decoded = decoded.first(fitting)
            rows, excessive = rows[: len(decoded.series)], self._excessive(output[:fitting])
        batch, rest = batches.split(batch, decoded.messages)

        within = output[decoded.message] <= self._limits.max_output_bytes
        usable = within & ~np.isnan(decoded.value)
        unknown = np.flatnonzero(usable & (rows < 0))
        created, firsts, refusals = self._create(batch, decoded, unknown, new)
        if len(created):
            rows[unknown] = self._index.find(batch.source, [decoded.series[i] for i in unknown])

        offsets = _offsets(batch, decoded)
        use = self._unabsorbed(offsets, rows, usable)
        inherited = self._store.settle(rows[use], decoded.time[use])
        return Admitted(
            batch=batch,
            rest=rest,
            cost=int(costs[: decoded.messages].sum()),
            accepted=self._accept(offsets, decoded, rows, use, wall_ms),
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
        output = _by_message(decoded, self._output_sizes(decoded, rows, self._models_of_new(decoded, rows)))
        within = output[decoded.message] <= self._limits.max_output_bytes
        offsets = _offsets(batch, decoded)
        use = self._unabsorbed(offsets, rows, within & ~np.isnan(decoded.value))
        use = use[~self._store.saved_already(rows[use], decoded.time[use])]
        self._store.settle(rows[use], decoded.time[use])
        return self._accept(offsets, decoded, rows, use, wall_ms)

    def _models_of_new(self, decoded: Decoded, rows: Ints) -> _New:
        unknown = np.flatnonzero((rows < 0) & ~np.isnan(decoded.value))
        series = list({decoded.series[i] for i in unknown.tolist()})
        return dict(zip(series, self._models.holding(series).tolist(), strict=True))

    def _output_sizes(self, decoded: Decoded, rows: Ints, new: _New) -> Ints:
        """About how many bytes of forecasts each reading makes at most, whether or not its series is known yet."""
        has_value, sizes = ~np.isnan(decoded.value), np.zeros(len(rows), np.int64)
        known, unknown = has_value & (rows >= 0), np.flatnonzero(has_value & (rows < 0))
        sizes[known] = self._publisher.sizes[rows[known]]
        size_of = {one: self._publisher.size_of(model, Series(*one)) for one, model in new.items()}
        sizes[unknown] = [size_of[decoded.series[i]] for i in unknown.tolist()]
        return sizes

    def _excessive(self, output: Ints) -> list[Rejection]:
        detail = "its forecasts would take about {:,} bytes, which is over limits.max_output_bytes: send fewer at once"
        places = np.flatnonzero(output > self._limits.max_output_bytes).tolist()
        return [Rejection(place, "too_much_output", detail.format(output[place])) for place in places]

    def _costs(
        self, batch: Batch, decoded: Decoded, rows: Ints, new: _New, sizes: Ints, rejections: list[Rejection]
    ) -> Ints:
        """The bytes that each message adds to a transaction: forecasts and first states, or a dead letter."""
        sizes, known = sizes.copy(), np.flatnonzero(rows >= 0)
        if self._models.have_reach:  # where most series' horizons are far below the longest
            likely = sizes[known] * self._pool.horizon_shares(rows[known]) + _FORECAST_OVERHEAD
            sizes[known] = np.minimum(sizes[known], likely + 2 * self._index.entries["key_size"][rows[known]])
        copies = 1 + self._latest.is_on  # a first state goes out with a copy of its forecast, under a key like its own
        if len(inherited := known[self._index.entries["inherited"][rows[known]]]):
            keys = self._index.entries["key_size"][rows[inherited]]
            sizes[inherited] = (sizes[inherited] + keys) * copies + self._store.sizes_of(rows[inherited])
        if new:
            unknown = np.flatnonzero((rows < 0) & ~np.isnan(decoded.value))
            series = [Series(*decoded.series[i]) for i in unknown.tolist()]
            keys = np.array([len(state_key(batch.source.topic, one)) for one in series], np.int64)
            sizes[unknown] = (sizes[unknown] + keys) * copies + self._store.record_sizes[[new[one] for one in series]]
        costs = _by_message(decoded, sizes)
        for place, _, _ in rejections:
            costs[place] = len(batch.keys[place] or b"") + len(batch.values[place] or b"") + _DEAD_LETTER_OVERHEAD
        return costs

    def _state_size(self, batch: Batch, series: Series, new: _New) -> int:
        return len(state_key(batch.source.topic, series)) + int(self._store.record_sizes[new[series]])

    def _create(self, batch: Batch, decoded: Decoded, unknown: Ints, new: _New) -> tuple[Ints, Ints, list[Rejection]]:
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
            elif self._state_size(batch, series, new) > self._state_room:
                detail = "with names this long, a state would not fit the state topic: raise its max.message.bytes"
                refusals[place] = Rejection(place, "too_large", detail)
            else:
                first[series] = i
        firsts = np.fromiter(first.values(), np.int64, len(first))
        models = np.array([new[series] for series in first], np.int64)
        created = self._store.create(batch.source, list(first), models, decoded.time[firsts])
        return created, firsts, list(refusals.values())

    def _unabsorbed(self, offsets: Ints, rows: Ints, usable: Flags) -> Ints:
        """Those of the usable readings that come after the last message of their series."""
        use = np.flatnonzero(usable & (rows >= 0))
        return use[offsets[use] > self._index.entries["offset"][rows[use]]]

    def _accept(self, offsets: Ints, decoded: Decoded, rows: Ints, use: Ints, wall_ms: int) -> Accepted:
        self._index.touch(rows[use], offsets[use], wall_ms)
        held, known = None if decoded.held is None else decoded.held[use], decoded.known_for(self._pool.inputs)
        columns = rows[use], decoded.time[use], decoded.value[use], decoded.fold[use], decoded.lanes[use]
        return Accepted(*columns, held, known and known[use])

    def _unused(self, batch: Batch, decoded: Decoded, within: Flags) -> Ints:
        outcomes = np.zeros(len(OUTCOMES), np.int64)
        outcomes[OTHER_FIELD] = others = np.count_nonzero(within & (decoded.lanes < 0))
        outcomes[MISSING] = np.count_nonzero(within & np.isnan(decoded.value)) - others
        if others and others == len(decoded.value):
            text = "messages in %s have none of the model's fields, %.200s, and give no forecast"
            fields = self._models[self._models.holding(decoded.series[:1])[0]].spec.wiring.fields
            self._throttle.warning("other_field", text, batch.source, list(fields))
        return outcomes


def _offsets(batch: Batch, decoded: Decoded) -> Ints:
    """Of each reading's message."""
    offsets = batch.offsets
    if offsets and offsets[-1] - offsets[0] == len(offsets) - 1:  # they rise, so none is missing
        return offsets[0] + decoded.message
    return np.array(offsets, np.int64)[decoded.message]


def _by_message(decoded: Decoded, sizes: Ints) -> Ints:
    return np.bincount(decoded.message, sizes, decoded.messages).astype(np.int64)


def _count_empty(decoded: Decoded) -> int:
    gave = np.zeros(decoded.messages, np.bool_)
    gave[decoded.message] = gave[decoded.filtered] = True
    return decoded.messages - int(gave.sum()) - len(decoded.rejections)
