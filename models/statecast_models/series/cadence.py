"""A step and a phase for each series, from its own readings in their order.

The first few readings wait in the state until they show the step, and are then placed like any other. After that the
series moves to another step only for a long streak of intervals that are all too long or all too short, or when its
readings keep slipping against its steps. The phase changes only with the step. A clock that drifts is followed by a
lag, which decides which step a reading belongs to, so that jitter does not make neighbours collide.
"""

from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.kernels import inlined, kernel, part
from statecast_models.core.spec import Aggregate
from statecast_models.series import grid
from statecast_models.series.grid import (
    APPLIED,
    EARLIER,
    REPEATED,
    RETURNS,
    Placed,
    fault_of,
    place_one,
    regrid,
    unfolded,
)
from statecast_models.series.jumps import RECENT
from statecast_models.series.pace import LONGEST, around, off_step, round_phase, round_step

WAITING = 4  # readings, which are placed when one more comes
_INTERVALS = 7
_SHORT, _LONG = 0.85, 1.2  # of the step: an interval between these bears it out
_STREAK = 24  # intervals, which is more than a spell of wild timestamps that must cost nothing
_BURST_STEPS, _BURST_READINGS = 3, 256  # a burst is over within this many steps, or within one if it is this long
_UNLIKE = 8  # times the step, or that share of it: what moves even a series with no steady interval
_BLOCK, _MAX_ODD = 40, 8  # intervals over which the slip is summed, and how many more may be unlike the step
_YOUNG = RECENT + WAITING  # steps taken, all of which may have had wild times
_LAG_RATE, _MAX_LAG = 0.25, 0.6

# All zeros is a series that has seen nothing. With a length and a phase alone, it is one that has settled on them.
CADENCE = np.dtype(
    [
        ("length", "<i8"),  # of a step, in microseconds; zero while readings wait
        ("phase", "<i8"),  # a step's time is `step * length + phase`
        ("times", "<i8", WAITING),  # of the readings that wait. Afterwards the first is that of the latest reading
        ("values", "<f8", WAITING),  # afterwards the first is the slip of the block before, for each interval
        ("intervals", "<f4", _INTERVALS),  # the latest of the streak, in steps
        ("lag", "<f4"),  # how far the readings are after their steps' times, in steps
        ("span", "<f4"),  # of a streak of short intervals, in steps
        ("slip", "<f4"),  # how much longer than a step the block's intervals were in all, in steps
        ("streak", "<i2"),  # of long intervals, or below zero of short ones
        ("waiting", "u1"),
        ("doubt", "u1"),  # intervals that must still bear out a step whose first readings disagreed
        ("block", "u1"),
        ("odd", "u1"),
        ("turn", "<u2"),  # the next place in `intervals`
    ]
)


def place(
    cadences: Records,
    positions: Records,
    counter: Flags,
    row: Ints,
    time: Ints,
    value: Floats,
    fold: Ints | None = None,
    *,
    step: int | None = None,
    aggregate: Aggregate | None = None,
) -> tuple[Placed, Ints]:
    """As `grid.place`, with each series on its own grid. With `step`, in microseconds, only the phase is inferred.

    A reading that waits counts as applied. If it is later found to be of no use, its count moves to that outcome.
    """
    if aggregate and not step:
        raise ValueError("an aggregate needs a step")
    most = len(row) * (WAITING + 1)  # also with a step, which a stored state may have been waiting without
    columns, values = np.empty((5, most), np.int64), np.empty(most)
    counts, readings = grid.no_counts(), grid.kernel_readings(row, time, value, fold)
    given = step or 0, grid.mode_of(aggregate)
    n = _place(given, cadences, positions, counter, readings, (columns, values), counts)
    source, steps, gap, length, phase = columns[:, :n]
    return grid.placed_of(row, source, steps, values[:n], gap, length, phase, counts)


@kernel
def _place(
    given: tuple[int, int], cadences: Records, positions: Records, counter: Flags, readings: Any, out: Any, counts: Ints
) -> int:
    rows, times, values, folds = readings
    (step, mode), (columns, taken), n = given, out, 0
    for i in range(len(rows)):
        own, state, time, value = cadences[rows[i]], positions[rows[i]], times[i], values[i]
        outcome = fault_of(value)
        if outcome:
            counts[outcome] += 1
            continue
        if folds[i]:
            time = _unfolded(own, state, time, folds[i])
        if step and own["length"] != step:
            _adopt(own, state, step, mode, time)
        elif not own["length"]:
            if _waits(own, time, value, counts):
                continue
            _settle(own, time)
        elif not mode:
            _follow(own, state, time, not step)

        waiting, length, phase = np.int64(own["waiting"]), own["length"], own["phase"]
        shift = phase + np.int64(own["lag"] * np.float64(length))
        for j in range(waiting + 1):
            at, reading = (own["times"][j], own["values"][j]) if j < waiting else (time, value)
            outcome, back, placed, result, gap = place_one(state, length, shift, mode, counter[rows[i]], at, reading)
            counts[outcome] += 1
            counts[RETURNS] += back
            if gap >= 0:
                columns[0, n], columns[1, n], columns[2, n], columns[3, n], columns[4, n] = (
                    i,
                    placed,
                    gap,
                    length,
                    phase,
                )
                taken[n] = result
                n += 1
        counts[APPLIED] -= waiting
        if waiting or (
            state["taken"] <= _YOUNG if outcome == EARLIER else outcome != REPEATED or time > own["times"][0]
        ):
            own["waiting"], own["times"][0] = 0, time
    return n


@part
def _unfolded(own: Any, state: Any, time: int, fold: int) -> int:
    count = np.int64(own["waiting"])
    if not count:
        return unfolded(state, own["length"], time, fold)
    latest = own["times"][count - 1]
    interval = latest - own["times"][max(count - 2, 0)]
    return time + fold if latest - time >= max(fold // 2 - interval, 0) else time


@part
def _waits(own: Any, time: int, value: float, counts: Ints) -> bool:
    """Whether the series must still wait for its step. If so, the reading has been kept or skipped."""
    count = own["waiting"]
    for j in range(count):
        if own["times"][j] == time:
            counts[REPEATED] += 1
            return True
    if count < WAITING:
        own["times"][count], own["values"][count], own["waiting"] = time, value, count + 1
        counts[APPLIED] += 1
    return bool(count < WAITING)


@kernel
def _settle(own: Any, time: int) -> None:
    """Takes the step and phase from the times that wait, and this one."""
    times, intervals, offsets = np.empty(WAITING + 1, np.int64), np.empty(WAITING), np.empty(WAITING + 1, np.int64)
    in_order = True
    for j in range(WAITING + 1):
        times[j] = own["times"][j] if j < WAITING else time
        in_order &= j == 0 or times[j] > times[j - 1]
    _sort(times)
    for j in range(WAITING):
        intervals[j] = times[j + 1] - times[j]
    _sort(intervals)
    # The lower median, since readings go missing more often than they double. Those that come in pairs are copies.
    paired = intervals[2] > 10 * intervals[1] and intervals[3] < 1.25 * intervals[2]
    count, pace, deviation = around(intervals, intervals[2 if paired else 1])
    length = round_step(pace, 2 * deviation if count > 1 else pace)

    middle = times[WAITING // 2]
    for j in range(WAITING + 1):
        offsets[j] = off_step(times[j] - middle, length)
    _sort(offsets)
    own["length"], own["doubt"] = length, 0 if in_order and count >= WAITING - 1 and pace < 1.5 * LONGEST else WAITING
    own["phase"] = round_phase(middle + offsets[WAITING // 2], length, min(deviation, length / 4))


@inlined
def _follow(own: Any, state: Any, time: int, may_move: bool) -> None:
    """Learns from the interval since the latest reading. Resent history is before that, and so teaches nothing.

    Only a young series heeds readings behind its head, since they may show that its step came from wild times.
    """
    length = own["length"]
    interval = (time - own["times"][0]) / length
    if interval <= 0:
        return
    behind = state["taken"] <= _YOUNG and time < state["time"]
    if behind and interval >= _SHORT:
        return
    if may_move:
        guess = behind or own["doubt"] > 0
        pace, error = _streak(own, interval, guess)
        if not (pace or behind):
            pace, error = _slip(own, interval)
        new = round_step(pace * length, error * length) if pace else length
        if new != length:
            phase = round_phase(time, new, min(error * length, new / 4))
            # Origins must go on rising, unless the old step was never more than a guess.
            if guess or time - off_step(time - phase, new) > state["step"] * length + own["phase"]:
                if behind:
                    state["time"], state["value"] = time - 1, np.nan
                _move(own, state, new, phase, 0, time)
                return
    if 0.5 <= interval <= _UNLIKE and not behind:
        ahead = (time - own["phase"]) % length / length - own["lag"]
        lag = own["lag"] + _LAG_RATE * (ahead - np.rint(ahead))
        own["lag"] = lag - np.sign(lag) if abs(lag) > _MAX_LAG else lag


@kernel
def _streak(own: Any, interval: float, guess: bool) -> tuple[float, float]:
    """The pace that a long enough streak shows and how far off that may be, in steps; or zeros."""
    streak = int(np.int64(own["streak"]))
    if _SHORT <= interval <= _LONG:
        own["doubt"] = max(own["doubt"] - 1, 0)
    if streak < 0 and interval >= _SHORT:  # which a faster sensor also gives, where it misses readings
        own["streak"], own["span"] = -(-streak // 2), own["span"] / 2
        return 0.0, 0.0
    if _SHORT <= interval <= _LONG or (streak > 0 and interval < _SHORT):
        own["streak"] = 0
        return 0.0, 0.0

    short = interval < _SHORT
    count = min(abs(streak) + 1, _BURST_READINGS)
    own["streak"], own["span"] = -count if short else count, (own["span"] if streak else 0) + interval * short
    own["intervals"][own["turn"]], own["turn"] = interval, (own["turn"] + 1) % _INTERVALS
    lasting = count >= _STREAK and (not short or own["span"] >= (1 if count == _BURST_READINGS else _BURST_STEPS))
    if not (lasting or (guess and count >= _INTERVALS)):
        return 0.0, 0.0
    intervals = np.empty(_INTERVALS)
    for j in range(_INTERVALS):
        intervals[j] = own["intervals"][j]
    _sort(intervals)
    typical = intervals[_INTERVALS // 2]
    alike, pace, deviation = around(intervals, typical)
    if alike >= _INTERVALS - 1 and abs(interval - pace) <= 0.25 * pace and deviation <= 0.4 * pace:
        return pace, deviation
    return (typical, typical) if lasting and not 1 / _UNLIKE < typical < _UNLIKE else (0.0, 0.0)


@part
def _slip(own: Any, interval: float) -> tuple[float, float]:
    """As `_streak`, at the end of a block of steady intervals. Their jitter cancels, so a small change shows."""
    if not 0.5 < interval < 1.5:
        own["odd"] += 1
    else:
        own["block"], own["slip"] = own["block"] + 1, own["slip"] + interval - 1
    if own["odd"] <= _MAX_ODD and own["block"] < _BLOCK:
        return 0.0, 0.0
    slip, steady = own["slip"] / _BLOCK, own["block"] == _BLOCK
    # One block may hold the very change, or a spell of wild times, so the next one has to agree with it.
    agrees = abs(slip - own["values"][0]) < 0.02
    own["block"], own["odd"], own["slip"], own["values"][0] = 0, 0, 0, slip if steady else 0.0
    return (1.0 + slip, 0.03) if steady and agrees and abs(slip) > 0.04 else (0.0, 0.0)


@part
def _adopt(own: Any, state: Any, length: int, mode: int, time: int) -> None:
    """Moves to a given step. The one that `time` falls on may lie at or before an origin of the old grid."""
    origin = state["step"] * own["length"] + own["phase"]
    _move(own, state, length, 0 if mode else round_phase(time, length, 0.0), mode, time)
    last = (origin - own["phase"]) // length
    if state["started"] and last > state["step"]:
        state["step"], state["before"], state["floor"], state["next_floor"] = last, last - 1, last, last


@part
def _move(own: Any, state: Any, length: int, phase: int, mode: int, time: int) -> None:
    if own["length"]:
        regrid(state, (own["length"], own["phase"]), (length, phase), mode, time)
    own["length"], own["phase"], own["lag"], own["streak"], own["doubt"] = length, phase, 0, 0, 0
    own["block"], own["odd"], own["slip"] = 0, 0, 0


@part
def _sort(few: Any) -> None:
    """Numba's own sort takes seconds to compile."""
    for j in range(1, len(few)):
        while j and few[j] < few[j - 1]:
            few[j], few[j - 1] = few[j - 1], few[j]
            j -= 1
