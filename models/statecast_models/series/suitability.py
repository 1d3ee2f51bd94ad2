"""Noticing series whose readings come much slower or faster than their step. No forecast depends on it."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from statecast_models.core.arrays import Ints, Records
from statecast_models.core.durations import MICROSECOND, format_duration
from statecast_models.core.kernels import kernel
from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import AnyGrid
from statecast_models.series.cadence import WAITING
from statecast_models.series.pace import LONGEST, SHORTEST, round_step

_SLOW, _FAST = 1.75, 0.6  # intervals, in steps
_FEWEST = 3  # intervals of a series in a file
_MOST_NAMES = 20
# A live series scores a point for each interval that does not suit, and loses more for each that does.
_SLOW_POINTS, _FAST_POINTS, _CREDIT = 16, 64, 4
_PACE = np.dtype([("time", "i8"), ("interval", "f4"), ("slow", "i1"), ("fast", "i1"), ("begun", "?"), ("told", "?")])

Misfit = tuple[Series, int]  # with its usual interval, in microseconds


def misfits(readings: Readings, grid: AnyGrid) -> list[Misfit]:
    """By each series' median interval. `readings` must be in time order."""
    order = np.argsort(readings.index, kind="stable")
    index, intervals = readings.index[order], np.diff(readings.time[order])
    follows = (np.diff(index) == 0) & (intervals > 0)
    index, intervals = index[1:][follows], intervals[follows]
    (low, high), size = _limits(grid), len(readings.series)
    counts, slow, fast = (
        np.bincount(of, minlength=size) for of in (index, index[intervals >= high], index[intervals <= low])
    )
    ends = np.cumsum(counts)
    return [
        (readings.series[i], int(np.median(intervals[ends[i] - counts[i] : ends[i]])))
        for i in np.flatnonzero((counts >= _FEWEST) & (2 * np.maximum(slow, fast) > counts)).tolist()
    ]


def explain(found: Sequence[Misfit], grid: AnyGrid) -> list[str]:
    """A warning for those that are too slow, and one for those that are too fast."""
    length, warnings = grid.step_us or LONGEST, []
    step = format_duration(length * MICROSECOND) + ("" if grid.step else ", the longest that is inferred,")
    own_model = "a model of their own" + ("" if grid.step else ", trained from scratch")
    for slow, harm, mend in (
        (True, "their forecasts reach few of their readings, and may be far off", own_model),
        (False, "all but the first reading of each step are skipped", "a shorter step, or set `aggregate` in a recipe"),
    ):
        if own := [(series, interval) for series, interval in found if (interval > length) == slow]:
            names = ", ".join(f"{tuple(series)} every {_rounded(interval)}" for series, interval in own[:_MOST_NAMES])
            more = f" and {len(own) - _MOST_NAMES:,} more" if len(own) > _MOST_NAMES else ""
            warnings.append(
                f"The step of {step} is too {'short' if slow else 'long'} for {len(own):,} series, so {harm}:"
                f" {names}{more}. Give them {mend}."
            )
    return warnings


def explain_waiting(found: Sequence[Series]) -> list[str]:
    """A note of series that are to show their own step, and have not."""
    names = ", ".join(str(tuple(series)) for series in found[:_MOST_NAMES])
    more = f" and {len(found) - _MOST_NAMES:,} more" if len(found) > _MOST_NAMES else ""
    note = (
        f"No forecast for {len(found):,} series with fewer than the {WAITING + 1} readings that show a step:"
        f" {names}{more}. Give them more readings, or set the step."
    )
    return [note] if found else []


class PaceWatch:
    """The same for rows whose readings come a few at a time. It is no part of a state, and tells of each row once."""

    def __init__(self, grid: AnyGrid, rows: int) -> None:
        self._limits, self._paces = _limits(grid), np.zeros(rows, _PACE)
        self._found: dict[int, int] = {}

    def grow(self, rows: int) -> None:
        self._paces = np.append(self._paces, np.zeros(rows - len(self._paces), _PACE))

    def forget(self, rows: Ints) -> None:
        self._paces[rows] = np.zeros(1, _PACE)
        for row in self._found.keys() & rows.tolist() if self._found else ():
            del self._found[row]

    def add(self, row: Ints, time: Ints) -> None:
        found = _watch(self._paces, self._limits, np.array(row), np.array(time))
        self._found.update((one, int(self._paces["interval"][one])) for one in found.tolist())

    def take(self) -> dict[int, int]:
        """The rows found since the last call, each with its usual interval."""
        found, self._found = self._found, {}
        return found


def _limits(grid: AnyGrid) -> tuple[int, int]:
    """The longest interval that is too short, and the shortest that is too long."""
    if not grid.step_us:
        return 0, int(_SLOW * LONGEST)
    return 0 if grid.aggregate else int(_FAST * grid.step_us), int(_SLOW * grid.step_us)


def _rounded(interval: int) -> str:
    rounded = round_step(float(interval), 0.0) if interval > SHORTEST else interval
    return format_duration(timedelta(microseconds=rounded if abs(rounded - interval) < interval / 10 else interval))


@kernel
def _watch(paces: Records, limits: tuple[int, int], rows: Ints, times: Ints) -> Ints:
    found, n = np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        own = paces[rows[i]]
        interval = times[i] - own["time"] if own["begun"] else 0
        own["time"], own["begun"] = times[i], True
        if interval <= 0 or own["told"]:
            continue
        slow, fast = interval >= limits[1], interval <= limits[0]
        own["slow"] = own["slow"] + 1 if slow else max(own["slow"] - _CREDIT, 0)
        own["fast"] = own["fast"] + 1 if fast else max(own["fast"] - _CREDIT, 0)
        if slow or fast:
            # The one nearest to the step, which a missing reading or a gap does not change.
            first = (own["slow"] if slow else own["fast"]) == 1 or (own["interval"] >= limits[1]) != slow
            own["interval"] = interval if first or (interval < own["interval"]) == slow else own["interval"]
            if own["slow"] >= _SLOW_POINTS or own["fast"] >= _FAST_POINTS:
                own["told"], found[n] = True, rows[i]
                n += 1
    return found[:n]
