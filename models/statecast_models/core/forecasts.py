"""Forecasts as columns: what the forecaster gives."""

from dataclasses import dataclass, field

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints

# What is summed over the readings that had a warm forecast.
TALLY = ("scored", "error", "scaled_error", "last_value_error", "band_readings", "band_hits", "fallback", "anomalies")


@dataclass(frozen=True)
class Effects:
    """How the inputs that are known ahead, and the holidays, moved `n` forecasts."""

    names: tuple[str, ...]
    values: Floats  # [n, names, horizon] what each adds to every quantile, in the series' unit
    known: Ints  # [n, names] for how many steps of the horizon each was known

    def __getitem__(self, which: slice | Flags | Ints) -> "Effects":
        return Effects(self.names, self.values[which], self.known[which])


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
    step: Ints | int = field(
        kw_only=True
    )  # [n] in microseconds: from the origin to the first value, and between values
    held: Flags | bool = field(default=False, kw_only=True)  # [n] `observed` is an earlier value that still stands
    effects: Effects | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.source)

    def moments(self) -> tuple[Ints, Ints, Ints]:
        """The origin and the step of each distinct pair of them, and which pair each forecast has."""
        origins, which = np.unique(self.origin, return_inverse=True)
        if isinstance(self.step, int):
            return origins, np.full(len(origins), self.step), which
        if (self.step == self.step[:1]).all():
            return origins, self.step[: len(origins)], which
        steps, which_step = np.unique(self.step, return_inverse=True)
        pairs, which = np.unique(which * len(steps) + which_step, return_inverse=True)
        return origins[pairs // len(steps)], steps[pairs % len(steps)], which
