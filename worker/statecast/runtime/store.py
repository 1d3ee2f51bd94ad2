"""The states of a worker's series: where they come from, and where they go."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from statecast.kafka.blobs import Blobs
from statecast.kafka.client import TopicPartition
from statecast.recovery.codec import Codecs, StateRecord
from statecast.recovery.columns import StateColumns
from statecast.recovery.model import Models
from statecast.runtime.series_index import SeriesIndex
from statecast_models.core.arrays import Flags, Ints, groups
from statecast_models.core.readings import Series
from statecast_models.series.states import States
from statecast_models.serving.moving import Kept
from statecast_models.serving.pool import Pool


class RowKeeper(Protocol):
    """Keeps something for each row, so it must hear when a row changes hands."""

    def enter(self, model: int, rows: Ints, series: Sequence[Series]) -> None: ...

    def remove(self, rows: Ints) -> None: ...


class StateStore:
    """Gives series their rows in their models' forecasters and takes them back, and keeps the index in step."""

    def __init__(self, models: Models, pool: Pool, index: SeriesIndex, keepers: Sequence[RowKeeper] = ()) -> None:
        self._models, self._pool, self._index, self._keepers = models, pool, index, keepers
        self._forecasters, self._codecs = pool.forecasters, Codecs(models)
        self._columns = [StateColumns(model) for model in models]
        self.checked = self._codecs.checked
        self.record_sizes, self.counts = self._codecs.sizes, np.zeros(len(models), np.int64)  # by model

    def sizes_of(self, rows: Ints) -> Ints:
        """Of the rows' state records."""
        return self.record_sizes[self._pool.models_of(rows)]

    def create(self, source: TopicPartition, series: list[Series], models: Ints, first_times: Ints) -> Ints:
        rows = np.empty(len(series), np.int64)
        for model, at in groups(models):
            own = [series[i] for i in at.tolist()]
            rows[at] = self._enter(source, model, own, self._forecasters[model].create(own, first_times[at]))
        return rows

    def restore(self, source: TopicPartition, records: dict[Series, StateRecord]) -> tuple[Ints, Ints]:
        """The rows of series not yet held, and how much of each state was `Kept`."""
        series, (rows, kept) = list(records), np.empty((2, len(records)), np.int64)
        for model, at in groups(self._models.holding(series)):
            forecaster, own = self._forecasters[model], [series[i] for i in at.tolist()]
            states, kept[at] = self._codecs[model].states([records[one] for one in own], own)
            rows[at] = self._enter(source, model, own, forecaster.restore(own, states))
            if (is_partial := kept[at] < Kept.EVERYTHING).any():
                self._index.entries["inherited"][rows[at]] = (forecaster.model.trained.find(own) >= 0) & is_partial
        self._index.entries["offset"][rows] = [record.header.offset for record in records.values()]
        self._index.entries["seen"][rows] = [record.header.seen for record in records.values()]
        return rows, kept

    def take_own(self, source: TopicPartition, series: list[Series], values: list[bytes | None]) -> Flags:
        """Quickly restores, or replaces, those whose record their own model wrote. Returns which."""
        taken = np.zeros(len(series), np.bool_)
        for model, at in groups(self._models.holding(series)):
            places, records = self._columns[model].decode([values[i] for i in at.tolist()])
            own = [series[i] for i in at[places].tolist()]
            self.remove_any(source, own)
            states = States(records["statistics"], records["network"])
            rows = self._enter(source, model, own, self._forecasters[model].restore(own, states))
            for name in ("offset", "seen"):
                self._index.entries[name][rows] = records[name]
            taken[at[places]] = True
        return taken

    def copy(self, other: "StateStore", source: TopicPartition, series: Sequence[tuple[str, str]]) -> None:
        """Gives rows of its own to those of the series that `other` holds."""
        theirs = np.setdiff1d(other._index.find(source, series), -1)
        for model, at, own in self._pool.split(theirs):
            forecaster, held = self._forecasters[model], other._index.series[theirs[at]].tolist()
            rows = self._enter(source, model, held, forecaster.restore(held, forecaster.export(own)))
            for name in ("inherited", "offset"):
                self._index.entries[name][rows] = other._index.entries[name][theirs[at]]

    def settle(self, rows: Ints, times: Ints) -> Ints:
        """At its first reading, an inherited series takes the folder's state if that is the better. Returns those."""
        readings = np.flatnonzero(self._index.entries["inherited"][rows])
        if not len(readings):
            return readings
        inherited, firsts = np.unique(rows[readings], return_index=True)
        for model, at, own in self._pool.split(inherited):
            series = self._index.series[inherited[at]].tolist()
            self._forecasters[model].take_saved(own, series, times[readings[firsts[at]]])
        self._index.entries["inherited"][inherited] = False
        return inherited

    def saved_already(self, rows: Ints, times: Ints) -> Flags:
        """Whether each reading is of a series with nothing but the folder's state to go on, which holds it."""
        saved: Flags = self._index.entries["inherited"][rows]
        if len(readings := np.flatnonzero(saved)):
            for model, at, own in self._pool.split(rows[readings]):
                forecaster, series = self._forecasters[model], self._index.series[rows[readings[at]]].tolist()
                saved[readings[at]] = forecaster.is_blank(own) & (times[readings[at]] <= forecaster.saved_times(series))
        return saved

    def checkpoint(self, rows: Ints) -> Blobs:
        """The rows' state records. They now count as unchanged."""
        self._index.entries["changed"][rows] = False
        parts = []
        for model, at, own in self._pool.split(rows):
            entries, states = self._index.entries[rows[at]], self._forecasters[model].export(own)
            parts.append((at, self._columns[model].encode(states, entries["offset"], entries["seen"])))
        return Blobs.placed(parts)

    def remove(self, source: TopicPartition, rows: Ints) -> None:
        self._index.remove(source, rows)
        for model, _, own in self._pool.split(rows):
            self._forecasters[model].release(own)
            self.counts[model] -= len(own)
        for keeper in self._keepers:
            keeper.remove(rows)

    def remove_any(self, source: TopicPartition, series: list[Series]) -> None:
        """Those of them that are held."""
        if (rows := self._index.find(source, series)).max(initial=-1) >= 0:
            self.remove(source, rows[rows >= 0])

    def forget(self, source: TopicPartition) -> None:
        self.remove(source, self._index.rows(source))

    def _enter(self, source: TopicPartition, model: int, series: list[Series], own: Ints) -> Ints:
        """The pool's numbers for a forecaster's new rows."""
        rows = self._pool.rows_of(model, own)
        self._index.add(source, series, rows)
        self.counts[model] += len(rows)
        for keeper in self._keepers:
            keeper.enter(model, rows, series)
        return rows
