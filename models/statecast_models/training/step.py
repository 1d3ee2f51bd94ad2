"""Choosing the grid's step and phase from the readings."""

from datetime import timedelta

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings
from statecast_models.series.pace import ROUND, off_step, round_phase

_TOLERABLE_LOSS = 0.02
_TRIED_PHASES, _SAMPLE = 12, 100_000


def infer_step(readings: Readings) -> timedelta:
    """The median interval within series, as a round value. `readings` must be in time order."""
    earlier, later = _neighbours(readings)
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
    nearest = ROUND[np.argmin(np.abs(np.log(ROUND / median)))]
    # Readings that share a step are lost, whereas an empty step costs little. So go finer if that mends it.
    for step in np.sort(ROUND[(nearest >= ROUND) & (nearest / 3 <= ROUND)])[::-1]:
        if _loss(earlier, later, step) <= _TOLERABLE_LOSS:
            return timedelta(microseconds=int(step))
    return timedelta(microseconds=int(nearest))


def infer_phase(readings: Readings, step: timedelta) -> timedelta | None:
    """None where steps that count from the epoch suit the readings. `readings` must be in time order."""
    return timedelta(microseconds=_phase(*_neighbours(readings), step // MICROSECOND)) or None


def _neighbours(readings: Readings) -> tuple[Ints, Ints]:
    """The times before and after each interval within a series."""
    order = np.argsort(readings.index, kind="stable")
    time = readings.time[order]
    follows = (np.diff(readings.index[order]) == 0) & (np.diff(time) > 0)
    return time[:-1][follows], time[1:][follows]


def _phase(earlier: Ints, later: Ints, step: int) -> int:
    """Where the readings gather, if that is nearer to the edge of a step than to its middle, or saves many of them."""
    if len(later) > _SAMPLE:
        sample = np.random.default_rng(0).integers(len(later), size=_SAMPLE)
        earlier, later = earlier[sample], later[sample]
    if len(later) < _TRIED_PHASES:
        return 0
    plain, mean = _shared(earlier, later, step, 0), np.exp(2j * np.pi * (later % step / step)).mean()
    if abs(mean) > 0.5:
        centre = round(np.angle(mean) / (2 * np.pi) * step)
        offsets = (later - centre + step // 2) % step - step // 2
        centre += int(np.median(offsets))
        phase = round_phase(centre, step, float(np.median(np.abs(offsets - np.median(offsets)))))
        # Days stay dates, which are at midnight UTC wherever the readings were taken.
        far = step < DAY and abs(off_step(phase, step)) > step / 4
        if _shared(earlier, later, step, phase) + (0 if far else _TOLERABLE_LOSS) <= plain:
            return phase
    # Sensors that each keep a phase of their own: the edge of a step goes where none of them is.
    tried = [step * j // _TRIED_PHASES for j in range(_TRIED_PHASES)]
    loss, phase = min((_shared(earlier, later, step, phase), phase) for phase in tried)
    return phase if plain > _TOLERABLE_LOSS and loss <= plain / 10 else 0


def _loss(earlier: Ints, later: Ints, step: int) -> float:
    """The share of readings that fall on the step of the one before, at the phase that they would be given."""
    plain = _shared(earlier, later, step, 0)
    return plain if plain <= _TOLERABLE_LOSS else _shared(earlier, later, step, _phase(earlier, later, int(step)))


def _shared(earlier: Ints, later: Ints, step: int, phase: int) -> float:
    return float(np.mean((earlier - phase + step // 2) // step == (later - phase + step // 2) // step))
