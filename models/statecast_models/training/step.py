"""Choosing the grid's step from the readings."""

from datetime import timedelta

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings

_ROUND = np.array(
    [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
    + [250_000]
    + [SECOND * seconds for seconds in (1, 2, 5, 10, 15, 20, 30)]
    + [int(60 * SECOND * minutes) for minutes in (1, 2, 2.5, 3, 5, 10, 15, 20, 30)]
    + [3600 * SECOND * hours for hours in (1, 2, 3, 4, 6, 12, 24)]
)
_TOLERABLE_LOSS = 0.02


def infer_step(readings: Readings) -> timedelta:
    """The median interval within series, as a round value. `readings` must be in time order."""
    order = np.argsort(readings.index, kind="stable")
    time = readings.time[order]
    follows = (np.diff(readings.index[order]) == 0) & (np.diff(time) > 0)
    earlier, later = time[:-1][follows], time[1:][follows]
    if not len(later):
        raise InputError("cannot infer the step, because no series has readings at two different times")
    median = float(np.median(later - earlier))

    if median > 1.4 * DAY:
        days = round(median / DAY)  # a day less for months, whose median is longer than their mean
        return timedelta(days=days - (days > 7 and _loss(earlier, later, days * DAY) > 0))
    # A strict clock is believed even at an odd interval: the nearest round step would skip or drop readings.
    if (
        median % 1000 == 0
        and np.mean(later - earlier == median) >= 0.8
        and _loss(earlier, later, int(median)) <= _TOLERABLE_LOSS
    ):
        return timedelta(microseconds=median)
    nearest = _ROUND[np.argmin(np.abs(np.log(_ROUND / median)))]
    # Readings that share a step are lost, whereas an empty step costs little. So go finer if that mends it.
    for step in np.sort(_ROUND[(nearest >= _ROUND) & (nearest / 3 <= _ROUND)])[::-1]:
        if _loss(earlier, later, step) <= _TOLERABLE_LOSS:
            return timedelta(microseconds=int(step))
    return timedelta(microseconds=int(nearest))


def _loss(earlier: Ints, later: Ints, step: int) -> float:
    return float(np.mean((earlier + step // 2) // step == (later + step // 2) // step))
