"""Inputs that are known ahead: keeping their latest values, and passing a reading on with those around it."""

from typing import Any

import numpy as np

from statecast.ordering.layout import (
    AHEAD,
    CROWDED,
    MAX_DAYS_AHEAD,
    MAX_POINTS,
    MAX_WINDOW,
    NEVER,
    TAKEN,
    Memory,
    Released,
)
from statecast.ordering.runs import count_to, drop_first, insert, remove
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import part
from statecast_models.series.cadence import WAITING
from statecast_models.series.pace import LONGEST

_BEFORE, _AFTER = 2, 1  # points beyond the span, as `Known` asks


@part
def take_input(memory: Memory, row: int, time: int, value: float, clock: int) -> int:
    """It replaces the value for the same time, and a null withdraws that. Returns its fate."""
    own, arena = memory.inputs[row], memory.points
    if time > clock + MAX_DAYS_AHEAD * DAY:
        return AHEAD
    memory.inputs_changed[row] = True
    place = count_to(arena.points, own, time) - 1
    if place >= 0 and arena.points[own["start"] + place]["time"] == time:
        if np.isnan(value):
            remove(arena, own, place)
        else:
            arena.points[own["start"] + place]["value"], arena.changed[own["start"] + place] = value, True
        return TAKEN
    if np.isnan(value):
        return TAKEN
    while own["count"] >= MAX_POINTS or not insert(arena, own, time, value, clock):
        if not own["count"] or arena.points[own["start"]]["time"] > min(clock, time):
            return CROWDED
        drop_first(arena, own, 1)
    return TAKEN


@part
def has_room(out: Released) -> bool:
    """For one more reading, beside one that cannot wait."""
    points = 2 * out.ranges.shape[1] * MAX_WINDOW
    return bool(out.counts[0] + 2 <= len(out.row) and out.counts[1] + points <= len(out.point_time))


@part
def pass_on(memory: Memory, out: Released, row: int, time: int, value: float, held: bool, clock: int) -> None:
    """This comes before the series' head moves."""
    n = out.counts[0]
    out.row[n], out.time[n], out.value[n], out.held[n] = row, time, value, held
    out.counts[0] += 1
    if memory.rules[memory.entry[row]]["inputs"]:
        _attach(memory, out, row, time, clock)


@part
def _attach(memory: Memory, out: Released, row: int, time: int, clock: int) -> None:
    rule, arena = memory.rules[memory.entry[row]], memory.points
    since, until = _span(memory.series[row], rule, time)
    for column in range(rule["inputs"]):
        link = memory.links[row, column]
        run, at = memory.inputs[link], out.counts[1]
        first = max(count_to(arena.points, run, since - 1) - _BEFORE, 0)
        end = min(count_to(arena.points, run, until) + _AFTER, run["count"])
        for i in range(run["start"] + first, run["start"] + end, max(end - first - 1, 0) // MAX_WINDOW + 1):
            out.point_time[at], out.point_value[at] = arena.points[i]["time"], arena.points[i]["value"]
            at += 1
        out.ranges[out.counts[0] - 1, column, 0], out.ranges[out.counts[0] - 1, column, 1] = out.counts[1], at
        out.counts[1] = at

        # Any series may yet come for a shared input's past. A sensor's own serves only its fields, at their paces.
        if not memory.is_shared[link] and until < NEVER:
            keep = max(run["keep"], 4 * (time - since) + rule["lateness"] + rule["late_steps"] * (time - since))
            stale = count_to(arena.points, run, min(time, clock) - keep) - _BEFORE
            if stale > 0 or keep > run["keep"]:
                run["keep"], memory.inputs_changed[link] = keep, True
            if stale > 0 and time <= arena.points[run["start"] + run["count"] - 1]["time"]:
                drop_first(arena, run, stale)


@part
def _span(own: Any, rule: Any, time: int) -> tuple[int, int]:
    """The times that the forecast at this reading may look at."""
    step = rule["step"] or min(own["step"] + own["step"] // 4, 2 * LONGEST)  # the forecaster makes its own estimate
    if not step:
        return time - 7 * DAY, NEVER
    ahead = min(rule["reach"] + step if rule["reach"] else NEVER, rule["horizon"] * step) + 2 * step
    since = time - 2 * step
    if rule["aggregates"]:  # it completes the step of the reading before it
        since = max(min(own["head"], time), time - ahead) - 2 * step
    elif own["passed"] <= WAITING and not rule["step"]:  # those before it may have waited for it
        since = time - 2 * (WAITING + 1) * step
    return since, time + ahead
