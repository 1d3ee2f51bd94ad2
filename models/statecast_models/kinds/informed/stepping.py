"""One step of a series with inputs: follow them, learn, take their effect off the reading, and look ahead."""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Records, Singles
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import bare_kernel, part, vector_part
from statecast_models.core.vectors import LANES
from statecast_models.kinds.informed.dates import (
    DATE,
    HOUR,
    WORKDAY,
    mark,
    per_deviation,
    standing,
    to_local,
    to_sunday,
)
from statecast_models.kinds.informed.features import (
    EFFECT,
    ROWS,
    STANDING,
    USUAL,
    WAVES,
    WEEKEND,
    find_effects,
    standardised,
)
from statecast_models.kinds.informed.layout import DAYS, FEATURES, HINGES, HOURS, NOW, QUICK, SLOW, WEEKS
from statecast_models.kinds.informed.lessons import compare_hours, compare_step, learn
from statecast_models.kinds.informed.sampling import sample, sample_holidays
from statecast_models.kinds.informed.tracking import (
    add_moments,
    follow,
    persistence,
    slow_rate,
    smoothed,
    tamed,
    usual_at,
)

_BELIEVED = 6.0  # the evidence from which a response is used. At twice this it is used in full
_COINCIDENCE = 10.0  # the more that is asked of a slow number, which often goes along with a series by chance


def rooms(count: int, horizon: int) -> tuple[Any, ...]:
    """For `absorb` to work in."""
    square = np.zeros((FEATURES + HINGES, FEATURES))
    lesson = np.zeros((count, 3)), np.zeros((count, FEATURES)), np.zeros(count), np.zeros(1, DATE), square
    course = np.zeros((ROWS, (horizon // LANES + 1) * LANES), np.float32)
    view = np.zeros(horizon + 1, DATE), np.zeros(horizon + 1), course  # the middle one is the way to a Sunday
    return np.zeros(horizon + 1, np.int64), view, np.zeros((count, horizon + 1)), lesson


@bare_kernel
def absorb(targets: Records, every: Records, calendar: Any, steps: Any, known: Any, room: Any, out: Any) -> None:
    """`every` is each row's responses. If there are more than `known` has inputs, the last is to the holidays."""
    zone, holidays, spans = calendar
    rows, times, lengths, readings = steps
    starts, ends, points, values = known
    local, view, ahead, lesson = room
    dates, sundays, course = view
    rests, effects, variances, known_steps = out
    holiday = starts.shape[1]
    for i in range(len(rows)):
        target, responses, time, length = targets[rows[i]], every[rows[i]], times[i], lengths[i]
        if i == 0 or time != times[i - 1] or length != lengths[i - 1]:
            to_local(zone, time, length, local)
            for k in range(len(local)):
                mark(dates[k], local[k], length)
                course[WEEKEND, k] = dates[k]["day"] != WORKDAY
                course[WAVES, k], course[WAVES + 1, k] = dates[k]["waves"][0], dates[k]["waves"][1]
        for c in range(len(responses)):
            response = responses[c]
            if c == holiday:
                sample_holidays(holidays, local, length, ahead[c])
            else:
                own, how = slice(starts[i, c], ends[i, c]), (response["is_number"] > 0, spans)
                sample(points[own], values[own], time, length, how, ahead[c])
            for j in range(3):
                lesson[0][c, j] = response["values"][j] if response["was_known"] else np.nan
            follow(response, ahead[c, 0], c == holiday, dates[0], length, lesson[4])

        is_new_hour = _study(target, responses, holiday, time, (readings[i], local[0], length, dates[0]), lesson)
        rests[i], steepness = readings[i], per_deviation(target)
        for k in range(len(dates)):
            sundays[k] = to_sunday(target, dates[k])
            course[STANDING, k], course[STANDING + 1, k] = standing(target, dates[k], sundays[k], steepness)
        for c in range(len(responses)):
            found = effects[i, c], variances[i]
            now, known_steps[i, c] = _respond(responses[c], c == holiday, length, view, ahead[c], found)
            rests[i] -= now
        if is_new_hour:
            _add_to_profile(target, dates[0], length, rests[i])


@part
def _study(target: Any, responses: Records, holiday: int, time: int, step: Any, room: Any) -> bool:
    """Returns whether the step is the first of an hour."""
    reading, local, length, _ = step
    # Longer steps keep their place in the rings when the clock changes. Those that fit no week get no hourly lesson.
    hour, is_first = (local if length <= HOUR else time) // HOUR, not target["count"]
    add_moments(target, tamed(target, reading), min(length / (30 * DAY), 0.01))
    if is_first or not -1 <= hour - target["hour"] <= HOURS:
        target["hour"], target["ring"][:] = hour - 1, np.nan
    is_new_hour = bool(hour > target["hour"])
    while target["hour"] < hour:
        target["hour"] += 1
        slot = target["hour"] % HOURS
        target["ring"][slot] = reading if target["hour"] == hour else np.nan
        for response in responses:
            for j in range(3):
                response["ring"][slot, j] = response["values"][j] if response["was_known"] else np.nan

    has_hours = target["lessons"][DAYS] + target["lessons"][WEEKS] > 0
    if not is_first and time - target["time"] == length and (length < HOUR or not has_hours):
        sort, difference = compare_step(target, responses, holiday, step, room)
        learn(target, responses, sort, difference, room)
    if is_new_hour:
        sort, difference = compare_hours(target, responses, holiday, step, room)
        if not np.isnan(difference):
            learn(target, responses, sort, difference, room)
    target["time"], target["reading"] = time, reading
    return is_new_hour


@part
def _respond(response: Any, is_holiday: bool, length: int, view: Any, ahead: Floats, out: Any) -> tuple[float, int]:
    """Returns the effect now, and at how many steps ahead the input is known. `out` is for the effects at those
    steps, and for the variance that not knowing adds.
    """
    (dates, sundays, course), (effects, variances) = view, out
    known = 0
    for k in range(1, len(ahead)):
        known += not np.isnan(ahead[k])
    if not response["count"]:
        return 0.0, known

    rate = slow_rate(length)
    needed = _BELIEVED + response["is_number"] * _COINCIDENCE * persistence(response, rate) ** 2
    size = _take_up(response, 1.0 if is_holiday else min(max(response["evidence"] / needed - 1, 0.0), 1.0), rate)
    if not (size or is_holiday):
        return 0.0, known

    _plot_course(response, rate, dates, ahead, course, variances)
    find_effects(response, size if size else 1.0, course)
    # Before any has been seen, a holiday is taken for a Sunday.
    now = size * course[EFFECT, 0] + (ahead[0] * sundays[0] if is_holiday else 0.0)
    for k in range(len(effects)):
        effects[k] = size * course[EFFECT, k + 1] + (ahead[k + 1] * sundays[k + 1] if is_holiday else 0.0)
    if response["was_known"]:
        response["power"] += max(10 / (response["count"] + 10), 0.001) * (now * now - response["power"])
    return now, known


@vector_part
def _take_up(response: Any, belief: float, rate: float) -> float:
    """Returns the size of the weights in use.

    They move slowly, because to the network each change of them is a change in the series.
    """
    used, weights, size = response["used"], response["weights"], 0.0
    for j in range(FEATURES):
        moved = used[j] + min(2 * rate, 1.0) * (belief * weights[j] - used[j])
        used[j] = moved = moved if abs(moved) > 1e-100 else 0.0
        size += abs(moved)
    return size


@part
def _plot_course(response: Any, rate: float, dates: Records, ahead: Floats, course: Singles, variances: Floats) -> None:
    """Where the input is not known, it returns to what is usual."""
    values = response["values"][NOW], response["values"][QUICK], response["values"][SLOW]
    root, lasting, unusual = math.sqrt(rate), persistence(response, rate), response["unusual"]
    power, sure = response["power"] * (1 - response["absence"]), 1.0
    centre, steepness = response["centre"], 1 / response["spread"]
    for k in range(len(ahead)):
        usual = usual_at(response, dates[k])
        if k and np.isnan(ahead[k]):
            unusual, sure = unusual * lasting, sure * lasting
            values = smoothed(values, usual[NOW] + unusual, rate, root)
            variances[k - 1] += power * (1 - sure * sure)
        elif k:
            unusual, sure = ahead[k] - usual[NOW], 1.0
            values = smoothed(values, ahead[k], rate, root)
        for j in range(3):
            course[j, k] = standardised(values[j], centre, steepness)
            course[USUAL + j, k] = standardised(usual[j], centre, steepness)


@part
def _add_to_profile(target: Any, date: Any, length: int, rest: float) -> None:
    if target["count"] == 1:
        target["level"] = rest
    hours = (target["count"] - 1) * min(length / HOUR, 1.0)
    target["level"] += max(min(max(length, HOUR) / (7 * DAY), 0.15), 1 / (hours + 1)) * (rest - target["level"])
    at = date["day"], date["hour"]
    target["passes"][at] = min(target["passes"][at] + 1, 255)
    rate = max(1 / target["passes"][at], 0.04 if date["day"] == WORKDAY else 0.2)
    target["profile"][at] += rate * (rest - target["level"] - target["profile"][at])
