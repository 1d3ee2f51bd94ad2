"""From the network's output to forecasts in the series' own unit, with bands calibrated as readings arrive.

Each future step keeps one of the forecasts made for it, from a distance that a hash of the step picks. So every
reading tests one forecast, the horizon is sampled evenly, and the state does not grow. A quantile that is
crossed too often moves out, and one that is crossed too seldom moves in.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.arrays import Flags, Floats, Singles
from statecast_models.features import Features
from statecast_models.grid import Steps
from statecast_models.kernels import kernel
from statecast_models.spec import Spec

WARM_AFTER = 24  # readings since the LSTM last restarted

# A crossing counts in part within this share of the band's width. With a sharp edge, a rounding difference
# between two batch shapes could flip a count, and a replay would give other bands.
_SOFTNESS = 0.25
_MAX_STRETCH = math.log(5.0)
# Mostly the quantiles move together. A spell of forecasts that are all too low says little about the next one,
# and would otherwise skew the band.
_OWN_SHARE = 0.2


@dataclass(frozen=True)
class Finished:
    values: Floats  # [n, levels, horizon], set at observed steps
    warm: Flags  # [n]
    finite: Flags  # [n]


def finish(spec: Spec, columns: dict[str, Any], steps: Steps, features: Features, quantiles: Singles) -> Finished:
    n = len(steps.row)
    out = np.empty(quantiles.shape), np.zeros(n, np.bool_), np.ones(n, np.bool_)
    state = tuple(
        columns[name] for name in ("warmth", "untested", "stretch", "due", "due_median", "due_widths", "bounds")
    )
    rate = min(0.06, 1.2 / spec.horizon)  # the test of a forecast comes up to a horizon late
    made = features.level, features.scale, quantiles
    _finish(
        state,
        np.array(spec.levels),
        spec.median,
        rate,
        (steps.row, steps.step, steps.value, steps.restart),
        made,
        out,
    )
    return Finished(*out)


@kernel
def _finish(state: Any, levels: Floats, median: int, rate: float, steps: Any, made: Any, out: Any) -> None:
    warmth, untested, stretch, due, due_median, due_widths, bounds = state
    rows, step, readings, restart = steps
    level, scale, quantiles = made
    values, warm, finite = out
    horizon = quantiles.shape[2]
    for i in range(len(rows)):
        row = rows[i]
        if restart[i]:
            warmth[row] = 0
        if np.isnan(readings[i]):
            continue
        warmth[row] = min(warmth[row] + 1, WARM_AFTER + 1)
        warm[i] = warmth[row] > WARM_AFTER

        slot = step[i] % horizon
        tests = due[row, slot] == _tag(step[i])
        if warm[i]:
            untested[row] += (1 - tests - untested[row]) / 100
        if tests:
            # Where gaps leave many readings with no forecast to test, each test counts for more.
            own_rate = rate / max(1 - untested[row], 0.25)
            _learn(stretch[row], levels, median, own_rate, readings[i] - due_median[row, slot], due_widths[row, slot])
        finite[i] = _widen(quantiles[i], stretch[row], median, level[i], scale[i], values[i])
        for k in range(horizon if warm[i] else 0):
            target = step[i] + 1 + k
            if _distance(target, horizon) == k:
                slot = target % horizon
                due[row, slot], due_median[row, slot] = _tag(target), values[i, median, k]
                for j in range(len(levels) - 1):
                    due_widths[row, slot, j] = abs(values[i, j + (j >= median), k] - values[i, median, k])
        low, high = bounds[row]
        if low > -np.inf or high < np.inf:
            np.clip(values[i], low, high, values[i])


@kernel
def _tag(step: int) -> int:
    """Tells a slot that was filled for this step from an empty or stale one."""
    return (step & 0x7FFFFFFF) | 0x80000000


@kernel
def _distance(step: int, horizon: int) -> int:
    """Multiples of the golden ratio spread evenly, and keep step with no season."""
    return (((step & 0x7FFFFFFF) * 0x9E3779B9) & 0xFFFFFFFF) * horizon >> 32


@kernel
def _learn(stretch: Floats, levels: Floats, median: int, rate: float, error: float, widths: Singles) -> None:
    if len(widths) == 0 or widths.min() <= 0:
        return
    shared = 0.0
    for j in range(len(stretch)):
        outward, expected = (-error, levels[j]) if j < median else (error, 1 - levels[j + 1])
        excess = min(max((outward / widths[j] - 1) / _SOFTNESS + 0.5, 0.0), 1.0) - expected
        stretch[j] += rate * _OWN_SHARE * excess
        shared += rate * (1 - _OWN_SHARE) * excess / len(stretch)
    for j in range(len(stretch)):
        stretch[j] = min(max(stretch[j] + shared, -_MAX_STRETCH), _MAX_STRETCH)


@kernel
def _widen(quantiles: Singles, stretch: Floats, median: int, level: float, scale: float, values: Floats) -> bool:
    """Works outward from the median, so the quantiles stay in order. Returns whether all are finite."""
    horizon = quantiles.shape[1]
    total = 0.0
    for k in range(horizon):
        values[median, k] = level + scale * quantiles[median, k]
        total += values[median, k]
    for side, end in ((-1, -1), (1, len(quantiles))):
        for j in range(median + side, end, side):
            factor = scale * math.exp(stretch[j - (j > median)])
            for k in range(horizon):
                value = values[median, k] + factor * (quantiles[j, k] - quantiles[median, k])
                total += value
                values[j, k] = max(value, values[j - 1, k]) if side > 0 else min(value, values[j + 1, k])
    return math.isfinite(total)
