"""What the calendar leads a series to expect: three profiles in local time, of the same size at every step.

The names are those of a step under half a day. `DAY` is the shape of the short season, and `DAY_TYPE` a quicker one,
with weekends apart from working days. `WEEK` is what the long season adds to the first. A bin takes the mean of each
pass through it, and a step's expectation lies on the line between the two nearest bins.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core import clock
from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.core.vectors import prefetch
from statecast_models.kinds.pretrained.cues import (
    COSINE,
    DAY,
    DAY_TYPE,
    FIRST,
    KNOWN,
    MAX_TERM,
    SINE,
    WEEK,
    WEEKEND,
    Cues,
)
from statecast_models.series.grid import latest_change

SHORT_BINS, LONG_BINS = 96, 168
FIRST_BIN = (0, SHORT_BINS, 3 * SHORT_BINS)  # of each profile. Weekends follow the working days
_BINS = 3 * SHORT_BINS + LONG_BINS
_RATES = (0.1, 0.3, 0.25)  # for each pass
_PLAIN = FIRST["seasons"][2]
_DAY = clock.DAY
_TURN = np.array([(math.sin(angle), math.cos(angle)) for angle in np.arange(288) * 2 * math.pi / 288], np.float32)

SEASONS = np.dtype(
    [
        ("periods", "<i8", 2),  # of the short and the long season in microseconds, or zero where there is none
        ("widths", "<i8", 2),  # of their bins
        ("count", "<f8"),
        ("bases", "<f8", 3),  # the level that each profile is measured from
        ("open_mean", "<f4", 3),  # of this pass through each profile's current bin
        ("open_count", "<i4", 3),
        ("open_bin", "<i4", 3),
        ("means", "<f4", _BINS),
        ("passes", "u1", _BINS),
        ("unused", "u1", 4),
    ]
)


def absorb(
    seasons: Records, calendar: tuple[Ints, Ints, Ints], steps: Any, distances: Ints, cues: Cues, expected: Floats
) -> Ints:
    """Sets what each profile expects, now and at the distances. Returns each step's seasons `[n, 2]`, in steps.

    `calendar` is the seasons to choose from, and the time zone's changes and offsets. `steps` is the columns row,
    time, length, value and tamed value.
    """
    lags = np.zeros((len(cues.unit), 2), np.int64)
    count = len(distances) + 1
    places = np.zeros((count, 2, 2), np.uint64), np.zeros((count, 2)), np.zeros((count, 4), np.float32)
    kept = np.zeros((2, 2), np.int64), places, np.zeros(3, np.int64), np.zeros(7, np.float32), np.zeros(3)
    _absorb(seasons, calendar, steps, distances, cues.unit, kept, (cues.inputs, cues.ahead, expected, lags))
    return lags


@bare_kernel
def _absorb(seasons: Records, calendar: Any, steps: Any, distances: Ints, units: Floats, kept: Any, out: Any) -> None:
    choices, changes, offsets = calendar
    rows, times, lengths, values, tamed = steps
    inputs, ahead, expected, lags = out
    # Neighbours mostly share their time and step, so where those fall is kept from one to the next.
    shape, places, current, dates, means = kept
    for i in range(len(rows)):
        own, length = seasons[rows[i]], lengths[i]
        prefetch(seasons, rows[min(i + 1, len(rows) - 1)])
        if i == 0 or length != lengths[i - 1]:
            choose(choices, length, shape)
        if i == 0 or length != lengths[i - 1] or times[i] != times[i - 1]:
            _locate(changes, offsets, shape, times[i], length, distances, places, current, dates)
        for j in range(len(dates)):
            inputs[i, _PLAIN + j] = dates[j]
        for j in range(len(distances)):
            ahead[i, j, SINE], ahead[i, j, COSINE] = places[2][j + 1, 0], places[2][j + 1, 1]
            ahead[i, j, WEEKEND] = places[2][j + 1, 2]
        _reshape(own, shape)
        if not shape[0, 0]:
            continue
        if own["count"] == 0:
            own["bases"][DAY] = own["bases"][DAY_TYPE] = own["bases"][WEEK] = tamed[i]
        _close_bins(own, current)
        _look_up(own["means"], own["passes"], places, 0, means)
        _update(own, shape, length, tamed[i], means)
        per_unit = 1 / units[i] if units[i] > 1e-250 else 0.0
        _expect(own, places, values[i], per_unit, means, expected[i], ahead[i])
        for j in range(3):
            inputs[i, _PLAIN + len(dates) + j] = 2 - 4 / (2 + min(own["passes"][current[j]], 30))
        for j in range(2):
            lags[i, j] = round(shape[j, 0] / length)


@bare_kernel
def choose(choices: Ints, length: int, shape: Ints) -> None:
    """Sets the period and bin width of the two shortest seasons that span two steps or more."""
    shape[0, 0] = shape[0, 1] = shape[1, 0] = shape[1, 1] = found = 0
    for period in choices:
        if period >= 2 * length and found < 2:
            most = LONG_BINS if found else SHORT_BINS
            shape[found, 0], shape[found, 1] = period, -(-period // (most * length)) * length
            found += 1


@part
def _locate(
    changes: Ints,
    offsets: Ints,
    shape: Ints,
    time: int,
    length: int,
    distances: Ints,
    places: Any,
    current: Ints,
    dates: Singles,
) -> None:
    """For this step and each distance: the two nearest bins of each season, the second's share, and the calendar."""
    bins, shares, marks = places
    at = latest_change(changes, time)
    for k in range(len(distances) + 1):
        then = time + (distances[k - 1] * length if k else 0)
        while at + 1 < len(changes) and changes[at + 1] <= then:
            at += 1
        # A daily reading at midnight must keep its date when the clock changes.
        local = then + offsets[at] + (_DAY // 12 if length >= _DAY else 0)
        weekday = (local // _DAY + 3) % 7
        marks[k, 0], marks[k, 1], marks[k, 2] = 0.0, 0.0, weekday >= 5 and length <= _DAY
        marks[k, 3] = weekday >= 5 and shape[0, 0] == _DAY  # whether the weekends' profile applies
        if length < _DAY:
            turn = local % _DAY * len(_TURN) // _DAY
            marks[k, 0], marks[k, 1] = _TURN[turn, 0], _TURN[turn, 1]
        for j in range(2):
            period, width = shape[j, 0], shape[j, 1]
            if period:
                start, count = local % period // length * length, -(-period // width)
                place = (start - (width - length) / 2) / width
                before = math.floor(place)
                bins[k, j, 0], bins[k, j, 1] = before if before >= 0 else count - 1, (before + 1) % count
                shares[k, j] = place - before
                if k == 0:
                    current[2 * j] = FIRST_BIN[2 * j] + start // width
            else:
                current[2 * j] = 0  # any bin will do for a season that it lacks, and the weights learned with this one
        if k == 0:
            current[DAY_TYPE] = current[DAY] + SHORT_BINS * (1 + int(marks[0, 3]))
            angle = 2 * math.pi * (weekday + local % _DAY / _DAY) / 7
            dates[0], dates[1], dates[2] = marks[0, 0], marks[0, 1], marks[0, 2]
            dates[3], dates[4] = (math.sin(angle), math.cos(angle)) if length <= _DAY else (0.0, 0.0)
            dates[5] = math.log(min(_DAY / length, 86_400.0)) / 3 - 1.5
            dates[6] = math.log(min(shape[0, 0] / length, 86_400.0)) / 3 - 1.5 if shape[0, 0] else -2.0


@part
def _reshape(own: Any, shape: Ints) -> None:
    """A series that has moved to another step keeps its profiles only if their bins are the same."""
    for j in range(2):
        if own["periods"][j] != shape[j, 0] or own["widths"][j] != shape[j, 1]:
            own["periods"][j], own["widths"][j], own["count"] = shape[j, 0], shape[j, 1], 0
            for at in range(_BINS):
                own["means"][at], own["passes"][at], own["open_count"][at % 3] = 0, 0, 0


@part
def _close_bins(own: Any, current: Ints) -> None:
    means, passes = own["means"], own["passes"]
    for j, rate in enumerate(_RATES):
        at = own["open_bin"][j]
        if own["open_count"][j] and at != current[j]:
            passes[at] = min(passes[at] + 1, 255)
            means[at] += max(1 / passes[at], rate) * (own["open_mean"][j] - means[at])
            own["open_count"][j] = 0
        own["open_bin"][j] = current[j]


@part
def _look_up(means: Singles, passes: Any, places: Any, k: int, found: Floats) -> float:
    """Each profile's distance from its base. Returns how many of the three have been there before."""
    bins, shares, marks = places
    first, second, share = bins[k, 0, 0], bins[k, 0, 1], shares[k, 0]
    found[DAY] = means[first] + share * (means[second] - means[first])
    typed = np.uint64(2 * SHORT_BINS if marks[k, 3] else SHORT_BINS)
    one = means[first + typed] if passes[first + typed] else means[first]
    other = means[second + typed] if passes[second + typed] else means[second]
    found[DAY_TYPE] = one + share * (other - one)
    early, late = bins[k, 1, 0] + np.uint64(FIRST_BIN[WEEK]), bins[k, 1, 1] + np.uint64(FIRST_BIN[WEEK])
    found[WEEK] = found[DAY] + means[early] + shares[k, 1] * (means[late] - means[early])
    return float(0.0 + (passes[first] > 0) + (passes[first + typed] > 0) + (passes[early] > 0))


@part
def _update(own: Any, shape: Ints, length: int, value: float, means: Floats) -> None:
    own["count"] += 1
    short = length / shape[0, 0]
    for j, rate in enumerate((short, short / 2, 2 * length / shape[1, 0] if shape[1, 0] else short / 4)):
        own["bases"][j] += max(1 / own["count"], min(rate, 0.1)) * (value - means[j] - own["bases"][j])
        if j != WEEK or shape[1, 0]:
            distance = value - own["bases"][j] - (means[DAY] if j == WEEK else 0.0)
            own["open_count"][j] += 1
            own["open_mean"][j] += (distance - own["open_mean"][j]) / own["open_count"][j]


@part
def _expect(
    own: Any, places: Any, value: float, per_unit: float, found: Floats, expected: Floats, ahead: Singles
) -> None:
    bases, means, passes = own["bases"], own["means"], own["passes"]
    for j in range(3):
        expected[j] = bases[j] + found[j] - value
    for k in range(len(ahead)):
        ahead[k, KNOWN] = _look_up(means, passes, places, k + 1, found) - 2
        for j in range(3):
            ahead[k, j] = min(max((bases[j] + found[j] - value) * per_unit, -MAX_TERM), MAX_TERM)
