"""The series that a worker holds: whose each row of the forecaster is, and how far it has read."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from statecast.formats.output.encoder import Encoder
from statecast.kafka.client import TopicPartition
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.recovery.codec import StateCodec, StateRecord
from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.readings import Series
from statecast_models.serving.forecaster import Forecaster

_ENTRY = np.dtype(
    [
        ("source", "i4"),  # the number that stands for its topic and partition; -1 for a free row
        ("changed", "?"),  # since its state was last written
        ("offset", "i8"),  # of the last message absorbed
        ("seen", "i8"),  # when that was, in milliseconds since the epoch
        ("name_size", "i4"),  # about what its names add to a forecast or a state record, in bytes
    ]
)
_FREE = (-1, False, -1, 0, 0)


class Roster:
    """Series are told apart by topic and partition, because each partition is checkpointed and recovered by itself."""

    def __init__(self, forecaster: Forecaster, encoder: Encoder, watchlist: Watchlist | None = None) -> None:
        self.forecaster, self.encoder = forecaster, encoder
        self.watchlist = watchlist or Watchlist()
        self.codec = StateCodec(forecaster.model)
        self.entries = np.zeros(0, _ENTRY)
        self.series = np.zeros(0, object)
        self.keys = np.zeros(0, object)  # of the series' forecast messages
        self._wiring = forecaster.model.spec.wiring
        self.prefixes = np.zeros((0, self._wiring.target_count), object)
        self._rows: dict[TopicPartition, dict[tuple[str, str], int]] = {}
        self._numbers: dict[TopicPartition, int] = {}

    def __len__(self) -> int:
        return len(self.forecaster)

    def find(self, source: TopicPartition, series: list[tuple[str, str]] | list[Series]) -> Ints:
        """The row of each, or -1."""
        rows = self._rows.get(source, {})
        return np.fromiter(map(rows.get, series, repeat(-1)), np.int64, len(series))

    def elsewhere(self, source: TopicPartition, series: Sequence[Series]) -> dict[Series, TopicPartition]:
        """Those of the series that another partition holds, and which."""
        return {one: other for other, rows in self._rows.items() if other != source for one in series if one in rows}

    def create(self, source: TopicPartition, series: list[Series], first_times: Ints) -> Ints:
        rows = self.forecaster.create(series, first_times)
        self._enter(source, series, rows)
        return rows

    def restore(self, source: TopicPartition, records: dict[Series, StateRecord]) -> tuple[Ints, Flags, Flags]:
        """The rows of series not yet held, and whether each kept its statistics and its LSTM state."""
        states, same_grid, same_model = self.codec.states(list(records.values()))
        rows = self.forecaster.restore(list(records), states)
        self._enter(source, list(records), rows)
        self.entries["offset"][rows] = [record.header.offset for record in records.values()]
        self.entries["seen"][rows] = [record.header.seen for record in records.values()]
        return rows, same_grid, same_model

    def checkpoint(self, rows: Ints) -> list[bytes]:
        """The rows' state records. They now count as unchanged."""
        self.entries["changed"][rows] = False
        entries = self.entries[rows]
        return self.codec.encode(self.forecaster.export(rows), entries["offset"], entries["seen"])

    def rows(self, source: TopicPartition) -> Ints:
        rows = self._rows.get(source, {})
        return np.fromiter(rows.values(), np.int64, len(rows))

    def changed(self, source: TopicPartition, rows: Ints) -> Ints:
        """Those of the rows that are this partition's, and have changed since their state was last written."""
        entries = self.entries[rows]
        chosen: Ints = rows[entries["changed"] & (entries["source"] == self._numbers.get(source, -1))]
        return chosen

    def remove(self, source: TopicPartition, rows: Ints) -> None:
        for series in self.series[rows]:
            del self._rows[source][series]
        if not self._rows.get(source, True):
            del self._rows[source]
        self.entries[rows] = _FREE
        self.series[rows] = self.keys[rows] = self.prefixes[rows] = None
        self.watchlist.remove(rows)
        self.forecaster.release(rows)

    def _enter(self, source: TopicPartition, series: list[Series], rows: Ints) -> None:
        if (short := self.forecaster.capacity - len(self.entries)) > 0:
            self.entries = np.append(self.entries, np.full(short, np.array(_FREE, _ENTRY)))
            self.series, self.keys, self.prefixes = (
                np.concatenate([column, np.full((short, *column.shape[1:]), None)])
                for column in (self.series, self.keys, self.prefixes)
            )
        self.watchlist.enter(rows, series)
        known = self._rows.setdefault(source, {})
        for one, row in zip(series, rows.tolist(), strict=True):
            known[one] = row
            self.series[row], self.keys[row] = one, one.sensor.encode()
            for target, output in enumerate(self._wiring.outputs(one)):
                self.prefixes[row, target] = self.encoder.prefix(output)
        self.entries["source"][rows] = self._numbers.setdefault(source, len(self._numbers))
        self.entries["name_size"][rows] = [len(self.keys[row]) + len(self.prefixes[row, 0]) for row in rows.tolist()]
