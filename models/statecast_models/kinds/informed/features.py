"""The shapes that a response is a weighted sum of.

A number enters as a line with hinges at -2 to 2 deviations, and a flag as it is. It does so in seven groups: now, and
times the day's two waves; its quick mean; its slow mean, and times the waves. Four extras are its inner hinges times
the series' own shape, which lets an effect be a share of the usual reading. The last two are its plain value times the
way to a Sunday, and on a weekend.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Singles
from statecast_models.core.kernels import part
from statecast_models.core.vectors import LANES, Vector, load, magnitude, store, where
from statecast_models.kinds.informed.layout import FEATURES, GROUPS, HINGES, NOW, QUICK, SLOW

FLAG_SPREAD = 0.5
_REACH = 4.0  # deviations, beyond which a response is flat
_SHAPED, _INNER = GROUPS * HINGES, 4  # the first of those extras, and how many they are
_SUNDAY, _WEEKEND = _SHAPED + _INNER, _SHAPED + _INNER + 1

# A course has a column for now and for each step ahead. Its rows are the input's three values and their usual ones, in
# its deviations; the two waves; whether it is a weekend; the two numbers of `standing`; and the effect.
USUAL, WAVES, WEEKEND, STANDING, EFFECT, ROWS = 3, 6, 8, 9, 11, 12

# Each weight's variance before any lesson, over that of the series.
PRIOR = np.concatenate(
    [
        np.outer([0.2, 0.02, 0.02, 0.03, 0.03, 0.003, 0.003], [1.0, *[0.7] * (HINGES - 1)]).ravel(),
        [0.02, *[0.014] * (_INNER - 1), 0.05, 0.005],
    ]
)


@part
def standardised(value: float, centre: float, steepness: float) -> float:
    return min(max((value - centre) * steepness, -_REACH), _REACH)


@part
def _hinges(response: Any, value: float) -> tuple[float, float, float, float, float, float]:
    z = standardised(value, response["centre"], 1 / response["spread"])
    bent = z if response["is_number"] else 0.0
    return z, abs(bent), max(bent - 1, 0.0), max(-bent - 1, 0.0), max(bent - 2, 0.0), max(-bent - 2, 0.0)


@part
def add_features(response: Any, values: Any, date: Any, standing: Any, factor: float, out: Floats) -> None:
    waves, (sunday, shape) = date["waves"], standing
    now, quick, slow = _hinges(response, values[NOW]), _hinges(response, values[QUICK]), _hinges(response, values[SLOW])
    sine, cosine = factor * waves[0], factor * waves[1]
    for j in range(HINGES):
        out[j] += factor * now[j]
        out[HINGES + j] += sine * now[j]
        out[2 * HINGES + j] += cosine * now[j]
        out[3 * HINGES + j] += factor * quick[j]
        out[4 * HINGES + j] += factor * slow[j]
        out[5 * HINGES + j] += sine * slow[j]
        out[6 * HINGES + j] += cosine * slow[j]
    for j in range(_INNER):
        out[_SHAPED + j] += factor * shape * now[j]
    out[_SUNDAY] += factor * now[0] * sunday
    out[_WEEKEND] += factor * now[0] * (date["day"] > 0)


@part
def find_effects(response: Any, unit: float, course: Singles) -> None:
    """The weights in use times the features of the values, less those of the usual ones, as multiples of `unit`."""
    used, width, is_number, factor = response["used"], course.shape[1], response["is_number"], 1 / unit
    for k in range(0, width, LANES):
        now, quick = _changes(course, NOW * width + k, is_number), _changes(course, QUICK * width + k, is_number)
        slow = _changes(course, SLOW * width + k, is_number)
        sine, cosine = load(course, WAVES * width + k), load(course, (WAVES + 1) * width + k)
        sunday, shape = load(course, STANDING * width + k), load(course, (STANDING + 1) * width + k)
        days = sunday * (used[_SUNDAY] * factor) + load(course, WEEKEND * width + k) * (used[_WEEKEND] * factor)
        total = (
            _weighted(now, used, 0, factor)
            + _weighted(quick, used, 3, factor)
            + _weighted(slow, used, 4, factor)
            + sine * (_weighted(now, used, 1, factor) + _weighted(slow, used, 5, factor))
            + cosine * (_weighted(now, used, 2, factor) + _weighted(slow, used, 6, factor))
            + shape * _weighted(now[:_INNER], used, GROUPS, factor)
        )
        store(course, EFFECT * width + k, total + days * now[0])


@part
def _changes(course: Singles, at: int, is_number: int) -> Any:
    """As `_hinges`, of some steps' values less of their usual ones."""
    z, usual = load(course, at), load(course, at + USUAL * course.shape[1])
    bent, usual_bent = z * is_number, usual * is_number
    return (
        z - usual,
        magnitude(bent) - magnitude(usual_bent),
        _at_least(bent, 1) - _at_least(usual_bent, 1),
        _at_least(0 - bent, 1) - _at_least(0 - usual_bent, 1),
        _at_least(bent, 2) - _at_least(usual_bent, 2),
        _at_least(0 - bent, 2) - _at_least(0 - usual_bent, 2),
    )


@part
def _at_least(x: Vector, least: int) -> Vector:
    return where(x < least, least, x)


@part
def _weighted(hinges: Any, weights: Floats, group: int, factor: float) -> Vector:
    total = hinges[0] * (weights[group * HINGES] * factor)
    for j in range(1, len(hinges)):
        total = total + hinges[j] * (weights[group * HINGES + j] * factor)
    return total


def lasting_effect(response: Any, value: float, sunday: float, shape: float) -> float:
    """Of a value that stands for a whole working day, over which the waves cancel."""
    hinges, used = np.array(_hinges(response, value)), response["used"]
    plain = used[:_SHAPED].reshape(GROUPS, HINGES)[[0, 3, 4]].sum(axis=0)
    return float(hinges @ plain + shape * hinges[:_INNER] @ used[_SHAPED:_SUNDAY] + hinges[0] * sunday * used[_SUNDAY])


@part
def begin(response: Any, centre: float, spread: float) -> None:
    response["centre"], response["spread"] = centre, spread
    for a in range(FEATURES):
        response["weights"][a] = response["tested"][a] = response["used"][a] = 0.0
        for b in range(a + 1):
            response["doubt"][a * (a + 1) // 2 + b] = PRIOR[a] if a == b else 0.0


@part
def move_hinges(response: Any, centre: float, spread: float, square: Floats) -> None:
    """Carries what has been learned over to hinges elsewhere. The further they move, the more it forgets.

    `square` is room for `FEATURES + HINGES` rows of `FEATURES`.
    """
    stretch, change = spread / response["spread"], square[FEATURES:]
    forgotten = min(0.1 * (((centre - response["centre"]) / spread) ** 2 + math.log(stretch) ** 2), 1.0)
    if forgotten == 1:
        begin(response, centre, spread)
        return
    # Each old shape's slope between the new hinges, from -3 to 3, gives its new weights.
    slopes = square[0]
    for old in range(HINGES):
        for j in range(6):
            low = centre + (j - 3) * spread
            slopes[j] = _hinges(response, low + spread)[old] - _hinges(response, low)[old]
        change[0, old], change[1, old] = (slopes[3] + slopes[2]) / 2, (slopes[3] - slopes[2]) / 2
        change[2, old], change[3, old] = slopes[4] - slopes[3], slopes[2] - slopes[1]
        change[4, old], change[5, old] = slopes[5] - slopes[4], slopes[1] - slopes[0]
    for weights in (response["weights"], response["tested"], response["used"]):
        _carry(weights, change, stretch, 1 - forgotten)

    doubt = response["doubt"]
    for a in range(FEATURES):
        for b in range(a + 1):
            square[a, b] = square[b, a] = doubt[a * (a + 1) // 2 + b]
    for side in range(2):
        for a in range(FEATURES):
            _carry(square[a], change, stretch, 1 - forgotten if side else 1.0)
        for a in range(FEATURES):
            for b in range(a):
                square[a, b], square[b, a] = square[b, a], square[a, b]
    for a in range(FEATURES):
        for b in range(a + 1):
            doubt[a * (a + 1) // 2 + b] = square[a, b] + forgotten * PRIOR[a] * (a == b)
    response["centre"], response["spread"] = centre, spread


@part
def _carry(weights: Floats, change: Floats, stretch: float, factor: float) -> None:
    """The matrix is the first `HINGES` columns of `change`, and the next one is room to work in."""
    for first in range(0, _SUNDAY, HINGES):
        size = min(HINGES, _SUNDAY - first)
        for new in range(size):
            change[new, HINGES] = 0.0
            for old in range(size):
                change[new, HINGES] += change[new, old] * weights[first + old]
        for new in range(size):
            weights[first + new] = factor * change[new, HINGES]
    for j in range(_SUNDAY, FEATURES):
        weights[j] *= factor * stretch
