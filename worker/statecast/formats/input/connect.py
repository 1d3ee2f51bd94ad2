"""Readings as Kafka Connect's JsonConverter writes them: a `schema` and a `payload`, or a payload alone."""

import base64
from contextlib import suppress
from functools import partial
from typing import Any

from statecast.config import Config
from statecast.formats.input import logical
from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Message, Parser
from statecast.formats.input.paths import Picker, text_key

_DECIMAL = "org.apache.kafka.connect.data.Decimal"


def connect_parser(config: Config) -> Parser:
    text = JsonText(Any, "Kafka Connect's JSON", config.limits.max_depth)
    picker = Picker(config.input.paths, partial(read_key, text))
    return lambda message: picker.points(opened(text.parse(message.value)), message)


def read_key(text: JsonText, message: Message) -> object:
    """Keys have a converter of their own, which often writes plain text."""
    if message.key and message.key.startswith((b"{", b'"')):
        with suppress(Unreadable):
            return opened(text.parse(message.key))
    return text_key(message)


def opened(document: Any) -> Any:
    if type(document) is not dict or "schema" not in document or "payload" not in document:
        return document
    if document["payload"] is None:
        raise Unreadable("malformed", "the payload is null")
    payload, schema = document["payload"], document["schema"]
    try:
        return payload if schema is None else _typed(payload, schema, {})
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Unreadable("malformed", 'the "payload" does not fit its Kafka Connect "schema"') from None


def _typed(value: Any, schema: Any, structs: dict[int, dict[str, Any]]) -> Any:
    """With its logical types decoded. `structs` keeps each struct's such fields, or every item would search them."""
    kind = schema["type"]
    if value is None:
        return None
    if kind == "struct":
        if (fields := structs.get(id(schema))) is None:
            fields = structs[id(schema)] = {
                field["field"]: field
                for field in schema["fields"]
                if "name" in field or field["type"] in ("struct", "array", "map", "bytes")
            }
        for name in value.keys() & fields.keys():
            value[name] = _typed(value[name], fields[name], structs)
        if schema.get("name") == logical.VARIABLE_DECIMAL:
            return logical.decimal(value["value"], value["scale"])
    elif kind == "array" and type(value) is list:
        return [_typed(item, schema["items"], structs) for item in value]
    elif kind == "map" and type(value) is dict:
        return {key: _typed(item, schema["values"], structs) for key, item in value.items()}
    elif kind == "bytes" and type(value) is str:  # with `decimal.format=NUMERIC` a decimal is a number already
        data = base64.b64decode(value, validate=True)
        return (
            logical.decimal(data, int(str(schema["parameters"]["scale"]))) if schema.get("name") == _DECIMAL else data
        )
    elif read := logical.CONNECT_TIMES.get(schema.get("name")):
        return read(value)
    return value
