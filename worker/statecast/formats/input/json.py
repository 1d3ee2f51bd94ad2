"""Readings as plain JSON: an object, an array of them, or a bare number."""

from typing import Any, TypedDict

from statecast.config import Config
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Parser
from statecast.formats.input.paths import Picker, text_key


def json_parser(config: Config) -> Parser:
    picker = Picker(config.input.paths, text_key)
    # Other keys are passed over unread, so a unit in the wrong encoding, say, spoils nothing.
    reading: Any = TypedDict("reading", dict.fromkeys(picker.first_keys, Any), total=False)  # type: ignore[misc]
    kind = reading | list[reading | list[Any]] | float | bool | str
    text = JsonText(kind, "a JSON object, an array of them or a number", config.limits.max_depth)
    return lambda message: picker.points(text.parse(message.value), message)
