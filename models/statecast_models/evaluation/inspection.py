"""What a model holds, as plain values. Nothing here runs the network."""

from typing import Any

import numpy as np

from statecast_models.core.arrays import Singles
from statecast_models.core.clock import format_time, format_times
from statecast_models.kinds.imported.spec import BAND_OFFSETS
from statecast_models.kinds.informed.influence import influence
from statecast_models.kinds.layers import split_states
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model

_OF_IMPORTS = ("targets", "window", "scaler", "target_scaler")


def describe(model: Model) -> dict[str, Any]:
    """What `inspect --json` prints."""
    spec, trained = model.spec, model.trained
    begun, times = model.kind.progress(trained.states)
    origins, names = format_times(times), model.kind.responses.names
    ends = {"trained_until": model.trained_until, "seen_until": model.seen_until}
    return {
        "model": model.fingerprint,
        "grid": spec.grid.model_dump(mode="json") | {"step_seconds": spec.grid.step and spec.grid.step.total_seconds()},
        **spec.model_dump(
            mode="json", include={"horizon", "reach", "quantiles", "bounds", "holidays", "inputs", *_OF_IMPORTS}
        ),
        **({"pretrained": spec.version} if isinstance(spec, PretrainedSpec) else {}),
        "fields": list(spec.wiring.fields) or sorted(model.fields),
        **{name: None if time is None else format_time(time) for name, time in ends.items()},
        "parameters": sum(weight.size for name, weight in model.weights.items() if name != BAND_OFFSETS),
        "layers": [
            {
                "name": layer.name,
                "kind": layer.kind,
                "units": layer.units,
                **layer.settings,
                "variables": [
                    _variable(name, weight)
                    for name, weight in model.weights.items()
                    if name.startswith(f"{layer.name}/")
                ],
            }
            for layer in model.kind.layers(model.weights)
        ],
        "states": [
            series._asdict()
            | {"origin": origins[i] if begun[i] else None}
            | ({"inputs": influence(trained.states.statistics[i], names)} if names else {})
            for i, series in enumerate(trained.series)
        ],
    }


def saved_states(model: Model) -> dict[str, Any]:
    """A row for each series: `sensor`, `field`, `origin`, and `[series, units]` under names such as `lstm_0/h`."""
    trained = model.trained
    begun, times = model.kind.progress(trained.states)
    origin = times.astype("datetime64[us]")
    origin[~begun] = np.datetime64("NaT", "us")
    return {
        "sensor": np.array([series.sensor for series in trained.series], str),
        "field": np.array([series.field for series in trained.series], str),
        "origin": origin,
        **split_states(model.kind.layers(model.weights), trained.states.network["lstm"].copy()),
    }


def _variable(name: str, weight: Singles) -> dict[str, Any]:
    figures = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
    values = weight.astype(np.float64)
    # A model with no quantiles has variables with no elements.
    statistics = {key: float(figure(values)) if values.size else None for key, figure in figures.items()}  # type: ignore[operator]
    return {"name": name, "shape": list(weight.shape), **statistics}
