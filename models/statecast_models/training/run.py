"""Carrying out a plan: fit the weights, then stream everything once for the final states and the scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from statecast_models.backends import Backend
from statecast_models.forecaster import OfflineRun
from statecast_models.model import Model, Probe, TrainingSeries, fingerprint
from statecast_models.scoring import NEVER, Scorer, Scores
from statecast_models.training.episodes import Episodes
from statecast_models.training.plan import Plan


@dataclass(frozen=True)
class Trained:
    model: Model
    updates: int
    best_update: int
    validation: Scores


def train(plan: Plan, backend: Backend, progress: Callable[[int, float | None], None] = lambda *_: None) -> Trained:
    from statecast_models.training.fit import fit  # imports Keras, which must follow `open_backend`

    spec, history, random = plan.spec, plan.history, np.random.default_rng(plan.recipe.seed)
    episodes = Episodes(spec, history, plan.training, plan.updates, random)
    fitted = fit(spec, plan.recipe, episodes, plan.updates, backend, random, progress)
    del episodes

    model = Model(
        spec,
        fitted.weights,
        fingerprint(spec.model_dump(mode="json"), fitted.weights),
        TrainingSeries.none(spec),
    )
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
    model = replace(
        model,
        trained=trained,
        probe=probe,
        trained_until=plan.trained_until,
        seen_until=int(plan.readings.time[-1]),
    )
    return Trained(model, fitted.updates, fitted.best_update, scorer.scores())
