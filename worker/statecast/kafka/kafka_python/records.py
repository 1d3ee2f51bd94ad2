"""Reads records straight into columns. The library would build two objects for each, and want its headers in UTF-8.

A record is its size, a byte of attributes, time delta, offset delta, key, value and headers.
"""

from dataclasses import dataclass, field
from functools import cache

import msgspec
import numpy as np

from statecast.kafka.blobs import Bytes, copy
from statecast.kafka.client import KEY_SCHEMA_ID, VALUE_SCHEMA_ID, Unread
from statecast_models.core.arrays import Ints
from statecast_models.core.kernels import bare_kernel, part

_SCHEMA_HEADERS = {name.encode(): name for name in (KEY_SCHEMA_ID, VALUE_SCHEMA_ID)}
_MAX_HEADERS = 1_000  # of one record, that are searched for those
_LEAST_BYTES = 7  # of a record
_CUT, _TOO_LONG = -1, -2  # a varint

_INT, _LONG = 32, 64
_NIL, _BINARY, _INT64, _ARRAY = 0xC0, 0xC6, 0xD3, 0xDD  # MessagePack's marks
_MOST_ADDED = 28  # to a record's bytes, by those and their numbers
_unpack = msgspec.msgpack.Decoder().decode


class Garbled(ValueError):
    """Bytes that do not follow the record format."""


@dataclass
class Columns:
    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    schema_ids: dict[int, dict[str, bytes]] = field(default_factory=dict)
    unread: dict[int, Unread] = field(default_factory=dict)

    def add(self, offset: int, timestamp: int, key: bytes | None, value: bytes | Unread | None) -> None:
        if isinstance(value, Unread):
            self.unread[offset], value = value, None
        self.offsets.append(offset)
        self.timestamps.append(timestamp)
        self.keys.append(key)
        self.values.append(value)

    def cut(self, which: slice) -> "Columns":
        """Removes these messages, and returns them."""
        part = Columns(self.offsets[which], self.timestamps[which], self.keys[which], self.values[which])
        del self.offsets[which], self.timestamps[which], self.keys[which], self.values[which]
        if self.schema_ids:
            part.schema_ids = {one: self.schema_ids.pop(one) for one in part.offsets if one in self.schema_ids}
        if self.unread:
            part.unread = {one: self.unread.pop(one) for one in part.offsets if one in self.unread}
        return part


def read_records(data: bytes, at: int, limit: int, count: int, base_offset: int, base_time: int, into: Columns) -> int:
    """Appends up to `count` records that lie wholly in `data[at:limit]`, and returns where they end.

    Raises `Garbled` or `IndexError`.
    """
    limit = min(limit, len(data))
    count = max(min(count, (limit - at) // _LEAST_BYTES + 1), 0)
    out, ends = np.empty(max(limit - at, 0) + (count + 1) * _MOST_ADDED, np.uint8), np.empty(3, np.int64)
    if not _transcribe(np.frombuffer(data, np.uint8), at, limit, count, base_offset, base_time, out, ends):
        raise Garbled
    end, size, has_headers = ends.tolist()
    found = _unpack(out.data[:size])
    into.offsets += found[0::4]
    into.timestamps += found[1::4]
    into.keys += found[2::4]
    into.values += found[3::4]
    # Few topics have these headers, so only such records are read a second time.
    if has_headers and data.find(b"_schema_id", at, end) >= 0:
        _read_schema_ids(data, at, found[0::4], into)
    return int(end)


@bare_kernel
def _transcribe(
    data: Bytes, at: int, limit: int, count: int, base_offset: int, base_time: int, out: Bytes, ends: Ints
) -> bool:
    """Each record's offset, time, key and value, in one MessagePack array, of which a library then makes the objects.

    `ends` gets where it stopped in `data` and in `out`, and whether there were headers. It reads nothing from `limit`
    on, and returns False at a garbled record. A time that overflows wraps round, as in Java.
    """
    done, to, has_headers = 0, 5, False
    while done < count:
        size, place = _take(data, at, limit, _INT)
        if place == _TOO_LONG or (place != _CUT and size < _LEAST_BYTES - 1):
            return False
        end = place + size
        if place == _CUT or end > limit:
            break
        place += 1
        for item in range(4):
            number, place = _take(data, place, end, _LONG if item == 0 else _INT)
            if place < 0 or (item >= 2 and place + max(number, 0) >= end):
                return False
            if item == 0:
                _put(out, to + 9, _INT64, base_time + number, _LONG)
            elif item == 1:
                to = _put(out, to, _INT64, base_offset + number, _LONG) + 9
            elif number < 0:
                out[to], to = _NIL, to + 1
            else:
                to = copy(data, place, number, out, _put(out, to, _BINARY, number, _INT))
                place += number
        has_headers |= data[place] != 0
        at, done = end, done + 1
    _put(out, 0, _ARRAY, 4 * done, _INT)
    ends[0], ends[1], ends[2] = at, to, has_headers
    return True


@part
def _take(data: Bytes, at: int, limit: int, bits: int) -> tuple[int, int]:
    """As `varint`, but with where it ends, or why it does not."""
    value = 0
    for shift in range(0, bits, 7):
        if at >= limit:
            return 0, _CUT
        byte, at = int(data[at]), at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value >> 1 & (1 << bits - 1) - 1) ^ -(value & 1), at
    return 0, _TOO_LONG


@part
def _put(out: Bytes, at: int, kind: int, number: int, bits: int) -> int:
    out[at] = kind
    for k in range(1, bits // 8 + 1):
        out[at + k] = number >> bits - 8 * k
    return at + 1 + bits // 8


def read_head(data: bytes) -> tuple[int, int, bytes | None]:
    """The time delta, offset delta and key of the record that `data` is the start of. None for a key that runs on."""
    at = varint(data, 0)[1] + 1
    time_delta, width = varint(data, at, 64)
    offset_delta, more = varint(data, at + width)
    key, end = _sized(data, at + width + more)
    return time_delta, offset_delta, key if end <= len(data) else None


def varint(data: bytes, at: int, bits: int = 32) -> tuple[int, int]:
    """Its value and width. Bits beyond the type's are dropped, as they were by the broker that accepted it."""
    value = shift = 0
    while shift < bits:
        byte = data[at + shift // 7]
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            value &= (1 << bits) - 1
            return (value >> 1) ^ -(value & 1), shift // 7
    raise Garbled


def _read_schema_ids(data: bytes, at: int, offsets: list[int], into: Columns) -> None:
    short = _short_varints()
    for offset in offsets:
        size, width = short[data[at]][data[at + 1]] or varint(data, at)
        end = at + width + size
        at += width + 1
        for is_sized in (False, False, True, True):  # the deltas, the key and the value
            size, width = short[data[at]][data[at + 1]] or varint(data, at, 32 if is_sized else 64)
            at += width + size if is_sized and size > 0 else width
        count, width = varint(data, at)
        at += width
        for _ in range(min(count, _MAX_HEADERS)):
            name, at = _sized(data, at)
            value, at = _sized(data, at)
            if at > end:
                raise Garbled
            if value and name in _SCHEMA_HEADERS:
                into.schema_ids.setdefault(offset, {})[_SCHEMA_HEADERS[name]] = value
        at = end


def _sized(data: bytes, at: int) -> tuple[bytes | None, int]:
    """Bytes that follow their length, and where they end."""
    size, width = varint(data, at)
    at += width
    return (None, at) if size < 0 else (data[at : at + size], at + size)


@cache
def _short_varints() -> list[list[tuple[int, int] | None]]:
    """Value and width by the first two bytes, or None for a longer one. A look-up is cheaper than a call."""
    return [
        [varint(bytes([first]), 0)] * 256
        if first < 128
        else [varint(bytes([first, second]), 0) if second < 128 else None for second in range(256)]
        for first in range(256)
    ]
