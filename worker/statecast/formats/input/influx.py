"""Telegraf's metrics, as Influx line protocol or as its JSON. Both give a series the same name."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Message, Parser, Point
from statecast.formats.input.values import ABSENT
from statecast.formats.line_protocol import parse_key, parse_lines
from statecast.formats.tags import sensor_name

_USUAL_KEY = 300  # characters. Longer ones are not kept, which bounds the memory


def parse_influx(message: Message) -> Iterator[Point]:
    for key, given, time in parse_lines(message.value):
        measurement, sensor = _remembered_names(key) if len(key) <= _USUAL_KEY else _names(key)
        fields = {field: value for field, value in given.items() if type(value) is not str}
        yield measurement, sensor, ABSENT if time is None else time, len(given) - len(fields), fields


def _names(key: str) -> tuple[str, str]:
    measurement, tags = parse_key(key)
    return measurement, sensor_name(measurement, tags)


_remembered_names = lru_cache(maxsize=65_536)(_names)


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
            texts = len(metric.fields) - len(fields)
            yield metric.name, sensor_name(metric.name, metric.tags), metric.timestamp, texts, fields

    return parse
