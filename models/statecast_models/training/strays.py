"""Readings whose time is so far from the rest of their series that training leaves them out."""

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Readings
from statecast_models.core.spec import Grid
from statecast_models.series.grid import MAX_GAP
from statecast_models.series.history import History

_SHORTEST = 16  # a series of no more readings has no strays
_MOST_STRAYS = 20  # at each end of a series


def strays_at_both_ends(readings: Readings, grid: Grid) -> Ints:
    """The few first and last readings of a series that lie further from the rest of it than that is long.

    Sorting puts wild timestamps at the ends, where no reading exposes them, and the saved state would stay there.
    """
    order, counts = np.argsort(readings.index, kind="stable"), np.bincount(readings.index)
    time, ends = readings.time[order], np.cumsum(counts)[counts > _SHORTEST]
    counts = counts[counts > _SHORTEST]
    few = np.minimum(counts // 4, _MOST_STRAYS)
    first, last = ends - counts, ends - 1
    # The length of the rest is judged by its middle, so that a stray at one end does not hide one at the other.
    span = (time[last - few] - time[first + few]) * (counts / (counts - 2 * few))
    far, strays = np.maximum(span, (MAX_GAP + 1) * grid.step_us), [np.zeros(0, np.int64)]
    for end, inward in ((first, 1), (last, -1)):
        beyond = np.zeros(len(end), np.bool_)
        for depth in reversed(range(_MOST_STRAYS)):
            at = end + inward * np.minimum(depth, few)
            beyond |= (depth < few) & (np.abs(time[at + inward] - time[at]) > far)
            strays.append(order[at[beyond]])
    return np.concatenate(strays)


def last_strays(readings: Readings, grid: Grid) -> Ints:
    """Of each series only the very last reading, if it lies further from the rest than that is long."""
    history = History.of(readings, grid)
    step, long = history.placed.step, history.lengths > _SHORTEST
    first, last = history.starts[:-1][long], history.starts[1:][long] - 1
    wild = history.placed.restart[last] & (step[last] - step[last - 1] > step[last - 1] - step[first])
    return history.placed.source[last[wild]]
