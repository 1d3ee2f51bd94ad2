"""Influx line protocol.

InfluxData has no parser for Python. The package line-protocol-parser ends the process on a text field that is not
UTF-8, so one message could stop every worker.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.tags import COMMA, EQUALS

# Every repeat is possessive, so no line takes more than one pass. A run of backslashes escapes what follows it.
_KEY = r"(?:[^ \n\\]++|\\++[^\n])++"
_NAME = r"(?:[^ ,=\n\\]++|\\++[^\n])++"
_WHOLE = r"-?+\d++i|\d++u"
_FLOAT = r"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+"
_OTHER = r'"(?:[^"\\]++|\\.)*+"|true|false|True|False|TRUE|FALSE|[tfTF]'
_PAIR = rf"{_NAME}=(?>{_WHOLE}|{_FLOAT}|{_OTHER})"
_SKIPPED = r"(?:[ \t\r\n]++|#[^\n]*+)*+"  # blank lines and comments

_FLAGS = re.ASCII | re.DOTALL
_START = re.compile(_SKIPPED)
_LINE = re.compile(rf"({_KEY}) ++({_PAIR}(?:,{_PAIR})*+)(?: ++(-?\d{{1,25}}+))?+[ \t\r]*+(?:\n{_SKIPPED}|\Z)", _FLAGS)
_FIELD = re.compile(rf"({_NAME})=(?:({_WHOLE})|({_FLOAT})|({_OTHER})),?", _FLAGS)


class Line(NamedTuple):
    key: str  # the measurement and tags, as written
    fields: dict[str, float | bool | str]  # text keeps its escapes
    time: int | None


def parse_lines(payload: bytes) -> Iterator[Line]:
    text = payload.decode(errors="surrogateescape").removeprefix("\ufeff")
    at = start.end() if (start := _START.match(text)) else 0
    while at < len(text):
        if not (line := _LINE.match(text, at)):
            raise _malformed(text[at : at + 100].partition("\n")[0])
        key, pairs, time = line.groups()
        fields = {
            name: float(number) if number else float(whole[:-1]) if whole else _text_or_truth(other)
            for name, whole, number, other in _FIELD.findall(pairs)
        }
        if "\\" in pairs:
            fields = {_unescaped(name): value for name, value in fields.items()}
        yield Line(key, fields, None if time is None else int(time))
        at = line.end()


def parse_key(key: str) -> tuple[str, dict[str, str]]:
    """The measurement and the tags."""
    measurement, *parts = COMMA.split(key)
    pairs = [EQUALS.split(part, maxsplit=1) for part in parts]
    if not measurement or not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise _malformed(key)
    return _unescaped(measurement, equals=False), {_unescaped(tag): _unescaped(value) for tag, value in pairs}


def _text_or_truth(value: str) -> bool | str:
    return value[1:-1] if value[0] == '"' else value[0] in "tT"


def _unescaped(name: str, *, equals: bool = True) -> str:
    name = name.replace("\\,", ",").replace("\\ ", " ")
    return name.replace("\\=", "=") if equals else name


def _malformed(line: str) -> Unreadable:
    return Unreadable("malformed", f"{shown(line)} is not line protocol, as in pump,host=a temp=21.5 1772359200")
