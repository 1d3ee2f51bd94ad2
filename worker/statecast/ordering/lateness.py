"""Putting a series' readings in order of time. Only one that leaves a hole waits.

A hole is given up when `lateness` has passed, either on the series' own times or on the stage's clock.
"""

from typing import Any

from statecast.ordering.inputs import has_room, pass_on
from statecast.ordering.layout import CROWDED, LATE, MAX_WAITING, NEVER, TAKEN, Memory, Released
from statecast.ordering.runs import drop_first, insert, trade_for_first
from statecast_models.core.arrays import Records
from statecast_models.core.clock import SECOND
from statecast_models.core.kernels import part
from statecast_models.series.cadence import WAITING

_YOUNG = WAITING + 1  # readings that show a step. The forecaster waits for as many where it has none
_FIRST_PAUSE = SECOND  # of a series' first reading, for earlier ones that were sent with it
_UNKNOWN_STEP = 3600 * SECOND
_GUESSED_FROM = 8  # intervals
_LONG_STREAK, _SHORT_WEIGHT = 8, 4  # a short interval cannot come of a missing reading, so two of them are enough
_RETURNS, _SET_BACK = 4, 256  # readings behind the head which show that its jump was wild, or that a clock was reset


@part
def is_next(own: Any, time: int) -> bool:
    return bool(not own["count"] and own["passed"] >= _YOUNG and 0 < time - own["head"] <= _next_within(own["step"]))


@part
def move_head(own: Any, time: int) -> None:
    """Follows the step, which missing readings must not lengthen."""
    interval, step = time - own["head"], own["step"]
    if own["passed"] and interval > _next_within(step):
        own["before"] = own["head"]
    if own["passed"] >= _YOUNG and interval > 0:
        if interval > _next_within(step):
            own["odd_step"] = min(own["odd_step"], interval) if own["odd"] > 0 else interval
            own["odd"] = max(own["odd"], 0) + 1
        elif 10 * interval < 6 * step:
            own["odd_step"] = max(own["odd_step"], interval) if own["odd"] < 0 else interval
            own["odd"] = min(own["odd"], 0) - _SHORT_WEIGHT
        else:
            own["step"], own["odd"] = step + (interval - step) // 8, min(own["odd"] + 1, 0)
        if own["odd"] >= _LONG_STREAK or own["odd"] < -_SHORT_WEIGHT:
            own["step"], own["odd"] = own["odd_step"], 0
    if interval or not own["passed"]:
        own["passed"] = min(own["passed"] + 1, _YOUNG)
    own["head"], own["behind"] = time, 0


@part
def take_reading(memory: Memory, out: Released, row: int, time: int, value: float, clock: int) -> int:
    """Returns its fate. A late one goes on too, since it may belong to an open step, or show a wild clock."""
    own = memory.series[row]
    if own["passed"] and time <= own["head"]:
        pass_on(memory, out, row, time, value, False, clock)
        if time == own["head"]:
            return TAKEN
        own["behind"] += 1
        if own["behind"] >= (_RETURNS if time > own["before"] and own["head"] > clock else _SET_BACK):
            own["head"], own["before"], own["behind"] = time, time, 0
        return LATE
    if insert(memory.waiting, own, time, value, clock):
        return CROWDED if own["count"] > MAX_WAITING else TAKEN
    time, value = trade_for_first(memory.waiting, own, time, value, clock)
    pass_on(memory, out, row, time, value, False, clock)
    move_head(own, time)
    return CROWDED


@part
def release_readings(memory: Memory, out: Released, row: int, clock: int) -> int:
    """Passes on those that need wait no longer. Returns when to ask again."""
    own, rule, points = memory.series[row], memory.rules[memory.entry[row]], memory.waiting.points
    while own["count"]:
        if own["passed"] < _YOUNG:
            _guess_step(own, points)
        first = points[own["start"]]
        due = first["came"] + min(_patience(own, rule, points), rule["expiry"])
        if due > clock and own["count"] <= MAX_WAITING:
            return int(due)
        if not has_room(out):
            return clock
        pass_on(memory, out, row, first["time"], first["value"], False, clock)
        # One far ahead that others have overtaken is taken for wild, and they go on being ordered.
        is_overtaken = own["passed"] >= _YOUNG and own["latest"] <= own["head"]
        if not (is_overtaken and first["time"] - own["head"] > _lateness(own, rule) + 2 * own["step"]):
            move_head(own, first["time"])
        drop_first(memory.waiting, own, 1)
    return NEVER


@part
def _patience(own: Any, rule: Any, points: Records) -> int:
    """How long the first of the waiting readings may wait."""
    time, step, lateness = points[own["start"]]["time"], own["step"], _lateness(own, rule)
    is_young = own["passed"] + own["count"] < _YOUNG
    if is_young and not (rule["step"] or own["is_old"]):
        return int(max(lateness, rule["skew"]))
    if not own["passed"]:
        return int(max(min(lateness, _FIRST_PAUSE) if is_young else 0, rule["skew"]))
    if is_young and rule["step"] and not rule["aggregates"]:
        step = min(step, rule["step"])
    if time - own["head"] <= _next_within(step):
        return 0
    # The last one that waits counts only while it is the latest to come, so that a wild time does harm once at most.
    newest = max(own["latest"], points[own["start"] + max(own["count"] - 2, 0)]["time"])
    return int(rule["skew"] if newest - time > lateness - step // 2 else max(lateness, rule["skew"]))


@part
def _next_within(step: int) -> int:
    return step + step // 2


@part
def _lateness(own: Any, rule: Any) -> int:
    step = max(own["step"], rule["step"]) or _UNKNOWN_STEP
    return int(rule["lateness"] + rule["late_steps"] * min(step, NEVER >> 12))


@part
def _guess_step(own: Any, points: Records) -> None:
    """The lower median of the first intervals, since readings go missing more often than they double."""
    places, count, guess = min(own["count"], _GUESSED_FROM), 0, NEVER
    for i in range(places):
        count += _interval(own, points, i) > 0
    for i in range(places):
        interval, rank = _interval(own, points, i), 0
        for j in range(places):
            rank += 0 < _interval(own, points, j) <= interval
        if interval > 0 and 2 * rank >= count:
            guess = min(guess, interval)
    if count and (count >= WAITING or not own["step"] or guess < own["step"] - own["step"] // 3):
        own["step"] = guess


@part
def _interval(own: Any, points: Records, place: int) -> int:
    """Before a waiting reading."""
    time = points[own["start"] + place]["time"]
    return int(time - (points[own["start"] + place - 1]["time"] if place else own["head"] if own["passed"] else time))
