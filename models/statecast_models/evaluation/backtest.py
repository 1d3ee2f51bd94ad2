"""Streaming past readings through a model, and scoring what it would have published."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.clock import format_time
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import Outlook
from statecast_models.device.backends import Backend
from statecast_models.evaluation.effects import EffectTally, caveats
from statecast_models.evaluation.scoring import NEVER, Scorer, Scores, band
from statecast_models.series.ahead import with_inputs
from statecast_models.series.grid import Placed
from statecast_models.series.history import History
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model
from statecast_models.serving.offline import OfflineRun

EXAMPLE_SERIES, _EXAMPLES_EACH = 8, 3


@dataclass(frozen=True)
class Example:
    """One forecast, kept to be drawn."""

    series: int
    origin: int
    step: int
    values: Floats  # [levels, horizon]


@dataclass(frozen=True)
class Backtest:
    series: list[Series]
    history: History
    scores: Scores
    examples: list[Example]
    outcomes: Ints
    includes_training: bool
    unscored: dict[Series, str]  # with the reason
    warnings: list[str]
    inputs: dict[str, dict[str, float]]  # as `EffectTally` gives them

    @cached_property
    def scored(self) -> frozenset[Series]:
        return frozenset(compress(self.series, self.scores.by_series["count"]))

    def as_json(self) -> dict[str, Any]:
        scores = self.scores
        levels = band(scores.spec)
        return scores.figures() | {
            "band": list(levels) if levels else None,
            "forecasts": scores.forecasts,
            "mixed_units": scores.mixed_units,
            **({"inputs": self.inputs} if self.inputs else {}),
            "unscored": [series._asdict() | {"reason": reason} for series, reason in self.unscored.items()],
            "by_series": [
                series._asdict() | scores.figures(scores.by_series[i : i + 1])
                for i, series in enumerate(self.series)
                if scores.by_series["count"][i]
            ],
            "by_horizon": [
                {"steps": k + 1} | scores.figures(scores.by_horizon[k : k + 1]) for k in range(len(scores.by_horizon))
            ],
        }


def backtest(
    model: Model,
    backend: Backend,
    readings: Readings,
    start: int | None,
    until: int | None,
    forecaster: Forecaster | None = None,
) -> Backtest:
    """`readings` must be in time order. `start` is inclusive and `until` exclusive."""
    return Trial(model, backend, readings, start, until, forecaster).finish()


class Trial:
    """A backtest that is set up, so that what it will score can be seen before it runs."""

    def __init__(
        self,
        model: Model,
        backend: Backend,
        readings: Readings,
        start: int | None,
        until: int | None,
        forecaster: Forecaster | None = None,
    ) -> None:
        spec, readings = model.spec, with_inputs(readings, model.inputs)
        self.model, self._start = model, start
        self.first = -NEVER if start is None else spec.grid.edge(start)
        self.end = NEVER if until is None else spec.grid.edge(until)
        streamed = readings if until is None else readings[: np.searchsorted(readings.time, until)]
        self._run = OfflineRun(model, backend, streamed, forecaster=forecaster)
        if lacking := set(spec.wiring.targets) - {series.field for series in readings.series}:
            raise InputError(f"the model forecasts {min(lacking)!r}, but the data has no such field to compare with")
        self.readings = replace(readings, series=self._run.series)
        self.history = History.of(self.readings, spec.grid)

    def finish(self, listener: Callable[[Ints, Forecasts], None] | None = None) -> Backtest:
        """Runs it, once. `listener` is given every forecast, with its place in the history's series."""
        model, run, readings, history = self.model, self._run, self.readings, self.history
        spec, first, end = model.spec, self.first, self.end
        deviations = _deviations(model, readings, history, first)
        scorer = Scorer(spec, history, deviations, np.full(len(history), first), np.full(len(history), end))
        targets = [not spec.wiring.targets or series.field in spec.wiring.targets for series in run.series]
        wanted = _example_origins(history, np.array(targets), spec, first, end)

        examples: list[Example] = []
        effects = EffectTally(model.kind.responses.names, first, end)
        for series, forecasts in run:
            scorer.add(series, forecasts)
            effects.add(forecasts)
            examples += _examples(wanted, series, forecasts)
            if listener:
                listener(series, forecasts)

        run.forecaster.release(run.rows)
        scores, warnings = scorer.scores(), run.warnings()
        if not scores.by_horizon["count"].any():
            raise InputError(
                f"nothing to score: no forecast has all of its {spec.ahead} in the range, and a reading at one;"
                f" the data runs from {format_time(readings.time[0])} to {format_time(readings.time[-1])}"
                + "".join(f". {warning}" for warning in warnings[:1])
            )
        seen = model.seen_until is not None and max(readings.time[0], self._start or -NEVER) < model.seen_until
        seen = seen and bool(model.has_state(readings.series).any())
        left_out = np.flatnonzero((scores.by_series["count"] == 0) & targets).tolist()
        waiting = set(compress(run.holders, run.waiting))
        unscored = {
            run.series[i]: "too few readings to show its step"
            if run.series[i] in waiting
            else _why_unscored(history.one(i), spec, first, end)
            for i in left_out
        }
        warnings += caveats(model.inputs)
        found = scores, examples, run.outcomes, seen, unscored, warnings, effects.figures()
        return Backtest(list(readings.series), history, *found)


def _why_unscored(placed: Placed, spec: Outlook, first: int, end: int) -> str:
    inside = placed[(first <= placed.time) & (placed.time < end)]
    if not len(inside):
        return "no usable reading in the range"
    if len(inside) > 1 and (np.diff(inside.time) > spec.horizon_at(length := inside[:-1].length) * length).all():
        return "its readings are further apart than the horizon"
    return "no forecast within the range met a reading"


def _deviations(model: Model, readings: Readings, history: History, first: int) -> Floats:
    """Each series' deviation in the training range.

    For a series that the model never saw, the first of these that has readings: its steps in that range, its
    steps before the scored range, all its steps.
    """
    saved = np.array([model.trained.index.get(series, -1) for series in readings.series])
    deviations: Floats = np.append(model.trained.deviations, np.nan)[saved]
    trained = -NEVER if model.trained_until is None else model.spec.grid.edge(model.trained_until)
    for end in (trained, first, NEVER):
        if np.isnan(deviations).any():
            deviations = np.where(np.isnan(deviations), history.deviations(history.placed.time < end), deviations)
    return deviations


def _example_origins(history: History, chosen: Flags, spec: Outlook, first: int, end: int) -> dict[int, list[int]]:
    """The last few origins in the range whose horizons do not overlap, for the first few chosen series."""
    wanted: dict[int, list[int]] = {}
    for series in np.flatnonzero(history.lengths * chosen).tolist():
        placed = history.one(series)
        times = placed.time
        begins, ends = times + placed.length, times + spec.horizon_at(placed.length) * placed.length
        latest = min(end - 1, times[-1])
        for _ in range(_EXAMPLES_EACH):
            fitting = np.flatnonzero((ends <= latest) & (begins >= first))
            if len(fitting):
                latest = int(times[fitting[-1]])
                wanted.setdefault(series, []).append(latest)
        if len(wanted) == EXAMPLE_SERIES:
            break
    return wanted


def _examples(wanted: dict[int, list[int]], series: Ints, forecasts: Forecasts) -> list[Example]:
    step = np.broadcast_to(forecasts.step, len(forecasts))
    return [
        Example(one, int(forecasts.origin[i]), int(step[i]), forecasts.values[i].copy())
        for one, origins in wanted.items()
        for i in np.flatnonzero((series == one) & np.isin(forecasts.origin, origins))
    ]
