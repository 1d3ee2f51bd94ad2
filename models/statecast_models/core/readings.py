"""Readings as columns: what files and messages become, and what the forecaster takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.known import Known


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
    held: Flags | None = None  # [n] the value is an earlier one that still stands
    known: Known | None = None  # the inputs, as they stood when each came

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: slice | Flags | Ints) -> "Readings":
        held, known = None if self.held is None else self.held[which], self.known and self.known[which]
        return Readings(self.series, self.index[which], self.time[which], self.value[which], held, known)
