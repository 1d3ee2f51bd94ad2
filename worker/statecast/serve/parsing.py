"""The output topic's records as columns, in whichever format the config names."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from statecast.config import Config
from statecast.formats import forecasts_as_json
from statecast.formats.input.decoded import Unreadable
from statecast.serve.avro_columns import PREFIX, avro_columns
from statecast.serve.columns import Columns
from statecast.serve.json_columns import json_columns

if TYPE_CHECKING:
    from statecast.formats.registry import Registry

_MAX_SCHEMAS, _MAX_DEPTH = 1_000, 8


class Parser:
    """Avro that a worker wrote is kept as it is, and all else as JSON. Only `parse` may ask the schema registry."""

    def __init__(self, config: Config) -> None:
        self._format, self._subject = config.output.format, f"{config.output.topic}-value"
        self._as_json = forecasts_as_json(config)
        self._ours: dict[bytes, bool] = {}  # by prefix: whether the schema has `reading`
        self._others: set[bytes] = set()
        self._registry: Registry | None = None
        if self._format == "avro" and config.schema_registry:
            from statecast.formats import registry

            self._registry = registry.Registry(config.schema_registry)

    def parse(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> Columns:
        """A row for each record, with no curves if it is not a forecast. Raises `Unavailable` or `Refused`."""
        if self._format == "json":
            return json_columns(values)
        if self._registry:
            for prefix in {value[:PREFIX] for value in values} - self._ours.keys() - self._others:
                self._learn(self._registry, prefix)
            if (columns := self._avro(values)).facts["curves"].all():
                return columns
            places = np.flatnonzero(columns.facts["curves"] == 0).tolist()
            return columns.patched(places, json_columns([self._converted(keys[i], values[i]) for i in places]))
        return json_columns(list(map(self._converted, keys, values)))

    def again(self, messages: Sequence[bytes]) -> Columns:
        """Of messages that `parse` gave."""
        places = [i for i, message in enumerate(messages) if message[0]]
        if len(places) == len(messages):
            return json_columns(messages)
        return self._avro(messages).patched(places, json_columns([messages[i] for i in places]))

    def as_json(self, message: bytes) -> str:
        """Of a message that `parse` gave."""
        return (message if message[0] else self._converted(None, message) or b"{}").decode(errors="replace")

    def _avro(self, values: Sequence[bytes]) -> Columns:
        kinds = [self._ours.get(value[:PREFIX]) for value in values]
        columns = avro_columns(values, np.array(kinds, bool))
        if None in kinds:
            columns.facts["curves"][[kind is None for kind in kinds]] = 0
        return columns

    def _converted(self, key: bytes | None, value: bytes) -> bytes:
        try:
            return self._as_json(key, value)
        except Unreadable:
            return b""

    def _learn(self, registry: "Registry", prefix: bytes) -> None:
        kind = None
        if len(prefix) == PREFIX and prefix < b"\0\x80":
            with suppress(Unreadable):
                kind = _has_reading(registry.schemas(int.from_bytes(prefix), self._subject)[-1])
                self._converted(None, prefix)  # which fetches the schema for `as_json`
        if kind is not None:
            self._ours[prefix] = kind
        elif len(self._others) < _MAX_SCHEMAS:
            self._others.add(prefix)


def _has_reading(schema: Any) -> bool | None:
    """None for a schema that no worker writes."""
    from fastavro.schema import to_parsing_canonical_form as canonical

    from statecast.formats.input.avro_schemas import compile_schema
    from statecast.formats.output.avro import FIRST_SCHEMA, SCHEMA

    compile_schema([schema], _MAX_DEPTH)  # which refuses an invalid one
    return {canonical(json.loads(text)): text is SCHEMA for text in (SCHEMA, FIRST_SCHEMA)}.get(canonical(schema))
