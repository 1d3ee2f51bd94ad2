"""Runs of points in order of time, one for each series or input, all in one array.

A run has a stretch of the array whose size is a power of two. Stretches that are given back form a list for each size.
"""

from typing import Any, NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Records
from statecast_models.core.kernels import bare_kernel, part

POINT = np.dtype([("time", "<i8"), ("value", "<f8"), ("came", "<i8")])
RUN = [("base", "<i4"), ("size", "<i4"), ("start", "<i4"), ("count", "<i4")]  # all zeros is an empty one
_SIZES, _SMALLEST = 31, 2  # as powers of two
TOP = _SIZES


class Arena(NamedTuple):
    points: Records  # the first is never used, so that zero can mean none
    changed: Flags
    free: Ints  # the first free stretch of each size, whose `time` names the next; and at `TOP` the last point in use


def new_arena(points: int) -> Arena:
    """Memory that is never written is never taken."""
    return Arena(np.zeros(points + 1, POINT), np.zeros(points + 1, np.bool_), np.zeros(TOP + 1, np.int64))


@part
def count_to(points: Records, run: Any, time: int) -> int:
    """How many of the run's points are at or before `time`."""
    low, high = 0, run["count"] + 0
    while low < high:
        middle = (low + high) // 2
        if points[run["start"] + middle]["time"] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@part
def insert(arena: Arena, run: Any, time: int, value: float, came: int) -> bool:
    """After any point of the same time. False if the array is full."""
    if run["start"] + run["count"] == run["base"] + run["size"] and not _make_room(arena, run):
        return False
    points, at = arena.points, np.int64(run["start"] + run["count"])
    while at > run["start"] and points[at - 1]["time"] > time:
        points[at], arena.changed[at] = points[at - 1], True
        at -= 1
    points[at]["time"], points[at]["value"], points[at]["came"], arena.changed[at] = time, value, came, True
    run["count"] += 1
    return True


@part
def trade_for_first(arena: Arena, run: Any, time: int, value: float, came: int) -> tuple[int, float]:
    """For a point that `insert` had no room for. Returns the earliest of it and the run's, and keeps the others."""
    if not run["count"] or arena.points[run["start"]]["time"] > time:
        return time, value
    first = arena.points[run["start"]]["time"], arena.points[run["start"]]["value"]
    drop_first(arena, run, 1)
    insert(arena, run, time, value, came)
    return first


@part
def drop_first(arena: Arena, run: Any, count: int) -> None:
    run["start"] += count
    run["count"] -= count
    if not run["count"]:
        _give_back(arena, run["base"], run["size"])
        run["base"], run["size"], run["start"] = 0, 0, 0


@part
def remove(arena: Arena, run: Any, place: int) -> None:
    for at in range(run["start"] + place, run["start"], -1):
        arena.points[at], arena.changed[at] = arena.points[at - 1], True
    drop_first(arena, run, 1)


@part
def _make_room(arena: Arena, run: Any) -> bool:
    base, size = run["base"] + 0, run["size"] + 0  # in 64 bits
    larger = _take(arena, max(2 * size, 1 << _SMALLEST)) if 2 * run["count"] >= size else 0
    if larger:
        base, size = larger, max(2 * size, 1 << _SMALLEST)
    elif run["start"] == base:
        return False
    for i in range(run["count"]):
        arena.points[base + i], arena.changed[base + i] = arena.points[run["start"] + i], True
    if base != run["base"]:
        _give_back(arena, run["base"], run["size"])
    run["base"], run["size"], run["start"] = base, size, base
    return True


@part
def _take(arena: Arena, size: Any) -> int:
    """Where a free stretch of this size begins, or zero. A larger one is split."""
    for power in range(_SMALLEST, _SIZES):
        base = arena.free[power]
        if 1 << power >= size and base:
            arena.free[power] = arena.points[base]["time"]
            while size < 1 << power:
                _give_back(arena, base + size, size)
                size *= 2
            return int(base)
    if arena.free[TOP] + size >= len(arena.points):
        return 0
    arena.free[TOP] += size
    return int(arena.free[TOP] - size + 1)


@part
def _give_back(arena: Arena, base: Any, size: Any) -> None:
    for power in range(_SMALLEST, _SIZES):
        if size == 1 << power:
            arena.points[base]["time"], arena.changed[base], arena.free[power] = arena.free[power], True, base


@bare_kernel
def empty(arena: Arena, runs: Records, rows: Ints) -> None:
    for row in rows:
        drop_first(arena, runs[row], runs[row]["count"])
