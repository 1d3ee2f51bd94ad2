"""An input's value at a series' steps, from points that come at a pace of their own."""

from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import part
from statecast_models.series.grid import MAX_VALUE

# A number is not known across a hole: an interval longer than this many of the one before, and than this time.
_HOLE, _HOLE_TIME = 4, DAY // 4


@part
def sample(times: Ints, values: Floats, time: int, length: int, how: Any, out: Floats) -> None:
    """At `time` and the steps after it, or NaN. `how`: whether it is a number, and whether a step is a span of time.

    A number lies on the line between its points, and a flag stands until its next. The last point stands for one more
    interval, and for a day at most.
    """
    is_number, spans = how[0] and not how[1], how[1]  # a flag's mean over a span is a number too
    count, after, high = len(times), 0, len(times)  # `after` is the first point that is later than the step
    while after < high:
        middle = (after + high) // 2
        after, high = (middle + 1, high) if times[middle] <= time else (after, middle)
    for k in range(len(out)):
        then = time + k * length
        while after < count and times[after] <= then:
            after += 1
        value = _mean(times, values, after, then, length) if spans else np.nan
        if np.isnan(value):
            value = _at(times, values, after, then, length, is_number)
        out[k] = min(max(value, -MAX_VALUE), MAX_VALUE) if np.isfinite(value) else np.nan


@part
def _at(times: Ints, values: Floats, after: int, then: int, length: int, is_number: bool) -> float:
    wait = times[after] - then if after < len(times) else 0
    if not after:
        return values[0] if 0 < wait < length // 2 else np.nan
    last, since, interval = values[after - 1], then - times[after - 1], times[after - 1] - times[max(after - 2, 0)]
    if wait:
        is_flag = not is_number and (last == 0 or last == 1) and (values[after] == 0 or values[after] == 1)
        if not (is_flag or 0 < interval * _HOLE < since + wait > _HOLE_TIME):
            return float(last + since / (since + wait) * (values[after] - last))
        if wait < min(since, length // 2):  # the step's own point, from a clock that runs a little late
            return float(values[after])
        if is_flag:
            return float(last)
    return last if since < max(min(interval, DAY), length // 2) else np.nan


@part
def _mean(times: Ints, values: Floats, after: int, then: int, length: int) -> float:
    """Over the step, each point standing until the next. NaN unless a flag has a point in it, or a number two."""
    value, since, at = _at(times, values, after, then, 0, False), then, after
    total, covered, is_flag = 0.0, 0, value == 0 or value == 1
    while True:
        if at < len(times):
            until = min(times[at], then + length)
        else:
            until = min(times[at - 1] + min(times[at - 1] - times[max(at - 2, 0)], DAY), then + length) if at else 0
        if until > since and not np.isnan(value):
            total, covered = total + value * (until - since), covered + until - since
        if at == len(times) or times[at] >= then + length:
            break
        value, since, at = values[at], times[at], at + 1
        is_flag = is_flag and (value == 0 or value == 1)
    points = at - after + (after > 0 and times[after - 1] == then)
    return total / covered if covered and points > (0 if is_flag else 1) else np.nan


@part
def sample_holidays(holidays: Flags, local: Ints, length: int, out: Floats) -> None:
    """For a step of several days, the share of them, and none for one of more than a month."""
    days = max(length // DAY, 1)
    for k in range(len(out)):
        first, found = local[k] // DAY, 0
        for day in range(max(first, 0), min(first + days, len(holidays)) if days <= 31 else 0):
            found += holidays[day]
        out[k] = found / days
