"""Which kind of model and which grid stored some statistics. A state record names the grid by a hash alone."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import chain, product
from typing import get_args
from zoneinfo import available_timezones

import numpy as np

from statecast_models.core.arrays import Flags, Records
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.spec import Aggregate, Grid, OpenGrid, usual_seasons
from statecast_models.kinds.pretrained.kind import STATISTICS
from statecast_models.kinds.trained.layout import statistics_layout
from statecast_models.kinds.trained.statistics import profile_layout
from statecast_models.series.pace import LONGEST
from statecast_models.series.states import first_layout

_UNITS = (DAY, *(SECOND * seconds for seconds in (3600, 1800, 900, 300, 60, 30, 15, 5, 1)), 100_000, 10_000, 1000, 1)
_FAR = 1000  # steps from the epoch, beyond which a time and its step leave no doubt of a round length


def is_pretrained(content: bytes) -> bool:
    """Of statistics that have its size. A trained model has a count there, which as a length is astronomical."""
    length = np.frombuffer(content, STATISTICS)["cadence"]["length"]
    return bool(((length >= 0) & (length <= 1000 * LONGEST)).all())


def trained_bins(size: int, version: int) -> int | None:
    """How many bins a trained model's statistics of this size have."""
    none, one = ((first_layout if version == 1 else np.dtype)(statistics_layout(n)).itemsize for n in (0, 1))
    bins, rest = divmod(size - none, one - none)
    return None if bins < 0 or rest else bins


def are_trained(statistics: Records) -> Flags:
    """And have absorbed a step. An imported model has a small integer where they have their count, a float."""
    found: Flags = (statistics["position"]["started"] > 0) & (statistics["averages"]["count"] >= 1)
    return found


def likely_step(statistics: Records) -> int | None:
    return next(_lengths(statistics), None) if abs(statistics["position"]["step"][0]) >= _FAR else None


def trained_grid(key: str, statistics: Records, new: OpenGrid) -> Grid | None:
    """The grid with this hash, if its seasons and counters are the usual ones or those of `new`."""
    position = statistics["position"][0]
    aggregates = get_args(Aggregate) if position["open_count"] else (None,)
    for length in dict.fromkeys(filter(None, (*_lengths(statistics), new.step_us))):
        step, late = length * MICROSECOND, int(position["time"]) - int(position["step"]) * length
        phases = dict.fromkeys([0, *(round(late / unit) * unit % length for unit in _UNITS)])
        for seasons in dict.fromkeys([usual_seasons(step), new.seasons or (), usual_seasons(step)[:1], ()]):
            grid = Grid.model_construct(step=step, seasons=seasons)
            if profile_layout(grid)[1] != statistics["profiles"].shape[1]:
                continue
            for phase, aggregate, counters in product(phases, aggregates, {new.counters, ()}):
                settings = {
                    "phase": timedelta(microseconds=phase) or None,
                    "aggregate": aggregate,
                    "counters": counters,
                }
                guess = grid.model_copy(update=settings)
                for zone in _zones(new):
                    if guess.fingerprint_in(zone) == key:
                        return guess.model_copy(update={"timezone": zone})
    return None


@cache
def open_grid(key: str, new: OpenGrid) -> OpenGrid | None:
    """As `trained_grid`, but for the step and seasons, which a state names itself. One counter may be new."""
    before_one = [tuple(one for one in new.counters if one != added) for added in new.counters]
    for aggregate, counters, zone in chain(
        product([new.aggregate], before_one, [new.timezone]),
        product((None, *get_args(Aggregate)), {new.counters, ()}, _zones(new)),
    ):
        guess = new.model_copy(update={"timezone": zone, "aggregate": aggregate, "counters": counters})
        if guess.fingerprint == key:
            return guess
    return None


def _lengths(statistics: Records) -> Iterator[int]:
    """Those that put the first series' last reading on its last step, the roundest first."""
    time, step = (int(statistics["position"][name][0]) for name in ("time", "step"))
    for unit in _UNITS if step else ():
        length = round(time / step / unit) * unit
        if length > 0 and -length <= time - step * length < 2 * length:
            yield length


@cache
def _zones(new: OpenGrid) -> list[str]:
    return [new.timezone, "UTC", *sorted(available_timezones())]
