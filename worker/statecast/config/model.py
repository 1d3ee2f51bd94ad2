"""The section `model`: a folder, or else the pretrained network with its settings."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from statecast.config.values import ConfigPath
from statecast_models.core import spec
from statecast_models.core.durations import Duration
from statecast_models.core.settings import Section


def _listed(given: object) -> object:
    """An environment variable holds a list as text with commas."""
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given


def _mapped(given: object) -> object:
    try:
        return json.loads(given) if isinstance(given, str) else given
    except ValueError:
        raise ValueError('write each field with its lowest and highest value, as in {"level": [0, 100]}') from None


def _no_flag(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("write a version, such as 1, or leave the key out for the latest")
    return given


class ModelConfig(Section):
    path: ConfigPath | None = Field(
        default=None,
        description="The model's folder. Unless set, the pretrained network, to which the keys after `device` apply.",
    )
    device: Literal["auto", "cpu", "gpu"] = Field(default="auto", description="`gpu` without one is an error.")
    pretrained: Annotated[int | None, BeforeValidator(_no_flag)] = Field(
        default=None, ge=1, description="The version of the weights. Unless set, the latest that is installed."
    )
    step: Duration | None = Field(
        default=None, description="From 100ms to 7d. Unless set, each series' own, from its first five readings."
    )
    horizon: int = Field(default=24, ge=1, le=1024, description="Steps to forecast.")
    quantiles: Annotated[spec.Quantiles, BeforeValidator(_listed)] = Field(
        default=(0.1, 0.9), description="Beside the median."
    )
    timezone: spec.Timezone = Field(default="UTC", description="Of the seasons, and of times without an offset.")
    aggregate: spec.Aggregate | None = Field(default=None, description="Of the readings in each step. Needs `step`.")
    seasons: Annotated[spec.Seasons | None, BeforeValidator(_listed)] = Field(
        default=None,
        description="Each series takes the two shortest that span two of its steps. Unless set, a day, a week and a"
        " year.",
    )
    counters: Annotated[spec.Counters, BeforeValidator(_listed)] = Field(
        default=(), description="Fields that only count up. Their rate per second is forecast."
    )
    bounds: Annotated[dict[str, spec.Bounds], BeforeValidator(_mapped)] = Field(
        default_factory=dict, description="The lowest and highest forecast of a field, as in `{level: [0, null]}`."
    )

    @property
    def recipe(self) -> dict[str, Any]:
        """The keys that need no training."""
        return {key: value for key, value in self if key not in ("path", "device", "pretrained")}

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if "path" in self.model_fields_set and self.path is None:  # as a template leaves it, for want of a value
            raise ValueError("path is empty: name a model's folder, or leave the key out for the pretrained network")
        if self.path and (others := sorted(self.model_fields_set - {"path", "device"})):
            raise ValueError(
                f"{others[0]} is for the pretrained network, and the model at path has its own: remove one of the two"
            )
        try:
            spec.OpenGrid(**{key: getattr(self, key) for key in spec.OpenGrid.model_fields})
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self
