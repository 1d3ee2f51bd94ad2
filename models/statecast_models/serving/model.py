"""A model in memory."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Weights
from statecast_models.core.errors import InputError
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.readings import Series
from statecast_models.core.spec import Foresight
from statecast_models.kinds import AnySpec, kind_of
from statecast_models.kinds.interface import Kind
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series.states import States


@dataclass(frozen=True)
class TrainingSeries:
    """What a model remembers of the series that it was trained on."""

    series: list[Series]
    states: States  # after the last reading that training saw
    deviations: Floats  # the standard deviation of each in the training range; NaN if it had no step there

    @staticmethod
    def none(spec: AnySpec) -> "TrainingSeries":
        return TrainingSeries([], States.blank(kind_of(spec).layouts, 0), np.zeros(0))

    @cached_property
    def index(self) -> dict[Series, int]:
        return {series: i for i, series in enumerate(self.series)}

    def find(self, series: Sequence[Series]) -> Ints:
        """The place of each, or else of a state that was saved for its whole sensor, or -1."""
        index = self.index
        return np.array([index.get(one, index.get(Series(one.sensor, WHOLE_SENSOR), -1)) for one in series], np.int64)


@dataclass(frozen=True)
class Probe:
    """Readings on consecutive steps from the epoch, and the last forecast that they must give."""

    readings: Floats  # [steps], or [steps, width]
    expected: Floats  # [levels, horizon], for one target after another. NaN where any value will do

    def matches(self, forecast: Floats) -> bool:
        close = np.isclose(forecast, self.expected, 1e-3, 1e-3 * max(self.readings.std(axis=0).max(), 1))
        return bool(close.any() and (close | np.isnan(self.expected)).all())


@dataclass(frozen=True)
class Model:
    spec: AnySpec
    weights: Weights
    fingerprint: str  # names the model in its forecasts, and tells whose LSTM state a checkpoint holds
    trained: TrainingSeries
    probe: Probe | None = None  # None only while training
    trained_until: int | None = None  # where the training range ended, if at one time for all series
    seen_until: int | None = None  # the last reading that training or validation saw

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.spec)

    @property
    def inputs(self) -> tuple[str, ...]:
        """In the order of `Known`'s columns."""
        return self.spec.inputs if isinstance(self.spec, Foresight) else ()

    def check_inputs(self, named: Sequence[str] | None) -> None:
        """Naming a model's inputs again does no harm."""
        if named is not None and set(named) != set(self.inputs):
            own = f"the inputs {', '.join(self.inputs)}" if self.inputs else "no inputs"
            raise InputError(f"this model has {own}, and cannot take others: train one with them, or use `pretrained`")

    @property
    def sensors(self) -> frozenset[str]:
        return frozenset(series.sensor for series in self.trained.series)

    @property
    def fields(self) -> frozenset[str]:
        spec = self.spec
        saved = {series.field for series in self.trained.series} - {WHOLE_SENSOR}
        named = (*spec.grid.counters, *spec.bounds) if isinstance(spec, PretrainedSpec) else ()
        return frozenset((*saved, *named, *spec.wiring.fields, *spec.wiring.targets))

    def has_state(self, series: Sequence[Series]) -> Flags:
        """Whether the folder holds the state that takes each one's readings."""
        return self.trained.find([self.spec.wiring.holder(*one) for one in series]) >= 0


def fingerprint(spec: dict[str, Any], weights: Weights) -> str:
    """`spec` is as the manifest has it, so that a key added to `Spec` leaves old fingerprints as they are."""
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].astype("<f4").tobytes())
    return digest.hexdigest()[:8]
