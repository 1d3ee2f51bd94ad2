"""Whole series on the grid, one after another: what training samples from and backtests compare with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import AnyGrid, Grid
from statecast_models.series import cadence, grid


@dataclass(frozen=True)
class History:
    placed: grid.Placed  # by series, then in time; a row is a series' index
    starts: Ints  # [series + 1] where each series begins in `placed`
    outcomes: Ints
    series: Sequence[Series]

    @staticmethod
    def of(readings: Readings, on: AnyGrid) -> "History":
        """`readings` must be in time order."""
        positions = np.zeros(len(readings.series), grid.POSITION)
        counter = np.array([series.field in on.counters for series in readings.series], np.bool_)
        columns = positions, counter, readings.index, readings.time, readings.value
        if isinstance(on, Grid):
            placed, outcomes = grid.place(on, *columns)
        else:
            cadences = np.zeros(len(positions), cadence.CADENCE)
            placed, outcomes = cadence.place(cadences, *columns, step=on.step_us, aggregate=on.aggregate)
        placed = placed.told(None, readings.known)[np.argsort(placed.row, kind="stable")]
        return History(placed, np.searchsorted(placed.row, np.arange(len(positions) + 1)), outcomes, readings.series)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def one(self, series: int) -> grid.Placed:
        return self.placed[self.starts[series] : self.starts[series + 1]]

    def count(self, chosen: Flags) -> Ints:
        """How many steps of each series are chosen."""
        return np.bincount(self.placed.row[chosen], minlength=len(self))

    def deviations(self, chosen: Flags) -> Floats:
        """Each series' standard deviation over the chosen steps, or NaN where it has none."""
        row = self.placed.row[chosen]
        # Measured from the first value, so that a constant series gives exactly zero.
        value = self.placed.value[chosen] - self.placed.value[self.starts[row]]
        with np.errstate(invalid="ignore"):
            count = self.count(chosen)
            mean = np.bincount(row, value, len(self)) / count
            deviations: Floats = np.sqrt(np.bincount(row, (value - mean[row]) ** 2, len(self)) / count)
        return deviations
