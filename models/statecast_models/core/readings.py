"""Readings as columns: what files and messages become, and what the forecaster takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from statecast_models.core.arrays import Flags, Floats, Ints


class Series(NamedTuple):
    """One field of one sensor."""

    sensor: str
    field: str


@dataclass(frozen=True)
class Readings:
    """`n` readings, in the order in which they are to be absorbed."""

    series: Sequence[Series]
    index: Ints  # [n] into `series`
    time: Ints  # [n] microseconds since the epoch, UTC
    value: Floats  # [n]

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: slice | Flags | Ints) -> "Readings":
        return Readings(self.series, self.index[which], self.time[which], self.value[which])
