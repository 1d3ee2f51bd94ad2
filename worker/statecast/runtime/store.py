"""The states of one model's series: where they come from, and where they go."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from statecast.kafka.client import TopicPartition
from statecast.recovery.codec import StateCodec, StateRecord
from statecast.runtime.series_index import SeriesIndex
from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.readings import Series
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.moving import Kept


class RowKeeper(Protocol):
    """Keeps something for each row, so it must hear when a row changes hands."""

    def enter(self, rows: Ints, series: Sequence[Series]) -> None: ...

    def remove(self, rows: Ints) -> None: ...


class StateStore:
    """Gives series their rows in the forecaster and takes them back, and keeps the index in step."""

    def __init__(self, forecaster: Forecaster, index: SeriesIndex, keepers: Sequence[RowKeeper] = ()) -> None:
        self._forecaster, self._index, self._keepers = forecaster, index, keepers
        self._codec = StateCodec(forecaster.model)
        self.record_size, self.checked = self._codec.size, self._codec.checked

    def create(self, source: TopicPartition, series: list[Series], first_times: Ints) -> Ints:
        rows = self._forecaster.create(series, first_times)
        self._enter(source, series, rows)
        return rows

    def restore(self, source: TopicPartition, records: dict[Series, StateRecord]) -> tuple[Ints, Ints]:
        """The rows of series not yet held, and how much of each state was `Kept`."""
        states, kept = self._codec.states(list(records.values()), list(records))
        rows = self._forecaster.restore(list(records), states)
        self._enter(source, list(records), rows)
        self._index.entries["offset"][rows] = [record.header.offset for record in records.values()]
        self._index.entries["seen"][rows] = [record.header.seen for record in records.values()]
        if (is_partial := kept < Kept.EVERYTHING).any():
            is_saved = self._forecaster.model.trained.find(list(records)) >= 0
            self._index.entries["inherited"][rows] = is_saved & is_partial
        return rows, kept

    def copy(self, other: "StateStore", source: TopicPartition, series: Sequence[tuple[str, str]]) -> None:
        """Gives rows of its own to those of the series that `other` holds."""
        theirs = np.setdiff1d(other._index.find(source, series), -1)
        held = other._index.series[theirs].tolist()
        rows = self._forecaster.restore(held, other._forecaster.export(theirs))
        self._enter(source, held, rows)
        for name in ("inherited", "offset"):
            self._index.entries[name][rows] = other._index.entries[name][theirs]

    def settle(self, rows: Ints, times: Ints) -> Ints:
        """At its first reading, an inherited series takes the folder's state if that is the better. Returns those."""
        readings = np.flatnonzero(self._index.entries["inherited"][rows])
        if not len(readings):
            return readings
        inherited, firsts = np.unique(rows[readings], return_index=True)
        self._forecaster.take_saved(inherited, self._index.series[inherited].tolist(), times[readings[firsts]])
        self._index.entries["inherited"][inherited] = False
        return inherited

    def saved_already(self, rows: Ints, times: Ints) -> Flags:
        """Whether each reading is of a series with nothing but the folder's state to go on, which holds it."""
        saved: Flags = self._index.entries["inherited"][rows]
        if saved.any():
            rows, times = rows[saved], times[saved]
            is_blank = self._forecaster.is_blank(rows)
            saved[saved.copy()] = is_blank & (times <= self._forecaster.saved_times(self._index.series[rows].tolist()))
        return saved

    def checkpoint(self, rows: Ints) -> list[bytes]:
        """The rows' state records. They now count as unchanged."""
        self._index.entries["changed"][rows] = False
        entries = self._index.entries[rows]
        return self._codec.encode(self._forecaster.export(rows), entries["offset"], entries["seen"])

    def remove(self, source: TopicPartition, rows: Ints) -> None:
        self._index.remove(source, rows)
        self._forecaster.release(rows)
        for keeper in self._keepers:
            keeper.remove(rows)

    def forget(self, source: TopicPartition) -> None:
        self.remove(source, self._index.rows(source))

    def _enter(self, source: TopicPartition, series: list[Series], rows: Ints) -> None:
        self._index.add(source, series, rows)
        for keeper in self._keepers:
            keeper.enter(rows, series)
