"""Reads records straight into columns. The library would build two objects for each, and want its headers in UTF-8.

A record is its size, a byte of attributes, time delta, offset delta, key, value and headers.
"""

from dataclasses import dataclass, field
from functools import cache

from statecast.kafka.client import KEY_SCHEMA_ID, VALUE_SCHEMA_ID, Unread

_SCHEMA_HEADERS = {name.encode(): name for name in (KEY_SCHEMA_ID, VALUE_SCHEMA_ID)}
_MAX_HEADERS = 1_000  # of one record, that are searched for those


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

    Raises `Garbled` or `IndexError`, and may then leave the columns uneven.
    """
    short, start, first = _short_varints(), at, len(into.offsets)
    offsets, timestamps, keys, values = into.offsets, into.timestamps, into.keys, into.values
    for _ in range(count):
        try:
            size, width = short[data[at]][data[at + 1]] or varint(data, at)
        except IndexError:
            break
        end = at + width + size
        if end > limit:
            break
        at += width + 1
        delta, width = short[data[at]][data[at + 1]] or varint(data, at, 64)
        timestamps.append(base_time + delta)
        at += width
        delta, width = short[data[at]][data[at + 1]] or varint(data, at)
        offsets.append(base_offset + delta)
        at += width
        size, width = short[data[at]][data[at + 1]] or varint(data, at)
        at += width
        if size < 0:
            keys.append(None)
        else:
            keys.append(data[at : at + size])
            at += size
        size, width = short[data[at]][data[at + 1]] or varint(data, at)
        at += width
        if size >= 0 and at + size < end:
            values.append(data[at : at + size])
        elif size < 0 and at < end:
            values.append(None)
        else:
            raise Garbled
        at = end
    # Few topics have these headers, so only such records are read a second time.
    if data.find(b"_schema_id", start, at) >= 0:
        _read_schema_ids(data, start, offsets[first:], into)
    return at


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
