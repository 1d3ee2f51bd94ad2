"""Readings as plain JSON: `{"sensor", "time", "value"}`, or `"values"` with several fields."""

import json
import math
import re
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from statecast.config import LimitsConfig
from statecast.formats.decoded import Decoded, Rejection, Unreadable
from statecast.kafka.client import Batch
from statecast_models import clock
from statecast_models.durations import MICROSECOND
from statecast_models.grid import MAX_VALUE

MAX_NAME = 1024  # characters in the name of a sensor or field
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_LOCAL_EPOCH = clock.EPOCH.replace(tzinfo=None)


class _Message(msgspec.Struct, gc=False):
    sensor: Any = UNSET
    time: Any = UNSET
    value: Any = UNSET
    values: Any = UNSET


class JsonDecoder:
    def __init__(self, timezone: str, limits: LimitsConfig) -> None:
        self._zone, self._limits = clock.zone(timezone), limits
        self._decode = msgspec.json.Decoder(_Message).decode

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        """Whole messages from the start of the batch, until there are `max_readings` readings."""
        places: list[int] = []
        series: list[tuple[str, str]] = []
        times: list[int] = []
        values: list[float] = []
        local: list[int] = []
        rejections: list[Rejection] = []
        place = -1
        for place, payload in enumerate(batch.values):
            try:
                message = self._parse(payload)
                sensor = _sensor(message.sensor, batch.keys[place])
                time, is_local = _time(message.time, batch.timestamps[place])
                fields = self._fields(message)
            except Unreadable as error:
                rejections.append(Rejection(place, error.reason, str(error)))
                continue
            for field, value in fields:
                if is_local:
                    local.append(len(times))
                places.append(place)
                series.append((sensor, field))
                times.append(time)
                values.append(value)
            if len(places) >= max_readings:
                break

        instants, fold = np.array(times, np.int64), np.zeros(len(times), np.int64)
        if local:
            instants[local], fold[local] = self._zone.to_utc(instants[local])
        return Decoded(place + 1, np.array(places, np.int64), series, instants, fold, np.array(values), rejections)

    def _parse(self, payload: bytes | None) -> _Message:
        limits = self._limits
        if not payload:
            raise Unreadable("malformed", "the message is empty")
        if len(payload) > limits.max_message_bytes:
            raise Unreadable("too_large", f"{len(payload)} bytes is over limits.max_message_bytes")
        if payload.count(b"{") + payload.count(b"[") > limits.max_depth and _depth(payload) > limits.max_depth:
            raise Unreadable("too_deep", f"nested deeper than limits.max_depth, {limits.max_depth}")
        try:
            try:
                return self._decode(payload)
            except msgspec.DecodeError:
                if b"NaN" not in payload:
                    raise
                # Not JSON, but it is what Python's json module writes for a missing reading.
                return msgspec.convert(json.loads(payload.decode()), _Message)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise Unreadable("malformed", f"not a JSON object: {error}") from None

    def _fields(self, message: _Message) -> list[tuple[str, float]]:
        values = message.values
        if values is UNSET:
            if message.value is UNSET:
                raise Unreadable("bad_value", 'there is neither "value" nor "values"')
            return [("value", _value(message.value, "value"))]
        if message.value is not UNSET:
            raise Unreadable("bad_value", 'there is both "value" and "values": send one of them')
        if not isinstance(values, dict) or not values:
            raise Unreadable("bad_value", f'"values" must map fields to numbers, but is {_shown(values)}')
        if len(values) > self._limits.max_fields:
            raise Unreadable("too_many_fields", f"{len(values)} fields is over limits.max_fields")
        for field in values:
            if not _is_name(field):
                raise Unreadable("bad_value", f"{_shown(field)} cannot name a field")
        return [(field, _value(value, field)) for field, value in values.items()]


def _depth(payload: bytes) -> int:
    return max(accumulate(1 if byte in b"[{" else -1 for byte in _NOT_BRACKETS.sub(b"", payload)), default=0)


def _shown(value: object) -> str:
    text = ascii(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and (text.isascii() or not re.search("[\ud800-\udfff]", text))


def _sensor(sensor: object, key: bytes | None) -> str:
    if sensor is UNSET:
        if key is None:
            raise Unreadable("bad_sensor", 'there is no "sensor", and no key to take it from')
        sensor = key.decode(errors="surrogateescape")
    elif type(sensor) is int:
        sensor = str(sensor)
    if type(sensor) is not str or not _is_name(sensor):
        raise Unreadable("bad_sensor", f"{_shown(sensor)} cannot name a sensor: use text or a whole number")
    return sensor


def _value(value: Any, field: str) -> float:
    if value is None:
        return math.nan
    try:
        number = float(value)  # numbers as text too, and true or false
    except (ValueError, TypeError, OverflowError):
        raise Unreadable("bad_value", f"{_shown(field)} is {_shown(value)}, not a number") from None
    if abs(number) > MAX_VALUE:
        raise Unreadable("bad_value", f"{_shown(field)} is {number}, beyond the limit of {MAX_VALUE}")
    return number


def _time(time: object, timestamp: int) -> tuple[int, bool]:
    """Microseconds, and whether they are on the local clock."""
    parsed = None
    if time is UNSET:
        parsed = (timestamp * 1000, False) if 0 <= timestamp * 1000 <= clock.LATEST else None
    elif type(time) in (int, float) or (type(time) is str and len(time) <= 64):
        parsed = _parse_time(time)
    if parsed is None:
        raise Unreadable("bad_time", f"{_shown(time)} is not a time: use ISO 8601, or epoch s, ms, us or ns")
    return parsed


@lru_cache(maxsize=4096, typed=True)  # many sensors report the same instant
def _parse_time(time: str | float) -> tuple[int, bool] | None:
    try:
        if isinstance(time, str) and re.fullmatch(r"(19|20)\d{10}(\d\d)?", time):
            time = f"{time[:8]}T{time[8:]}"  # a date and time without marks, as in files
        if isinstance(time, str) and re.fullmatch(r"\d{9,}(\.\d*)?", time):
            time = float(time) if "." in time else int(time)
        if isinstance(time, str):
            moment = datetime.fromisoformat(time.strip().upper())
            is_local = moment.tzinfo is None
            instant = (moment - (_LOCAL_EPOCH if is_local else clock.EPOCH)) // MICROSECOND
        else:
            size, is_local = abs(time), False
            instant = round(time * 1_000_000 if size < 1e11 else time * 1000 if size < 1e14 else time)
            if size >= 1e17:
                instant //= 1000
    except (ValueError, OverflowError):
        return None
    return (instant, is_local) if clock.EARLIEST <= instant <= clock.LATEST else None
