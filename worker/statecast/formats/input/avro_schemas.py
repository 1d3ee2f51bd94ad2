"""Making a writer's Avro schema ready for fastavro, and refusing one whose messages could not be read within limits."""

from typing import Any, NamedTuple

import fastavro
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException, UnknownType

from statecast.formats.input import logical
from statecast.formats.input.decoded import Unreadable

# fastavro's own readers make `datetime` and `Decimal` objects: slowly, and failing on a field that nobody wants.
_OURS = "statecast-"
_UNITS = {"millis": 10**6, "micros": 10**3, "nanos": 1}
_TIMES = {f"int-{_OURS}date": logical.dates} | {
    f"long-{_OURS}{local}timestamp-{unit}": logical.instants(size, is_local=bool(local))
    for local in ("", "local-")
    for unit, size in _UNITS.items()
}
_TIMES |= {f"{kind}-{_OURS}time-{unit}": logical.times_of_day for kind, unit in (("int", "millis"), ("long", "micros"))}
_TIMES |= {f"{kind}-{_OURS}{name}": read for name, read in logical.CONNECT_TIMES.items() for kind in ("int", "long")}
for _name, _read in _TIMES.items():
    LOGICAL_READERS[_name] = lambda count, *_, read=_read: read(count)


def _decimal(data: bytes, schema: Any, _: object) -> object:
    return logical.decimal(data, schema.get("scale", 0))


LOGICAL_READERS[f"bytes-{_OURS}decimal"] = LOGICAL_READERS[f"fixed-{_OURS}decimal"] = _decimal


def _variable_decimal(parts: dict[str, Any], *_: object) -> object:
    return logical.decimal(parts["value"], parts.get("scale")) if type(parts.get("value")) is bytes else parts


LOGICAL_READERS[f"record-{_OURS}{logical.VARIABLE_DECIMAL}"] = _variable_decimal

_MAX_EMPTY = 100


class _Shape(NamedTuple):
    depth: int
    is_empty: bool = False  # it takes no byte of a message
    empty: int = 0  # how many such values it has


def compile_schema(schemas: list[Any], max_depth: int) -> Any:
    """The last of `schemas`, with the others as the types that it refers to."""
    named: dict[str, Any] = {}
    try:
        for schema in schemas:
            parsed = fastavro.parse_schema(_with_our_logical_types(schema), named)
        _Survey(named, max_depth).shape(parsed, 0)
    except (
        SchemaParseException,
        UnknownType,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        raise Unreadable("unknown_schema", f"its schema is not valid Avro: {ascii(error)[:160]}") from None
    # Only a record carries the named types with it, so every schema is wrapped in one.
    wrapper = {"type": "record", "name": "statecast.Message", "fields": [{"name": "it", "type": parsed}]}
    return wrapper | {"__fastavro_parsed": True, "__named_schemas": named}


def _with_our_logical_types(part: Any) -> Any:
    if type(part) is list:
        return [_with_our_logical_types(item) for item in part]
    if type(part) is not dict:
        return part
    if "connect.name" in part:  # which is all that marks Debezium's types
        part = {"logicalType": part["connect.name"]} | part
    return {
        key: f"{_OURS}{item}" if key == "logicalType" else _with_our_logical_types(item)
        for key, item in part.items()
        if key != "default"
    }


class _Survey:
    """fastavro would follow a type that contains itself until the stack ends, and make a billion nulls of 5 bytes."""

    def __init__(self, named: dict[str, Any], max_depth: int) -> None:
        self._named, self._max_depth = named, max_depth
        self._known: dict[str, _Shape] = {}

    def shape(self, schema: Any, above: int) -> _Shape:
        self._check_depth(above)
        if type(schema) is list:
            return _Shape(max((self.shape(one, above).depth for one in schema), default=0))
        kind = schema if type(schema) is str else schema["type"]
        if kind in ("record", "error"):
            fields = [self.shape(field["type"], above + 1) for field in schema["fields"]]
            is_empty = all(field.is_empty for field in fields)
            if (empty := is_empty + sum(field.empty for field in fields)) > _MAX_EMPTY:
                raise Unreadable("too_many_fields", f"its schema has over {_MAX_EMPTY} fields that can hold nothing")
            return _Shape(1 + max((field.depth for field in fields), default=0), is_empty, empty)
        if kind in ("array", "map"):
            item = self.shape(schema["items" if kind == "array" else "values"], above + 1)
            if kind == "array" and item.is_empty:
                raise Unreadable("too_many_fields", "its schema has an array of items that can hold nothing")
            return _Shape(1 + item.depth)
        if kind in self._named:
            if kind not in self._known:
                self._known[kind] = self.shape(self._named[kind], above)
            self._check_depth(above + self._known[kind].depth)
            return self._known[kind]
        is_empty = kind == "null" or (kind == "fixed" and schema["size"] <= 0)
        return _Shape(0, is_empty, int(is_empty))

    def _check_depth(self, depth: int) -> None:
        if depth > self._max_depth:
            raise Unreadable("too_deep", f"its schema can nest deeper than limits.max_depth, {self._max_depth}")
