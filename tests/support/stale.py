"""Making a model stale, and scoring published forecasts with no help from the product."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Probe, TrainingSeries, fingerprint


def stale(model):
    """One of our own models, as if it had learned from sensors that move the other way. `folder.save` can write it.

    Its head is doubled and changes sign. It has a fingerprint of its own, and no saved states.
    """
    head = {name: -2 * weight for name, weight in model.weights.items() if name.startswith(("gates/", "linear/"))}
    weights = model.weights | head
    name = fingerprint(model.spec.model_dump(mode="json"), weights)
    model = replace(model, weights=weights, fingerprint=name, trained=TrainingSeries.none(model.spec), probe=None)
    wave = np.sin(np.arange(8.0))
    return replace(model, probe=Probe(wave, Forecaster(model, open_backend("cpu"), 1).probe(wave)))


def one_step_scores(forecasts, readings):
    """What docs/monitoring.md defines, for series without gaps or wild readings, keyed by the counters' names.

    `forecasts` are messages as dictionaries, and `readings` are pipeline `Message`s.
    """
    values = {(one.sensor, field, one.time): value for one in readings for field, value in one.values.items()}
    rows = []
    for one in forecasts:
        origin, start = (
            (one["sensor"], one["field"], pd.Timestamp(one[key]).value // 1000) for key in ("origin", "start")
        )
        if one["warm"] and start in values:
            band = [quantile[0] for quantile in one["quantiles"].values()]
            value = values[start]
            error, change = abs(value - one["forecast"][0]), abs(value - values[origin])
            rows.append((start[:2], error, change, min(band) <= value <= max(band)))
    frame = pd.DataFrame(rows, columns=["series", "error", "change", "hit"])
    by_series = frame.groupby("series")
    usual_change = by_series.change.transform(lambda own: own.expanding().mean())
    usual_error = by_series.error.transform(lambda own: ((own**4).expanding().mean() / 3) ** 0.25)
    unit = np.maximum(usual_change, usual_error / 2)
    return {
        "scored_readings": len(frame),
        "absolute_error": frame.error.sum(),
        "scaled_error": (frame.error / unit).sum(),
        "last_value_scaled_error": (frame.change / unit).sum(),
        "band_readings": len(frame),
        "band_hits": frame.hit.sum(),
    }
