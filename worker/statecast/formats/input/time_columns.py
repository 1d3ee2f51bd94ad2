"""`read_time` for a column of times at once."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np

from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.values import read_time
from statecast_models.core import clock
from statecast_models.core.arrays import Ints
from statecast_models.core.durations import EpochUnit

STAMPED = -1  # stands for the record's timestamp, so no other number may be negative
NO_TIME = 2**63 - 1

_FEW = 16  # one by one, so many cost less than the arrays would


def read_times(times: list[Any], timestamps: Sequence[int], unit: EpochUnit, zone: clock.Zone) -> tuple[Ints, Ints]:
    """Each one's instant or `NO_TIME`, and its fold. They are texts, or numbers that fit 64 bits."""
    distinct = dict.fromkeys(times[:1] if times.count(times[0]) == len(times) else times)
    if len(distinct) <= _FEW:
        time, is_local = _one_by_one(list(distinct), unit)
    else:
        time, is_local = np.empty((2, len(distinct)), np.int64)
        for places, of_one_type in _by_type(list(distinct)):
            try:
                time[places], is_local[places] = _together(of_one_type, unit)
            except (TypeError, ValueError):
                time[places], is_local[places] = _one_by_one(of_one_type, unit)
        time[(time < clock.EARLIEST) | (time > clock.LATEST)] = NO_TIME

    fold = np.zeros(len(distinct), np.int64)
    if is_local.any():
        local = np.flatnonzero(is_local & (time != NO_TIME))
        time[local], fold[local] = zone.to_utc(time[local])
    if len(distinct) == 1:
        time, fold = time.repeat(len(times)), fold.repeat(len(times))
    elif len(distinct) < len(times):
        which = np.fromiter(map(dict(zip(distinct, count())).__getitem__, times), np.int64, len(times))
        time, fold = time[which], fold[which]
    if STAMPED in distinct:
        stamps = np.array(timestamps[: len(times)], np.int64)
        stamps = np.where((stamps >= 0) & (stamps <= clock.LATEST // 1000), stamps * 1000, NO_TIME)
        time = np.where([one == STAMPED for one in times], stamps, time)
    return time, fold


def _by_type(times: list[Any]) -> Iterator[tuple[Ints | slice, list[Any]]]:
    kinds = set(map(type, times))
    if len(kinds) == 1:
        yield slice(None), times
        return
    for kind in kinds:
        yield np.flatnonzero([type(one) is kind for one in times]), [one for one in times if type(one) is kind]


def _one_by_one(times: list[Any], unit: EpochUnit) -> Ints:
    """Two rows: the microseconds, and whether they are on the local clock."""
    found = []
    for time in times:
        try:
            found.append(read_time(time, 0, unit))
        except Unreadable:
            found.append((NO_TIME, False))
    return np.array(found, np.int64).T


def _together(times: list[Any], unit: EpochUnit) -> tuple[Ints, bool]:
    """Raises unless all are numbers, all are ISO 8601 with an offset, or all are ISO 8601 without."""
    if type(times[0]) is not str:
        return clock.from_epochs(np.fromiter(times, type(times[0]), len(times)), unit), False
    moments = list(map(datetime.fromisoformat, times))
    is_local = moments[0].tzinfo is None
    if is_local and not all("-" in time for time in times):
        raise ValueError("digits alone may be an epoch time")
    epoch = clock.EPOCH.replace(tzinfo=None) if is_local else clock.EPOCH
    spans = [moment - epoch for moment in moments]
    days, seconds = [span.days for span in spans], [span.seconds for span in spans]
    parts = np.array([days, seconds, [span.microseconds for span in spans]], np.int64)
    return parts[0] * clock.DAY + parts[1] * clock.SECOND + parts[2], is_local
