"""Readings as Avro, in Confluent's wire format: the id of the schema is before the payload, or in a header."""

import io
import uuid
from itertools import takewhile
from typing import Any

import fastavro

from statecast.config import Config
from statecast.formats.input.avro_schemas import compile_schema
from statecast.formats.input.decoded import Decoded, Unreadable
from statecast.formats.input.messagewise import Message, MessagewiseDecoder, Point
from statecast.formats.input.paths import Picker, text_key
from statecast.formats.registry import Registry
from statecast.kafka.client import KEY_SCHEMA_ID, VALUE_SCHEMA_ID, Batch

_PREFIX = 5  # a zero byte, and the id
_MAX_SCHEMAS = 1000  # kept at once
_MAX_LOOKUPS = 20  # in one call, so that a flood of unknown ids cannot keep the worker from its group


class AvroReader:
    """Raises `Unreadable`, or whatever the registry does."""

    def __init__(self, registry: Registry, max_depth: int) -> None:
        self.lookups = 0
        self._registry, self._max_depth = registry, max_depth
        self._schemas: dict[tuple[str, bytes], Any] = {}
        self._unusable: dict[tuple[str, bytes], Unreadable] = {}

    def start_over(self) -> None:
        """A schema that was missing may have been registered since."""
        self.lookups, self._unusable = 0, {}

    def read(self, subject: str, payload: bytes, header: bytes | None = None) -> Any:
        """One id may name a different schema in each of a registry's contexts, and the subject tells which."""
        name = payload[:_PREFIX] if header is None else header
        schema = self._schemas.get((subject, name)) or self._fetch(subject, name)
        stream = io.BytesIO(payload)
        stream.seek(_PREFIX if header is None else 0)
        try:
            document = fastavro.schemaless_reader(stream, schema, None)
        except (ArithmeticError, EOFError, LookupError, MemoryError, TypeError, ValueError):
            document = None
        if document is None or stream.tell() < len(payload):
            raise Unreadable("malformed", f"the bytes do not fit the Avro schema {_identity(name)}")
        return document["it"]  # type: ignore[call-overload, index]

    def value_of(self, message: Message) -> Any:
        header = message.schema_ids.get(VALUE_SCHEMA_ID) if message.schema_ids else None
        return self.read(f"{message.topic}-value", message.value, header)

    def key_of(self, message: Message) -> object:
        """Keys have a serializer of their own, which often writes plain text."""
        key, header = message.key or b"", (message.schema_ids or {}).get(KEY_SCHEMA_ID)
        if header is None and not key.startswith(b"\0"):
            return text_key(message)
        try:
            return self.read(f"{message.topic}-key", key, header)
        except Unreadable as error:
            raise Unreadable("bad_sensor", f"the key must name the sensor, but cannot be read: {error}") from None

    def _fetch(self, subject: str, name: bytes) -> Any:
        identity, key = _identity(name), (subject, name)
        if key not in self._unusable:
            self.lookups += 1
            try:
                schema = compile_schema(self._registry.schemas(identity, subject), self._max_depth)
            except Unreadable as error:
                self._unusable[key] = error
            else:
                if len(self._schemas) >= _MAX_SCHEMAS:
                    del self._schemas[next(iter(self._schemas))]
                return self._schemas.setdefault(key, schema)
        raise self._unusable[key].with_traceback(None)


def _identity(name: bytes) -> int | uuid.UUID:
    # A registry's ids are signed 32-bit numbers. It answers a larger one as it does a wrong URL.
    if len(name) == _PREFIX and name[0] == 0 and name[1] < 0x80:
        return int.from_bytes(name[1:])
    if len(name) == 17 and name[0] == 1:
        return uuid.UUID(bytes=name[1:])
    detail = f"not Avro from a schema registry: there is no schema id before the payload or in {VALUE_SCHEMA_ID}"
    raise Unreadable("malformed", detail)


class AvroDecoder:
    def __init__(self, registry: Registry, config: Config, timezone: str) -> None:
        self._reader = AvroReader(registry, config.limits.max_depth)
        self._picker = Picker(config.input.paths, self._reader.key_of)
        self._messagewise = MessagewiseDecoder(self._parse, config, timezone)

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        self._reader.start_over()
        places = takewhile(lambda _: self._reader.lookups < _MAX_LOOKUPS, range(len(batch.values)))
        return self._messagewise.decode_some(batch, places, max_readings)

    def _parse(self, message: Message) -> list[Point]:
        return self._picker.points(self._reader.value_of(message), message)
