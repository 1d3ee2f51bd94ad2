"""From a few intervals between readings to a step, and from a reading's time to a phase, as round as they allow."""

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.kernels import bare_kernel, part

SHORTEST, LONGEST = SECOND // 10, 7 * DAY

ROUND = np.array(
    sorted(
        [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
        + [250_000]
        + [SECOND * seconds for seconds in (1, 2, 5, 10, 15, 20, 30)]
        + [int(60 * SECOND * minutes) for minutes in (1, 2, 2.5, 3, 5, 10, 15, 20, 30)]
        + [3600 * SECOND * hours for hours in (1, 2, 3, 4, 6, 12, 24)]
    )
)
_STEPS = np.append(ROUND[ROUND >= SHORTEST], LONGEST)
_UNITS = np.array(  # from coarse to fine
    [DAY, *(60 * SECOND * minutes for minutes in (60, 30, 15, 5, 1)), *(SECOND * seconds for seconds in (30, 15, 5, 1))]
    + [SECOND // parts for parts in (2, 10, 20, 100, 1000)]
)
# How far a free-running clock may be from its round step. A fast one loses readings, and a slow one only leaves gaps.
_FAST, _SLOW = 0.025, 0.05
_NEARLY_ON_TIME = 300 * SECOND


@part
def around(intervals: Floats, typical: float) -> tuple[int, float, float]:
    """Of the intervals that are like `typical`, which is one of them: their count, mean and largest deviation."""
    count, total, low, high = 0, 0.0, typical, typical
    for one in intervals:
        if 0.6 * typical <= one <= 1.6 * typical:
            count, total, low, high = count + 1, total + one, min(low, one), max(high, one)
    return count, total / count, max(high - total / count, total / count - low)


@bare_kernel
def round_step(pace: float, error: float) -> int:
    """For readings that come every `pace` microseconds, give or take `error`."""
    pace, nearest = min(max(pace, SHORTEST), LONGEST), _STEPS[0]
    for step in _STEPS:
        if step * nearest < pace * pace:
            nearest = step
    if -max(_FAST * pace, error) <= pace - nearest <= max(_SLOW * pace, error):
        return int(nearest)
    for unit in _UNITS:
        step = round(pace / unit) * unit
        if step and abs(step - pace) <= max(pace / 100, error / 2):
            return int(min(max(step, SHORTEST), LONGEST))
    return round(pace)


@bare_kernel
def round_phase(time: int, length: int, error: float) -> int:
    """For steps of this length, of which one is at `time`, give or take `error`."""
    phase, error = time % length, max(error, min(length / 100, 30 * SECOND))
    if min(phase, length - phase) <= max(error, min(length / 20, _NEARLY_ON_TIME)):
        return 0
    for unit in _UNITS:
        rounded = (phase + unit // 2) // unit * unit
        if abs(rounded - phase) <= error:
            return int(rounded % length)
    return phase


@part
def off_step(time: int, length: int) -> int:
    """How far `time` is past the nearest multiple of `length`."""
    return (time + length // 2) % length - length // 2
