"""The sections `model` and `models`: a folder, or else the pretrained network with its settings."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from statecast.config.messages import InputConfig, PathsConfig, TopicName
from statecast.config.selector import Selector
from statecast.config.values import ConfigPath
from statecast_models.core import spec
from statecast_models.core.durations import Duration, EpochUnit, format_duration
from statecast_models.core.known import MAX_INPUTS
from statecast_models.core.settings import Section

MAX_ENTRIES = 100
_RECIPE = ("step", "horizon", "quantiles", "timezone", "aggregate", "seasons", "counters", "bounds", "holidays")
_INHERITED = {"pretrained", "timezone"}  # by an entry of `models`, from `model`
_Name = Annotated[str, Field(min_length=1, max_length=1024)]


def _listed(given: object) -> object:
    """An environment variable holds a list as text with commas."""
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given


def _from_json(given: object, advice: str) -> object:
    try:
        return json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        raise ValueError(advice) from None


def _mapped(given: object) -> object:
    return _from_json(given, 'write each field with its lowest and highest value, as in {"level": [0, 100]}')


def _no_flag(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("write a version, such as 1, or leave the key out for the latest")
    return given


def _no_switch(given: object) -> object:
    if isinstance(given, bool):  # which is also what YAML makes of Norway's letters
        raise ValueError('write a country\'s two letters in quotes, such as "NO", or leave the key out for none')
    return given


def _input_list(given: object) -> object:
    advice = "write a list of fields, as in [price, {sensor: weather, field: temp}]"
    inputs = _from_json(given, advice) if str(given).startswith("[") else _listed(given)
    if not isinstance(inputs, list | tuple):
        raise ValueError(advice)
    if len(inputs) > MAX_INPUTS:
        raise ValueError(f"a series takes at most {MAX_INPUTS} inputs, not {len(inputs)}: keep those that matter most")
    return [{"field": one} if type(one) in (str, int) else one for one in inputs]


def _entry_list(given: object) -> object:
    advice = 'write a list of entries, as in [{sensors: "tank-*", step: 15min}], or JSON in the environment'
    entries = _from_json(given, advice)
    if not isinstance(entries, list | tuple):
        raise ValueError(advice)
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"write at most {MAX_ENTRIES} entries, not {len(entries)}: one may list many sensors")
    return entries


class InputRef(Section):
    """Where the values of an input that is known ahead come from."""

    field: _Name = Field(description="The field that holds the input. Alone, it may stand for the whole item.")
    sensor: _Name | None = Field(default=None, description="The sensor that reports it. Unless set, the series' own.")
    called: _Name | None = Field(
        default=None, alias="name", description="What the model and its forecasts call it. Unless set, `field`."
    )
    topic: TopicName | None = Field(default=None, description="Unless set, it comes with the readings.")
    format: Literal["json", "influx", "telegraf", "senml", "connect", "avro"] | None = Field(
        default=None, description="Of that topic. Unless set, the format, paths and time unit of `input`."
    )
    paths: PathsConfig | None = Field(default=None, description="Of that topic, as `input.paths`.")
    time_unit: EpochUnit | None = Field(default=None, description="Of that topic, as `input.time_unit`.")

    @property
    def name(self) -> str:
        return self.called or self.field

    def source(self, readings: InputConfig) -> InputConfig:
        """How to read the topic that it comes on."""
        if self.topic is None or self.topic in readings.topics:
            return readings
        layout = {"format", "paths", "time_unit"}
        usual = {} if self.format else readings.model_dump(include={*layout, "time_format"}, exclude_unset=True)
        own = self.model_dump(include=layout, exclude_unset=True, exclude_none=True)
        return InputConfig(topic=self.topic, **usual | own)

    @model_validator(mode="after")
    def _a_layout_has_its_topic(self) -> Self:
        if not self.topic and (keys := [key for key in ("format", "paths", "time_unit") if getattr(self, key)]):
            raise ValueError(f"{keys[0]} is for an input on a topic of its own: name the topic, or remove {keys[0]}")
        return self


class ModelSettings(Section):
    """What `model` and an entry of `models` both take."""

    path: ConfigPath | None = Field(
        default=None,
        description="The model's folder. Unless set, the pretrained network, to which the keys from `pretrained` to"
        " `holidays` apply.",
    )
    pretrained: Annotated[int | None, BeforeValidator(_no_flag)] = Field(
        default=None, ge=1, description="The version of the weights. Unless set, the latest that is installed."
    )
    step: Duration | None = Field(
        default=None, description="From 100ms to 7d. Unless set, each series' own, from its first five readings."
    )
    horizon: spec.Reach = Field(
        default=24, description="How far to forecast: 1 to 1,024 steps, or a duration, rounded up to whole steps."
    )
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
    holidays: Annotated[spec.Holidays | None, BeforeValidator(_no_switch)] = Field(
        default=None, description="The public holidays of a country or a part of one, such as `DE` or `AU-VIC`."
    )
    hold: Duration | None = Field(
        default=None,
        description="For sensors that report only on change: how long the last value stands. Needs `step` or `path`.",
    )
    inputs: Annotated[tuple[InputRef, ...], BeforeValidator(_input_list)] = Field(
        default=(),
        description=f"Up to {MAX_INPUTS} fields that are known ahead, and are not forecast. Beside `path`, where that"
        " model's inputs come from.",
    )

    @property
    def recipe(self) -> dict[str, Any]:
        """The keys that need no training, as `shipped.pretrained` takes them."""
        return {key: getattr(self, key) for key in _RECIPE} | {"inputs": tuple(i.name for i in self.inputs) or None}

    def sources_of(self, names: tuple[str, ...]) -> tuple[InputRef, ...]:
        """Where each of a model's inputs comes from: the series' own sensor, unless `inputs` says otherwise."""
        given = {one.name: one for one in self.inputs}
        return tuple(given.get(name) or InputRef(field=name) for name in names)

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if "path" in self.model_fields_set and self.path is None:  # as a template leaves it, for want of a value
            raise ValueError("path is empty: name a model's folder, or leave the key out for the pretrained network")
        if self.path and (others := sorted(self.model_fields_set & {"pretrained", *_RECIPE})):
            raise ValueError(
                f"{others[0]} is for the pretrained network, and the model at path has its own: remove one of the two"
            )
        try:
            spec.OpenGrid(**{key: getattr(self, key) for key in spec.OpenGrid.model_fields})
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if self.step:
            spec.steps_of(self.horizon, self.step)
        return self

    @model_validator(mode="after")
    def _holds_for_steps(self) -> Self:
        if self.hold and not self.step and not self.path:
            raise ValueError("hold needs a step to repeat the last value at: set step too, such as 5min")
        if self.hold and self.aggregate:
            raise ValueError("a held step takes its last change, so hold cannot go with aggregate: remove one of them")
        if self.hold and self.step and self.hold < self.step:
            raise ValueError(f"hold must last a step or more, so write {format_duration(self.step)} at least")
        return self

    @model_validator(mode="after")
    def _inputs_are_no_targets(self) -> Self:
        names = [one.name for one in self.inputs]
        for one in self.inputs:
            if names.count(one.name) > 1:
                raise ValueError(f"two inputs are called {one.name!r}: remove one, or give it another `name`")
            if self.forecasts(one):
                raise ValueError(
                    f"{one.field!r} is forecast here, so it cannot be its own input: remove one of the two"
                )
        return self

    def forecasts(self, source: InputRef) -> bool:
        """Whether these settings name it as a series to forecast."""
        return not source.sensor and source.field in (*self.counters, *self.bounds)


class ModelConfig(ModelSettings):
    device: Literal["auto", "cpu", "gpu"] = Field(
        default="auto", description="For every model of the worker. `gpu` without one is an error."
    )


class ModelEntry(ModelSettings, Selector):
    def under(self, model: ModelConfig) -> "ModelEntry":
        """With the time zone and the version that `model` sets, where it has none of its own."""
        keys = set() if self.path else (_INHERITED & model.model_fields_set) - self.model_fields_set
        return self.model_copy(update={key: getattr(model, key) for key in keys}) if keys else self

    def forecasts(self, source: InputRef) -> bool:
        if source.sensor:
            return self.sensors == (source.sensor,) and source.field in self.fields
        return source.field in self.fields or super().forecasts(source)


Entries = Annotated[tuple[ModelEntry, ...], BeforeValidator(_entry_list)]


def refuse_shadowed(entries: Entries) -> None:
    for place, entry in enumerate(entries):
        for before, earlier in enumerate(entries[:place]):
            if earlier.covers(entry):
                raise ValueError(
                    f"models.{place} can never match, because models.{before} takes all of its series first:"
                    " put the narrower entry above the wider one"
                )
