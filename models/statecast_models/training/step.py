"""Choosing the grid's step from the readings."""

from datetime import timedelta

import numpy as np

from statecast_models.core.clock import DAY
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings
from statecast_models.series.pace import ROUND
from statecast_models.series.phase import TOLERABLE_LOSS, loss, neighbours


def infer_step(readings: Readings, *, phased: bool = True) -> timedelta:
    """The median interval within series, as a round value. `readings` must be in time order.

    `phased` is whether the grid may have a phase.
    """
    earlier, later = neighbours(readings)
    if not len(later):
        raise InputError("cannot infer the step, because no series has readings at two different times")
    median = float(np.median(later - earlier))

    if median > 1.4 * DAY:
        days = round(median / DAY)  # a day less for months, whose median is longer than their mean
        return timedelta(days=days - (days > 7 and loss(earlier, later, days * DAY, phased) > 0))
    # A strict clock is believed even at an odd interval: the nearest round step would skip or drop readings.
    if (
        median % 1000 == 0
        and np.mean(later - earlier == median) >= 0.8
        and loss(earlier, later, int(median), phased) <= TOLERABLE_LOSS
    ):
        return timedelta(microseconds=median)
    nearest = ROUND[np.argmin(np.abs(np.log(ROUND / median)))]
    # Readings that share a step are lost, whereas an empty step costs little. So go finer if that mends it.
    for step in np.sort(ROUND[(nearest >= ROUND) & (nearest / 3 <= ROUND)])[::-1]:
        if loss(earlier, later, step, phased) <= TOLERABLE_LOSS:
            return timedelta(microseconds=int(step))
    return timedelta(microseconds=int(nearest))
