"""A series' running levels, spreads and extremes, and from them its unit of movement.

Every average starts as a plain mean, until its weight has fallen to its rate.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.kinds.pretrained.cues import FIRST, MAX_RATIO, MAX_TERM, Cues
from statecast_models.series.grid import MAX_GAP

_RATES = (1 / 3, 1 / 12, 1 / 48, 1 / 672, 1 / 4800)
_FAST, _NEAR, LEVEL, _SLOW, _LONG = range(len(_RATES))
_TERMS, _RATIOS, _PLAIN = FIRST["averages"]
_EPOCH = 1024  # readings. The floor and the ceiling are those of this epoch and the one before

AVERAGES = np.dtype(
    [
        ("count", "<f8"),
        ("step", "<i8"),  # of the last reading
        ("reading", "<f8"),  # the last one
        ("change", "<f8"),  # from the one before it
        ("levels", "<f8", len(_RATES)),
        ("deciles", "<f8", 3),  # track the first, the fifth and the ninth
        ("low", "<f8"),  # the extremes, fading towards the level
        ("high", "<f8"),
        ("floors", "<f8", 2),
        ("ceilings", "<f8", 2),
        ("jolt", "<f8"),  # the largest distance from the level, fading
        ("scale", "<f8"),  # average distance from the level
        ("movement", "<f8", 3),  # average distance from the near level: lately, usually, and in the long run
        ("roughness", "<f8", 3),  # average change: just now, lately, and usually
        ("stillness", "<f4"),  # share of readings that repeat the one before
        ("lean", "<f4"),  # average sign of the distance from the level
        ("rise", "<f4"),  # average sign of the change
        ("zigzag", "<f4"),  # average sign of one change times the next
        ("on_floor", "<f4"),  # share of readings
        ("on_ceiling", "<f4"),
    ]
)


def absorb(averages: Records, row: Ints, step: Ints, value: Floats, cues: Cues) -> tuple[Floats, Floats]:
    """Sets the unit. Returns each reading with a first spike cut short, and the level after it."""
    tamed, level = np.empty(len(row)), np.empty(len(row))
    _absorb(averages, row, step, value, cues.inputs, (cues.unit, tamed, level))
    return tamed, level


@bare_kernel
def _absorb(averages: Records, rows: Ints, steps: Ints, values: Floats, inputs: Singles, out: Any) -> None:
    units, tamed, level = out
    for i in range(len(rows)):
        own, value = averages[rows[i]], values[i]
        if own["count"] == 0:
            _begin(own, value)
        earlier_change = own["change"]
        tamed[i] = _tame(own, value)
        _update_spreads(own, value, tamed[i])
        _update_levels(own, value, tamed[i])
        level[i] = own["levels"][LEVEL]
        movement = own["movement"]
        units[i] = max((movement[0] + movement[1]) / 2, abs(value - own["levels"][_NEAR]) / 8)
        per_unit = 1 / units[i] if units[i] > 1e-250 else 0.0
        _terms(own, earlier_change, per_unit, inputs[i, _TERMS:])
        _ratios(own, per_unit, inputs[i, _RATIOS:])
        gap, own["step"] = steps[i] - own["step"] - 1, steps[i]
        _plain(own, gap if own["count"] > 1 and 0 <= gap <= MAX_GAP else 0, inputs[i, _PLAIN:])


@part
def _begin(own: Any, value: float) -> None:
    for j in range(len(_RATES)):
        own["levels"][j] = own["deciles"][j % 3] = own["floors"][j % 2] = own["ceilings"][j % 2] = value
    own["reading"], own["low"], own["high"] = value, value, value


@part
def _tame(own: Any, value: float) -> float:
    """A first spike is cut short, and one that lasts or recurs is believed."""
    distance = value - own["levels"][LEVEL]
    reach = 10 * own["scale"] + 2 * own["jolt"] if own["count"] >= 8 else np.inf
    own["jolt"] = max(abs(distance), own["jolt"] * (1 - 1 / 224))
    return value if abs(distance) <= reach else float(own["levels"][LEVEL] + math.copysign(reach, distance))


@part
def _update_spreads(own: Any, value: float, tamed: float) -> None:
    levels, movement, roughness = own["levels"], own["movement"], own["roughness"]
    start, change = 1 / max(own["count"], 1), value - own["reading"]  # the first reading has no distance
    # After a wild spell, a series that moves a thousandth as much again must not wait for the averages to fade.
    usual = max(start, 1 / 30 if change and movement[1] > 1000 * movement[0] else 1 / 300)
    distance, near = tamed - levels[LEVEL], abs(tamed - levels[_NEAR])
    size = min(abs(change), 2 * abs(distance) + 10 * own["scale"])
    for j, rate in enumerate((max(start, 1 / 24), usual, max(start, 1 / 3000))):
        movement[j] += rate * (near - movement[j])
    for j, rate in enumerate((max(start, 1 / 6), max(start, 1 / 32), usual)):
        roughness[j] += rate * (size - roughness[j])
    own["scale"] += usual * (abs(distance) - own["scale"])
    own["stillness"] += max(start, 1 / 48) * ((change == 0) - own["stillness"])
    # A level that has all but reached a resting series is off by rounding alone, which must not count.
    own["lean"] += usual * ((distance / (abs(distance) + 0.01 * own["scale"]) if distance else 0.0) - own["lean"])
    own["rise"] += usual * (np.sign(change) - own["rise"])
    own["zigzag"] += max(start, 1 / 100) * (np.sign(change) * np.sign(own["change"]) - own["zigzag"])
    own["change"] = change


@part
def _update_levels(own: Any, value: float, tamed: float) -> None:
    levels, deciles, floors, ceilings = own["levels"], own["deciles"], own["floors"], own["ceilings"]
    own["count"] += 1
    own["reading"], start = value, 1 / own["count"]
    stride = max(start, 1 / 40) * own["scale"]
    for j, share in enumerate((0.1, 0.5, 0.9)):
        deciles[j] += min(max(tamed - deciles[j], -2 * (1 - share) * stride), 2 * share * stride)
    own["low"] = min(tamed, own["low"] + (levels[LEVEL] - own["low"]) / 200)
    own["high"] = max(tamed, own["high"] + (levels[LEVEL] - own["high"]) / 200)
    for j, rate in enumerate(_RATES):
        levels[j] += max(start, rate) * (tamed - levels[j])
    if int(own["count"]) % _EPOCH == 0:
        floors[1], ceilings[1], floors[0], ceilings[0] = floors[0], ceilings[0], value, value
    own["on_floor"] += max(start, 1 / 200) * ((value == min(floors[0], floors[1])) - own["on_floor"])
    own["on_ceiling"] += max(start, 1 / 200) * ((value == max(ceilings[0], ceilings[1])) - own["on_ceiling"])
    floors[0], ceilings[0] = min(floors[0], value), max(ceilings[0], value)


@part
def _terms(own: Any, earlier_change: float, per_unit: float, terms: Singles) -> None:
    levels, value = own["levels"], own["reading"]
    near = levels[_FAST] - value, levels[_NEAR] - value, levels[LEVEL] - value, own["deciles"][1] - value
    for j, distance in enumerate((*near, own["change"], earlier_change)):
        terms[j] = min(max(distance * per_unit, -MAX_TERM), MAX_TERM)
    # These two saturate: a series far from its old levels has moved on, and is no likelier to return for it.
    for j, distance in enumerate((levels[_SLOW] - levels[LEVEL], levels[_LONG] - levels[_SLOW])):
        ratio = min(max(distance * per_unit, -MAX_RATIO), MAX_RATIO)
        terms[6 + j] = ratio / math.sqrt(1 + ratio * ratio / 25)


@part
def _ratios(own: Any, per_unit: float, ratios: Singles) -> None:
    value, deciles, movement, roughness = own["reading"], own["deciles"], own["movement"], own["roughness"]
    sizes = (
        value - min(own["floors"][0], own["floors"][1]),
        max(own["ceilings"][0], own["ceilings"][1]) - value,
        value - own["low"],
        own["high"] - value,
        deciles[1] - deciles[0],
        deciles[2] - deciles[1],
        own["scale"],
        abs(own["change"]),
        movement[0],
        movement[1],
        movement[2],
        roughness[0],
        roughness[1],
        roughness[2],
    )
    for j, size in enumerate(sizes):
        ratios[j] = min(max(size * per_unit, 0.0), MAX_RATIO)


@part
def _plain(own: Any, gap: int, plain: Singles) -> None:
    plain[0] = math.log1p(gap) / 2 if gap else 0.0
    age = min(own["count"], 4000)  # so that the oldest series looks like some that the weights have met
    plain[1], plain[2] = 3 / math.sqrt(age + 3), 2 * age / (age + 500) - 1
    plain[3], plain[4] = own["change"] == 0, 2 * own["stillness"]
    plain[5], plain[6], plain[7] = 3 * own["lean"], 3 * own["rise"], 2 * own["zigzag"]
    plain[8], plain[9] = 2 * math.sqrt(own["on_floor"]), 2 * math.sqrt(own["on_ceiling"])
