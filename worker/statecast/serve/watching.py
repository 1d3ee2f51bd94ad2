"""Judging the watches. All but silence follow from a series' forecasts alone, so every replica agrees."""

import math

import numpy as np

from statecast.config.watches import Watch
from statecast.serve.columns import KEPT, Columns
from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.kernels import bare_kernel, part

# A watch clears after so many forecasts in a row that are well clear, or the time of so many with none that crosses.
_CALM_FORECASTS, _QUIET_FORECASTS = 3, 24
_MARGIN = 0.02  # of the limit: how far is well clear, for a forecast without a band
_CALM_SCORE = 0.75  # of the threshold

_STATE = np.dtype(
    [
        ("is_covered", "?"),
        ("is_firing", "?"),
        ("calm", "i1"),  # forecasts in a row that were well clear
        ("since", "f8"),  # the origin at which it began to fire
        ("crossed", "f8"),  # that of the last forecast that crossed
        ("judged", "f8"),  # that of the last forecast
        ("lead", "f8"),  # seconds from the latest origin to the limit. NaN if that forecast does not cross
        ("value", "f8"),
    ]
)


class Watching:
    """One watch, and where each series stands with it. `latest` is the fleet's table, by row."""

    def __init__(self, watch: Watch, every: int) -> None:
        """A forecast is published once in `every` steps."""
        self.watch, self.kind, self.limit, self._every = watch, watch.kind, watch.limit, every
        self.states = np.zeros(0, _STATE)

    def grow(self, rows: int) -> None:
        self.states = np.concatenate([self.states, np.zeros(rows - len(self.states), _STATE)])

    def enter(self, rows: list[int], series: list[tuple[str, str]]) -> None:
        self.states["is_covered"][rows] = [self.watch.takes(*one) for one in series]

    def remove(self, row: int) -> None:
        self.states[row] = 0

    def add(self, rows: Ints, columns: Columns) -> None:
        if self.kind == "anomaly":
            _judge_scores(self.states, rows, columns.facts, self._every, self.limit)
        elif self.kind != "silent":
            sign, level = 1.0 if self.kind == "above" else -1.0, self.watch.quantile or 0.5
            within = self.watch.within.total_seconds() if self.watch.within else math.inf
            terms = sign, sign * self.limit, level, within
            _judge_limit(self.states, rows, columns.facts, self._every, columns.numbers, terms)

    def firing(self, latest: Records, now: float, rows: int | slice = slice(None)) -> Flags:
        states = self.states[rows]
        is_firing = now - latest["heard"][rows] > self.limit if self.kind == "silent" else states["is_firing"]
        firing: Flags = is_firing & states["is_covered"]
        return firing

    def seconds_left(self, latest: Records, now: float, rows: Ints | int) -> Floats:
        """Until the limit, where the latest forecast crosses it, and otherwise NaN."""
        lead = self.states["lead"][rows] if self.kind in ("above", "below") else math.nan
        left: Floats = np.maximum(latest["began"][rows] + lead - now, 0)
        return left


@bare_kernel
def _judge_scores(states: Records, rows: Ints, facts: Records, every: int, limit: float) -> None:
    for k, row in enumerate(rows):
        if states[row]["is_covered"]:
            states[row]["value"] = score = facts[k]["anomaly"]
            _settle(states[row], facts[k], every, score > limit, not score > _CALM_SCORE * limit)


@bare_kernel
def _judge_limit(
    states: Records, rows: Ints, facts: Records, every: int, numbers: Floats, terms: tuple[float, float, float, float]
) -> None:
    """`limit` and the values are multiplied by `sign`, which makes a lower limit an upper one."""
    sign, limit, level, within = terms
    for k, row in enumerate(rows):
        state, fact = states[row], facts[k]
        if not state["is_covered"]:
            continue
        # The band of a series that is warming up says little.
        under, over, lowest, highest = _curves_around(fact, numbers, level if fact["warm"] else 0.5)
        weight = (level - numbers[under]) / (numbers[over] - numbers[under]) if under != over else 0.0
        worst, worst_at, first = -math.inf, 1, -1
        if math.isfinite(fact["reading"]):
            worst, first = sign * fact["reading"], 0 if sign * fact["reading"] > limit else -1
        reach = within + max(fact["published"] - began(fact), 0.0)  # an aggregated step is published once it is over
        for ahead in range(1, int(max(min(reach / fact["step"] + 1e-9, fact["horizon"]), 1)) + 1):
            value = sign * (numbers[under + ahead] + weight * (numbers[over + ahead] - numbers[under + ahead]))
            if value > worst:
                worst, worst_at = value, ahead
            if value > limit and first < 0:
                first = ahead
        half_band = (numbers[highest + worst_at] - numbers[lowest + worst_at]) / 2
        margin = half_band if highest != lowest else _MARGIN * abs(limit)
        state["value"], state["lead"] = sign * worst, first * fact["step"] if first >= 0 else math.nan
        _settle(state, fact, every, first >= 0, worst <= limit - margin)


@part
def began(fact: np.void) -> float:
    """The wall clock's time that `origin` stands for. That of a replayed file or a wrong clock is not ours."""
    origin, step, published = fact["origin"], fact["step"], fact["published"]
    return float(origin if origin - step <= published <= origin + step * (fact["horizon"] + 1) else published)


@part
def _curves_around(fact: np.void, numbers: Floats, level: float) -> tuple[int, int, int, int]:
    """Where four curves begin: those next under and over `level`, or else the nearest, and the band's edges."""
    under = over = -1
    lowest = highest = at = fact["at"]
    for curve in range(at, at + fact["curves"] * (fact["horizon"] + 1), fact["horizon"] + 1):
        own = numbers[curve]
        if own <= level and (under < 0 or own > numbers[under]):
            under = curve
        if own >= level and (over < 0 or own < numbers[over]):
            over = curve
        lowest, highest = curve if own < numbers[lowest] else lowest, curve if own > numbers[highest] else highest
    return under if under >= 0 else over, over if over >= 0 else under, lowest, highest


@part
def _settle(state: np.void, fact: np.void, every: int, crosses: bool, is_calm: bool) -> None:
    origin, interval = fact["origin"], every * fact["step"]
    if origin <= state["judged"]:  # the series has begun again from there, as it does where the tail begins
        state["is_firing"], state["calm"] = state["is_firing"] and origin > state["since"], 0
    # Kept forecasts lie a checkpoint apart. Each stands for those before it that were not kept.
    count = min((origin - state["judged"]) / interval + 0.5, _CALM_FORECASTS) if fact["partition"] == KEPT else 1
    state["judged"] = origin
    if crosses:
        state["since"] = state["since"] if state["is_firing"] else origin
        state["is_firing"], state["crossed"], state["calm"] = True, origin, 0
    elif state["is_firing"]:
        state["calm"] = state["calm"] + int(max(count, 1)) if is_calm else 0
        is_quiet = origin - state["crossed"] > (_QUIET_FORECASTS - 0.5) * interval
        state["is_firing"] = state["calm"] < _CALM_FORECASTS and not is_quiet
