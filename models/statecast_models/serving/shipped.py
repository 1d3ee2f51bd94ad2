"""The pretrained weights that ship in the package. A version, once released, never changes."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from statecast_models.core.arrays import Weights
from statecast_models.core.errors import InputError
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model, TrainingSeries, fingerprint

VERSIONS = (1,)


def pretrained(version: int = VERSIONS[-1], **settings: Any) -> Model:
    """`settings` are those of `PretrainedSpec` that need no training."""
    weights = _weights(version)
    units, context, hidden = (len(weights[f"{name}kernel"]) for name in ("lstm_0/recurrent_", "gates/", "correction/"))
    spec = PretrainedSpec(version=version, units=units, context=context, hidden=hidden, **settings)
    return Model(spec, weights, fingerprint(spec.model_dump(mode="json"), weights), TrainingSeries.none(spec))


@cache
def _weights(version: int) -> Weights:
    if version not in VERSIONS:
        raise InputError(f"there is no pretrained version {version}, only {list(VERSIONS)}: upgrade Statecast")
    with files(__package__).joinpath(f"pretrained_{version}.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
