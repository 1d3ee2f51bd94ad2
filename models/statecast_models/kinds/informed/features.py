"""The shapes that a response is a weighted sum of.

A number enters as a line with hinges at -2 to 2 deviations, and a flag as it is. It does so in seven groups: now, and
times the day's two waves; its quick mean; its slow mean, and times the waves. Six extras are its plain value times the
finer waves, times the way to a Sunday, and on a weekend.
"""

import math
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.kernels import part
from statecast_models.kinds.informed.layout import EXTRAS, FEATURES, GROUPS, HINGES, NOW, QUICK, SLOW

FLAG_SPREAD = 0.5
_REACH = 4.0  # deviations, beyond which a response is flat
_FIRST_EXTRA = GROUPS * HINGES

# Each weight's variance before any lesson, over that of the series.
PRIOR = np.concatenate(
    [
        np.outer([0.2, 0.02, 0.02, 0.03, 0.03, 0.003, 0.003], [1.0, *[0.7] * (HINGES - 1)]).ravel(),
        [0.003] * 4 + [0.05, 0.005],
    ]
)


@part
def _hinges(response: Any, value: float) -> tuple[float, float, float, float, float, float]:
    z = min(max((value - response["centre"]) / response["spread"], -_REACH), _REACH)
    bent = z if response["is_number"] else 0.0
    return z, abs(bent), max(bent - 1, 0.0), max(-bent - 1, 0.0), max(bent - 2, 0.0), max(-bent - 2, 0.0)


@part
def add_features(response: Any, values: Any, date: Any, sunday: float, factor: float, out: Floats) -> None:
    """`sunday` is the way to one, in deviations of the series."""
    waves = date["waves"]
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
    for j in range(4):
        out[_FIRST_EXTRA + j] += factor * now[0] * waves[2 + j]
    out[_FIRST_EXTRA + 4] += factor * now[0] * sunday
    out[_FIRST_EXTRA + 5] += factor * now[0] * (date["day"] > 0)


@part
def effect(response: Any, values: Any, usual: Any, date: Any, sunday: float) -> float:
    """The weights in use times the features of `values`, less those of `usual`, without writing either out."""
    used, waves, sine, cosine = response["used"], date["waves"], date["waves"][0], date["waves"][1]
    now, quick, slow = _hinges(response, values[NOW]), _hinges(response, values[QUICK]), _hinges(response, values[SLOW])
    now_0, quick_0, slow_0 = (
        _hinges(response, usual[NOW]),
        _hinges(response, usual[QUICK]),
        _hinges(response, usual[SLOW]),
    )
    extra = used[_FIRST_EXTRA + 4] * sunday + used[_FIRST_EXTRA + 5] * (date["day"] > 0)
    for j in range(4):
        extra += used[_FIRST_EXTRA + j] * waves[2 + j]
    total = extra * (now[0] - now_0[0])
    for j in range(HINGES):
        total += (
            (now[j] - now_0[j]) * (used[j] + sine * used[HINGES + j] + cosine * used[2 * HINGES + j])
            + (quick[j] - quick_0[j]) * used[3 * HINGES + j]
            + (slow[j] - slow_0[j])
            * (used[4 * HINGES + j] + sine * used[5 * HINGES + j] + cosine * used[6 * HINGES + j])
        )
    return float(total)


def lasting_effect(response: Any, value: float, sunday: float) -> float:
    """Of a value that stands for a whole working day, over which the waves cancel."""
    hinges, used = np.array(_hinges(response, value)), response["used"]
    plain = used[:_FIRST_EXTRA].reshape(GROUPS, HINGES)[[0, 3, 4]].sum(axis=0)
    return float(hinges @ plain + hinges[0] * sunday * used[_FIRST_EXTRA + 4])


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
    for first in range(0, _FIRST_EXTRA, HINGES):
        for new in range(HINGES):
            change[new, HINGES] = 0.0
            for old in range(HINGES):
                change[new, HINGES] += change[new, old] * weights[first + old]
        for new in range(HINGES):
            weights[first + new] = factor * change[new, HINGES]
    for j in range(EXTRAS):
        weights[_FIRST_EXTRA + j] *= factor * stretch
