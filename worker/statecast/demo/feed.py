"""What the demo trains on, and the readings that it streams afterwards."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from statecast.demo import plant
from statecast_models.core.arrays import Ints
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings
from statecast_models.core.spec import Grid
from statecast_models.series.history import History
from statecast_models.series.phase import infer_phase
from statecast_models.training.plan import Plan, make_plan
from statecast_models.training.recipe import load_recipe
from statecast_models.training.step import infer_step

_RECIPE = {"horizon": 12, "units": 32, "updates": 200}
_PLANT_STEPS = 8 * 7 * 24
_TRAINING_SHARE = 0.7
# These bound the time to the first forecast, and the work of each tick.
_MOST_SERIES, _MOST_TRAINING_STEPS, _MOST_TRAINING_READINGS = 500, 5_000, 60_000


@dataclass(frozen=True)
class Feed:
    title: str
    plan: Plan
    ticks: Iterator[Readings]  # each holds the next reading of every series that has one left
    left_out: int = 0  # series


def simulated() -> Feed:
    """Eight weeks up to now to train on, and then the future without end."""
    source = plant.Plant(int(time.time() / plant.STEP.total_seconds()) - _PLANT_STEPS)
    plan = _plan(source.advance(_PLANT_STEPS), plant.STEP, "UTC")
    return Feed("a simulated plant", plan, (source.advance(1) for _ in itertools.count()))


def recorded(title: str, readings: Readings, step: timedelta | None, timezone: str) -> Feed:
    """Each series is cut on its own, so that all of them stream from the start, whatever times they cover.

    Readings that the grid would not use are left out, and so each one that is streamed gets a forecast.
    """
    step = step or infer_step(readings)
    history = History.of(readings, Grid(step=step, timezone=timezone, phase=infer_phase(readings, step)))
    row, source, lengths = history.placed.row, history.placed.source, history.lengths
    longest = np.argsort(-lengths, kind="stable")[: min(np.count_nonzero(lengths), _MOST_SERIES)]
    most = min(_MOST_TRAINING_STEPS, _MOST_TRAINING_READINGS // max(len(longest), 1))
    cuts = np.minimum(lengths * _TRAINING_SHARE, most).astype(np.int64)
    tick = np.arange(len(row)) - (history.starts[:-1] + cuts)[row]  # negative in the training part

    chosen = np.isin(row, longest)
    plan = _plan(readings[np.sort(source[chosen & (tick < 0)])], step, timezone)
    return Feed(
        title,
        plan,
        _ticks(readings[source[chosen & (tick >= 0)]], tick[chosen & (tick >= 0)]),
        int(np.count_nonzero(lengths)) - len(longest),
    )


def _plan(readings: Readings, step: timedelta, timezone: str) -> Plan:
    if not len(readings):
        raise InputError("too little to train on: no series has values on two different steps")
    return make_plan(readings, load_recipe(None, {**_RECIPE, "step": step, "timezone": timezone}), None, None)


def _ticks(readings: Readings, tick: Ints) -> Iterator[Readings]:
    order = np.lexsort((readings.time, tick))
    for start, end in itertools.pairwise([0, *np.cumsum(np.bincount(tick))]):
        yield readings[order[start:end]]
