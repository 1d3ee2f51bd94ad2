"""Carrying out a plan: fit the weights, then stream everything once for the final states and the scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statecast_models.backends import Backend
from statecast_models.forecaster import OfflineRun
from statecast_models.model import Model, Probe, TrainingSeries, fingerprint
from statecast_models.scoring import NEVER, Scorer, Scores
from statecast_models.spec import Spec
from statecast_models.states import States
from statecast_models.training.events import EventLog
from statecast_models.training.plan import Plan
from statecast_models.training.resume import ResumeFile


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
    from statecast_models.training.fit import Fit, fit  # these import Keras, which must follow `open_backend`
    from statecast_models.training.lessons import OwnLessons

    spec, history, random = plan.spec, plan.history, np.random.default_rng(plan.recipe.seed)
    if plan.start.learns:
        fitted = fit(plan, OwnLessons(plan, backend, random), backend, random, progress, resume, log)
    else:
        fitted = Fit(plan.start.kept, 0, 0)

    name, earlier = fingerprint(spec.model_dump(mode="json"), fitted.weights), plan.start.model
    model = Model(spec, fitted.weights, name, _inherited_states(earlier, spec, name))
    deviations = history.deviations(plan.training)
    scorer = Scorer(spec, history, deviations, plan.first_validation_steps, np.full(len(history), NEVER))
    run = OfflineRun(model, backend, plan.readings)
    for series, forecasts in run:
        scorer.add(series, forecasts)

    seen = np.unique(plan.readings.index)
    names = [plan.readings.series[i] for i in seen]
    trained = TrainingSeries(names, run.forecaster.export(run.rows[seen]), deviations[seen])
    run.forecaster.release(run.rows)
    wave = np.sin(np.arange(100) / 4) + random.normal(0, 0.2, 100)
    probe = Probe(wave, run.forecaster.probe(wave))
    last = int(plan.readings.time[-1])
    model = replace(
        model,
        trained=trained,
        probe=probe,
        trained_until=plan.trained_until,
        seen_until=max(last, earlier.seen_until or last) if earlier else last,
    )
    return Trained(model, fitted.updates, fitted.best_update, scorer.scores())


def _inherited_states(earlier: Model | None, spec: Spec, name: str) -> TrainingSeries:
    """What a worker would keep through this change of model, for data that begins where the earlier model's ended."""
    if earlier is None or earlier.spec.grid != spec.grid:
        return TrainingSeries.none(spec)
    trained = earlier.trained
    if earlier.fingerprint == name:
        return trained
    return replace(trained, states=States(trained.states.statistics, States.blank(spec, len(trained.series)).network))
