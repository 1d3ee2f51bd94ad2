"""Carrying out a plan: fit the weights, then stream everything once for the final states and the scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from statecast_models.core.arrays import Weights
from statecast_models.device.backends import Backend, framework_for
from statecast_models.evaluation.residuals import FEWEST, Residuals
from statecast_models.evaluation.scoring import NEVER, Scorer, Scores
from statecast_models.kinds import kind_of
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series.states import States
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint
from statecast_models.serving.offline import OfflineRun
from statecast_models.training.plan import Plan
from statecast_models.training.resume import ResumeFile
from statecast_models.training.tensorboard import EventLog

if TYPE_CHECKING:
    from statecast_models.training.objective import Objective


@dataclass(frozen=True)
class Trained:
    model: Model
    updates: int
    best_update: int
    validation: Scores


def train(
    plan: Plan,
    backend: Backend,
    progress: Callable[[int, float | None], None] = lambda *_: None,
    resume: ResumeFile | None = None,
    log: EventLog | None = None,
) -> Trained:
    """The caller removes `resume` once the model is safe."""
    framework = framework_for(backend)
    from statecast_models.training.fit import Fit, fit  # imports Keras, which must follow the choice of a framework

    spec, history, random = plan.spec, plan.history, np.random.default_rng(plan.recipe.seed)
    fitted = Fit(plan.start.kept, 0, 0)
    if plan.start.learns:
        fitted = fit(plan, _objective(plan, framework, random), framework, random, progress, resume, log)
        if isinstance(spec, ImportedSpec) and plan.start.derived and fitted.best_update:
            fitted = replace(fitted, weights=fitted.weights | _new_bands(plan, spec, fitted.weights, backend))

    model, deviations = _model(plan, fitted.weights), history.deviations(plan.training)
    scorer = Scorer(spec, history, deviations, plan.first_validation_times, np.full(len(history), NEVER))
    run = OfflineRun(model, backend, plan.readings)
    for series, forecasts in run:
        scorer.add(series, forecasts)

    seen = np.setdiff1d(run.owners[np.unique(plan.readings.index)], -1)
    names, by_series = [run.holders[i] for i in seen], dict(zip(run.series, deviations, strict=True))
    states = run.forecaster.export(run.rows[seen])
    trained = TrainingSeries(names, states, np.array([by_series.get(one, np.nan) for one in names]))
    run.forecaster.release(run.rows)
    earlier, last = plan.start.model, int(plan.readings.time[-1])
    wave = np.sin(np.arange(100) / 4) + random.normal(0, 0.2, 100)
    readings = earlier.probe.readings if earlier and earlier.probe else wave
    model = replace(
        model,
        trained=trained,
        probe=Probe(readings, run.forecaster.probe(readings)),
        trained_until=plan.trained_until,
        seen_until=max(last, earlier.seen_until or last) if earlier else last,
    )
    return Trained(model, fitted.updates, fitted.best_update, scorer.scores())


def _objective(plan: Plan, backend: Backend, random: np.random.Generator) -> "Objective":
    from statecast_models.training.imported_objective import ImportedObjective
    from statecast_models.training.pretrained_objective import PretrainedObjective
    from statecast_models.training.trained_objective import TrainedObjective

    if isinstance(plan.spec, ImportedSpec):
        return ImportedObjective(plan, plan.spec, backend, random)
    if isinstance(plan.spec, PretrainedSpec):
        return PretrainedObjective(plan, plan.spec, backend, random)
    return TrainedObjective(plan, plan.spec, backend, random)


def _model(plan: Plan, weights: Weights) -> Model:
    """With the earlier model's states, as far as a worker would keep them through this change of model."""
    spec, earlier = plan.spec, plan.start.model
    name, trained = fingerprint(spec.model_dump(mode="json"), weights), TrainingSeries.none(spec)
    if earlier and earlier.fingerprint == name:
        trained = earlier.trained
    elif earlier and earlier.kind.statistics_key == kind_of(spec).statistics_key:
        blank = States.blank(kind_of(spec).layouts, len(earlier.trained.series))
        trained = replace(earlier.trained, states=States(earlier.trained.states.statistics, blank.network))
    return Model(spec, weights, name, trained)


def _new_bands(plan: Plan, spec: ImportedSpec, weights: Weights, backend: Backend) -> Weights:
    """From the residuals of the validation range, since the old ones were another network's. None if it has too few."""
    residuals, first = Residuals(spec, plan.history), plan.first_validation_steps
    for series, forecasts in OfflineRun(_model(plan, weights), backend, plan.readings):
        unseen = forecasts.origin // spec.grid.step_us + 1 >= first[series]
        residuals.add(series, replace(forecasts, warm=forecasts.warm & unseen))
    return {BAND_OFFSETS: residuals.offsets(spec.levels)} if residuals.fewest >= FEWEST else {}
