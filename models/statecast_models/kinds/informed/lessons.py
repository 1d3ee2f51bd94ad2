"""Learning a series' responses, each by a Kalman filter over its weights.

A lesson is a difference between readings, beside the same difference of the features. Once an hour, the series is
compared with a week before, less most of what the day before showed, so that no input is credited with the daily or
weekly shape. An input that moves much faster than a day is also learned from one step to the next.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Records
from statecast_models.core.kernels import part, vector_part
from statecast_models.kinds.informed.dates import HOUR, by_hour, mark, per_deviation, standing, to_sunday
from statecast_models.kinds.informed.features import PRIOR, add_features
from statecast_models.kinds.informed.layout import DAYS, FEATURES, HOURS, NOW, STEP, WEEKS

_BACK = (0, 24, 168, 192)  # hours
_FACTORS = (1.0, -1.0, 0.0, 0.0), (1.0, -0.6, -1.0, 0.6)  # of `DAYS`, for want of a week, and of `WEEKS`
_DRIFT = 2e-6  # of the prior, which each lesson gives back
_UNLEARNING = 1e-3  # in its place, while a response that once mattered does more harm than good
_FAST = 3.0  # deviations an hour, at which a step counts for half a lesson
_LIGHTEST = 0.01  # of the lessons that are worth their cost
_MEMORY = 200  # lessons, of the noise
_TEST_AGE = 12  # lessons
_STRIDE = 0.5  # deviations that an input must move for a step to count as a lesson towards that age
_EVIDENCE = (-10.0, 100.0)  # so that an input which begins or ceases to matter is soon believed


@part
def _travel(response: Any, before: Floats) -> float:
    """How far an input has moved in this step, in its deviations."""
    most = 0.0
    if response["was_known"] and not np.isnan(before[NOW]) and response["variance"] > 0:
        for j in range(3):
            most = max(most, abs(response["values"][j] - before[j]) / math.sqrt(response["variance"]))
    return most


@part
def compare_step(target: Any, responses: Records, holiday: int, step: Any, room: Any) -> tuple[int, float]:
    """Sets the room's features and shares, and returns the sort of lesson and the difference of the readings."""
    reading, local, length, date = step
    before, features, shares, other = room[:4]
    sunday = to_sunday(target, date)
    stands = standing(target, date, sunday, per_deviation(target))
    for c in range(len(responses)):
        response = responses[c]
        pace = (_travel(response, before[c]) * HOUR / length) ** 2
        shares[c], features[c] = pace / (pace + _FAST**2), 0.0
        if pace:
            # Both at this date, or the features would learn the day's shape.
            add_features(response, response["values"], date, stands, 1.0, features[c])
            add_features(response, before[c], date, stands, -1.0, features[c])
            reading -= (c == holiday) * sunday * (response["values"][NOW] - before[c, NOW])
    mark(other[0], local - length, length)
    usual = by_hour(target["profile"][date["day"]], date) - by_hour(target["profile"][other[0]["day"]], other[0])
    return STEP, reading - target["reading"] - usual


@part
def compare_hours(target: Any, responses: Records, holiday: int, step: Any, room: Any) -> tuple[int, float]:
    """As `compare_step`. The difference is NaN while the rings lack the hours."""
    _, local, length, date = step
    _, features, shares, other = room[:4]
    hour, ring = target["hour"], target["ring"]
    sort = (
        DAYS if np.isnan(ring[(hour - 24) % HOURS] + ring[(hour - 168) % HOURS] + ring[(hour - 192) % HOURS]) else WEEKS
    )
    factors = _FACTORS[sort - DAYS] if length <= 24 * HOUR else (1.0, 0.0, -1.0, 0.0)
    if sort == DAYS and length <= 24 * HOUR:
        mark(other[0], local - 24 * HOUR, length)
        if other[0]["day"] != date["day"]:  # an input would be credited with the weekend
            return sort, np.nan
    difference, shares[:], features[:] = 0.0, 1.0, 0.0
    for back, factor in zip(_BACK, factors):  # noqa: B905
        if factor:
            mark(other[0], local - back * HOUR, length)
            sunday, slot = to_sunday(target, other[0]), (hour - back) % HOURS
            difference += factor * ring[slot]
            stands = standing(target, other[0], sunday, per_deviation(target))
            for c in range(len(responses)):
                values = responses[c]["ring"][slot]
                if responses[c]["count"] and not np.isnan(values[NOW]):
                    add_features(responses[c], values, other[0], stands, factor, features[c])
                    difference -= (c == holiday) * factor * sunday * values[NOW]
                else:
                    shares[c] = 0.0
    for c in range(len(responses)):
        if not shares[c]:
            features[c] = 0.0
    return sort, difference


@vector_part
def learn(target: Any, responses: Records, sort: int, difference: float, room: Any) -> None:
    """Each input learns what the others leave, and counts for its share of a lesson."""
    before, features, shares, gain = room[0], room[1], room[2], room[4][0]
    most, miss, tested_miss = 0.0, difference, difference
    for c in range(len(responses)):
        most = max(most, shares[c])
    if most < _LIGHTEST or target["variance"] < 1e-200:
        return
    for c in range(len(responses)):
        miss -= _dot(responses[c]["weights"], features[c])
        tested_miss -= _dot(responses[c]["tested"], features[c])
    noise = max(target["noise"][sort] if target["lessons"][sort] else target["variance"], 1e-6 * target["variance"])
    target["lessons"][sort] += most
    rate = most * max(1 / (target["lessons"][sort] + 1), 1 / _MEMORY)
    target["noise"][sort] = noise + rate * (min(miss * miss, 25 * noise) - noise)

    # Neighbouring hours miss alike, so each says less than it seems to. The evidence is only what is new in each.
    echo, news = (0.0, tested_miss) if sort == STEP else _hear(target, tested_miss, noise)
    blur = math.sqrt((1 + echo) / (1 - echo)) * max(abs(miss) / (4 * math.sqrt(noise)), 1.0)
    for c in range(len(responses)):
        response = responses[c]
        if shares[c] < _LIGHTEST:
            continue
        claim, age = _dot(response["tested"], features[c]), shares[c]
        if sort == STEP:  # any two smooth things move together for a while, so recent weights would pass any test
            age *= min(_travel(response, before[c]) / _STRIDE, 1.0)
        else:
            claim, response["claim"] = claim - echo * response["claim"], claim
        width = 4 * noise * (1 - echo * echo)  # of Student's t with four degrees of freedom
        ratio = 2.5 * math.log((width + (news + claim) ** 2) / (width + news**2))
        response["evidence"] = min(max(response["evidence"] + shares[c] * ratio, _EVIDENCE[0]), _EVIDENCE[1])
        if _dot(features[c], features[c]):
            is_outdated = response["evidence"] < 0 and response["power"] > 0.01 * target["variance"]
            unsure, drift = noise / target["variance"] * blur / shares[c], _UNLEARNING if is_outdated else _DRIFT
            miss -= _update(response, features[c], miss, unsure, age, drift * shares[c], gain)


@vector_part
def _hear(target: Any, miss: float, noise: float) -> tuple[float, float]:
    """How much of a miss is usually in the next, and what is new in this one."""
    rate = max(1 / (target["lessons"][DAYS] + target["lessons"][WEEKS] + 1), 1 / _MEMORY)
    reach, before, means = 5 * math.sqrt(noise), target["miss"], target["echo"]
    tame, target["miss"] = min(max(miss, -reach), reach), miss
    means[0] += rate * (tame * tame - means[0])
    means[1] += rate * (tame * min(max(before, -reach), reach) - means[1])
    echo = min(max(means[1] / max(means[0], 1e-250), 0.0), 0.97)
    return echo, miss - echo * before


@vector_part
def _update(
    response: Any, features: Floats, miss: float, noise: float, age: float, drift: float, gain: Floats
) -> float:
    """Returns how much of the miss the weights now explain."""
    doubt, weights = response["doubt"], response["weights"]
    for a in range(FEATURES):
        row, total = doubt[a * (a + 1) // 2 :], 0.0
        for b in range(a):
            total += row[b] * features[b]
            gain[b] += row[b] * features[a]
        gain[a] = total + row[a] * features[a]
    own = max(_dot(gain, features), 0.0)
    for a in range(FEATURES):
        row, step = doubt[a * (a + 1) // 2 :], gain[a] / (own + noise)
        weights[a] += step * miss
        for b in range(a + 1):
            row[b] = (1 - drift) * (row[b] - step * gain[b])
        row[a] += drift * PRIOR[a]
    response["age"] += age
    if response["age"] >= _TEST_AGE:
        response["age"] = 0.0
        for a in range(FEATURES):
            response["tested"][a] = weights[a]
    return own / (own + noise) * miss


@vector_part
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for j in range(FEATURES):
        total += one[j] * other[j]
    return total
