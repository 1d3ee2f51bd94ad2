"""The config's sections about messages: their topics and formats, and where Avro schemas are kept."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from statecast.config.values import ConfigPath, HttpUrl, Secret
from statecast_models.core.durations import Duration, EpochUnit, parse_duration
from statecast_models.core.settings import Section

MAX_LATE_STEPS = 1_000
# Paths that lead outside the message, and keys with a meaning of their own.
KEY, TOPIC, TIMESTAMP, MEMBER = "$key", "$topic", "$timestamp", "$name"
OUTSIDE, EVERY = "^", "*"


def topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in {".", ".."}:
        raise ValueError(f"{name!r} is not a topic name: use up to 249 letters, digits, '.', '_' and '-'")
    return name


def _topic_names(given: object) -> str | tuple[str, ...]:
    parts = given.split(",") if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
    if not parts or not all(type(part) in (str, int) for part in parts):
        raise ValueError("write a topic's name, or a list of names")
    names = tuple(dict.fromkeys(topic_name(str(part).strip()) for part in parts))
    return names if len(names) > 1 else names[0]


def path_keys(path: str) -> tuple[str, ...]:
    return tuple(key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path))


def is_path(path: str) -> bool:
    return all(path_keys(path)) and not re.search(r"^\$\.|\[(\d+|\*)\]", path) and path.isprintable()


def _path(path: str) -> str:
    if not is_path(path):
        raise ValueError(f"{path!r} is not a path: join keys with points, as in data.temp or channels.0")
    return path


def _time_format(pattern: str) -> str:
    moment = datetime(2026, 3, 14, tzinfo=UTC)
    with suppress(ValueError, re.error):
        if datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date():
            return pattern
    raise ValueError('write a pattern of strptime with a year, month and day, as in "%d/%m/%Y %H:%M:%S"')


def _several(given: object) -> object:
    """The environment has no lists, so commas serve too."""
    return [part.strip() for part in str(given).split(",")] if isinstance(given, str | int) else given


def _lateness(given: object) -> int | timedelta | None:
    if given is None:
        return None
    if not re.fullmatch(r"-?\d{1,18}", str(given).strip()):
        return parse_duration(given)
    if not 1 <= (steps := int(str(given))) <= MAX_LATE_STEPS:
        raise ValueError(f"write a duration, as in 10min, or from 1 to {MAX_LATE_STEPS} steps, or leave the key out")
    return steps


TopicName = Annotated[str, AfterValidator(topic_name)]
_Path = Annotated[str, AfterValidator(_path)]
_Paths = Annotated[tuple[_Path, ...], BeforeValidator(_several)]
_Patterns = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=1024)], ...], BeforeValidator(_several)]


class PathsConfig(Section):
    readings: _Path | None = Field(
        default=None, description="An array of readings inside the message, or with a last key `*` an object of them."
    )
    sensor: _Paths = Field(
        default=("sensor",),
        min_length=1,
        description="The sensor's name. Several paths give a name joined by `/`. If absent, the record's key.",
    )
    time: _Path = Field(default="time", description="The reading's time. If absent, the record's timestamp.")
    date: _Path | None = Field(default=None, description="The date, where `time` has only the time of day.")
    values: _Paths = Field(
        default=(), description="One or more numbers, or objects of numbers. Unless set, `value` or `values`."
    )
    field: _Path | None = Field(default=None, description="The field's name, where it stands beside a single value.")

    @model_validator(mode="after")
    def _a_field_names_one_value(self) -> Self:
        if self.field and len(self.values) > 1:
            raise ValueError("`field` names a single value, so give `values` one path")
        return self


class InputConfig(Section):
    topic: Annotated[str | tuple[str, ...], BeforeValidator(_topic_names)] = Field(
        default="readings",
        description="The topic of readings, or a list of them, none compacted. The worker waits until they exist.",
    )
    start: Literal["earliest", "latest"] = Field(
        default="earliest", description="Where a partition with no offset starts."
    )
    format: Literal["json", "influx", "telegraf", "senml", "connect", "avro"] = Field(
        default="json", description="How [readings](messages.md) are written."
    )
    paths: PathsConfig = PathsConfig()
    time_unit: EpochUnit = Field(
        default="auto", description="The unit of times that are numbers since the epoch. With `auto`, size tells it."
    )
    time_format: Annotated[str, Field(max_length=64), AfterValidator(_time_format)] | None = Field(
        default=None, description="For times that are not ISO 8601, a pattern of `strptime` such as `%d/%m/%Y %H:%M`."
    )
    measurements: _Patterns = Field(
        default=(),
        description="Read only these measurements, or in a format without any, these sensors. `*` matches any text.",
    )
    fields: _Patterns = Field(default=(), description="Read only these fields. `*` matches any text.")
    exclude_fields: _Patterns = Field(default=(), description="Leave out these fields. `*` matches any text.")
    tolerate_text: bool = Field(
        default=False,
        description="Read words such as `on` and `closed` as 1 and 0, and pass over any other value that is no number,"
        " which would make a dead letter.",
    )
    rekey: bool = Field(
        default=False, description="For a topic whose keys do not keep each sensor on one partition, or that has none."
    )
    lateness: Annotated[int | Duration | None, BeforeValidator(_lateness)] = Field(
        default=None,
        description="How long to wait for a reading that is out of order: a duration, or a number of steps.",
    )

    @property
    def topics(self) -> tuple[str, ...]:
        return (self.topic,) if isinstance(self.topic, str) else self.topic

    @property
    def is_plain_json(self) -> bool:
        """Whether readings are as `send` writes them."""
        return self.format == "json" and self.paths.model_dump() == PathsConfig().model_dump()

    @model_validator(mode="after")
    def _paths_fit_the_format(self) -> Self:
        if self.paths.model_fields_set and self.format not in ("json", "connect", "avro"):
            raise ValueError(f"the format {self.format} has a fixed layout: remove `paths`, and choose with `fields`")
        return self


class OutputConfig(Section):
    topic: TopicName = Field(default="forecasts", description="The topic of forecasts.")
    format: Literal["json", "avro", "influx"] = Field(
        default="json", description="How [forecasts](forecasts.md) are written."
    )
    dead_letter_topic: TopicName | None = Field(
        default=None, description="For messages that cannot be read. Unless set, the group's name and `-dead-letters`."
    )
    every: int = Field(
        default=1,
        ge=1,
        le=1_000_000,
        description="Publish one forecast in this many steps, for fast sensors: that of the first reading in each such"
        " span, counted from the epoch. Every reading is still absorbed.",
    )
    # A rebalance or a stop may have to wait this long.
    commit_interval: Duration = Field(
        default=timedelta(milliseconds=100),
        le=timedelta(seconds=5),
        description="Time between commits. A busy worker shortens it by the time that its last turn took, by half at"
        " most, so that a reading waits about this long for its commit.",
    )


class SchemaRegistryConfig(Section):
    url: HttpUrl = Field(description="The registry, which the `avro` formats need.")
    username: str | None = Field(default=None, pattern="^[^:]+$", description="For HTTP basic authentication.")
    password: Secret | None = Field(default=None, description="That user's password, or API secret.")
    ca_file: ConfigPath | None = Field(
        default=None, description="PEM certificates to trust for `https`, in place of the public authorities."
    )
    cert_file: ConfigPath | None = Field(default=None, description="This client's PEM certificate, for mutual TLS.")
    key_file: ConfigPath | None = Field(default=None, description="Its private key, unless `cert_file` holds that too.")
    key_password: Secret | None = Field(default=None, description="The key's password, if it is encrypted.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give both `username` and `password`, or neither")
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its `cert_file`")
        if (self.ca_file or self.cert_file) and not self.url.startswith("https:"):
            raise ValueError("certificates need a `url` that begins with https")
        return self
