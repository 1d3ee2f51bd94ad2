"""Telegraf's metrics, as Influx line protocol or as its JSON. Both give a series the same name."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from line_protocol_parser import LineFormatError, parse_line

from statecast.formats.decoded import Unreadable, shown
from statecast.formats.json_text import JsonText
from statecast.formats.messagewise import Message, Parser, Point
from statecast.formats.parts import ABSENT, MAX_NAME
from statecast.formats.tags import sensor_name

_KEY = rb"[ \t]*+(?:\\+[^\n]?|[^ \n\\]++)*+"  # a line's measurement and tags
_SERIES_KEY = re.compile(_KEY)
# A comment, or a line whose text fields may hold line breaks.
_LINE = re.compile(rb"[ \t]*+#[^\n]*+|" + _KEY + rb'(?:\\+[^\n]?|="(?:[^"\\]++|\\.)*+"?|[^\n])*+', re.DOTALL)
_MAX_KEY_BYTES = 5 * MAX_NAME


def parse_lines(payload: bytes) -> Iterator[dict[str, Any]]:
    """The `measurement`, `tags`, `fields` and `time` of each line."""
    for line in _LINE.findall(payload) if b'"' in payload else payload.split(b"\n"):
        if not line or line.isspace():
            continue
        # The library's time grows with the square of the number of tags.
        if len(line) > _MAX_KEY_BYTES and (key := _SERIES_KEY.match(line)) and key.end() > _MAX_KEY_BYTES:
            raise Unreadable("bad_sensor", f"the measurement and tags of {shown(line)} are too long to name a sensor")
        try:
            point = parse_line(line)
        except (LineFormatError, UnicodeError) as error:
            raise Unreadable("malformed", f"{shown(line)} is not Influx line protocol: {error}") from None
        if point:
            yield point


def parse_influx(message: Message) -> Iterator[Point]:
    for line in parse_lines(message.value):
        name, time = line["measurement"], line["time"]
        # The library lists them backwards.
        fields = {field: value for field, value in reversed(line["fields"].items()) if type(value) is not str}
        yield name, sensor_name(name, line["tags"]), ABSENT if time is None else time, fields


class _Metric(msgspec.Struct, gc=False):
    name: str = ""
    tags: dict[str, str] = {}
    fields: dict[str, Any] | None = None
    timestamp: Any = ABSENT
    metrics: "list[_Metric] | None" = None  # a batch has only this


def telegraf_parser(max_depth: int) -> Parser:
    text = JsonText(_Metric | list[_Metric], "Telegraf's JSON", max_depth)

    def parse(message: Message) -> Iterator[Point]:
        found = text.parse(message.value)
        for metric in found if type(found) is list else [found] if found.metrics is None else found.metrics:
            if not metric.name or metric.fields is None:
                raise Unreadable("malformed", 'not Telegraf\'s JSON: a metric needs a "name" and "fields"')
            fields = {field: value for field, value in metric.fields.items() if type(value) is not str}
            yield metric.name, sensor_name(metric.name, metric.tags), metric.timestamp, fields

    return parse
