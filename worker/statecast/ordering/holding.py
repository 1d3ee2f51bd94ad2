"""Sensors that report only on change: a reading for every step, which is the last change at or before its time."""

import numpy as np

from statecast.ordering.inputs import has_room, pass_on
from statecast.ordering.layout import CROWDED, LATE, MAX_WAITING, NEVER, TAKEN, Memory, Released
from statecast.ordering.runs import drop_first, insert, trade_for_first
from statecast_models.core.clock import SECOND
from statecast_models.core.kernels import part

_TRANSIT = SECOND  # that a step stays open after its time, for a change that is on its way
_FAST = 60 * SECOND  # a clock that is further ahead is followed, and not waited for


@part
def take_change(memory: Memory, out: Released, row: int, time: int, value: float, clock: int) -> int:
    """Returns its fate."""
    own, rule = memory.series[row], memory.rules[memory.entry[row]]
    if np.isnan(value):  # for the forecaster to count
        pass_on(memory, out, row, time, value, False, clock)
        return TAKEN
    is_ahead = time > clock + _FAST
    if own["head"] > clock + _FAST and not is_ahead:  # its clock has come back
        own["passed"], own["stands"] = 0, False
    if own["stands"] and time <= own["before"]:
        return LATE if time < own["before"] else TAKEN

    # A change that is older than its record is history, and more of that may follow, however the clock goes on.
    is_first = not (own["passed"] or own["count"])
    if is_ahead and (is_first or own["latest"] > clock + _FAST):
        own["lag"] = clock - time
    elif not is_ahead and (not own["passed"] or time > own["head"]):
        lateness = rule["lateness"] + rule["late_steps"] * rule["step"]
        own["lag"] = clock - time + lateness if clock - time > _TRANSIT else 0
    if insert(memory.waiting, own, time, value, clock):
        return TAKEN
    time, value = trade_for_first(memory.waiting, own, time, value, clock)
    own["value"], own["before"], own["stands"] = value, time, True
    if not own["passed"]:
        own["head"], own["passed"] = _step_at(time, rule["step"], rule["phase"]) - rule["step"], 1
    return CROWDED


@part
def release_steps(memory: Memory, out: Released, row: int, clock: int) -> int:
    """Passes on the steps that have closed. Returns when to ask again."""
    own, rule, points = memory.series[row], memory.rules[memory.entry[row]], memory.waiting.points
    while True:
        time = _step_at(own["head"] + 1, rule["step"], rule["phase"])
        if not (own["stands"] and time <= own["before"] + rule["hold"]):
            if not own["count"]:
                return NEVER
            first = _step_at(points[own["start"]]["time"], rule["step"], rule["phase"])
            time = max(time, first) if own["passed"] else first
        due = time + _TRANSIT + own["lag"]
        if own["count"]:
            due = max(due, points[own["start"]]["came"] + rule["skew"])
        if due > clock and own["count"] <= MAX_WAITING:
            return int(due)
        if not has_room(out):
            return clock
        is_held = True
        while own["count"] and points[own["start"]]["time"] <= time:
            own["value"], own["before"] = points[own["start"]]["value"], points[own["start"]]["time"]
            own["stands"], is_held = True, False
            drop_first(memory.waiting, own, 1)
        pass_on(memory, out, row, time, own["value"], is_held, clock)
        own["head"], own["passed"] = time, max(own["passed"], 1)


@part
def _step_at(time: int, step: int, phase: int) -> int:
    """The time of the first step that is not before `time`."""
    return -((phase - time) // step) * step + phase
