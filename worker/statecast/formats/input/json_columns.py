"""Ordinary plain JSON messages, a batch at a time: one typed parse of each, and the rest by columns.

This only ever accepts. A message that it has any doubt about goes to the messagewise decoder, which alone rejects.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Annotated, Any, cast

import msgspec
import numpy as np
from msgspec import Meta

from statecast.config import Config
from statecast.formats.input.decoded import Decoded, Unreadable
from statecast.formats.input.messagewise import MessagewiseDecoder
from statecast.formats.input.time_columns import NO_TIME, STAMPED, read_times
from statecast.formats.input.values import MAX_NAME, MAX_TIME_TEXT, is_name, read_value
from statecast.kafka.client import Batch
from statecast_models.core import clock
from statecast_models.core.arrays import Floats, Ints
from statecast_models.series.grid import MAX_VALUE

_CHUNK = 1024  # messages parsed between two counts of their readings
_REFUSED = float("inf")

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
_Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Value = float | str | bool | None


class _Ordinary(msgspec.Struct, gc=False):
    """Each default is something that no message can give."""

    sensor: _Name | _Whole = ""
    time: Annotated[str, Meta(max_length=MAX_TIME_TEXT)] | _Whole | Annotated[float, Meta(ge=0, le=2**53)] = STAMPED
    value: _Value = _REFUSED
    values: Annotated[dict[_Name, _Value], Meta(min_length=1)] = ()  # type: ignore[assignment]


_ODD = _Ordinary("odd", 0)
_parse = msgspec.json.Decoder(_Ordinary).decode


class JsonColumnsDecoder:
    """For the default paths and no filters. It gives just what `messagewise` would."""

    def __init__(self, messagewise: MessagewiseDecoder, config: Config, timezone: str) -> None:
        self._messagewise, self._limits, self._unit = messagewise, config.limits, config.input.time_unit
        self._zone = clock.zone(timezone)

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        messages, has_fields = self._parse(batch.values, max_readings)
        if all(one is _ODD for one in messages):
            return self._messagewise.decode(batch, max_readings)
        sensors, nameless = _sensors([one.sensor for one in messages], batch.keys)
        time, fold = read_times([one.time for one in messages], batch.timestamps, self._unit, self._zone)
        if has_fields:
            message, series, value = self._fields(messages, sensors)
            time, fold = time[message], fold[message]
        else:
            message, series = np.arange(len(messages)), list(zip(sensors, repeat("value")))
            value = _numbers([one.value for one in messages])
        decoded = Decoded(len(messages), message, series, time, fold, value, [])

        if odd := message[(time == NO_TIME) | (np.abs(value) > MAX_VALUE)].tolist() + nameless:
            places = sorted(set(odd))
            decoded = _merged(decoded.without(places), self._messagewise.decode_some(batch, places, max_readings))
        if len(decoded.series) >= max_readings:
            return decoded.first(int(decoded.message[max_readings - 1]) + 1)
        return decoded

    def _parse(self, payloads: list[bytes | None], max_readings: int) -> tuple[list[_Ordinary], bool]:
        """Messages until there may be enough readings, and whether any has `values`."""
        messages: list[_Ordinary] = []
        has_fields = False
        while max_readings > 0 and (chunk := payloads[len(messages) : len(messages) + min(max_readings, _CHUNK)]):
            parsed: list[_Ordinary] = []
            pending = iter(self._within_limits(chunk))
            while len(parsed) < len(chunk):
                try:
                    parsed.extend(map(_parse, pending))  # on an error it keeps what it has, and `pending` its place
                except (msgspec.DecodeError, ValueError):
                    parsed.append(_ODD)
                    max_readings += 1
            sizes = [len(one.values) for one in parsed if one.values]
            max_readings -= len(parsed) - len(sizes) + sum(sizes)
            has_fields |= bool(sizes)
            messages += parsed
        return messages, has_fields

    def _within_limits(self, chunk: list[bytes | None]) -> list[bytes]:
        """With nothing in place of each message that is absent or too large, or that may be too deep."""
        payloads = cast(list[bytes], chunk) if all(chunk) else [payload or b"" for payload in chunk]
        joined, depth = b"".join(payloads), self._limits.max_depth
        brackets = ((np.frombuffer(joined, np.uint8) | 0x20) == ord("{")).nonzero()[0]  # or "["
        longest = max(map(len, payloads))
        # If no run of too many brackets is as short as a message, no message holds one.
        if longest <= self._limits.max_message_bytes and not (brackets[depth:] - brackets[:-depth] < longest).any():
            return payloads
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        opened = np.diff(brackets.searchsorted(sizes.cumsum()), prepend=0)
        for place in np.flatnonzero((sizes > self._limits.max_message_bytes) | (opened > depth)).tolist():
            payloads[place] = b""
        return payloads

    def _fields(self, messages: list[_Ordinary], sensors: list[str]) -> tuple[Ints, list[tuple[str, str]], Floats]:
        most = self._limits.max_fields
        fields: list[dict[str, _Value]] = [
            one.values
            if one.value is _REFUSED and 0 < len(one.values) <= most
            else {"value": _REFUSED if one.values else one.value}
            for one in messages
        ]
        series = [(sensor, field) for sensor, own in zip(sensors, fields, strict=True) for field in own]
        message = np.arange(len(fields)).repeat(np.fromiter(map(len, fields), np.int64, len(fields)))
        return message, series, _numbers(list(chain.from_iterable(map(dict.values, fields))))


def _sensors(given: list[Any], keys: Sequence[bytes | None]) -> tuple[list[str], list[int]]:
    """Their names, and the places of the messages that have none."""
    if all(given) and set(map(type, given)) == {str}:
        return given, []
    names = [
        (key or b"").decode(errors="surrogateescape") if one == "" else str(one)
        for one, key in zip(given, keys, strict=False)
    ]
    return names, [place for place, name in enumerate(names) if not is_name(name)]


def _numbers(values: list[_Value]) -> Floats:
    try:
        return np.fromiter(values, float, len(values))  # as `float` would, but NaN for None
    except ValueError:
        return np.fromiter(map(_number, values), float, len(values))


def _number(value: _Value) -> float:
    try:
        return read_value(value, "")
    except Unreadable:
        return _REFUSED


def _merged(ordinary: Decoded, odd: Decoded) -> Decoded:
    """If `odd` stopped short, it did so with enough readings, and the caller cuts the result at or before there."""
    if not odd.series:
        return replace(ordinary, rejections=odd.rejections)
    message, time, fold, value = (
        np.concatenate([getattr(ordinary, name), getattr(odd, name)]) for name in ("message", "time", "fold", "value")
    )
    both = Decoded(ordinary.messages, message, ordinary.series + odd.series, time, fold, value, odd.rejections)
    return both.reordered(np.argsort(message, kind="stable"))
