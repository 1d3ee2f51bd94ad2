"""One step of a series with inputs: follow them, learn, take their effect off the reading, and look ahead."""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Records
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.kinds.informed.dates import DATE, HOUR, WORKDAY, mark, to_local, to_sunday
from statecast_models.kinds.informed.features import effect
from statecast_models.kinds.informed.layout import DAYS, FEATURES, HINGES, HOURS, NOW, QUICK, SLOW, WEEKS
from statecast_models.kinds.informed.lessons import compare_hours, compare_step, in_deviations, learn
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


def rooms(count: int, horizon: int) -> tuple[Any, ...]:
    """For `absorb` to work in."""
    square = np.zeros((FEATURES + HINGES, FEATURES))
    lesson = np.zeros((count, 3)), np.zeros((count, FEATURES)), np.zeros(count), np.zeros(1, DATE), square
    return np.zeros(horizon + 1, np.int64), np.zeros(horizon + 1, DATE), np.zeros((count, horizon + 1)), lesson


@bare_kernel
def absorb(targets: Records, every: Records, calendar: Any, steps: Any, known: Any, room: Any, out: Any) -> None:
    """`every` is each row's responses. If there are more than `known` has inputs, the last is to the holidays."""
    zone, holidays, spans = calendar
    rows, times, lengths, readings = steps
    starts, ends, points, values = known
    local, dates, ahead, lesson = room
    rests, effects, variances, known_steps = out
    holiday = starts.shape[1]
    for i in range(len(rows)):
        target, responses, time, length = targets[rows[i]], every[rows[i]], times[i], lengths[i]
        if i == 0 or time != times[i - 1] or length != lengths[i - 1]:
            to_local(zone, time, length, local)
            for k in range(len(local)):
                mark(dates[k], local[k], length)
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
        rests[i] = readings[i]
        for c in range(len(responses)):
            found = effects[i, c], variances[i]
            now, known_steps[i, c] = _respond(target, responses[c], c == holiday, length, dates, ahead[c], found)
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
def _respond(
    target: Any, response: Any, is_holiday: bool, length: int, dates: Records, ahead: Floats, out: Any
) -> tuple[float, int]:
    """Returns the effect now, and at how many steps ahead the input is known. `out` is for the effects at those
    steps, and for the variance that not knowing adds.
    """
    effects, variances = out
    known = 0
    for k in range(1, len(ahead)):
        known += not np.isnan(ahead[k])
    if not response["count"]:
        return 0.0, known

    # The weights in use move slowly, because to the network each change of them is a change in the series.
    rate, used, size = slow_rate(length), response["used"], 0.0
    belief = 1.0 if is_holiday else min(max(response["evidence"] / _BELIEVED - 1, 0.0), 1.0)
    for j in range(FEATURES):
        used[j] += min(2 * rate, 1.0) * (belief * response["weights"][j] - used[j])
        used[j] = used[j] if abs(used[j]) > 1e-100 else 0.0
        size += abs(used[j])
    if not (size or is_holiday):
        return 0.0, known

    values = response["values"][NOW], response["values"][QUICK], response["values"][SLOW]
    root, lasting, unusual = math.sqrt(rate), persistence(response, rate), response["unusual"]
    power, now, sure = response["power"] * (1 - response["absence"]), 0.0, 1.0
    for k in range(len(ahead)):
        date, usual, sunday = dates[k], usual_at(response, dates[k]), to_sunday(target, dates[k])
        if k and np.isnan(ahead[k]):
            unusual, sure = unusual * lasting, sure * lasting
            values = smoothed(values, usual[NOW] + unusual, rate, root)
            variances[k - 1] += power * (1 - sure * sure)
        elif k:
            unusual, sure = ahead[k] - usual[NOW], 1.0
            values = smoothed(values, ahead[k], rate, root)
        found = effect(response, values, usual, date, in_deviations(target, sunday))
        found += is_holiday * values[NOW] * sunday  # before any has been seen, a holiday is taken for a Sunday
        if k:
            effects[k - 1] = found
        else:
            now = found
    if response["was_known"]:
        response["power"] += max(10 / (response["count"] + 10), 0.001) * (now * now - response["power"])
    return now, known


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
