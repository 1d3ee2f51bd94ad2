"""Telling a clock that has come back after a jump ahead from history that is sent again.

A series follows its clock forward at once, because a jump looks like any gap. Its latest step is its head. It goes
back for a run of readings behind the head that it cannot have had before, and it knows of two kinds:

- Those in a hole, which is a long stretch that it leapt over, for as long as a true clock could still be in there.
- Those among its last few steps, of which it keeps a short hash each: on a step that it left out, or with other
  values and just as far behind as it last leapt.

Whatever else is behind the head may be resent history, and is skipped.
"""

from typing import Any

import numpy as np

from statecast_models.core.kernels import part

RECENT = 20  # steps taken, of which a series always has the marks
_MARKS = 2 * RECENT
SETTLED = _MARKS + 1  # as `taken`, for a series whose past is not known
_VALUE_BITS = 6  # of a mark. The other ten are the step's
_RUN = 5  # readings, of which the last takes the series back
_PATIENCE = 3  # more readings that it would rather skip, since going back restarts the LSTM and repeats origins
_COPIES = 3  # that end a run. One may be two hashes that are equal by chance
_MAX_PAUSE = 1024  # steps between the readings of a run
_MIN_LEAP, _MIN_HOLE = 6, 16  # steps left out. Waiting makes up for a shorter leap, and the marks for a shorter hole
_MAX_HOLE = 2**32 - 1
_HOLES = 3
_SCATTERED = _HOLES - 1  # this one spans leaps in a row, and so has lone steps in it that were taken

# Part of a position. All zeros is a series that has taken no step.
TRAIL = [
    ("floor", "<i8"),  # every step taken above this one has a mark, once more than `RECENT` are taken
    ("next_floor", "<i8"),
    ("run_time", "<i8"),  # of the run's latest reading
    ("hole_start", "<i8", _HOLES),
    ("hole_length", "<u4", _HOLES),
    ("hole_taken", "<u4", _HOLES),  # what `taken` was then
    ("taken", "<u4"),
    ("run", "u1"),
    ("copies", "u1"),  # met during the run
    ("leap", "u1"),  # the steps left out by the last one
    ("leaping", "u1"),  # whether the head was reached across a hole
    ("marks", "<u2", _MARKS),
]


@part
def note_step(state: Any, head: int, step: int, value: float) -> None:
    """The head moves on to `step`, whose first reading has this value."""
    left_out = step - head - 1 if state["taken"] else 0
    if left_out >= _MIN_LEAP:
        state["leap"] = min(left_out, 255)
        if left_out >= _MIN_HOLE:
            _keep_hole(state, head + 1, left_out)
    state["leaping"] = left_out >= _MIN_HOLE
    _leave_mark(state, step, value)


@part
def note_return(state: Any, step: int, value: float) -> None:
    """The head goes back to `step`."""
    state["floor"], state["next_floor"], state["leap"] = min(state["floor"], step), min(state["next_floor"], step), 0
    for j in range(_HOLES):
        state["hole_length"][j] = min(max(step - state["hole_start"][j], 0), state["hole_length"][j])
    _leave_mark(state, step, value)


@part
def note_move(state: Any, head: int, old: tuple[int, int], new: tuple[int, int]) -> None:
    """The series changes its grid, given as a length and a phase. `head` is on the new one, where no mark holds."""
    state["floor"], state["next_floor"], state["leap"], state["run"] = head, head, 0, 0
    state["taken"] = max(state["taken"], SETTLED)
    for j in range(_HOLES):
        first = state["hole_start"][j] * old[0] + old[1] - new[1]
        start, end = first // new[0] + 1, (first + (state["hole_length"][j] - 1) * old[0]) // new[0]
        state["hole_start"][j], state["hole_length"][j] = start, min(max(min(end, head) - start, 0), _MAX_HOLE)


@part
def has_come_back(state: Any, head: int, step: int, begins: int, length: int, time: int, value: float) -> bool:
    """Weighs a reading that is behind the head. `begins` is the earliest time that falls on its step."""
    seen, copy, lone = False, False, False
    if not (_is_in_hole(state, 0, step) or _is_in_hole(state, 1, step)):
        if state["taken"] <= RECENT or step > state["floor"]:
            mark = _mark(step, value)
            for other in state["marks"]:
                seen, copy = seen or other >> _VALUE_BITS == mark >> _VALUE_BITS, copy or other == mark
        elif _is_in_hole(state, _SCATTERED, step):
            seen = lone = True  # it may be one of the lone steps, but those are too far apart to make a run
        else:
            return False

    previous = state["run_time"]
    follows = state["run"] > 0 and 0 <= time - previous <= (_MIN_HOLE // 2 if lone else _MAX_PAUSE) * length
    if not follows:
        state["run"], state["copies"] = 0, 0
        if seen and not (lone or (state["leap"] and abs(head + 1 - step - state["leap"]) <= 1)):
            return False
    state["run_time"] = time
    if follows and (time == previous or (seen and previous >= begins)):  # a mark is of its step's first reading
        return False
    if copy:
        state["copies"] += 1
        if state["copies"] >= _COPIES:
            state["run"] = 0
        return False
    state["run"] = min(state["run"] + 1, _RUN)
    return bool(state["run"] == _RUN and begins + (head + 1 - step) * length - time > _PATIENCE * (time - previous))


@part
def _leave_mark(state: Any, step: int, value: float) -> None:
    at = state["taken"] % _MARKS
    if at in (0, RECENT):
        state["floor"], state["next_floor"] = state["next_floor"], step
    state["marks"][at], state["taken"], state["run"] = _mark(step, value), state["taken"] + 1, 0


@part
def _mark(step: int, value: float) -> int:
    of_step = _mixed(np.uint64(step) * np.uint64(0x9E3779B97F4A7C15))
    of_value = _mixed(of_step ^ np.float64(value).view(np.uint64))
    return np.int64(of_step >> np.uint64(54)) << _VALUE_BITS | np.int64(of_value >> np.uint64(58))  # type: ignore[return-value]


@part
def _mixed(bits: np.uint64) -> np.uint64:
    return (bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


@part
def _keep_hole(state: Any, start: int, length: int) -> None:
    j = _SCATTERED if state["leaping"] else int(_life(state, 1) < _life(state, 0))
    if j == _SCATTERED and state["hole_start"][j] + state["hole_length"][j] + 1 == start:
        state["hole_length"][j] = min(state["hole_length"][j] + 1 + length, _MAX_HOLE)
    elif j == _SCATTERED or length > _life(state, j):
        state["hole_start"][j], state["hole_length"][j] = start, min(length, _MAX_HOLE)
        state["hole_taken"][j] = state["taken"]


@part
def _life(state: Any, j: int) -> int:
    """How many more steps a true clock would take to leave the hole."""
    return int(np.int64(state["hole_length"][j]) - np.int64(state["taken"]) + np.int64(state["hole_taken"][j]))


@part
def _is_in_hole(state: Any, j: int, step: int) -> bool:
    return bool(0 <= step - state["hole_start"][j] < state["hole_length"][j] and _life(state, j) > 0)
