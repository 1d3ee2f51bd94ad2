"""Forecasts as columns: what the forecaster gives."""

from dataclasses import dataclass, field

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints

# What is summed over the readings that had a warm forecast from the step before.
TALLY = ("scored", "error", "scaled_error", "last_value_error", "band_readings", "band_hits", "fallback", "anomalies")


@dataclass(frozen=True)
class Forecasts:
    source: Ints  # [n] the reading that each one answers
    row: Ints  # [n]
    origin: Ints  # [n] the grid step just absorbed, in microseconds
    observed: Floats  # [n] the value at that step; NaN for a target that is not among the inputs
    values: Floats  # [n, levels, horizon]
    scale: Floats  # [n] the size of a movement that is worth printing to five digits
    warm: Flags  # [n]
    anomaly: Floats  # [n] how surprising `observed` was; NaN where it has no score
    target: Ints | int = 0  # [n] which of the row's outputs
    # Of all the steps absorbed on the way, also those that `every` leaves without a forecast here.
    tally: Floats = field(default_factory=lambda: np.zeros(len(TALLY)))

    def __len__(self) -> int:
        return len(self.source)
