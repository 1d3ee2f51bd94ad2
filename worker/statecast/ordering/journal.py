"""The stage's memory in its compacted topic.

Each transaction writes the rows that have changed, and a slice of a sweep over all rows. The writes of one sweep are a
generation. The last whole generation and the one under way hold everything, so they take turns at two sets of keys.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from statecast.kafka.client import Outgoing, TopicPartition
from statecast.recovery.codec import Damaged, TooNew, seal, unseal
from statecast_models.core.arrays import Flags

HEAD_KEY = b"head"
_VERSION = 1
_MIN_SLICE = 256  # rows
_PIECE_BYTES = 256 << 10
_LENGTH = struct.Struct("<I")
_WRITE = msgspec.msgpack.Decoder(list[tuple[bytes, bytes | list[tuple[str, ...] | None]]])


class Sheet(NamedTuple):
    """An array that never shrinks. If it holds objects, they are names."""

    rows: Any
    changed: Flags


class Position(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    next: int
    topic_id: str

    @property
    def source(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)


class Head(msgspec.Struct):
    group: str
    partitions: int  # of the ordered topic, as far as sensors are spread over them
    is_open: bool = True  # not while the stage is being switched on or off
    clock: int = 0
    positions: list[Position] = []  # it only grows, so that a series can name its source by a number
    generation: int = 0
    pieces: tuple[int, int] = (0, 0)  # of the generation before, and of this one
    swept: int = 0  # rows
    version: int = _VERSION

    @property
    def numbers(self) -> dict[TopicPartition, int]:
        """Counted from one."""
        return {one.source: number for number, one in enumerate(self.positions, 1)}


def write(topic: str, room: int, head: Head, sheets: Sequence[Sheet]) -> Outgoing:
    """The records of one transaction, none of more than `room` bytes. `head` moves on, and nothing is `changed`."""
    start, first, parts = head.swept, 0, []
    head.swept += _MIN_SLICE + sum(int(np.count_nonzero(sheet.changed)) for sheet in sheets) // 2
    for rows, changed in sheets:
        changed[max(start - first, 0) : max(head.swept - first, 0)] = True
        which = np.flatnonzero(changed)
        changed[which], first = False, first + len(rows)
        parts.append((which.astype("<i4").data, rows[which].tolist() if rows.dtype == object else _bytes(rows, which)))
    content = msgspec.msgpack.encode(parts)
    content, size = _LENGTH.pack(len(content)) + content, min(room - 64, _PIECE_BYTES)
    values = [seal(content[at : at + size]) for at in range(0, len(content), size)]
    keys = [_key(head.generation, head.pieces[1] + number) for number in range(len(values))]
    head.pieces = head.pieces[0], head.pieces[1] + len(values)
    if head.swept >= first:
        head.generation, head.pieces, head.swept = head.generation + 1, (head.pieces[1], 0), 0
    return Outgoing(topic, 0, [*keys, HEAD_KEY], [*values, seal(msgspec.json.encode(head))])


def read_head(value: bytes) -> Head:
    """Raises `Damaged` or `TooNew`."""
    try:
        content = msgspec.json.decode(unseal(value), type=dict[str, Any])
        if isinstance(version := content.get("version"), int) and version > _VERSION:
            raise TooNew("ordering", version)
        return msgspec.convert(content, Head)
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from None


def read_sheets(head: Head, records: Mapping[bytes | None, bytes | None], blank: Sequence[Sheet]) -> list[Any]:
    """From the latest value of each key, arrays of the same kinds as `blank`. Raises `Damaged`."""
    keys = [_key(head.generation - 1 + turn, number) for turn in (0, 1) for number in range(head.pieces[turn])]
    content, at, writes = memoryview(b"".join(unseal(records.get(key) or b"") for key in keys)), 0, []
    try:
        while at < len(content):
            start = at + _LENGTH.size
            at = start + _LENGTH.unpack_from(content, at)[0]
            writes.append([(np.frombuffer(which, "<i4"), rows) for which, rows in _WRITE.decode(content[start:at])])
        arrays = []
        for number, (kind, _) in enumerate(blank):
            parts = [one[number] for one in writes if len(one[number][0])]
            array = np.zeros(max((which[-1] + 1 for which, _ in parts), default=0), kind.dtype)
            for which, rows in parts:
                array[which] = np.frombuffer(rows, kind.dtype) if isinstance(rows, bytes) else np.fromiter(rows, object)
            arrays.append(array)
    except (msgspec.DecodeError, struct.error, ValueError, IndexError) as error:
        raise Damaged(str(error)) from None
    return arrays


def _bytes(rows: Any, which: Any) -> Any:
    """NumPy copies a record field by field, and plain bytes at once."""
    return rows.view(f"V{rows.itemsize}")[which].view(np.uint8).data


def _key(generation: int, number: int) -> bytes:
    return b"%d-%d" % (generation % 2, number)
