"""The pretrained weights that ship in the package. A version, once released, never changes."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core.arrays import Weights
from statecast_models.core.calendars import calendar_name
from statecast_models.core.errors import InputError
from statecast_models.core.settings import explained
from statecast_models.core.spec import OpenGrid, parse_reach
from statecast_models.kinds.pretrained.spec import PretrainedSpec, reaching
from statecast_models.serving import folder
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint

VERSIONS = (1,)
PROBE = "probe/"  # begins the names of the file's arrays that are not weights


def pretrained(version: int | None = None, **settings: Any) -> Model:
    """The latest version, unless one is given. `settings` are a recipe's keys that need no training, or None."""
    version = VERSIONS[-1] if version is None else version
    if version not in VERSIONS:
        known = ", ".join(map(str, VERSIONS))
        raise InputError(f"this Statecast has no pretrained version {version}, only {known}: upgrade, or pin another")
    weights, probe = read(file_of(version))
    model = model_of(weights, version, **settings)
    return replace(model, probe=_probe_for(model, **probe)) if probe else model


def is_named_by(path: Path) -> bool:
    """Where a command takes a model, the word `pretrained` means the shipped one, unless a folder has that name."""
    return path == Path("pretrained") and not path.is_dir()


def named(path: Path) -> Model:
    return pretrained() if is_named_by(path) else folder.load(path)


def model_of(weights: Weights, version: int, **settings: Any) -> Model:
    """With no probe."""
    given = {key: value for key, value in settings.items() if value is not None}
    units, context, hidden = (len(weights[f"{name}kernel"]) for name in ("lstm_0/recurrent_", "gates/", "correction/"))
    with explained("the pretrained model"):
        if "holidays" in given:
            given["holidays"] = calendar_name(given["holidays"])
        grid = OpenGrid(**{key: given.pop(key) for key in OpenGrid.model_fields if key in given})
        if "horizon" in given:
            given |= reaching(parse_reach(given["horizon"]), grid.step)
        spec = PretrainedSpec(grid=grid, version=version, units=units, context=context, hidden=hidden, **given)
    return Model(spec, weights, fingerprint(spec.model_dump(mode="json"), weights), TrainingSeries.none(spec))


def file_of(version: int) -> Path:
    return Path(__file__).with_name(f"pretrained_{version}.npz")


@cache
def read(path: Path) -> tuple[Weights, dict[str, Any]]:
    """The weights, and the arrays of the probe, which those fresh from pretraining lack."""
    with np.load(path, allow_pickle=False) as arrays:
        probe = {name.removeprefix(PROBE): arrays[name] for name in arrays if name.startswith(PROBE)}
        return {name: arrays[name] for name in arrays if not name.startswith(PROBE)}, probe


def _probe_for(model: Model, readings: Any, levels: Any, distances: Any, expected: Any) -> Probe:
    """Of the stored `expected [levels, distances]`, what the model forecasts. That always holds the next median."""
    spec = model.spec
    known = np.full((len(spec.levels), spec.horizon), np.nan)
    _, own, stored = np.intersect1d(spec.levels, levels, return_indices=True)
    near = distances <= spec.horizon
    known[np.ix_(own, distances[near] - 1)] = expected[stored][:, near]
    return Probe(readings, known)
