"""Models that need no training, and readings to feed them."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import Grid, Spec, usual_seasons
from statecast_models.device.backends import open_backend
from statecast_models.kinds.trained.weights import initial_weights
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint
from statecast_models.serving.offline import OfflineRun

HOUR = 3_600_000_000
START = 1_772_323_200_000_000  # 2026-03-01T00:00:00Z


def random_model(seed=0, step=timedelta(hours=1), grid=None, **spec):
    """Its head is random too, so that a wrong LSTM state shows in the forecasts. `folder.save` can write it."""
    grid = Grid(**{"step": step, "seasons": usual_seasons(step)} | (grid or {}))
    spec = Spec(**{"grid": grid, "horizon": 6, "units": 8, "learned_seasons": len(grid.seasons)} | spec)
    random = np.random.default_rng(seed)
    weights = initial_weights(spec, random)
    for name in ("gates/kernel", "widths/kernel"):
        weights[name][:] = random.normal(0, 0.3, weights[name].shape)
    model = Model(spec, weights, fingerprint(spec.model_dump(mode="json"), weights), TrainingSeries.none(spec))
    wave = np.sin(np.arange(8.0))
    return replace(model, probe=Probe(wave, Forecaster(model, open_backend("cpu"), 1).probe(wave)))


def table(values, step=HOUR, start=START, names=None):
    """Readings from `values [time, series]`, where NaN means none."""
    values = np.asarray(values, float).reshape(len(values), -1)
    times, index = np.nonzero(~np.isnan(values))
    series = [Series(name, "value") for name in names or [f"s{i}" for i in range(values.shape[1])]]
    return Readings(series, index.copy(), start + times * step, values[times, index])


def daily_waves(steps, series, seed=0, noise=0.3):
    """Hourly values `[steps, series]`, each series with a level, size and phase of its own."""
    random = np.random.default_rng(seed)
    wave = np.sin(2 * np.pi * (np.arange(steps)[:, None] / 24 + random.random(series)))
    return random.uniform(20, 50, series) + random.uniform(1, 5, series) * (wave + random.normal(0, noise, wave.shape))


def forecast_all(model, readings, **options):
    """The series index, origin, values `[n, levels, horizon]` and warmth of every forecast."""
    parts = [
        (series, made.origin, made.values, made.warm)
        for series, made in OfflineRun(model, open_backend("cpu"), readings, **options)
    ]
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))
