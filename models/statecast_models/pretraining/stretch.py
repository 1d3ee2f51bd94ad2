"""What pretraining reads: a stretch of one series on a regular grid."""

from dataclasses import dataclass

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY, SECOND

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
# How often a simulated or relabelled stretch has each step.
_STEPS = {
    **{SECOND // 10: 1, SECOND // 2: 1, SECOND: 6, 2 * SECOND: 1, 5 * SECOND: 2, 10 * SECOND: 4, 30 * SECOND: 2},
    **{MINUTE: 7, 2 * MINUTE: 2, 5 * MINUTE: 15, 10 * MINUTE: 9, 15 * MINUTE: 13, 20 * MINUTE: 1, 30 * MINUTE: 9},
    **{HOUR: 19, 2 * HOUR: 1, 3 * HOUR: 1, 6 * HOUR: 1, 12 * HOUR: 1, DAY: 4, 7 * DAY: 1},
}


@dataclass(frozen=True)
class Stretch:
    start: int  # the first step's local time, in microseconds
    length: int  # of a step
    values: Floats  # NaN where there is no reading

    @property
    def times(self) -> Ints:
        return self.start + np.arange(len(self.values)) * self.length


def any_step(random: np.random.Generator) -> int:
    shares = np.array(list(_STEPS.values()))
    return int(random.choice(list(_STEPS), p=shares / shares.sum()))


def between(random: np.random.Generator, low: float, high: float) -> float:
    """Evenly in the logarithm."""
    return float(low * (high / low) ** random.random())
