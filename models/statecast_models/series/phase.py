"""Choosing a fixed grid's phase from a history, so that readings between two steps do not share one."""

from datetime import timedelta

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.readings import Readings
from statecast_models.series.pace import off_step, round_phase

TOLERABLE_LOSS = 0.02
_TRIED_PHASES, _SAMPLE = 12, 100_000


def infer_phase(readings: Readings, step: timedelta) -> timedelta | None:
    """None where steps that count from the epoch suit the readings. `readings` must be in time order."""
    return timedelta(microseconds=_phase(*neighbours(readings), step // MICROSECOND)) or None


def neighbours(readings: Readings) -> tuple[Ints, Ints]:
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
        if _shared(earlier, later, step, phase) + (0 if far else TOLERABLE_LOSS) <= plain:
            return phase
    # Sensors that each keep a phase of their own: the edge of a step goes where none of them is.
    tried = [step * j // _TRIED_PHASES for j in range(_TRIED_PHASES)]
    loss, phase = min((_shared(earlier, later, step, phase), phase) for phase in tried)
    return phase if plain > TOLERABLE_LOSS and loss <= plain / 10 else 0


def loss(earlier: Ints, later: Ints, step: int, phased: bool = True) -> float:
    """The share of readings that fall on the step of the one before, at the phase that they would be given."""
    plain = _shared(earlier, later, step, 0)
    if plain <= TOLERABLE_LOSS or not phased:
        return plain
    return _shared(earlier, later, step, _phase(earlier, later, int(step)))


def _shared(earlier: Ints, later: Ints, step: int, phase: int) -> float:
    return float(np.mean((earlier - phase + step // 2) // step == (later - phase + step // 2) // step))
