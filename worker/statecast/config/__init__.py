"""The worker's settings: a YAML file, overridden by `STATECAST_SECTION__KEY` variables."""

import os
import re
import socket
import uuid
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from statecast.config.messages import InputConfig, OutputConfig, SchemaRegistryConfig, TopicName, topic_name
from statecast.config.model import Entries, InputRef, ModelConfig, ModelSettings, refuse_shadowed
from statecast.config.security import SaslConfig, SecurityProtocol, TlsConfig
from statecast.config.serve import ServeConfig
from statecast.config.values import Secret, paths_relative_to
from statecast.config.watches import Watches
from statecast_models.core.durations import Duration
from statecast_models.core.errors import InputError
from statecast_models.core.settings import Section, explained, read_yaml

_PREFIX = "STATECAST_"
_EVENT_HUBS = re.compile(r"\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)\b", re.IGNORECASE)


def _addresses(servers: object) -> str:
    parts = servers if isinstance(servers, list) else str(servers).split(",")
    addresses = [str(part).strip() for part in parts]
    matches = [re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", address) for address in addresses]
    if not matches or not all(match and int(match[1] or 0) < 65536 for match in matches):
        raise ValueError("write host:port, with commas between several and no protocol in front")
    return ",".join(addresses)


def _sensor_names(given: object) -> tuple[str, ...]:
    """Text is not split, because a sensor that is named by tags has commas in its name."""
    names = given if isinstance(given, list | tuple) else [given]
    if not all(type(name) in (str, int) for name in names):
        raise ValueError('write a list of sensors\' names, such as [tank-1, "pump-*"]')
    return tuple(map(str, names))


def _printable(name: str) -> str:
    if not name.isprintable() or name != name.strip() or name == "*":
        raise ValueError("an ACL could not name this: leave out control characters, outer spaces and a lone *")
    return name


class KafkaConfig(Section):
    bootstrap_servers: Annotated[str, BeforeValidator(_addresses)] = Field(
        default="127.0.0.1:9092", description="`host:port`, or several."
    )
    group_id: Annotated[str, AfterValidator(_printable)] = Field(
        default="statecast", min_length=1, max_length=200, description="The consumer group."
    )
    client: Literal["kafka-python", "librdkafka"] = Field(
        default="kafka-python", description="`librdkafka` needs the extra of that name. See [clients](kafka-client.md)."
    )
    instance_id: Annotated[str, AfterValidator(_printable)] = Field(
        default_factory=lambda: f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}",
        min_length=1,
        max_length=300,
        description="Unless set, unique to the process. With a StatefulSet pod's name, a restarted pod aborts its dead"
        " transaction at once.",
    )
    session_timeout: Duration = Field(
        default=timedelta(seconds=10), description="How long a silent worker keeps its partitions."
    )
    transaction_timeout: Duration = Field(
        default=timedelta(seconds=10), description="How long a dead worker's transaction can hold up readers."
    )
    request_timeout: Duration | None = Field(
        default=None,
        ge=timedelta(seconds=1),
        le=timedelta(minutes=5),
        description="How long a broker may be silent on a request before it is asked again. Unless set, 5 s, or 30 s"
        " for Azure Event Hubs.",
    )
    security_protocol: SecurityProtocol | None = Field(
        default=None,
        description="Unless set, `SASL_SSL` with a `sasl` section, else `SSL` with a `tls` section, else `PLAINTEXT`."
        " See [security](security.md).",
    )
    tls: TlsConfig | None = None
    sasl: SaslConfig | None = None

    @property
    def protocol(self) -> str:
        """A login goes unencrypted only where that is asked for by name."""
        return self.security_protocol or ("SASL_SSL" if self.sasl else "SSL" if self.tls else "PLAINTEXT")

    @property
    def request_seconds(self) -> float:
        """Event Hubs may take 20 s over a request. Elsewhere, a short wait leaves a frozen broker sooner."""
        if self.request_timeout:
            return self.request_timeout.total_seconds()
        return 30.0 if _EVENT_HUBS.search(self.bootstrap_servers) else 5.0

    @property
    def patience(self) -> float:
        """Seconds that one call may wait for the cluster."""
        return max(self.transaction_timeout.total_seconds() + 2, self.request_seconds, 5)

    @model_validator(mode="after")
    def _protocol_fits(self) -> Self:
        if self.protocol.startswith("SASL") and not self.sasl:
            raise ValueError(f"security_protocol {self.protocol} needs kafka.sasl.mechanism and a login")
        for name, is_used in (("sasl", self.protocol.startswith("SASL")), ("tls", self.protocol.endswith("SSL"))):
            if getattr(self, name) and not is_used:
                raise ValueError(f"security_protocol {self.protocol} would ignore kafka.{name}: remove one of the two")
        return self


class CheckpointConfig(Section):
    topic: TopicName | None = Field(
        default=None,
        description="The [state topic](guarantees.md#the-state-topic), which serves one group. Unless set, the group"
        " and `-state`.",
    )
    interval: Duration = Field(
        default=timedelta(seconds=60), description="How long absorbed input may wait before a sweep begins."
    )
    max_replay_offsets: int = Field(
        default=1_000_000,
        ge=1,
        description="Offsets on one partition that begin a sweep sooner, which bounds a replay.",
    )


class LimitsConfig(Section):
    max_series: int = Field(
        default=1_000_000,
        ge=1,
        description="Per worker. Beyond it a message with a new series is a dead letter, `series_limit`, and its known"
        " fields are still forecast. Restored series are never refused.",
    )
    series_expiry: Duration = Field(
        default=timedelta(days=30),
        description="A series with no reading for this long is forgotten. Its partition's backlog is read first,"
        " and no message's timestamp counts.",
    )
    stall_after: Duration = Field(
        default=timedelta(seconds=30),
        description="How long waiting input may stand still, as behind a producer's open transaction, before the worker"
        " reports a stall and is not ready. Set it above the producers' longest transaction.",
    )
    max_output_bytes: int = Field(
        default=64 << 20,
        ge=1 << 20,
        description="A message whose forecasts would take more, by an estimate from its names and the model, is a dead"
        " letter, `too_much_output`.",
    )
    max_message_bytes: int = Field(default=262_144, ge=64, description="A larger one is a dead letter, `too_large`.")
    max_fields: int = Field(default=1_000, ge=1, description="A message with more is a dead letter, `too_many_fields`.")
    max_depth: int = Field(
        default=16, ge=2, le=200, description="A message that nests deeper is a dead letter, `too_deep`."
    )


class MetricsConfig(Section):
    host: str = Field(
        default="127.0.0.1", description="Where `/metrics` and the probes listen. `0.0.0.0` in a container."
    )
    port: int = Field(default=9464, ge=0, le=65535, description="0 takes a free one, and logs it.")
    sensors: Annotated[tuple[str, ...], BeforeValidator(_sensor_names)] = Field(
        default=(),
        max_length=1_000,
        description="Sensors whose forecasts are [exposed as gauges](monitoring.md#forecasts-as-gauges). `*` in a name"
        " stands for any text.",
    )
    max_series: int = Field(
        default=100, ge=1, le=10_000, description="How many of those sensors' series one worker exposes."
    )


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        enable_decoding=False,
        hide_input_in_errors=True,
    )

    model: ModelConfig = ModelConfig()
    models: Entries = Field(
        default=(),
        description="Up to 100 entries, each with `sensors`, `fields` and any key of `model` but `device`. The first"
        " that matches takes a series, and `model` takes the rest.",
    )
    kafka: KafkaConfig = Field(default_factory=KafkaConfig)
    input: InputConfig = InputConfig()
    output: OutputConfig = OutputConfig()
    schema_registry: SchemaRegistryConfig | None = None
    checkpoint: CheckpointConfig = CheckpointConfig()
    limits: LimitsConfig = LimitsConfig()
    metrics: MetricsConfig = MetricsConfig()
    serve: ServeConfig = ServeConfig()
    watches: Watches = Field(default=(), description="Up to 200 [watches](serve.md#watches).")

    @property
    def entries(self) -> tuple[ModelSettings, ...]:
        """Those of `models`, and then `model`."""
        return *(entry.under(self.model) for entry in self.models), self.model

    def entry_of(self, sensor: str, field: str) -> int:
        """The place in `entries` of the one that takes this series."""
        return next((place for place, one in enumerate(self.models) if one.takes(sensor, field)), len(self.models))

    def as_input(self, sensor: str, field: str, names: Sequence[tuple[str, ...]] = ()) -> tuple[int, InputRef] | None:
        """The place of the first entry that takes this series as an input, and how it names it.

        `names` has the inputs of each entry's model, which a folder may have without the config saying so.
        """
        taker = self.entry_of(sensor, field)
        for place, entry in enumerate(self.entries):
            is_own = place == taker or (place < taker and self.models[place].takes_sensor(sensor))
            for one in entry.sources_of(names[place]) if names else entry.inputs:
                if one.field == field and (one.sensor == sensor if one.sensor else is_own):
                    return place, one
        return None

    def entry_name(self, place: int) -> str:
        return f"models.{place}" if place < len(self.models) else "model"

    @property
    def state_topic(self) -> str:
        return self.checkpoint.topic or f"{self.kafka.group_id}-state"

    @property
    def dead_letter_topic(self) -> str:
        return self.output.dead_letter_topic or f"{self.kafka.group_id}-dead-letters"

    @property
    def latest_topic(self) -> str:
        return self.serve.latest_topic or re.sub(r"[^A-Za-z0-9._-]", "_", self.kafka.group_id) + "-latest"

    @model_validator(mode="after")
    def _avro_has_a_registry(self) -> Self:
        if "avro" in (self.input.format, self.output.format) and self.schema_registry is None:
            raise ValueError("the format avro needs schema_registry.url")
        return self

    @model_validator(mode="after")
    def _entries_can_be_served(self) -> Self:
        refuse_shadowed(self.models)
        written = self.output.topic, self.state_topic, self.dead_letter_topic
        for place, entry in enumerate(self.entries):
            for one in entry.inputs:
                where = f"{self.entry_name(place)}: the input {one.name!r}"
                try:
                    source = one.source(self.input)
                except ValidationError as error:
                    raise ValueError(f"{where}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
                if one.topic in written:
                    raise ValueError(f"{where} cannot come on {one.topic}, which the worker writes: name another topic")
                if source is self.input and (one.format or one.paths or one.time_unit):
                    raise ValueError(f"{where} comes with the readings, so `input` says how it is read: remove its own")
                if source.format == "avro" and source is not self.input and self.schema_registry is None:
                    raise ValueError(f"{where}: the format avro needs schema_registry.url")
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        topics = [*self.input.topics, self.output.topic, self.state_topic, self.dead_letter_topic]
        if len({topic_name(topic) for topic in topics}) < len(topics):
            raise ValueError(f"the input, output, state and dead-letter topics must differ, but are {topics}")
        if self.latest_topic in topics:
            raise ValueError(f"the topic {self.latest_topic} would have two uses: name another in serve.latest_topic")
        return self

    @model_validator(mode="after")
    def _silence_comes_before_expiry(self) -> Self:
        for watch in self.watches:
            if watch.silent_for and watch.silent_for >= self.limits.series_expiry:
                raise ValueError(
                    f"the watch {watch.name!r} could never fire, since a silent series is forgotten first:"
                    " lower its silent_for, or raise limits.series_expiry"
                )
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_config(path: Path) -> Config:
    return config_from(read_yaml(path), path, path.parent)


def config_from(content: dict[str, Any], source: object, folder: Path) -> Config:
    """`source` names it in an error, and its paths start at `folder`."""
    _refuse_unknown_variables()
    if unknown := content.keys() - Config.model_fields.keys():
        raise InputError(f"{source}: {min(unknown)}: unknown key; expected {', '.join(Config.model_fields)}")
    try:
        with explained(source), paths_relative_to(folder):
            return Config(**content)
    except SettingsError as error:
        raise InputError(str(error)) from None


def config_keys(section: type[BaseModel] = Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every key that holds a value, by its dotted name, through sections at any depth. A list of sections is one."""
    for name, field in section.model_fields.items():
        nested = [kind for kind in _kinds(field) if isinstance(kind, type) and issubclass(kind, BaseModel)]
        if nested and get_origin(field.annotation) is not tuple:
            yield from config_keys(nested[0], f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", field


def _kinds(field: FieldInfo) -> tuple[object, ...]:
    return field.annotation, *get_args(field.annotation)


def _refuse_unknown_variables() -> None:
    """Only names with `__` are ours to judge: Kubernetes injects `STATECAST_PORT` and the like."""
    keys = {_PREFIX + key.replace(".", "__").upper(): field for key, field in config_keys()}
    files = {f"{name}__FILE" for name, field in keys.items() if Secret in _kinds(field)}
    given = {name.upper() for name in os.environ}
    for name in os.environ:
        variable = name.upper()
        if variable in files and variable.removesuffix("__FILE") in given:
            raise InputError(f"both {name} and {variable.removesuffix('__FILE')} are set: unset one")
        if variable.startswith(_PREFIX) and "__" in variable and variable not in keys and variable not in files:
            raise InputError(f"the environment variable {name} matches no config key: correct or unset it")
