"""Durations as people write them: `100ms`, `90s`, `2.5min`, `1h`, `7d`."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, PlainSerializer

from statecast_models.core.errors import InputError

MICROSECOND = timedelta(microseconds=1)
EpochUnit = Literal["auto", "s", "ms", "us", "ns"]

_UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "min": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
    "us": MICROSECOND,
}
_SPELLINGS = _UNITS | {"m": _UNITS["min"], "w": timedelta(weeks=1)}
_LONGEST = timedelta(days=36_500)


def parse_duration(text: object) -> timedelta:
    """A positive duration from a number and a unit."""
    if isinstance(text, timedelta):
        text = format_duration(text)
    match = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?) ?([a-z]+)", str(text).strip().lower())
    if not match or match[2] not in _SPELLINGS or str(text).endswith("M"):  # which could be months
        raise InputError(f"{text!r} is not a duration: write a number and a unit, as in 30s, 5min, 1h or 7d")
    count, unit = float(match[1]), _SPELLINGS[match[2]]
    if not MICROSECOND / unit <= count <= _LONGEST / unit:
        raise InputError(f"the duration {text!r} must be above zero and at most {format_duration(_LONGEST)}")
    return count * unit


def format_duration(duration: timedelta) -> str:
    """The duration in the largest unit that counts it whole."""
    name, unit = next((name, unit) for name, unit in _UNITS.items() if not duration % unit)
    return f"{duration // unit}{name}"


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
