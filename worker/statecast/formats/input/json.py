"""Readings as plain JSON: an object, an array of them, or a bare number."""

from typing import Any, TypedDict

from statecast.config import Config
from statecast.config.messages import EVERY
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Parser
from statecast.formats.input.paths import Picker, text_key


def json_parser(config: Config) -> Parser:
    picker = Picker(config.input.paths, text_key)
    # Other keys are passed over unread, so a unit in the wrong encoding, say, spoils nothing.
    reading: Any = TypedDict("reading", dict.fromkeys(picker.first_keys, Any), total=False)  # type: ignore[misc]
    item: Any = dict[str, Any] if EVERY in picker.first_keys else reading
    kind = item | list[item | list[Any]] | float | bool | str
    text = JsonText(kind, "a JSON object, an array of them or a number", config.limits.max_depth)
    return lambda message: picker.points(text.parse(unframed(message.value)), message)


def unframed(payload: bytes) -> bytes:
    """Confluent's serializer for JSON Schema writes a zero and the schema's id first."""
    return payload[5:] if payload[0] == 0 and payload[5:6] in (b"{", b"[") else payload
