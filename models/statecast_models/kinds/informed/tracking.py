"""Following an input: its running means, what is usual at each hour of the day, and a guess where it is not known."""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import part
from statecast_models.kinds.informed.dates import HOUR
from statecast_models.kinds.informed.features import FLAG_SPREAD, begin, move_hinges
from statecast_models.kinds.informed.layout import NOW, QUICK, SLOW

_USUAL_DAYS = 60  # over which the usual value of an hour is taken
_TAME = 8.0  # deviations, to which a wild value is cut


@part
def slow_rate(length: int) -> float:
    """Of the slow mean, which spans half a day, but from 3 to 144 steps. The quick one's is its root."""
    return 1 / min(max(12 * HOUR / length, 3.0), 144.0)


@part
def smoothed(values: Any, value: float, rate: float, root: float) -> tuple[float, float, float]:
    return value, values[QUICK] + root * (value - values[QUICK]), values[SLOW] + rate * (value - values[SLOW])


@part
def usual_at(response: Any, date: Any) -> tuple[float, float, float]:
    usual, hour, following, share = response["usual"], date["hour"], date["next"], date["share"]
    return (
        usual[24, NOW] + usual[hour, NOW] + share * (usual[following, NOW] - usual[hour, NOW]),
        usual[24, QUICK] + usual[hour, QUICK] + share * (usual[following, QUICK] - usual[hour, QUICK]),
        usual[24, SLOW] + usual[hour, SLOW] + share * (usual[following, SLOW] - usual[hour, SLOW]),
    )


@part
def persistence(response: Any, rate: float) -> float:
    """How much of an unusual value is expected to last to the next step."""
    square, product = response["echo"][0], response["echo"][1]
    return min(max(product / square, 0.0), 1 - rate) if square > 0 else 0.0


@part
def tamed(moments: Any, value: float) -> float:
    reach = _TAME * math.sqrt(moments["variance"])
    return (
        min(max(value, moments["mean"] - reach), moments["mean"] + reach) if moments["count"] > 24 and reach else value
    )


@part
def add_moments(moments: Any, value: float, slowest: float) -> None:
    moments["count"] += 1
    rate, distance = max(1 / moments["count"], slowest), value - moments["mean"]
    moments["mean"] += rate * distance
    moments["variance"] = (1 - rate) * (moments["variance"] + rate * distance * distance)


@part
def follow(response: Any, value: float, is_holiday: bool, date: Any, length: int, square: Floats) -> None:
    """Takes the input's value at a step, or NaN. On the holidays, none is usual."""
    rate, values, is_known = slow_rate(length), response["values"], not np.isnan(value)
    if not response["count"]:
        if not is_known:
            return
        begin(response, 0.0, FLAG_SPREAD)
        values[:], response["ring"][:] = value, np.nan
    if is_known:
        value = tamed(response, value) if response["is_number"] else value
        add_moments(response, value, min(max(length / (365 * DAY), 1e-5), 0.01))
    else:
        response["unusual"] *= persistence(response, rate)
        value = usual_at(response, date)[NOW] + response["unusual"]
    values[NOW], values[QUICK], values[SLOW] = smoothed(values, value, rate, math.sqrt(rate))
    response["was_known"] = is_known
    response["absence"] += ((not is_known) - response["absence"]) / 200
    if is_known and not is_holiday:
        _place_hinges(response, value, square)
        _add_usual(response, date, length)


@part
def _place_hinges(response: Any, value: float, square: Floats) -> None:
    mean, deviation, spread = response["mean"], math.sqrt(response["variance"]), response["spread"]
    if deviation < 1e-30:
        return
    if response["is_number"]:
        if abs(mean - response["centre"]) > spread / 2 or not 2 / 3 < deviation / spread < 3 / 2:
            move_hinges(response, mean, deviation, square)
    elif not (0 <= mean <= 1 and (value == 0 or value == 1)):
        response["is_number"] = True
        begin(response, mean, deviation)


@part
def _add_usual(response: Any, date: Any, length: int) -> None:
    """Both neighbouring hours learn a little at every step, so that what is usual never jumps."""
    count, days, usual = response["count"], min(length / DAY, 1.0), usual_at(response, date)
    hourly = min(length / HOUR, 1.0) / min(count * days + 4, _USUAL_DAYS) if count > 1 and length < DAY else 0.0
    for j in range(3):
        distance = response["values"][j] - usual[j]
        response["usual"][24, j] += distance * max(1 / count, days / (4 * _USUAL_DAYS))
        response["usual"][date["hour"], j] += hourly * (1 - date["share"]) * distance
        response["usual"][date["next"], j] += hourly * date["share"] * distance
    unusual, rate = response["values"][NOW] - usual[NOW] if count > 1 else 0.0, max(1 / count, 0.001)
    response["echo"][0] += rate * (unusual * unusual - response["echo"][0])
    response["echo"][1] += rate * (unusual * response["unusual"] - response["echo"][1])
    response["unusual"] = unusual
