"""Ordinary plain JSON messages, a batch at a time, with no Python code run per message.

This only ever accepts. A message that it has any doubt about goes to the messagewise decoder, which alone rejects.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain, compress, count, repeat
from operator import attrgetter, contains, is_, sub
from typing import Annotated, Any, cast

import msgspec
import numpy as np
from msgspec import Meta

from statecast.config import Config
from statecast.formats.decoded import Decoded, Unreadable
from statecast.formats.messagewise import MessagewiseDecoder
from statecast.formats.parts import MAX_NAME, MAX_TIME_TEXT, read_time
from statecast.kafka.client import Batch
from statecast_models import clock
from statecast_models.arrays import Flags, Floats, Ints
from statecast_models.durations import EpochUnit
from statecast_models.grid import MAX_VALUE

_CHUNK = 512  # messages parsed between two counts of their readings
_NO_VALUE = float("inf")  # which JSON cannot spell
_NO_TIME = 2**63 - 1
_SPAN_PARTS = tuple(map(attrgetter, ("days", "seconds", "microseconds")))

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
_Number = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)] | None
_Time = (
    Annotated[str, Meta(max_length=MAX_TIME_TEXT)]
    | Annotated[int, Meta(ge=0, le=2**63 - 1)]
    | Annotated[float, Meta(ge=0, le=2**53)]
)


class _Ordinary(msgspec.Struct, gc=False):
    sensor: _Name
    time: _Time
    value: _Number = _NO_VALUE
    values: Annotated[dict[_Name, _Number], Meta(min_length=1)] = ()  # type: ignore[assignment]


_ODD = _Ordinary("", 0)
_parse = msgspec.json.Decoder(_Ordinary).decode
_sensor, _time, _value, _values = map(attrgetter, _Ordinary.__struct_fields__)


class JsonColumnsDecoder:
    """For the default paths and no filters. It gives just what `messagewise` would."""

    def __init__(self, messagewise: MessagewiseDecoder, config: Config, timezone: str) -> None:
        self._messagewise, self._limits, self._unit = messagewise, config.limits, config.input.time_unit
        self._zone = clock.zone(timezone)

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        messages, sizes = self._parse(batch.values, max_readings)
        if all(map(is_, messages, repeat(_ODD))):
            return self._messagewise.decode(batch, max_readings)
        value = np.array(list(map(_value, messages)), float)
        time, fold = self._times(list(map(_time, messages)))
        has_value = value != _NO_VALUE
        is_ordinary = (has_value != (sizes > 0)) & (sizes <= self._limits.max_fields) & (time != _NO_TIME)

        places = np.flatnonzero(is_ordinary)
        ordinary = messages if len(places) == len(messages) else list(compress(messages, is_ordinary.tolist()))
        counts = np.maximum(sizes[places], 1)
        series, value = _readings(ordinary, value[places], has_value[places], counts)
        message = np.repeat(places, counts)
        decoded = Decoded(len(messages), message, series, time[message], fold[message], value, [])

        if len(places) < len(messages):
            odd = np.flatnonzero(~is_ordinary).tolist()
            decoded = _merged(decoded, self._messagewise.decode_some(batch, odd, max_readings))
        if len(decoded.series) >= max_readings:
            return decoded.first(int(decoded.message[max_readings - 1]) + 1)
        return decoded

    def _parse(self, payloads: list[bytes | None], max_readings: int) -> tuple[list[_Ordinary], Ints]:
        """Messages until there may be enough readings, and how many `values` each has."""
        messages: list[_Ordinary] = []
        sizes = [np.zeros(0, np.int64)]
        while max_readings > 0 and (chunk := payloads[len(messages) : len(messages) + _CHUNK]):
            start, pending = len(messages), iter(self._within_limits(chunk))
            while len(messages) < start + len(chunk):
                try:
                    messages.extend(map(_parse, pending))  # on an error it keeps what it has, and `pending` its place
                except (msgspec.DecodeError, ValueError):
                    messages.append(_ODD)
            fields = list(map(_values, messages[start:]))
            sizes.append(np.fromiter(map(len, fields), np.int64) if any(fields) else np.zeros(len(chunk), np.int64))
            max_readings -= int(np.maximum(sizes[-1], 1).sum())
        return messages, np.concatenate(sizes)

    def _within_limits(self, chunk: list[bytes | None]) -> list[bytes]:
        """With nothing in place of each message that is absent or too large, or that may be too deep."""
        payloads = cast(list[bytes], chunk) if all(chunk) else [payload or b"" for payload in chunk]
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        brackets = np.flatnonzero((np.frombuffer(b"".join(payloads), np.uint8) | 0x20) == ord("{"))  # or "["
        opened = np.searchsorted(brackets, sizes.cumsum())
        opened[1:] -= opened[:-1].copy()
        for place in np.flatnonzero((sizes > self._limits.max_message_bytes) | (opened > self._limits.max_depth)):
            payloads[place] = b""
        return payloads

    def _times(self, times: list[Any]) -> tuple[Ints, Ints]:
        """Each one's instant or `_NO_TIME`, and its fold."""
        distinct = list(dict.fromkeys(times))
        time, is_local = np.full(len(distinct), _NO_TIME), np.zeros(len(distinct), bool)
        for places, of_one_type in _by_type(distinct):
            try:
                time[places], is_local[places] = _instants(of_one_type, self._unit)
            except (TypeError, ValueError):
                for place, one in zip(places.tolist(), of_one_type, strict=True):
                    with suppress(Unreadable):
                        time[place], is_local[place] = read_time(one, 0, self._unit)
        is_good = (time >= clock.EARLIEST) & (time <= clock.LATEST)
        fold = np.zeros(len(distinct), np.int64)
        if len(local := np.flatnonzero(is_local & is_good)):
            time[local], fold[local] = self._zone.to_utc(time[local])
        time[~is_good] = _NO_TIME
        if len(distinct) == len(times):
            return time, fold
        which = np.fromiter(map(dict(zip(distinct, count())).__getitem__, times), np.int64, len(times))
        return time[which], fold[which]


def _by_type(times: list[Any]) -> Iterator[tuple[Ints, list[Any]]]:
    types = list(map(type, times))
    for kind in set(types):
        if types.count(kind) == len(types):
            yield np.arange(len(times)), times
        else:
            mask = list(map(is_, types, repeat(kind)))
            yield np.flatnonzero(mask), list(compress(times, mask))


def _instants(times: list[Any], unit: EpochUnit) -> tuple[Ints, bool]:
    """Raises unless all are numbers, all are ISO 8601 with an offset, or all are ISO 8601 without."""
    if type(times[0]) is not str:
        return clock.from_epochs(np.array(times), unit), False
    moments = list(map(datetime.fromisoformat, times))
    is_local = moments[0].tzinfo is None
    if is_local and not all(map(contains, times, repeat("-"))):
        raise ValueError("digits alone may be an epoch time")
    spans = list(map(sub, moments, repeat(clock.EPOCH.replace(tzinfo=None) if is_local else clock.EPOCH)))
    days, seconds, microseconds = (np.fromiter(map(part, spans), np.int64, len(spans)) for part in _SPAN_PARTS)
    return days * clock.DAY + seconds * clock.SECOND + microseconds, is_local


def _readings(
    messages: list[_Ordinary], value: Floats, has_value: Flags, counts: Ints
) -> tuple[list[tuple[str, str]], Floats]:
    if has_value.all():
        return list(zip(map(_sensor, messages), repeat("value"))), value
    fields = list(map(_values, messages))
    for place in np.flatnonzero(has_value).tolist():
        fields[place] = {"value": messages[place].value}
    sensors = np.array(list(map(_sensor, messages)), object).repeat(counts).tolist()
    values = list(chain.from_iterable(map(dict.values, fields)))
    return list(zip(sensors, chain.from_iterable(fields), strict=True)), np.array(values, float)


def _merged(ordinary: Decoded, odd: Decoded) -> Decoded:
    """If `odd` stopped short, it did so with enough readings, and the caller cuts the result at or before there."""
    if not odd.series:
        return replace(ordinary, rejections=odd.rejections)
    message, time, fold, value = (
        np.concatenate([getattr(ordinary, name), getattr(odd, name)]) for name in ("message", "time", "fold", "value")
    )
    both = Decoded(ordinary.messages, message, ordinary.series + odd.series, time, fold, value, odd.rejections)
    return both.reordered(np.argsort(message, kind="stable"))
