"""The model that speed is measured with."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from statecast_models.core.spec import Grid, Spec, usual_seasons
from statecast_models.device.backends import open_backend
from statecast_models.kinds.trained.weights import initial_weights
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint


def untrained_model(units: int = 64) -> Model:
    """Hourly, with both seasons. No weight is left at zero, so that every term of the network shows in a forecast."""
    step, random = timedelta(hours=1), np.random.default_rng(0)
    spec = Spec(grid=Grid(step=step, seasons=usual_seasons(step)), horizon=24, units=units, learned_seasons=2)
    weights = initial_weights(spec, random)
    for values in weights.values():
        values += random.normal(0, 0.03, values.shape).astype(np.float32)
    model = Model(spec, weights, fingerprint(spec.model_dump(mode="json"), weights), TrainingSeries.none(spec))
    wave = np.sin(np.arange(8.0))
    return replace(model, probe=Probe(wave, Forecaster(model, open_backend("cpu"), 1).probe(wave)))
