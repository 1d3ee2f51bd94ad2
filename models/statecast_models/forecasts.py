"""Forecasts as columns: what the forecaster gives."""

from dataclasses import dataclass

from statecast_models.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Forecasts:
    source: Ints  # [n] the reading that each one answers
    row: Ints  # [n]
    origin: Ints  # [n] the grid step just absorbed, in microseconds
    observed: Floats  # [n] the value at that step; NaN for a target that is not among the inputs
    values: Floats  # [n, levels, horizon]
    scale: Floats  # [n] the size of a movement that is worth printing to five digits
    warm: Flags  # [n]
    target: Ints | int = 0  # [n] which of the row's outputs

    def __len__(self) -> int:
        return len(self.source)
