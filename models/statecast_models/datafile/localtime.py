"""Local times as UTC, through the hour that comes twice when clocks go back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Ints
from statecast_models.datafile.instants import NO_TIME, Times

_BLOCK = 1_000_000


def to_utc(times: Times, timezone: str, stream: Ints, files: Iterable[slice]) -> Ints:
    """Each row's instant. In each file, the rows of one `stream` follow each other forwards or backwards."""
    if timezone == "UTC":
        return times.time
    time, again = times.time.copy(), np.zeros_like(times.time)
    for start in range(0, len(time), _BLOCK):
        block = slice(start, start + _BLOCK)
        rows = start + np.flatnonzero(times.local[block] & (time[block] != NO_TIME))
        time[rows], again[rows] = clock.zone(timezone).to_utc(time[rows])
    for file in files:
        if len(twice := np.flatnonzero(again[file])):
            second = file.start + _second_pass(times.time[file], stream[file], twice)
            time[second] += again[second]
    return time


def _second_pass(local: Ints, stream: Ints, twice: Ints) -> Ints:
    """Those of the rows `twice` that come after the clock went back."""
    known = local != NO_TIME
    steps = pd.Series(local[known]).groupby(stream[known]).diff().clip(-1, 1)
    descending = steps.groupby(stream[known]).sum().reindex(stream[twice]).to_numpy() < 0
    twice = twice[np.argsort(np.where(descending, -twice, twice))]
    rows = pd.DataFrame({"stream": stream[twice], "time": local[twice]})
    # A repeated hour may span midnight, so nights are counted from noon.
    night = [rows["stream"], (rows["time"] + clock.DAY // 2) // clock.DAY]
    stepped_back = rows["time"].groupby(night).diff() < 0
    # With one reading an hour, or rows sorted by local time, there is no step back, only a repeat.
    second = np.where(
        stepped_back.groupby(night).transform("any"), stepped_back.groupby(night).cummax(), rows.duplicated()
    )
    return twice[np.flatnonzero(second)]
