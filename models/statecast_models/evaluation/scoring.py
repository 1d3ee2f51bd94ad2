"""Errors of forecasts beside two naive ones, summed by series and by horizon."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import kernel
from statecast_models.core.spec import Outlook, periods_of
from statecast_models.kinds import AnySpec
from statecast_models.series.grid import Placed
from statecast_models.series.history import History

METHODS = ("model", "last_value", "seasonal_naive")
NEVER = np.iinfo(np.int64).max // 2  # a time beyond any range
_UNLIKE = 100  # times, that the deviations of two series in one unit rarely differ by

# Sums over pairs of a forecast and an observed step. The scaled ones leave out series with no deviation.
SUMS = np.dtype(
    [
        ("count", "f8"),
        ("scaled_count", "f8"),
        ("absolute", "f8", len(METHODS)),
        ("scaled_absolute", "f8", len(METHODS)),
        ("scaled_square", "f8", len(METHODS)),
        ("pinball", "f8"),
        ("scaled_pinball", "f8"),
        ("covered", "f8"),
    ]
)


def band(spec: Outlook) -> tuple[float, float] | None:
    """The band whose coverage is reported: 0.1 to 0.9, or else the widest."""
    if {0.1, 0.9} <= set(spec.quantiles):
        return 0.1, 0.9
    return (spec.levels[0], spec.levels[-1]) if spec.quantiles else None


@dataclass(frozen=True)
class Scores:
    spec: AnySpec
    forecasts: int
    by_series: Any  # [series] of SUMS
    by_horizon: Any  # [the longest horizon] of SUMS
    mixed_units: bool  # as far as one can tell. Only the scaled figures then mean anything over all series

    def figures(self, sums: Any = None) -> dict[str, dict[str, float | None]]:
        """The figures of each method, over a slice of `by_series` or `by_horizon`, or over everything."""
        sums = self.by_horizon if sums is None else sums

        def mean(name: str, method: int | None = None) -> float | None:
            count = sums["scaled_count" if name.startswith("scaled") else "count"].sum()
            total = sums[name] if method is None else sums[name][:, method]
            return float(total.sum() / count) if count else None

        names = {"mae": "absolute", "scaled_mse": "scaled_square", "scaled_mae": "scaled_absolute"}
        figures = {
            method: {figure: mean(name, j) for figure, name in names.items()} for j, method in enumerate(METHODS)
        }
        figures["model"] |= {
            "pinball": mean("pinball"),
            "scaled_pinball": mean("scaled_pinball"),
            "coverage": mean("covered") if self.spec.quantiles else None,
        }
        return figures


class Scorer:
    """Scores each forecast whose whole horizon lies in its series' range of times, on observed steps only."""

    def __init__(self, spec: AnySpec, history: History, deviations: Floats, first: Ints, end: Ints) -> None:
        self._spec, self._first, self._end = spec, first, end
        self._series, self._deviations = history.series, deviations
        with np.errstate(divide="ignore"):
            weight = np.where(deviations > 0, 1 / deviations, 0)
        placed = history.placed
        self._truth = (
            history.starts,
            placed.time,
            placed.value,
            _a_season_earlier(placed, periods_of(spec.grid)),
            weight,
        )
        self._sums = np.zeros(len(history), SUMS), np.zeros(spec.horizon, SUMS)
        self._longest = int(np.max(spec.horizon_at(placed.length), initial=1))
        self._forecasts = 0

    def add(self, series: Ints, forecasts: Forecasts) -> None:
        spec = self._spec
        origin, step = forecasts.origin, np.zeros(len(forecasts), np.int64) + forecasts.step
        begins, ends = origin + step, origin + forecasts.values.shape[2] * step
        inside = np.flatnonzero((begins >= self._first[series]) & (ends < self._end[series]))
        low, high = (spec.levels.index(level) for level in band(spec) or (0.5, 0.5))
        made = series, origin, step, forecasts.observed, forecasts.values
        _score(inside, made, self._truth, np.array(spec.levels), (low, spec.median, high), self._sums)
        self._forecasts += len(inside)

    def scores(self) -> Scores:
        scored = np.flatnonzero(self._sums[0]["count"])
        fields, sizes = {self._series[i].field for i in scored.tolist()}, self._deviations[scored]
        mixed = len(fields) > 1 or sizes[sizes > 0].max(initial=0) > _UNLIKE * sizes[sizes > 0].min(initial=np.inf)
        return Scores(self._spec, self._forecasts, self._sums[0], self._sums[1][: self._longest], bool(mixed))


def _a_season_earlier(placed: Placed, periods: tuple[int, ...]) -> Ints:
    """For each step, the latest earlier one of its series at the same point of its shortest season, or -1."""
    length = np.zeros_like(placed.step) + placed.length
    season = length
    for period in reversed(periods):
        season = np.where(period >= 2 * length, period, season)
    keys = np.stack([placed.step % np.rint(season / length).astype(np.int64), length, placed.row])
    order = np.lexsort(keys)
    same = ~np.diff(keys[:, order]).any(axis=0)
    earlier = np.full(len(order), -1)
    earlier[order[1:][same]] = order[:-1][same]
    return earlier


@kernel
def _score(chosen: Ints, made: Any, truth: Any, levels: Floats, marks: tuple[int, int, int], sums: Any) -> None:
    series, origins, lengths, observed, values = made
    starts, times, actual, earlier, weights = truth
    low, median, high = marks
    for i in chosen:
        first, end, weight = starts[series[i]], starts[series[i] + 1], weights[series[i]]
        after = first + np.searchsorted(times[first:end], origins[i], side="right")
        last = observed[i]
        if np.isnan(last):  # a target that the network does not take
            if after == first:
                continue
            last = actual[after - 1]
        for at in range(after, end):
            k, off = divmod(times[at] - origins[i] - lengths[i], lengths[i])
            if k >= values.shape[2]:
                break
            if off:  # the series has moved to another step
                continue
            seasonal = at
            while seasonal >= 0 and times[seasonal] > origins[i]:
                seasonal = earlier[seasonal]
            guesses = values[i, median, k], last, actual[seasonal] if seasonal >= 0 else last
            pinball = 0.0
            for j in range(len(levels)):
                error = actual[at] - values[i, j, k]
                pinball += max(levels[j] * error, (levels[j] - 1) * error) / len(levels)
            for total in (sums[0][series[i]], sums[1][k]):
                total["count"] += 1
                total["scaled_count"] += weight > 0
                total["pinball"] += pinball
                total["scaled_pinball"] += pinball * weight
                total["covered"] += values[i, low, k] <= actual[at] <= values[i, high, k]
                for j in range(len(guesses)):
                    error = abs(actual[at] - guesses[j])
                    total["absolute"][j] += error
                    total["scaled_absolute"][j] += error * weight
                    total["scaled_square"][j] += (error * weight) ** 2
