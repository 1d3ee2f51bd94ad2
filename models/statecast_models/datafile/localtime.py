"""Local times as UTC, through the hour that comes twice when clocks go back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Ints
from statecast_models.datafile.instants import NO_TIME, Times
from statecast_models.datafile.report import Report
from statecast_models.datafile.zones import Clocks

_BLOCK = 1_000_000
_HOUR = 3600 * clock.SECOND


def to_utc(times: Times, clocks: Clocks, stream: Ints, files: Iterable[slice], report: Report) -> Ints:
    """Each row's instant. In each file, the rows of one `stream` follow each other forwards or backwards."""
    if not times.from_one and all(own.offset == 0 for own in clocks.each):
        return times.time
    time, again = times.time.copy(), np.zeros_like(times.time)
    folds = np.zeros_like(time)  # of the hour that comes twice, at the time that ends it
    for code, own in enumerate(clocks.each):
        zone = own.zone
        mine = np.flatnonzero(times.local & (times.time != NO_TIME) & (clocks.codes == code))
        for start in range(0, len(mine), _BLOCK):
            rows = mine[start : start + _BLOCK]
            time[rows], again[rows] = zone.to_utc(times.time[rows])
            hourly = rows[(again[rows] == 0) & (times.time[rows] % _HOUR == 0)]
            folds[hourly] = zone.to_utc(times.time[hourly] - 1)[1]
        if times.from_one:
            counted = _count_from_midnight(time, times[mine], mine, zone, report)
            again[counted] = folds[counted] = 0
            # An hour may be named by an end that the clock skipped, but then the next number is missing.
            mine = np.setdiff1d(mine, counted)
            mine = mine[np.isin(times.time[mine] + _HOUR, times.time[mine])]
        if own.offset is None:
            _warn_of_skipped(times.time[mine], own.name, zone, report)
    for file in files:
        if len(twice := np.flatnonzero(again[file])):
            second = file.start + _second_pass(times.time[file], stream[file], twice)
            time[second] += again[second]
            _part_ends(time[file], folds[file], stream[file], second - file.start)
    return time


def _count_from_midnight(time: Ints, local: Times, rows: Ints, zone: clock.Zone, report: Report) -> Ints:
    """A day of 23 or 25 hours may number them straight through. Mends `time` there, and returns those rows."""
    since = local.since_midnight
    day = local.time - since
    start = zone.to_utc(day)[0]
    length = zone.to_utc(day + clock.DAY)[0] - start
    last = pd.Series(since).groupby(day).transform("max").to_numpy()
    straight = (last == length) & (length != clock.DAY)
    # A short day that ends early shows it by two numbers that the clock would put on one instant.
    short = np.flatnonzero((last < length) & (length < clock.DAY))
    distinct = pd.DataFrame({"since": since[short], "time": time[rows[short]]}).groupby(day[short]).transform("nunique")
    straight[short] = distinct["since"] > distinct["time"]
    time[rows[straight]] = (start + since)[straight]
    if (unsure := (last < clock.DAY) & (length > clock.DAY)).any():
        report.note("Days of 25 hours that end early, read by the clock", clock.format_time(day[unsure][0])[:10])
    if (extra := ~straight & (since > clock.DAY) & (last == clock.DAY + _HOUR)).any():
        time[rows[extra]] = NO_TIME
        report.note(
            "Days of 25 hours that this time zone lacks", clock.format_time(day[extra][0])[:10], flag="--timezone"
        )
    return rows[np.flatnonzero(straight)]


def _part_ends(time: Ints, folds: Ints, stream: Ints, second: Ints) -> None:
    """Where steps are named by their end, both passes through the repeated hour end at 02:00. The first is earlier.

    If the `second` pass has a 01:00, that instant is taken, and the row is merely written twice.
    """
    ends = np.flatnonzero(folds)
    rows = pd.DataFrame({"stream": stream[ends], "time": time[ends]})
    first = ends[rows.duplicated(keep="last" if time[0] <= time[-1] else "first").to_numpy()]
    taken = pd.MultiIndex.from_arrays([stream[second], time[second]])
    first = first[~pd.MultiIndex.from_arrays([stream[first], time[first] - folds[first]]).isin(taken)]
    time[first] -= folds[first]


def _warn_of_skipped(local: Ints, name: str, zone: clock.Zone, report: Report) -> None:
    """Many loggers keep one offset all year."""
    changes, before, after = zone.changes[1:], zone.offsets[:-1], zone.offsets[1:]
    at = np.searchsorted(changes + before, local, side="right") - 1
    if len(changes) and (skipped := (at >= 0) & (local < (changes + after)[at])).any():
        when = clock.format_time(local[np.argmax(skipped)]).removesuffix("Z")
        report.note(f"Times that the clocks of {name} skipped, so the file's may have a fixed offset", when)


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
