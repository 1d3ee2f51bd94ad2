"""The settings of `train`. Each has a default that suits most sensors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from statecast_models.core import spec
from statecast_models.core.activations import Activation
from statecast_models.core.durations import Duration
from statecast_models.core.settings import Section, explained, read_yaml

SHAPE = frozenset({"layers", "units", "peepholes", "activation", "recurrent_activation"})


class Recipe(Section):
    step: Duration | None = None  # None: inferred from the data
    timezone: spec.Timezone = "UTC"
    aggregate: spec.Aggregate | None = None
    seasons: spec.Seasons | None = None  # None: the usual ones for the step
    counters: spec.Counters = ()
    bounds: dict[str, spec.Bounds] = Field(default_factory=dict)

    holidays: spec.Holidays | None = spec.unwritten_at(None)
    inputs: spec.Inputs = spec.unwritten_at(())

    horizon: spec.Reach = 24
    quantiles: spec.Quantiles = (0.1, 0.9)

    start: Literal["pretrained", "scratch"] | None = None  # None: pretrained, unless a key of `SHAPE` is set
    layers: spec.Layers = 1
    units: spec.Units = 64
    peepholes: bool = False
    activation: Activation = "tanh"
    recurrent_activation: Activation = "sigmoid"

    updates: int | None = Field(None, ge=1, le=100_000)  # None: by the amount of data
    learning_rate: float = Field(3e-3, gt=0, le=1)  # lower by default from the pretrained network
    dropout: float = Field(0.1, ge=0, lt=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _leaves_the_pretrained_shape(self) -> Self:
        if self.start == "pretrained" and (keys := self.model_fields_set & SHAPE):
            raise ValueError(f"the pretrained network has its own {min(keys)}: leave that out, or set `start: scratch`")
        return self

    @property
    def named_fields(self) -> frozenset[str]:
        return frozenset({*self.counters, *self.bounds})


def load_recipe(
    source: Path | dict[str, Any] | None, overrides: Mapping[str, object], inherited: dict[str, Any] | None = None
) -> Recipe:
    """The settings of a file or a dict, over the `inherited` ones and under those of `overrides` that are not None."""
    settings = (inherited or {}) | (read_yaml(source) if isinstance(source, Path) else source or {})
    with explained(source if isinstance(source, Path) else "recipe"):
        Recipe.model_validate(settings)
    with explained("options"):
        return Recipe.model_validate(settings | {key: value for key, value in overrides.items() if value is not None})
