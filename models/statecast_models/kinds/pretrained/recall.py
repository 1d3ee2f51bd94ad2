"""What a series' recent readings lead it to expect: a season ago, a period of its own ago, and after similar pasts.

A machine's cycle follows no calendar. So each series keeps its last readings in a ring, and how much it usually
changes over each lag. Its period is the lag whose change dips furthest below that of the shorter lags.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.kernels import bare_kernel, part, vector_part
from statecast_models.core.vectors import LANES, aligned, load, prefetch, spread, store, total, where
from statecast_models.kinds.pretrained.cues import (
    DAY_AGO,
    FIRST,
    MAX_RATIO,
    MAX_TERM,
    PERIODS,
    SIMILAR_LONG,
    SIMILAR_SHORT,
    SPREAD_LONG,
    SPREAD_SHORT,
    USUAL_CHANGE,
    WEEK_AGO,
    Cues,
)

_RING = 512
_NOW = _RING - 1
_WINDOW = 32  # a short match compares the last eight readings, and a long one also every third as far back as this
_LAGS = _RING - _WINDOW  # those below this are tried
_NEAREST = 16  # a nearer past is similar only because it is near
_BLOCK = 8  # steps between updates of the usual changes
_MEMORY = 75  # blocks
_MOST_PERIODS = 6
_TERMS, _RATIOS, _PLAIN = FIRST["recall"]
_TOP = 65_535
_PLACES = np.arange(_LAGS, dtype=np.float32)

RECALL = np.dtype(
    [
        ("length", "<i8"),  # of a step, in microseconds
        ("step", "<i8"),  # the last one written
        ("written", "<i8"),  # steps, filled ones too
        ("unbroken", "<i8"),  # of those, since steps were last left out
        ("anchor", "<f8"),  # the ring holds distances from this, so that float32 will do
        ("largest", "<f4"),  # usual change, in the series' unit
        ("mean", "<f4"),  # of the usual changes
        ("dip", "<f4"),
        ("period", "<i4"),
        ("changes", "<u2", _LAGS),  # as shares of the largest. The longest lag comes first
        ("ring", "<f4", _RING),
    ]
)


def absorb(recall: Records, steps: Any, distances: Ints, cues: Cues, expected: Floats) -> None:
    """`steps` is the columns row, step, length, value, level, and the seasons `[n, 2]` in steps."""
    scratch = aligned(5 * _RING).reshape(5, _RING)
    _absorb(recall, steps, distances, cues.unit, scratch, (cues.inputs, cues.ahead, expected))


@bare_kernel
def _absorb(recall: Records, steps: Any, distances: Ints, units: Floats, scratch: Singles, out: Any) -> None:
    rows, step, lengths, values, levels, seasons = steps
    inputs, ahead, expected = out
    past = scratch[0]  # oldest first, as distances from the reading in the series' unit
    changes, long, short, shift = scratch[1], scratch[2], scratch[3], scratch[4]  # by lag, the longest first
    for i in range(len(rows)):
        own, terms, ratios, plain = recall[rows[i]], inputs[i, _TERMS:], inputs[i, _RATIOS:], inputs[i, _PLAIN:]
        prefetch(recall, rows[min(i + 1, len(rows) - 1)])
        prefetch(ahead, i)
        before = _write(own, step[i], lengths[i], values[i], levels[i], seasons[i, 0])
        filled = min(own["written"], _RING)
        _unroll(own["ring"], own["written"], values[i] - own["anchor"], units[i], past)
        _decode(own["changes"], own["largest"], changes)
        if own["written"] // _BLOCK != before // _BLOCK:
            _learn_changes(own, past, changes)
            _find_period(own, changes)

        period: Any = np.int64(own["period"])
        for j, lag in enumerate((seasons[i, 0], seasons[i, 1], period, period)):
            which = DAY_AGO + j
            span = own["unbroken"] if which == WEEK_AGO else filled
            if 0 < lag < min(_RING, 2 * span):
                plain[j] = min(span / lag, 1.5)
                count = min(max((filled - 1) // lag, 1), _MOST_PERIODS) if which == PERIODS else 1
                _repeat(past, lag, count, distances, units[i], which, expected[i], ahead[i])
        if period:
            plain[2], plain[3] = math.log(period) / 2 - 2, 3 * own["dip"]
        plain[4] = 2 * filled / _RING - 1

        longest = max(min(filled - 2 * _BLOCK, _LAGS - 1), 0)
        for j in range(9):
            ratios[j] = changes[_LAGS - 1 - min(1 << j, longest)]
        ratios[9], ratios[10] = own["mean"], changes[_LAGS - 1 - period]
        for k in range(len(distances)):
            ahead[i, k, USUAL_CHANGE] = changes[_LAGS - 1 - min(distances[k], longest)]

        first = _RING - filled
        if first < _LAGS - _NEAREST and len(distances):
            _match(past, changes, first, long, short, shift, terms, ratios[11:])
            _continue(past, first, long, short, shift, distances, ahead[i])


@part
def _write(own: Any, step: int, length: int, value: float, level: float, day: int) -> int:
    """Fills the gap before the reading too. Returns how many steps had been written."""
    if own["length"] != length:
        own["length"], own["anchor"], own["step"] = length, value, step - 1
        own["written"], own["unbroken"], own["period"], own["largest"], own["mean"] = 0, 0, 0, 0, 0
        for at in range(_RING):
            own["ring"][at] = 0
    ring, before, gap = own["ring"], own["written"], step - own["step"] - 1
    has_day = 0 < day < _RING
    if not 0 <= gap <= _RING // 4:  # whole days are left out, so that a day ago stays the same time of day
        gap, own["unbroken"] = gap % day if has_day else 0, 0
    if (before + gap + 1) // _RING != before // _RING:
        for at in range(_RING):
            ring[at] += own["anchor"] - level
        own["anchor"] = level
    last, new = ring[(before - 1) % _RING], value - own["anchor"]
    for j in range(gap):
        at = before + j
        if has_day and gap > max(day // 6, 2) and at >= day:
            ring[at % _RING] = ring[(at - day) % _RING]
        else:
            ring[at % _RING] = last + (new - last) * (j + 1) / (gap + 1)
    ring[(before + gap) % _RING] = new
    own["step"], own["written"], own["unbroken"] = step, before + gap + 1, own["unbroken"] + gap + 1
    return int(before)


@vector_part
def _unroll(ring: Singles, written: int, reading: float, unit: float, past: Singles) -> None:
    """Where nothing has been written yet, the ring holds the first reading."""
    per_unit, now = np.float32(1 / unit if unit > 1e-36 else 0.0), np.float32(reading)
    oldest, most = np.uint64(written % _RING), np.float32(MAX_TERM)
    rest = np.uint64(_RING) - oldest
    reach = np.float32(MAX_TERM * unit)  # bounded before the product, which could overflow
    for j in range(rest):
        past[j] = min(min(max(ring[oldest + j] - now, -reach), reach) * per_unit, most)
    for j in range(oldest):
        past[rest + j] = min(min(max(ring[j] - now, -reach), reach) * per_unit, most)


@vector_part
def _decode(shares: Any, largest: float, changes: Singles) -> None:
    factor = np.float32(largest / _TOP)
    for j in range(_LAGS):
        changes[j] = np.float32(shares[j]) * factor


@vector_part
def _learn_changes(own: Any, past: Singles, changes: Singles) -> None:
    written, largest = np.float32(min(own["written"], _RING + _BLOCK * _MEMORY)), np.float32(1e-6)
    for j in range(_LAGS):
        total = np.float32(0)
        for back in range(_BLOCK):
            total += abs(past[_NOW - back] - past[j + _WINDOW - back])
        blocks = (written - np.float32(_LAGS - 1 - j)) / np.float32(_BLOCK)  # that have had a reading at this lag
        rate = np.float32(1) / min(max(blocks - np.float32(1), np.float32(1)), np.float32(_MEMORY))
        changes[j] += rate * (min(total / np.float32(_BLOCK), np.float32(20)) - changes[j])
    for j in range(_LAGS):
        largest = max(largest, changes[j])
    shares, factor = own["changes"], np.float32(_TOP) / largest
    for j in range(_LAGS):
        shares[j] = np.int32(changes[j] * factor + np.float32(0.49))
    own["largest"] = largest


@part
def _find_period(own: Any, changes: Singles) -> None:
    """A period's multiples dip as far as it does, so a longer lag has to do a little better."""
    longest, total, best = min(own["written"] - 2 * _BLOCK, _LAGS - 1), 0.0, 0.0
    own["period"], own["dip"] = 0, 0
    for lag in range(1, longest + 1):
        change = changes[_LAGS - 1 - lag]
        if change * (lag - 1) < total * (1 - best):
            seen = min(own["written"] - lag, 600)
            dip = 1 - change * (lag - 1) / total
            score = dip * seen / (seen + 24) * (1 - 0.15 * lag / (lag + 100))
            if score > best:
                best, own["period"], own["dip"] = score, lag, dip
        total += change
    own["mean"] = total / max(longest, 1)


@part
def _repeat(
    past: Singles, lag: int, count: int, distances: Ints, unit: float, which: int, expected: Floats, ahead: Singles
) -> None:
    """The mean of the last `count` readings that lie a multiple of `lag` before each step."""
    for k in range(-1, len(distances)):
        distance = distances[k] if k >= 0 else 0
        at, total = _NOW - lag + (distance if distance <= lag else (distance - 1) % lag + 1), 0.0
        for j in range(count):
            total += past[np.uint64(at - j * lag)]
        if k < 0:
            expected[which] = total / count * unit
        else:
            ahead[k, which] = total / count


@part
def _match(
    past: Singles,
    changes: Singles,
    first: int,
    long: Singles,
    short: Singles,
    shift: Singles,
    terms: Singles,
    ratios: Singles,
) -> None:
    """Weighs each past by how like the present it is. A short match may lie at another level, by `shift`."""
    start, zero = first - first % LANES, spread(0)
    for j in range(start, _LAGS, LANES):
        near = near_squares = far = far_squares = zero
        for back in range(8):
            one = past[_NOW - back] - load(past, j + _WINDOW - back)
            other = past[_NOW - 11 - 3 * back] - load(past, j + _WINDOW - 11 - 3 * back)
            near, near_squares = near + one, near_squares + one * one
            far, far_squares = far + other, far_squares + other * other
        near, both, usual = near * (1 / 8), (near + far) * (1 / 16), load(changes, j)
        unlike = (near_squares + far_squares) * (1 / 8) - both * both + usual * usual + 2e-3
        store(long, j, unlike)
        store(short, j, near_squares * (1 / 8) - 0.9 * near * near + 0.08 * unlike + 2e-3)
        store(shift, j, near)
    for which in range(2):
        weights = short if which else long
        sums = squares = unlikeness = now = zero
        for j in range(start, _LAGS, LANES):
            unlike, place = load(weights, j), load(_PLACES, j)
            weight = where(place < _LAGS - _NEAREST, 1 / ((unlike * unlike) * (unlike * unlike)), 0)
            weight = where(place < first, 0, weight)
            sums, squares, unlikeness = sums + weight, squares + weight * weight, unlikeness + weight * unlike
            now = now + weight * (load(past, j + _WINDOW) + which * load(shift, j))
            store(weights, j, weight)
        whole = total(sums)
        terms[which] = total(now) / whole
        ratios[2 * which] = min(math.sqrt(total(unlikeness) / whole), MAX_RATIO)
        ratios[2 * which + 1] = math.sqrt(total(squares)) / whole


@part
def _continue(
    past: Singles, first: int, long: Singles, short: Singles, shift: Singles, distances: Ints, ahead: Singles
) -> None:
    """The weighted mean and spread of what followed the pasts that lie far enough back to tell."""
    zero, end, least = spread(0), _LAGS - _NEAREST, np.float32(1e-3)
    long_total = short_total = np.float32(0)
    for k in range(len(distances)):
        if _LAGS - distances[k] <= first:
            break
        if k == 0 or _LAGS - distances[k] < end:
            for j in range(_LAGS - distances[k], end):  # so a vector may read on past the last that tells
                long[j] = short[j] = 0
            end = min(end, _LAGS - distances[k])
            long_total, short_total = _sum(long, first, end), _sum(short, first, end)
        long_sum = long_squares = short_sum = short_squares = zero
        for j in range(first - first % LANES, end, LANES):
            value = load(past, j + _WINDOW + distances[k])
            moved = value + load(shift, j)
            one, other = load(long, j) * value, load(short, j) * moved
            long_sum, long_squares = long_sum + one, long_squares + one * value
            short_sum, short_squares = short_sum + other, short_squares + other * moved
        one, other = total(long_sum) / long_total, total(short_sum) / short_total
        ahead[k, SIMILAR_LONG], ahead[k, SIMILAR_SHORT] = one, other
        # The small constant keeps the root from magnifying rounding where one past has all the weight.
        ahead[k, SPREAD_LONG] = math.sqrt(max(total(long_squares) / long_total - one * one, np.float32(0)) + least)
        ahead[k, SPREAD_SHORT] = math.sqrt(
            max(total(short_squares) / short_total - other * other, np.float32(0)) + least
        )


@part
def _sum(weights: Singles, first: int, end: int) -> Any:
    sums = spread(0)
    for j in range(first - first % LANES, end, LANES):
        sums = sums + load(weights, j)
    return total(sums)
