"""The readings that the demo sends: a past all at once, and then the rest a step at a time."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from statecast.demo import plant
from statecast_models.core.arrays import Ints
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.core.settings import explained
from statecast_models.core.spec import OpenGrid
from statecast_models.series.cadence import WAITING
from statecast_models.series.history import History

_PAST_SHARE = 0.7
# These bound the time to the first forecast, and the work of each tick.
_MOST_SERIES, _MOST_PAST_STEPS, _MOST_PAST_READINGS = 500, 5_000, 60_000
_SILENT_STEPS = 5  # since the silent sensor was heard
_WEATHER_STEPS = 48  # for which the weather is known ahead
_UNUSUAL = {"name": "unusual", "sensors": "*", "anomaly_above": 4}


@dataclass(frozen=True)
class Feed:
    title: str
    grid: OpenGrid
    past: Readings
    ticks: Iterator[Readings]  # each holds the next reading of every series that has one left
    left_out: int = 0  # series
    # What is known ahead: one goes before the past, and one before each tick.
    inputs: Iterator[Readings] = field(default_factory=lambda: iter(()))
    settings: dict[str, object] = field(default_factory=lambda: {"watches": [_UNUSUAL]})  # more of the config
    unshown: frozenset[Series] = frozenset()  # the terminal waits for no forecast of these


def simulated() -> Feed:
    """The last weeks up to now, and then the future without end."""
    now = int(time.time() / plant.STEP.total_seconds())
    source = plant.Plant(now - plant.PAST_STEPS)
    past, silent = source.advance(plant.PAST_STEPS), source.series.index(plant.SILENT)
    last_heard = past.time[-1] - _SILENT_STEPS * (plant.STEP // MICROSECOND)
    ticks = (source.advance(1) for _ in itertools.count())
    inputs = itertools.chain(
        [plant.weather(now - plant.PAST_STEPS, plant.PAST_STEPS + _WEATHER_STEPS)],
        (plant.weather(step, 1) for step in itertools.count(now + _WEATHER_STEPS)),
    )
    return Feed(
        "a simulated plant",
        OpenGrid(),
        past[(past.index != silent) | (past.time <= last_heard)],
        (tick[tick.index != silent] for tick in ticks),
        inputs=inputs,
        settings={
            "models": [{"sensors": plant.CHILLER.sensor, "inputs": [plant.WEATHER._asdict()]}],
            "watches": [*plant.WATCHES, _UNUSUAL],
        },
        unshown=frozenset([plant.SILENT]),
    )


def recorded(title: str, readings: Readings, step: timedelta | None, timezone: str) -> Feed:
    """Each series is cut on its own, so that all of them stream from the start, whatever times they cover.

    Readings are sent as the grid took them, and so each one gets a forecast.
    """
    with explained("options"):
        grid = OpenGrid(step=step, timezone=timezone)
    history = History.of(readings, grid)
    placed, lengths = history.placed, history.lengths
    if not len(placed):
        raise InputError(f"too little to forecast: no series has the {WAITING + 1} readings that show its step")
    longest = np.argsort(-lengths, kind="stable")[: min(np.count_nonzero(lengths), _MOST_SERIES)]
    most = min(_MOST_PAST_STEPS, _MOST_PAST_READINGS // len(longest))
    # The first tick must give a forecast, and so find each series' step known.
    cuts = np.clip(lengths * _PAST_SHARE, np.minimum(lengths - 1, WAITING), most).astype(np.int64)
    tick = np.arange(len(placed)) - (history.starts[:-1] + cuts)[placed.row]  # negative in the past

    taken, chosen = Readings(readings.series, placed.row, placed.time, placed.value), np.isin(placed.row, longest)
    past, coming = taken[chosen & (tick < 0)], chosen & (tick >= 0)
    past = past[np.argsort(past.time, kind="stable")]
    return Feed(title, grid, past, _ticks(taken[coming], tick[coming]), len(np.unique(readings.index)) - len(longest))


def _ticks(readings: Readings, tick: Ints) -> Iterator[Readings]:
    order = np.lexsort((readings.time, tick))
    for start, end in itertools.pairwise([0, *np.cumsum(np.bincount(tick))]):
        yield readings[order[start:end]]
