"""One record batch, read a piece at a time, so that no size or compression ratio costs more than a record's memory."""

import struct
from itertools import pairwise, starmap
from operator import lt
from typing import NamedTuple

from statecast.kafka.client import MAX_RECORD_BYTES, Unread
from statecast.kafka.kafka_python.inflating import CODEC_ERRORS, inflate
from statecast.kafka.kafka_python.records import Columns, Garbled, read_head, read_records, varint

HEADER = struct.Struct(">qi4xxIhiqqq6xi")
CODEC, BROKER_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20  # in the attributes

_SIZE_BYTES = 5  # the most that a record's size takes
_HEAD_BYTES = 8192  # of a record that is too large, in which its key may lie


class Header(NamedTuple):
    base_offset: int
    length: int
    checksum: int
    attributes: int
    last_delta: int
    base_time: int
    max_time: int
    producer: int
    records: int


class RecordBatch:
    """Its checksum is right, so whatever is wrong in it was sent so. That becomes an unread message, and no error."""

    def __init__(self, header: Header, body: bytes) -> None:
        self.left = header.records
        self.position = header.base_offset  # the offset after all that has been read
        self._header, self._end = header, header.base_offset + header.last_delta + 1
        self._pieces = inflate(header.attributes & CODEC, body)
        self._rest = b""  # the start of the next record
        self._skipping = 0  # bytes still to pass, of a record that is too large

    def step(self, into: Columns) -> int:
        """Appends the records of one more piece, or one larger record. Returns how many bytes that inflated."""
        header, first = self._header, len(into.offsets)
        try:
            size = self._read(into)
            offsets = into.offsets[first:]
            bound = self._end - (self.left - len(offsets))  # which leaves an offset for each record to come
            if not all(starmap(lt, pairwise([self.position - 1, *offsets, bound]))):
                raise Garbled
        except (Garbled, IndexError, StopIteration, *CODEC_ERRORS):
            into.cut(slice(first, None))
            detail = f"offsets {self.position} to {self._end - 1} are in a batch that breaks Kafka's record format"
            into.add(self._end - 1, header.max_time, None, Unread("malformed", detail))
            self.left, self.position = 0, self._end
            return 0
        if header.attributes & BROKER_TIME:
            into.timestamps[first:] = [header.max_time] * len(offsets)
        self.left -= len(offsets)
        if self.left <= 0:
            self.position = self._end
        elif offsets:
            self.position = offsets[-1] + 1
        return size

    def _read(self, into: Columns) -> int:
        header, rest = self._header, self._rest
        size = sum(varint(rest, 0)) if len(rest) >= _SIZE_BYTES else 0
        if size > MAX_RECORD_BYTES and len(rest) >= _HEAD_BYTES:
            time_delta, offset_delta, key = read_head(rest[:_HEAD_BYTES])
            detail = f"its key, value and headers are {size} bytes, and no record over {MAX_RECORD_BYTES} is read"
            stamp = (header.base_time + time_delta + 2**63) % 2**64 - 2**63  # it may overflow, as in Java
            into.add(header.base_offset + offset_delta, stamp, key, Unread("too_large", detail))
            self._rest, self._skipping = b"", size - len(rest)
            return 0

        piece = next(self._pieces)
        passed = min(self._skipping, len(piece))
        self._skipping -= passed
        parts, gathered = [rest, piece[passed:]], len(rest) + len(piece)
        while gathered < size <= MAX_RECORD_BYTES:
            parts.append(next(self._pieces))
            gathered += len(parts[-1])
        data = b"".join(parts) if rest else parts[1]
        del parts
        self._rest = data[read_records(data, 0, len(data), self.left, header.base_offset, header.base_time, into) :]
        return gathered
