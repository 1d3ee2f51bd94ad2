"""From the network's output to forecasts in the series' own unit, corrected by how earlier ones turned out.

Each future step keeps one of the forecasts made for it, from a distance that a hash of the step picks. So every
reading tests one forecast, the horizon is sampled evenly, and the state does not grow. A quantile that is
crossed too often moves out, and one that is crossed too seldom moves in. Where the last reading would have done
better than the network, the forecast moves towards it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Singles
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.core.spec import Outlook
from statecast_models.series.grid import WARM_AFTER, Steps

# A miss counts in part within this share of the band's width, or of the scale. With a sharp edge, a rounding
# difference between two batch shapes could flip a count, and a replay would give other forecasts.
_SOFTNESS = 0.25
_MAX_STRETCH = math.log(5.0)
# Mostly the quantiles move together. A spell of forecasts that are all too low says little about the next one,
# and would otherwise skew the band.
_OWN_SHARE = 0.2
_DOUBT_SPEED = 0.25  # against the bands'
_MIN_DOUBT = -0.3  # the credit that a good network builds up, so that a short bad spell changes nothing

# All zeros is a series that has tested nothing.
TRUST = np.dtype(
    [
        ("warmth", "<i8"),  # readings since the LSTM restarted, up to just past warm
        ("untested", "<f8"),  # the share of readings that had no forecast waiting
        ("doubt", "<f8"),  # where above zero, the share of the way to the last reading that the median moves
    ]
)
# A forecast that waits for its reading.
DUE = np.dtype(
    [
        ("median", "<f8"),
        ("pull", "<f4"),  # from the network's median to the last reading, over the scale
        ("tag", "<u4"),
    ]
)


def layout(quantiles: int, slots: int) -> list[tuple[Any, ...]]:
    """What a state holds for this. With fewer slots than steps in the horizon, only some steps test a forecast."""
    stretch = "stretch", "<f8", (quantiles,)  # the logarithm of each quantile's calibration
    return [("trust", TRUST), stretch, ("due", DUE, (slots,)), ("due_widths", "<f4", (slots, quantiles))]


@dataclass(frozen=True)
class Raw:
    """A network's forecasts."""

    level: Floats  # [n]
    scale: Floats  # [n]
    quantiles: Singles  # [n, levels, horizon] as distances from the level over the scale
    rate: float  # at which they are to be corrected


@dataclass(frozen=True)
class Finished:
    values: Floats  # [n, levels, horizon], set at observed steps
    warm: Flags  # [n]
    finite: Flags  # [n]
    doubt: Floats  # [n] the share of the way to the reading that the median was moved


def finish(spec: Outlook, columns: dict[str, Any], steps: Steps, raw: Raw) -> Finished:
    n, levels = len(steps.row), spec.levels
    out = np.empty(raw.quantiles.shape), np.zeros(n, np.bool_), np.empty(n, np.bool_), np.zeros(n)
    state = columns["trust"], columns["stretch"], columns["due"], columns["due_widths"], columns["bounds"]
    made = raw.level, raw.scale, raw.quantiles
    given = steps.row, steps.step, steps.value, steps.restart
    _finish(state, np.array(levels), levels.index(0.5), raw.rate, given, made, out)
    return Finished(*out)


@bare_kernel
def _finish(state: Any, levels: Floats, median: int, rate: float, steps: Any, made: Any, out: Any) -> None:
    trusts, stretch, due, due_widths, bounds = state
    rows, step, readings, restart = steps
    level, scale, quantiles = made
    values, warm, finite, doubts = out
    horizon, slots = quantiles.shape[2], due.shape[1]
    stride = -(-horizon // slots)
    for i in range(len(rows)):
        row, trust = rows[i], trusts[rows[i]]
        if restart[i]:
            trust["warmth"] = 0
        if np.isnan(readings[i]):
            finite[i] = True
            continue
        trust["warmth"] = min(trust["warmth"] + 1, WARM_AFTER + 1)
        warm[i] = trust["warmth"] > WARM_AFTER

        slot = (step[i] if stride == 1 else step[i] // stride) % slots
        tests = due[row, slot]["tag"] == _tag(step[i])
        if warm[i]:
            trust["untested"] += (1 - tests - trust["untested"]) / 100
        if tests and scale[i] > 0:
            # Where gaps leave many readings with no forecast to test, each test counts for more.
            own_rate, error = rate / max(1 - trust["untested"], 0.25), readings[i] - due[row, slot]["median"]
            _learn_widths(stretch[row], levels, median, own_rate, error, due_widths[row, slot])
            trust["doubt"] = _learn_doubt(trust["doubt"], own_rate, error / scale[i], due[row, slot]["pull"])

        doubt = doubts[i] = max(trust["doubt"], 0.0)
        for k in range(horizon):
            networks = level[i] + scale[i] * quantiles[i, median, k]
            values[i, median, k] = networks + doubt * (readings[i] - networks)
        finite[i] = _widen(quantiles[i], stretch[row], median, scale[i], values[i])
        if warm[i] and scale[i] > 0:
            reading = (readings[i] - level[i]) / scale[i]
            _remember(due[row], due_widths[row], step[i], stride, median, values[i], reading, quantiles[i, median])
        low, high = bounds[row, 0], bounds[row, 1]
        if finite[i] and (low > -np.inf or high < np.inf):
            for j in range(values.shape[1]):
                for k in range(horizon):
                    values[i, j, k] = min(max(values[i, j, k], low), high)


@part
def _tag(step: int) -> int:
    """Tells a slot that was filled for this step from an empty or stale one."""
    return (step & 0x7FFFFFFF) | 0x80000000


@part
def _remember(
    due: Any, widths: Singles, step: int, stride: int, median: int, values: Floats, reading: float, networks: Singles
) -> None:
    """`reading` and `networks`, the network's own median, are distances from the level over the scale."""
    horizon = len(networks)
    for k in range(horizon):
        target = step + 1 + k
        # Multiples of the golden ratio spread evenly, and keep step with no season.
        if (((target & 0x7FFFFFFF) * 0x9E3779B9) & 0xFFFFFFFF) * horizon >> 32 == k and target % stride == 0:
            place = target // stride % len(due)
            slot = due[place]
            slot["tag"], slot["median"] = _tag(target), values[median, k]
            slot["pull"] = min(max(reading - networks[k], -1.0), 1.0)
            for j in range(widths.shape[1]):
                widths[place, j] = abs(values[j + (j >= median), k] - values[median, k])


@part
def _learn_widths(stretch: Floats, levels: Floats, median: int, rate: float, error: float, widths: Singles) -> None:
    for width in widths:
        if width <= 0:
            return
    shared = 0.0
    for j in range(len(stretch)):
        outward, expected = (-error, levels[j]) if j < median else (error, 1 - levels[j + 1])
        excess = min(max((outward / widths[j] - 1) / _SOFTNESS + 0.5, 0.0), 1.0) - expected
        stretch[j] += rate * _OWN_SHARE * excess
        shared += rate * (1 - _OWN_SHARE) * excess / len(stretch)
    for j in range(len(stretch)):
        stretch[j] = min(max(stretch[j] + shared, -_MAX_STRETCH), _MAX_STRETCH)


@part
def _learn_doubt(doubt: float, rate: float, error: float, pull: float) -> float:
    """The first term follows the slope of the absolute error, which is only noise for a good network.

    The second is what the last reading would have gained, and holds a good network's doubt at its floor.
    """
    slope = min(max(error / _SOFTNESS, -1.0), 1.0) * pull
    error = min(max(error, -2.0), 2.0)  # beyond the longest pull, the gain is the same
    gain = abs(error) - abs(error - (1 - max(doubt, 0.0)) * pull)
    return min(max(doubt + _DOUBT_SPEED * rate * (slope + gain), _MIN_DOUBT), 1.0)


@part
def _widen(quantiles: Singles, stretch: Floats, median: int, scale: float, values: Floats) -> bool:
    """Works outward from the median, so the quantiles stay in order. Returns whether all are finite."""
    finite = True
    for value in values[median]:
        finite &= abs(value) < np.inf
    for side, end in ((-1, -1), (1, len(quantiles))):
        for j in range(median + side, end, side):
            factor = scale * math.exp(stretch[j - (j > median)])
            inner, own = values[j - side], values[j]
            for k in range(quantiles.shape[1]):
                value = values[median, k] + factor * (quantiles[j, k] - quantiles[median, k])
                finite &= abs(value) < np.inf
                own[k] = max(value, inner[k]) if side > 0 else min(value, inner[k])
    return finite
