"""The sensor, time and values of a reading, by the rules that every format shares."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import translate
from functools import lru_cache
from typing import Any, NamedTuple

from statecast.formats.input.decoded import Unreadable, shown
from statecast_models.core import clock
from statecast_models.core.durations import MICROSECOND, EpochUnit
from statecast_models.series.grid import MAX_VALUE

MAX_NAME = 1024  # characters in the name of a sensor or field
MAX_TIME_TEXT = 64
ABSENT: Any = object()  # a fallback applies to this alone, never to a null
STATES = dict.fromkeys(("on", "open", "true", "yes"), 1) | dict.fromkeys(("off", "closed", "false", "no"), 0)

_LOCAL_EPOCH = clock.EPOCH.replace(tzinfo=None)
_SURROGATE = re.compile("[\ud800-\udfff]")
_COMPACT_TIME, _EPOCH_TEXT = re.compile(r"(19|20)\d{10}(\d\d)?"), re.compile(r"\d{9,}(\.\d*)?")

_DOTNET_TIME = re.compile(r"/Date\((-?\d{1,15})(?:[-+]\d{4})?\)/")  # its offset is only a remark
# As Java and Go write them: `+01:00[Europe/Paris]` and ` +0100 CET`.
_ZONE_AFTER_OFFSET, _NAMED_UTC = re.compile(r" ?(Z|[-+]\d\d:?\d\d)(?:\[.*\]| \S+)?$"), re.compile(r" ?(UTC|GMT)$")


class Instant(NamedTuple):
    """A time whose unit is known."""

    microseconds: int
    is_local: bool = False


class TimeOfDay(int):
    """A count since midnight, which must not pass for one since the epoch."""


def matcher(patterns: tuple[str, ...], but: tuple[str, ...] = ()) -> Callable[[str], object] | None:
    """Tells whether a name matches one of these shell patterns, and none of `but`. None where all names are wanted."""
    wanted, unwanted = ("|".join(map(translate, some)) for some in (patterns, but))
    return re.compile(f"(?!{unwanted})(?:{wanted})" if but else wanted).match if patterns or but else None


def is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and (text.isascii() or not _SURROGATE.search(text))


def read_name(name: object, of: str = "sensor") -> str:
    if type(name) is str and 0 < len(name) <= MAX_NAME and name.isascii():
        return name
    if type(name) is int and name.bit_length() < 1000:
        return str(name)
    if type(name) is not str or not is_name(name):
        detail = f"{shown(name)} cannot name a {of}: use a whole number, or text of 1 to {MAX_NAME} characters"
        raise Unreadable("bad_sensor" if of == "sensor" else "bad_value", detail)
    return name


def read_value(value: Any, field: str) -> float:
    if value is None:
        return math.nan
    try:
        if isinstance(value, bytes):
            raise TypeError
        number = float(value)  # numbers as text too, and true or false
    except (ValueError, TypeError, OverflowError):
        mend = "send a number, or choose other fields with input.fields"
        raise Unreadable("bad_value", f"{shown(field)} is {shown(value)}: {mend}") from None
    if abs(number) > MAX_VALUE:
        raise Unreadable("bad_value", f"{shown(field)} is {number}, beyond the limit of {MAX_VALUE}")
    return number


def numbers_among(fields: dict[str, Any]) -> dict[str, Any]:
    """Those that `read_value` takes for numbers, and those that are one of `STATES`."""
    found: dict[str, Any] = {}
    for field, value in fields.items():
        if type(value) is str:
            with suppress(ValueError):
                found[field] = float(STATES.get(value.lower(), value))
        elif value is None or isinstance(value, int | float):
            found[field] = value
    return found


def read_time(time: object, timestamp: int, unit: EpochUnit, pattern: str | None = None) -> tuple[int, bool]:
    """Microseconds, and whether they are on the local clock. `timestamp` is the record's."""
    if time is ABSENT:
        if 0 <= timestamp * 1000 <= clock.LATEST:
            return timestamp * 1000, False
        raise Unreadable("bad_time", "there is no time, and the record has no timestamp to stand in for it")
    parsed: tuple[int, bool] | None = None
    if type(time) is int or type(time) is float or (type(time) is str and len(time) <= MAX_TIME_TEXT):
        parsed = (pattern and _parse_as(str(time), pattern)) or _parse_time(time, unit)
    elif type(time) is Instant:
        parsed = time
    if parsed is None:
        mend = (
            "check input.time_format" if pattern else "use ISO 8601 or epoch s, ms, us or ns, or set input.time_format"
        )
        raise Unreadable("bad_time", f"{shown(time)} is not a time: {mend}")
    if not clock.EARLIEST <= parsed[0] <= clock.LATEST:
        mend = ": check input.time_unit" if isinstance(time, int | float) else ""
        raise Unreadable("bad_time", f"{shown(time)} is not between the years 1000 and 9000{mend}")
    return parsed


@lru_cache(maxsize=4096)  # many sensors report the same instant
def _parse_time(time: str | float, unit: EpochUnit) -> tuple[int, bool] | None:
    try:
        if isinstance(time, str) and unit == "auto" and _COMPACT_TIME.fullmatch(time):
            time = f"{time[:8]}T{time[8:]}"  # a date and time without marks, as in files
        if isinstance(time, str) and (wrapped := _DOTNET_TIME.fullmatch(time)):
            return int(wrapped[1]) * 1000, False
        if isinstance(time, str) and _EPOCH_TEXT.fullmatch(time):
            time = float(time) if "." in time else int(time)
        if not isinstance(time, str):
            return clock.from_epoch(time, unit), False
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            moment = datetime.fromisoformat(_NAMED_UTC.sub("Z", _ZONE_AFTER_OFFSET.sub(r"\1", time.strip().upper())))
    except (ValueError, OverflowError):
        return None
    return _instant(moment)


@lru_cache(maxsize=4096)
def _parse_as(time: str, pattern: str) -> tuple[int, bool] | None:
    try:
        moment = datetime.strptime(time.strip(), pattern)
    except ValueError:
        return None
    return _instant(moment.replace(tzinfo=UTC) if not moment.tzinfo and time.endswith(("Z", "UTC", "GMT")) else moment)


def _instant(moment: datetime) -> tuple[int, bool]:
    is_local = moment.tzinfo is None
    return (moment - (_LOCAL_EPOCH if is_local else clock.EPOCH)) // MICROSECOND, is_local
