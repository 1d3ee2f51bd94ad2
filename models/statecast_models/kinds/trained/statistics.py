"""Running statistics of each series, and the network's inputs made from them.

Every average starts as a plain mean, until its weight has fallen to its rate. Inputs are distances from the
level over the scale, so they are free of the series' unit and offset.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.clock import zone
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.core.spec import MAX_SEASONS, Grid, Spec
from statecast_models.series.grid import Steps, latest_change

MAX_BINS = 672  # per profile: a week in quarters of an hour
_PROFILES = MAX_SEASONS + 1  # the shortest season has a quick profile beside its steady one
_FAST, LEVEL, _SLOW, _LONG = range(4)

# Doubles, because a float32 average of 1000 that is slow enough does not move for an input of 1020.
AVERAGES = np.dtype(
    [
        ("count", "<f8"),
        ("reading", "<f8"),  # the last one
        ("change", "<f8"),  # from the one before it
        ("jolt", "<f8"),  # the largest distance from the level, fading over days
        ("idle", "<f8"),  # steps since
        ("levels", "<f8", 4),  # fast, level, slow, long
        ("scale", "<f8"),  # average distance from the level
        ("long_scale", "<f8"),
        ("roughness", "<f8"),  # average change
        ("turbulence", "<f8"),  # the same, lately
        ("noise", "<f8"),  # average distance from the fast level
        ("stillness", "<f8"),  # share of readings that repeat the one before
        ("middle", "<f8"),  # tracks the median
        ("lean", "<f8"),  # average sign of the distance from the level
        ("rise", "<f8"),  # average sign of the change
        ("low", "<f8"),  # the extremes, fading towards the level
        ("high", "<f8"),
        ("bases", "<f8", _PROFILES),  # the level that each profile is measured from
        ("misses", "<f8", _PROFILES),  # average error of each profile's expectation
        ("surprises", "<f8", _PROFILES),  # its last error
        ("drifts", "<f8", _PROFILES),  # its recent signed error
    ]
)
_PROFILE = np.dtype(
    [
        ("period", "i8"),
        ("width", "i8"),
        ("first", "i8"),
        ("rate", "f8"),
        ("base_rate", "f8"),
        ("season", "i8"),
    ]
)

# The inputs are the plain ones, then those of each profile. In both, the signed ones come first.
_PLAIN_INPUTS, _PLAIN_SIGNED, _PLAIN_GATED = 19, 9, 5
_PROFILE_INPUTS, _PROFILE_SIGNED = 7, 3
_QUICK = 1  # the profile that shares its season with the first


@dataclass(frozen=True)
class Features:
    inputs: Singles  # [n, inputs]
    shapes: Singles  # [n, profiles, horizon]: what each profile expects, over the scale
    level: Floats  # [n]
    scale: Floats  # [n]


def profile_layout(grid: Grid) -> tuple[Records, int]:
    """The profiles of a grid, and the bins that they need in all."""
    profiles, first = [], 0
    for season, duration in enumerate(grid.seasons):
        period = duration // MICROSECOND
        steps = math.ceil(period / grid.step_us)
        per_bin = math.ceil(steps / MAX_BINS)
        for rate in (0.1, 0.4) if season == 0 else (0.25,):
            base_rate = 1 / (steps if season == 0 else 2 * steps)
            profiles.append((period, per_bin * grid.step_us, first, rate / per_bin, base_rate, season))
            first += math.ceil(steps / per_bin)
    return np.array(profiles, _PROFILE), first


def profile_count(spec: Spec) -> int:
    """How many profiles the network is shown."""
    return int((profile_layout(spec.grid)[0]["season"] < spec.learned_seasons).sum())


def input_count(spec: Spec) -> int:
    return _PLAIN_INPUTS + _PROFILE_INPUTS * profile_count(spec)


def gated_inputs(spec: Spec) -> list[int]:
    """The inputs that the head may add to the level: the other levels, and how far off each season is now."""
    surprises = (_PLAIN_INPUTS + _PROFILE_INPUTS * j + 1 for j in range(profile_count(spec)) if j != _QUICK)
    return [*range(_PLAIN_GATED), *surprises]


def signed_inputs(spec: Spec) -> list[int]:
    """The inputs that change sign when the series does. The others stay as they are."""
    firsts = range(_PLAIN_INPUTS, input_count(spec), _PROFILE_INPUTS)
    return [*range(_PLAIN_SIGNED), *(first + i for first in firsts for i in range(_PROFILE_SIGNED))]


class Statistics:
    """Advances the statistics of a table's rows."""

    def __init__(self, spec: Spec) -> None:
        grid = spec.grid
        self._horizon, self._shown, self._inputs = spec.horizon, profile_count(spec), input_count(spec)
        self._profiles, _ = profile_layout(grid)
        # The level spans one short season where that is a handy number of steps, so the season cancels out.
        span = min(max(grid.seasons[0] / grid.step, 14.0), 48.0) if grid.seasons else 48.0
        self._rates = 1 / np.array([4, span, 14 * span, 100 * span])
        # The kernel counts time from step zero, so the phase goes into the zone's table.
        changes, offsets = zone(grid.timezone).changes, zone(grid.timezone).offsets
        self._clock = grid.step_us, np.append(changes[0], changes[1:] - grid.phase_us), offsets + grid.phase_us

    def absorb(self, columns: dict[str, Any], steps: Steps, *, horizon: int | None = None) -> Features:
        """`horizon=0` leaves out the shapes, which are most of the cost."""
        n, horizon = len(steps.row), self._horizon if horizon is None else horizon
        inputs, shapes = (
            np.zeros((n, self._inputs), np.float32),
            np.zeros((n, self._shown, horizon), np.float32),
        )
        out = inputs, shapes, np.empty(n), np.empty(n)
        state = columns["averages"], columns["profiles"], columns["visits"]
        kept = np.empty((len(self._profiles), max(horizon, 1) + 1), np.uint64), np.empty((len(self._profiles), 2))
        _absorb(state, self._rates, self._profiles, self._clock, (steps.row, steps.step, steps.value), kept, out)
        return Features(*out)


@bare_kernel
def _absorb(state: Any, rates: Floats, profiles: Records, clock: Any, steps: Any, kept: Any, out: Any) -> None:
    averages, means, visits = state
    rows, step, values = steps
    inputs, shapes, level, scale = out
    bins, turn = kept  # from one to the next, since dividing is dear and neighbours mostly share their step
    for i in range(len(rows)):
        row, own = rows[i], averages[rows[i]]
        if i == 0 or step[i] != step[i - 1]:
            _locate(clock, profiles, step[i], bins, turn)
        if np.isnan(values[i]):
            own["idle"] += 1
        else:
            tamed = _update_averages(own, rates, values[i])
            _update_profiles(own, means[row], visits[row], profiles, bins, tamed, rates[LEVEL])
        level[i], scale[i] = own["levels"][LEVEL], _scale(own)
        per_scale = 1 / scale[i] if scale[i] > 1e-300 else 0.0
        _plain_inputs(own, per_scale, inputs[i])
        _profile_inputs(own, means[row], visits[row], profiles, bins, turn, per_scale, inputs[i], shapes[i])


@part
def _locate(clock: Any, profiles: Records, step: int, bins: Ints, turn: Floats) -> None:
    """Each profile's bins for this step and the following ones, and the sine and cosine of its phase now."""
    length, changes, offsets = clock
    at = latest_change(changes, step * length)
    for k in range(bins.shape[1]):
        time = (step + k) * length
        while at + 1 < len(changes) and changes[at + 1] <= time:
            at += 1
        for j in range(len(profiles)):
            period = profiles[j]["period"]
            phase = (time + offsets[at]) % period
            bins[j, k] = profiles[j]["first"] + phase // profiles[j]["width"]
            if k == 0:
                turn[j, 0], turn[j, 1] = math.sin(2 * math.pi * phase / period), math.cos(2 * math.pi * phase / period)


@part
def _update_averages(own: Any, rates: Floats, value: float) -> float:
    """Returns the reading as the averages took it: a first spike is cut short, and one that recurs is believed."""
    levels = own["levels"]
    if own["count"] == 0:
        for j in range(max(len(levels), _PROFILES)):
            levels[j % len(levels)] = own["bases"][j % _PROFILES] = value
        own["reading"], own["middle"], own["low"], own["high"] = value, value, value, value
    distance = value - levels[LEVEL]
    reach = 10 * _settled_scale(own) + 2 * own["jolt"] if own["count"] >= 8 else np.inf
    tamed = value if abs(distance) <= reach else levels[LEVEL] + math.copysign(reach, distance)

    own["count"] += 1
    start = 1 / max(own["count"] - 1, 1)  # the first reading has no distance
    steady = max(start, 2 * rates[_SLOW])
    change = min(abs(value - own["reading"]), reach, 2 * abs(tamed - levels[LEVEL]) + 10 * own["scale"])
    own["scale"] += steady * (abs(tamed - levels[LEVEL]) - own["scale"])
    own["long_scale"] += max(start, rates[_LONG]) * (abs(tamed - levels[LEVEL]) - own["long_scale"])
    own["roughness"] += steady * (change - own["roughness"])
    own["turbulence"] += max(start, 2 * rates[LEVEL]) * (change - own["turbulence"])
    own["noise"] += steady * (abs(tamed - levels[_FAST]) - own["noise"])
    own["stillness"] += max(start, rates[LEVEL]) * ((value == own["reading"]) - own["stillness"])
    own["lean"] += steady * (_soft_sign(distance, _settled_scale(own)) - own["lean"])
    own["rise"] += steady * (np.sign(value - own["reading"]) - own["rise"])
    stride = max(start, rates[LEVEL] / 2) * own["scale"]
    own["middle"] += min(max((tamed - own["middle"]) / 2, -stride), stride)
    own["low"] = min(tamed, own["low"] + rates[_SLOW] * (levels[LEVEL] - own["low"]))
    own["high"] = max(tamed, own["high"] + rates[_SLOW] * (levels[LEVEL] - own["high"]))
    for j in range(len(levels)):
        levels[j] += max(1 / own["count"], rates[j]) * (tamed - levels[j])
    own["jolt"] = max(abs(distance), own["jolt"] * (1 - 3 * rates[_SLOW]))
    own["change"], own["reading"], own["idle"] = value - own["reading"], value, 0
    return tamed


@part
def _update_profiles(
    own: Any, means: Singles, visits: Any, profiles: Records, bins: Ints, value: float, rate: float
) -> None:
    for j in range(len(profiles)):
        profile, at = profiles[j], bins[j, 0]
        surprise = value - own["bases"][j] - means[at]
        own["surprises"][j] = surprise
        own["drifts"][j] += 4 * rate * (surprise - own["drifts"][j])
        own["misses"][j] += max(1 / own["count"], rate / 4) * (abs(surprise) - own["misses"][j])
        own["bases"][j] += max(1 / own["count"], profile["base_rate"]) * (value - own["bases"][j])
        visits[at] = min(visits[at] + 1, 65535)
        means[at] += max(1 / visits[at], profile["rate"]) * (value - own["bases"][j] - means[at])


@part
def _soft_sign(distance: float, scale: float) -> float:
    """A level that has all but reached a resting series is off by rounding alone, which must not count."""
    return distance / (abs(distance) + 0.01 * scale) if distance else 0.0


@part
def _settled_scale(own: Any) -> float:
    return float(max(own["scale"], 0.1 * own["long_scale"]))


@part
def _scale(own: Any) -> float:
    """Zero only while the series has been constant. The floors are its own distances, so they have no unit."""
    level = own["levels"][LEVEL]
    return float(max(_settled_scale(own), abs(own["reading"] - level) / 10, abs(own["levels"][_SLOW] - level) / 50))


@part
def _bounded(ratio: float) -> float:
    return min(max(ratio, -50.0), 50.0)


@part
def _saturated(ratio: float, limit: float) -> float:
    """A tanh, by way of `exp`, which takes a fifth of the time."""
    return limit - 2 * limit / (1 + math.exp(2 / limit * ratio))


@part
def _log_ratio(ratio: float) -> float:
    return math.log(np.float32(min(ratio, 50.0) + 0.02)) / 2


@part
def _plain_inputs(own: Any, per_scale: float, inputs: Singles) -> None:
    levels = own["levels"]
    inputs[0] = _bounded((own["reading"] - levels[LEVEL]) * per_scale)
    inputs[1] = _bounded((levels[_FAST] - own["reading"]) * per_scale)
    # These two saturate: a series far from its old levels has moved on, and is no likelier to return for it.
    inputs[2] = _saturated((levels[_SLOW] - levels[LEVEL]) * per_scale, 3.0)
    inputs[3] = _saturated((levels[_LONG] - levels[_SLOW]) * per_scale, 3.0)
    inputs[4] = _bounded((own["middle"] - levels[LEVEL]) * per_scale)
    inputs[5] = _saturated(own["change"] * per_scale / (2 * own["roughness"] * per_scale + 0.01), 1.0)
    inputs[6] = 3 * own["lean"]
    inputs[7] = 3 * own["rise"]
    span = (own["high"] - own["low"]) * per_scale
    inputs[8] = _bounded((own["reading"] - own["high"] + (own["reading"] - own["low"])) * per_scale / (span + 0.01))

    inputs[9] = own["idle"] > 0
    inputs[10] = math.log1p(own["idle"]) / 3 if own["idle"] else 0.0
    inputs[11] = 1 / math.sqrt(max(own["count"], 1))
    inputs[12] = _log_ratio(own["roughness"] * per_scale)
    inputs[13] = _log_ratio(own["turbulence"] * per_scale)
    inputs[14] = _log_ratio(own["noise"] * per_scale)
    inputs[15] = _log_ratio(own["long_scale"] * per_scale)
    inputs[16] = _log_ratio(own["scale"] * per_scale)
    inputs[17] = _log_ratio(span / 6)
    inputs[18] = own["stillness"]


@part
def _profile_inputs(
    own: Any,
    means: Singles,
    visits: Any,
    profiles: Records,
    bins: Ints,
    turn: Floats,
    per_scale: float,
    inputs: Singles,
    shapes: Any,
) -> None:
    """The first profile's shape is its expectation less the level. Each other's is what it would add to that."""
    horizon = shapes.shape[1]
    for j in range(shapes.shape[0]):
        # A profile that has lately been off by many scales is moved most of the way: the series has moved on.
        drift = _saturated(own["drifts"][j] * per_scale, 2.0)
        shift = own["drifts"][j] - (drift / per_scale if per_scale else 0.0)
        base = own["bases"][j] - own["levels"][LEVEL] + shift
        at = bins[j, 1]
        column = _PLAIN_INPUTS + _PROFILE_INPUTS * j
        inputs[column] = _bounded((base + means[at]) * per_scale)
        inputs[column + 1] = _bounded((own["surprises"][j] - shift) * per_scale)
        inputs[column + 2] = drift
        inputs[column + 3] = _log_ratio(own["misses"][j] * per_scale)
        inputs[column + 4] = 1 / (1 + visits[at] * profiles[j]["rate"] * 4)
        if j != _QUICK:
            inputs[column + 5], inputs[column + 6] = turn[j, 0], turn[j, 1]
        for k in range(horizon):
            at = bins[j, k + 1]
            if visits[at]:
                shapes[j, k] = _bounded((base + means[at]) * per_scale) - (shapes[0, k] if j else 0.0)
