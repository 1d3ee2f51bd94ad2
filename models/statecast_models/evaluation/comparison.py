"""Two models on the same origins and the same readings ahead."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import kernel
from statecast_models.core.readings import Series
from statecast_models.evaluation.backtest import Backtest, Trial
from statecast_models.evaluation.chance import Difference, difference
from statecast_models.serving.model import Model

SIDES = ("model", "other")
_SHORTEST_BLOCK = 12  # steps, since errors persist beyond a short horizon
_ALIKE = 1e-5  # forecasts are float32, so a smaller share of a loss is rounding
_LOSSES = np.dtype([("count", "f8"), ("absolute", "f8"), ("pinball", "f8")])


@dataclass(frozen=True)
class Figure:
    """A loss of both models, over each series' deviation."""

    means: tuple[float, float]
    difference: Difference

    def as_json(self) -> dict[str, Any]:
        gap = self.difference
        return dict(zip(SIDES, self.means, strict=True)) | {
            "difference": gap.mean,
            "interval": gap.interval and list(gap.interval),
            "p_value": gap.p_value,
            "verdict": gap.verdict,
        }


@dataclass(frozen=True)
class Comparison:
    backtests: tuple[Backtest, Backtest]  # each model's own
    forecasts: int
    ahead: timedelta  # the furthest that was compared
    shortest_block: timedelta
    levels: tuple[float, ...]  # that both forecast
    mae: Figure
    pinball: Figure | None  # None where they share only the median
    by_series: dict[Series, tuple[float, float]]  # each model's MAE
    left_out: dict[Series, str]  # with the reason

    def as_json(self) -> dict[str, Any]:
        against = {
            "verdict": self.mae.difference.verdict,
            "forecasts": self.forecasts,
            "seconds_ahead": self.ahead.total_seconds(),
            "levels": list(self.levels),
            "blocks": self.mae.difference.blocks,
            "includes_training": any(own.includes_training for own in self.backtests),
            "scaled_mae": self.mae.as_json(),
            "scaled_pinball": self.pinball and self.pinball.as_json(),
            "by_series": [
                series._asdict() | {"mae": dict(zip(SIDES, errors, strict=True))}
                for series, errors in self.by_series.items()
            ],
            "not_compared": [series._asdict() | {"reason": reason} for series, reason in self.left_out.items()],
        }
        return self.backtests[0].as_json() | {"against": against}


def settings_like(model: Model) -> dict[str, Any]:
    """Those with which the pretrained network forecasts what this model does."""
    spec, grid = model.spec, model.spec.grid
    settings: dict[str, Any] = {
        "horizon": spec.asked,
        "quantiles": spec.quantiles,
        "timezone": grid.timezone,
        "counters": grid.counters,
    }
    if grid.step and grid.step <= timedelta(weeks=1):
        settings |= {"step": grid.step, "aggregate": grid.aggregate}
    return settings


def compare(trial: Trial, other: Trial) -> Comparison:
    """Runs both. They must have been given the same readings and range."""
    grids = trial.model.spec.grid, other.model.spec.grid
    if grids[0].aggregate != grids[1].aggregate or (grids[0].aggregate and grids[0].step != grids[1].step):
        raise InputError(
            f"the models forecast different things, so their errors cannot be compared: one has {grids[0]}, and the"
            f" other {grids[1]}. Give both the same aggregate and step"
        )
    series = list(trial.history.series)
    levels = tuple(sorted(set(trial.model.spec.levels) & set(other.model.spec.levels)))
    ours, theirs = (
        _Side(own, steps, levels) for own, steps in zip((trial, other), _shared_steps(trial, other), strict=True)
    )
    reach = np.minimum(ours.reach, theirs.reach)
    ours.reach = theirs.reach = reach
    backtests = trial.finish(ours.add), other.finish(theirs.add)

    paired = np.flatnonzero(ours.losses["count"] * theirs.losses["count"])
    row, count = ours.placed.row[paired], ours.losses["count"][paired]
    scored = np.zeros(len(trial.history.placed), np.bool_)
    scored[ours.steps[paired]] = scored[ours.steps[reach[paired] - 1]] = True
    deviation = trial.history.deviations(scored)
    pairs = np.bincount(row, count, len(series))
    left_out = {
        one: _why_left_out(one, backtests)
        for one, own in zip(series, pairs, strict=True)
        if not own and any(one in result.scored for result in backtests)
    }
    if not (moving := deviation[row] > 0).any():
        why = "every series is constant" if len(row) else next(iter(left_out.values()))
        raise InputError(f"the models have no forecast of a moving series in common: {why}")
    errors = [np.bincount(row, side.losses["absolute"][paired], len(series)) for side in (ours, theirs)]
    by_series = {series[i]: (errors[0][i] / pairs[i], errors[1][i] / pairs[i]) for i in np.flatnonzero(pairs).tolist()}

    forecasts, paired, count, scale = len(paired), paired[moving], count[moving], deviation[row[moving]]
    time = ours.placed.time[paired]
    ahead = ours.placed.time[reach[paired] - 1] - time
    lengths = np.maximum(ahead, _SHORTEST_BLOCK * np.maximum(ours.length, theirs.length)[paired])
    # A few slow series among fast ones carry little of the loss, and must not deny the rest a verdict.
    overlap = int(np.quantile(lengths, 0.9, weights=count, method="inverted_cdf"))

    def figure(name: str) -> Figure:
        a, b = (side.losses[name][paired] / scale for side in (ours, theirs))
        excess = a - b if np.abs(a - b).sum() > _ALIKE * b.sum() else np.zeros(len(a))
        return Figure((a.sum() / count.sum(), b.sum() / count.sum()), difference(time, excess, count, overlap))

    mae, pinball = figure("absolute"), figure("pinball") if len(levels) > 1 else None
    spans = int(ahead.max()) * MICROSECOND, overlap * MICROSECOND
    return Comparison(backtests, forecasts, *spans, levels, mae, pinball, by_series, left_out)


def _shared_steps(trial: Trial, other: Trial) -> tuple[Ints, Ints]:
    """The places in each history of the steps that hold the same reading. Their grids may differ."""
    numbers = {series: i for i, series in enumerate(trial.history.series)}
    counters = [own.model.spec.grid.counters for own in (trial, other)]
    rows = np.array(
        [
            numbers.get(series, -1) if (series.field in counters[0]) == (series.field in counters[1]) else -1
            for series in other.history.series
        ]
    )
    ours, theirs = trial.history.placed, other.history.placed
    keys = [
        np.append(ours.value, theirs.value),
        np.append(trial.readings.time[ours.source], other.readings.time[theirs.source]),
        np.append(ours.row, rows[theirs.row]),
    ]
    order = np.lexsort(keys)
    equal = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    left, right = order[:-1][equal], order[1:][equal] - len(ours)
    across = (left < len(ours)) & (right >= 0)
    return left[across], right[across]


class _Side:
    """One model's losses by origin, on the shared steps."""

    def __init__(self, trial: Trial, steps: Ints, levels: tuple[float, ...]) -> None:
        spec = trial.model.spec
        self.steps, self.placed = steps, trial.history.placed[steps]
        self.length, time = np.zeros(len(steps), np.int64) + self.placed.length, self.placed.time
        self.losses = np.zeros(len(steps), _LOSSES)
        starts = np.searchsorted(self.placed.row, np.arange(len(trial.history) + 1))
        self._truth = starts, time, self.length, self.placed.value
        self._levels = np.array(levels), np.array([spec.levels.index(level) for level in levels]), spec.median
        span = spec.horizon_at(self.length) * self.length
        self.reach = _reach(self.placed.row, time, self.length, span)
        self.reach[(time + self.length < trial.first) | (time + span >= trial.end)] = 0

    def add(self, series: Ints, forecasts: Forecasts) -> None:
        _lose(series, forecasts.origin, forecasts.values, self._truth, self.reach, self._levels, self.losses)


@kernel
def _reach(row: Ints, time: Ints, length: Ints, span: Ints) -> Ints:
    """For each step, the end of the run of later steps that a forecast from it covers."""
    reach = np.empty(len(row), np.int64)
    for i in range(len(row)):
        at = i + 1
        while at < len(row) and row[at] == row[i] and time[at - 1] < time[at] <= time[i] + span[i]:
            if (time[at] - time[i]) % length[i]:  # the series has moved to another step
                break
            at += 1
        reach[i] = at
    return reach


@kernel
def _lose(series: Ints, origins: Ints, values: Floats, truth: Any, reach: Ints, quantiles: Any, losses: Any) -> None:
    starts, times, lengths, actual = truth
    levels, places, median = quantiles
    for i in range(len(series)):
        first, end = starts[series[i]], starts[series[i] + 1]
        origin = first + np.searchsorted(times[first:end], origins[i])
        if origin == end or times[origin] != origins[i] or losses[origin]["count"]:
            continue
        total = losses[origin]
        for at in range(origin + 1, reach[origin]):
            k = (times[at] - times[origin]) // lengths[origin] - 1
            total["count"] += 1
            total["absolute"] += abs(actual[at] - values[i, median, k])
            for j in range(len(levels)):
                error = actual[at] - values[i, places[j], k]
                total["pinball"] += max(levels[j] * error, (levels[j] - 1) * error) / len(levels)


def _why_left_out(series: Series, backtests: tuple[Backtest, Backtest]) -> str:
    if not all(series in result.scored for result in backtests):
        return "only one of the models could be scored on it"
    if any(series.field in result.scores.spec.grid.counters for result in backtests):
        return "it is a counter to only one of the models, or they take its rate over different steps"
    return "no reading is within both horizons of a shared origin; give both the same step"
