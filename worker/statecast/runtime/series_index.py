"""Which series each row stands for, and how far it has read. The rows are the caller's to hand out."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from statecast.kafka.client import TopicPartition
from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Series

_ENTRY = np.dtype(
    [
        ("source", "i4"),  # the number that stands for its topic and partition; 0 for a free row
        ("changed", "?"),  # since its state was last written
        ("inherited", "?"),  # from another model, and the state in this model's folder may yet replace it
        ("offset", "i8"),  # of the last message absorbed
        ("seen", "i8"),  # when that was, in milliseconds since the epoch
        ("key_size", "i4"),  # of its names in JSON, which escapes may make six times as long
    ]
)


class SeriesIndex:
    """Series are told apart by topic and partition, because each partition is checkpointed and recovered by itself."""

    def __init__(self) -> None:
        self.entries = np.zeros(0, _ENTRY)
        self.series = np.zeros(0, object)
        self._rows: dict[TopicPartition, dict[tuple[str, str], int]] = {}
        self._numbers: dict[TopicPartition, int] = {}

    def __len__(self) -> int:
        return sum(map(len, self._rows.values()))

    def add(self, source: TopicPartition, series: Sequence[Series], rows: Ints) -> None:
        """They have absorbed no message yet."""
        self.entries, self.series = with_room(self.entries, rows), with_room(self.series, rows)
        self.entries[rows] = (self._numbers.setdefault(source, len(self._numbers) + 1), False, False, -1, 0, 0)
        self.entries["key_size"][rows] = list(map(len, map(msgspec.json.encode, series)))
        self.series[rows] = np.fromiter(series, object, len(series))
        self._rows.setdefault(source, {}).update(zip(series, rows.tolist(), strict=True))

    def remove(self, source: TopicPartition, rows: Ints) -> None:
        for series in self.series[rows]:
            del self._rows[source][series]
        if not self._rows.get(source, True):
            del self._rows[source]
        self.entries[rows], self.series[rows] = 0, None

    def holds(self, row: int) -> bool:
        return row < len(self.entries) and bool(self.entries["source"][row])

    def find(self, source: TopicPartition, series: Sequence[tuple[str, str]]) -> Ints:
        """The row of each, or -1."""
        rows = self._rows.get(source, {})
        return np.fromiter(map(rows.get, series, repeat(-1)), np.int64, len(series))

    def rows(self, source: TopicPartition) -> Ints:
        rows = self._rows.get(source, {})
        return np.fromiter(rows.values(), np.int64, len(rows))

    def changed(self, source: TopicPartition, rows: Ints) -> Ints:
        """Those of the rows that are this partition's, and have changed since their state was last written."""
        entries = self.entries[rows]
        chosen: Ints = rows[entries["changed"] & (entries["source"] == self._numbers.get(source, 0))]
        return chosen

    def elsewhere(self, source: TopicPartition, series: Sequence[Series]) -> dict[Series, TopicPartition]:
        """Those of the series that another partition holds, and which."""
        return {one: other for other, rows in self._rows.items() if other != source for one in series if one in rows}

    def count_homes(self, series: Series) -> int:
        return sum(series in rows for rows in self._rows.values())

    def touch(self, rows: Ints, offsets: Ints, wall_ms: int) -> None:
        """Notes that each row has absorbed the message at its offset. A row may occur several times."""
        np.maximum.at(self.entries["offset"], rows, offsets)
        self.entries["changed"][rows], self.entries["seen"][rows] = True, wall_ms


def with_room(column: np.ndarray[Any, Any], rows: Ints) -> np.ndarray[Any, Any]:
    """The column, or a longer copy where it lacks one of the rows."""
    if (last := int(rows.max(initial=-1))) < len(column):
        return column
    longer = np.zeros((max(last + 1, 2 * len(column)), *column.shape[1:]), column.dtype)
    longer[: len(column)] = column
    return longer
