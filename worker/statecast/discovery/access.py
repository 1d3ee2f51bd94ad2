"""How to reach the cluster: taken from flags, a config or the environment, and handed on with no secret in it."""

import os
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from statecast.config import Config, KafkaConfig, config_from
from statecast.config.messages import SchemaRegistryConfig
from statecast.config.values import Secret
from statecast_models.core.durations import format_duration
from statecast_models.core.settings import explained, read_yaml


@dataclass
class Access:
    """The sections `kafka` and `schema_registry` of a new config at `out`."""

    out: Path
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)  # that hold secrets, and must be set for a worker too
    files: dict[Path, Secret] = field(default_factory=dict)  # to be written, for secrets that stood in a config


def base_config(path: Path | None, servers: str | None, registry: str | None) -> Config:
    """Here a flag outranks the environment."""
    content = read_yaml(path) if path else {}
    with explained("--bootstrap-server"):
        address = {"bootstrap_servers": KafkaConfig(bootstrap_servers=servers).bootstrap_servers} if servers else {}
    with explained("--schema-registry"):
        url = {"url": SchemaRegistryConfig(url=registry).url} if registry else {}
    if url and type(section := content.get("schema_registry", {})) is dict:
        content["schema_registry"] = section | url  # a login to it would not load without
    config = config_from(content, path or "the environment", path.parent if path else Path())
    kafka, schemas = config.kafka.model_copy(update=address), config.schema_registry
    return config.model_copy(update={"kafka": kafka, "schema_registry": schemas and schemas.model_copy(update=url)})


def access_of(config: Config, out: Path, needs_registry: bool) -> Access:
    access = Access(out)
    kafka = _plain(config.kafka, ("kafka",), access)
    kafka.pop("instance_id", None)  # it is one process's
    access.sections["kafka"] = {"bootstrap_servers": config.kafka.bootstrap_servers} | kafka
    if needs_registry and config.schema_registry:
        access.sections["schema_registry"] = _plain(config.schema_registry, ("schema_registry",), access)
    return access


def _plain(section: BaseModel, place: tuple[str, ...], access: Access) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, value in section:
        if key not in section.model_fields_set or value is None:
            continue
        if isinstance(value, BaseModel):
            keys[key] = _plain(value, (*place, key), access)
        elif isinstance(value, Secret):
            keys |= _reference(value, (*place, key), access)
        elif isinstance(value, Path):
            keys[key] = str(value.absolute())
        else:
            keys[key] = format_duration(value) if isinstance(value, timedelta) else value
    return keys


def _reference(secret: Secret, place: tuple[str, ...], access: Access) -> dict[str, dict[str, str]]:
    variable = "STATECAST_" + "__".join(place).upper()
    if isinstance(secret.source, Path):
        return {place[-1]: {"file": str(secret.source.absolute())}}
    if variable in map(str.upper, os.environ):
        access.variables.append(variable)
        return {}
    file = access.out.with_name(f"{access.out.stem}.{'-'.join(place)}.secret")
    access.files[file] = secret
    return {place[-1]: {"file": file.name}}
