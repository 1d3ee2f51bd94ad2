"""A trained model in memory."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statecast_models.arrays import Floats
from statecast_models.readings import Series
from statecast_models.spec import Spec
from statecast_models.states import States
from statecast_models.weights import Weights


@dataclass(frozen=True)
class TrainingSeries:
    """What a model remembers of the series that it was trained on."""

    series: list[Series]
    states: States  # after the last reading that training saw
    deviations: Floats  # the standard deviation of each in the training range; NaN if it had no step there

    @staticmethod
    def none(spec: Spec) -> "TrainingSeries":
        return TrainingSeries([], States.blank(spec, 0), np.zeros(0))

    @cached_property
    def index(self) -> dict[Series, int]:
        return {series: i for i, series in enumerate(self.series)}


@dataclass(frozen=True)
class Probe:
    """Readings on consecutive steps from the epoch, and the last forecast that they must give."""

    readings: Floats
    expected: Floats  # [levels, horizon]


@dataclass(frozen=True)
class Model:
    spec: Spec
    weights: Weights
    fingerprint: str  # names the model in its forecasts, and tells whose LSTM state a checkpoint holds
    trained: TrainingSeries
    probe: Probe | None = None  # None only while training
    trained_until: int | None = None  # where the training range ended, if at one time for all series
    seen_until: int | None = None  # the last reading that training or validation saw

    @property
    def sensors(self) -> frozenset[str]:
        return frozenset(series.sensor for series in self.trained.series)

    @property
    def fields(self) -> frozenset[str]:
        return frozenset(series.field for series in self.trained.series)


def fingerprint(spec: dict[str, Any], weights: Weights) -> str:
    """`spec` is as the manifest has it, so that a key added to `Spec` leaves old fingerprints as they are."""
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].astype("<f4").tobytes())
    return digest.hexdigest()[:8]
