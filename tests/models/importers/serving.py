"""Imported models without the probe, whose compilation is half of an import's cost, and what they forecast."""

import numpy as np

from statecast_models.core.readings import Readings, Series
from statecast_models.device.batching import Shape
from statecast_models.importers.plan import make_plan
from statecast_models.importers.settings import settings_from
from statecast_models.serving.model import Model, TrainingSeries
from tests.support.models import HOUR, START, forecast_all

TOLERANCE = {"rtol": 0, "atol": 1e-5}
ONE_SHAPE = (Shape(2, 16),)


def planned(source, scaler=None, target_scaler=None, **settings):
    return make_plan(source, settings_from(step="1h", **settings), scaler, target_scaler)


def model_of(plan):
    return Model(plan.spec, plan.stack.weights(), "00000000", TrainingSeries.none(plan.spec))


def readings_of(values, fields=("value",), sensor="s0", first=0):
    """From `values [steps, fields]`, where NaN means none."""
    steps, index = np.nonzero(~np.isnan(values))
    series = [Series(sensor, field) for field in fields]
    return Readings(series, index.copy(), START + (first + steps) * HOUR, values[steps, index])


def outputs_of(model, inputs, sensor="s0"):
    """Laid out as the network's own, from the first step with a full window."""
    spec = model.spec
    values = forecast_all(model, readings_of(inputs, spec.fields or ("value",), sensor), shapes=ONE_SHAPE)[2]
    values = values.reshape(len(inputs), -1, *values.shape[1:]).transpose(0, 3, 1, 2)
    return values.reshape(len(inputs), -1)[(spec.window or 1) - 1 :]
