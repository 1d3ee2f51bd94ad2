"""Inputs that are known ahead, as they stood when each reading came."""

from dataclasses import dataclass

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints

MAX_INPUTS = 8  # of one series
HOLIDAYS = "holidays"  # the name of their effect, beside those of the inputs


@dataclass(frozen=True)
class Known:
    """For each of `n` readings and each of its model's inputs, a range of points. Ranges may overlap, or be empty.

    A forecast is the same for any range that holds the input's points from one step before the reading to one step
    past the horizon, with the two points before those and the one after them.
    """

    start: Ints  # [n, inputs] into the points
    end: Ints  # [n, inputs]
    time: Ints  # [points] in microseconds, rising within a range
    value: Floats  # [points] finite. A flag is 0 or 1

    def __getitem__(self, which: slice | Flags | Ints) -> "Known":
        return Known(self.start[which], self.end[which], self.time, self.value)

    @staticmethod
    def nothing(n: int, inputs: int) -> "Known":
        empty = np.zeros((n, inputs), np.int64)
        return Known(empty, empty, np.zeros(0, np.int64), np.zeros(0))
