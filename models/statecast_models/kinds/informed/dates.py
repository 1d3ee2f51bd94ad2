"""Where steps fall in the local day and week."""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY
from statecast_models.core.kernels import part

HOUR = DAY // 24
WORKDAY, SATURDAY, SUNDAY = range(3)
DATE = np.dtype(
    [
        ("waves", "<f8", 2),  # the sine and cosine of one turn a day
        ("share", "<f8"),  # of the way from `hour` to `next`
        ("hour", "<u8"),
        ("next", "<u8"),
        ("day", "<u8"),
    ]
)


@part
def to_local(zone: Any, time: int, length: int, out: Ints) -> None:
    """Of `time` and the steps after it."""
    changes, offsets = zone
    at, high = 0, len(changes)
    while at + 1 < high:
        middle = (at + high) // 2
        at, high = (middle, high) if changes[middle] <= time else (at, middle)
    for k in range(len(out)):
        while at + 1 < len(changes) and changes[at + 1] <= time + k * length:
            at += 1
        # A daily reading at midnight must keep its date when the clock changes.
        out[k] = time + k * length + offsets[at] + (2 * HOUR if length >= DAY else 0)


@part
def mark(date: Any, local: int, length: int) -> None:
    within, waves = local % DAY if length < DAY else 0, date["waves"]
    date["hour"], date["next"] = within // HOUR, (within // HOUR + 1) % 24
    date["share"] = within % HOUR / HOUR if length < HOUR else 0.0
    date["day"] = max((local // DAY + 3) % 7 - 4, 0) if length <= DAY else WORKDAY
    angle = 2 * math.pi / DAY * within
    waves[0], waves[1] = (math.sin(angle), math.cos(angle)) if length < DAY else (0.0, 0.0)


@part
def by_hour(hours: Floats, date: Any) -> float:
    return float(hours[date["hour"]] + date["share"] * (hours[date["next"]] - hours[date["hour"]]))


@part
def to_sunday(target: Any, date: Any) -> float:
    """How much higher the series usually is at this time on a Sunday."""
    passes, profile = target["passes"], target["profile"]
    if not (passes[SUNDAY, date["hour"]] and passes[date["day"], date["hour"]]):
        return 0.0
    return by_hour(profile[SUNDAY], date) - by_hour(profile[date["day"]], date)


@part
def per_deviation(target: Any) -> float:
    return 1 / math.sqrt(target["variance"]) if target["variance"] > 0 else 0.0


@part
def standing(target: Any, date: Any, sunday: float, steepness: float) -> tuple[float, float]:
    """The way to a Sunday, and how far the series usually is above its level at this time, in its deviations."""
    shape = by_hour(target["profile"][date["day"]], date)
    return min(max(sunday * steepness, -3.0), 3.0), min(max(shape * steepness, -3.0), 3.0)
