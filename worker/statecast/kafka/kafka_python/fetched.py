"""Turns one partition's part of a fetch response into columns of committed messages."""

import struct
from bisect import bisect_left
from collections import deque
from contextlib import suppress
from operator import add
from typing import Any

from crc32c import crc32c
from kafka.errors import CorruptRecordError

from statecast.kafka.client import Batch, TopicPartition
from statecast.kafka.kafka_python.inflating import PIECE_BYTES
from statecast.kafka.kafka_python.legacy import read_legacy
from statecast.kafka.kafka_python.record_batch import (
    BROKER_TIME,
    CODEC,
    CONTROL,
    HEADER,
    TRANSACTIONAL,
    Header,
    RecordBatch,
)
from statecast.kafka.kafka_python.records import Columns, Garbled, read_records

_FRAME = struct.Struct(">8xI4xb")  # a batch's length and format, which every format has in the same place
_BEFORE_LENGTH, _BEFORE_MAGIC, _BEFORE_CHECKED = 12, 16, 21
_RUN_BYTES, _SMALL_RECORDS = 64 << 10, 16  # of batches that are read together, and in each of them
_ABORT = b"\0\0"  # the type in a control record's key
_OBJECT_BYTES = 160  # what Python adds to a message


class Fetched:
    """Decompresses and decodes only as far as messages are taken."""

    def __init__(self, source: TopicPartition, position: int, response: Any) -> None:
        self._source = source
        self._high_watermark: int = response.high_watermark
        self._last_stable: int = response.last_stable_offset
        self._data, self._at = bytes(response.records or b""), 0
        self._end, self._magic = self._frame(0)  # of the batch at `_at`
        # Latest first, so that the next one to begin pops off the end.
        self._aborted = sorted(
            ((each.first_offset, each.producer_id) for each in response.aborted_transactions or ()),
            reverse=True,
        )
        self._aborting: set[int] = set()  # producers inside an aborted transaction
        self._start = self._decoded_to = position
        self._columns = Columns()
        self._open: RecordBatch | None = None
        self._has_doubts = False  # about reading batches together
        self.damage: Exception | None = None  # why nothing after the decoded messages can be read
        self._costs: deque[tuple[int, int]] = deque()  # of each `decode`: its last offset, and its bytes

    @property
    def fetched_bytes(self) -> int:
        return len(self._data)

    @property
    def decoded_bytes(self) -> int:
        """No less than the memory of the messages that wait to be taken."""
        return sum(cost for _, cost in self._costs)

    @property
    def has_messages(self) -> bool:
        return bool(self._columns.offsets)

    @property
    def is_inflating(self) -> bool:
        """Whether it is half way through a batch, and so holds a decompressor's window."""
        return self._open is not None

    @property
    def exhausted(self) -> bool:
        return not (self._columns.offsets or self._open or self._end)

    def decode(self, count: int, room: int, may_inflate: bool = True) -> int:
        """Readies `count` messages, and passes whatever lies between the last of them and the next.

        It stops early once it has spent `room` bytes, kept or not, and returns how many it spent.
        """
        offsets, spent = self._columns.offsets, 0
        while (had := len(offsets)) <= count and spent < room:
            try:
                if batch := self._open:
                    spent += batch.step(self._columns)
                    self._decoded_to = max(self._decoded_to, batch.position)
                    if batch.left <= 0:
                        self._open, may_inflate = None, False  # it is another partition's turn
                elif self._end and (size := self._next_run() or self._next_batch(may_inflate)):
                    spent += size
                else:
                    break
            except Exception as error:  # the library raises all sorts for a damaged message of an old format
                self._columns.cut(slice(had, None))
                self.damage, self._open, self._end = error, None, 0
            spent += (len(offsets) - had) * _OBJECT_BYTES
            # A fetch begins with the whole batch that holds the position.
            if offsets and offsets[0] < self._start:
                self._columns.cut(slice(bisect_left(offsets, self._start)))
        if spent and offsets:
            self._costs.append((offsets[-1], spent))
        return spent

    def take(self, count: int) -> Batch:
        """Up to `count` of the decoded messages."""
        taken = self._columns.cut(slice(count))
        position = self._columns.offsets[0] if self._columns.offsets else self._decoded_to
        while self._costs and self._costs[0][0] < position:
            self._costs.popleft()
        return Batch(
            self._source,
            taken.offsets,
            taken.timestamps,
            taken.keys,
            taken.values,
            position,
            max(0, self._high_watermark - position),
            taken.schema_ids,
            taken.unread,
            blocked=0 <= self._last_stable <= position < self._high_watermark,
        )

    def _frame(self, at: int) -> tuple[int, int]:
        """Where the batch ends, and its format. A response may end in part of one, which then ends at zero."""
        if at + _FRAME.size > len(self._data):
            return 0, 0
        length, magic = _FRAME.unpack_from(self._data, at)
        end = at + _BEFORE_LENGTH + length
        return end if end <= len(self._data) else 0, magic

    def _next_run(self) -> int:
        """Reads small, plain batches together, since a producer may give each message its own. Returns the bytes spent.

        It only ever accepts. Whatever it has any doubt about is left to `_next_batch`.
        """
        data, at, bodies, found = self._data, self._at, [], Columns()
        offsets: list[int] = []
        times: list[int] = []
        limit = 0 if self._aborted or self._aborting or self._has_doubts else min(at + _RUN_BYTES, len(data))
        while at + HEADER.size < limit and data[at + _BEFORE_MAGIC] == 2:
            base_offset, length, checksum, attributes, last_delta, base_time, _, _, count = HEADER.unpack_from(data, at)
            end = at + _BEFORE_LENGTH + length
            is_plain = (
                0 < count <= _SMALL_RECORDS
                and at + HEADER.size < end <= limit
                and attributes | TRANSACTIONAL == TRANSACTIONAL
            )
            if not is_plain or crc32c(data[at + _BEFORE_CHECKED : end]) != checksum:
                break
            bodies.append(data[at + HEADER.size : end])
            offsets += [base_offset] * count
            times += [base_time] * count
            at, reached = end, base_offset + last_delta + 1
        if len(bodies) < 2:
            return 0

        body, self._has_doubts = b"".join(bodies), True
        with suppress(Garbled, IndexError):
            is_whole = read_records(body, 0, len(body), len(offsets), 0, 0, found) == len(body)
            times = list(map(add, times, found.timestamps))
            self._has_doubts = not (is_whole and len(times) == len(offsets) and max(map(abs, times)) < 2**63)
        self._has_doubts |= bool(found.schema_ids)
        if self._has_doubts:
            return 0
        self._columns.offsets += map(add, offsets, found.offsets)
        self._columns.timestamps += times
        self._columns.keys += found.keys
        self._columns.values += found.values
        spent, self._at, self._decoded_to = at - self._at, at, max(self._decoded_to, reached)
        self._end, self._magic = self._frame(at)
        return spent

    def _next_batch(self, may_inflate: bool) -> int:
        """Reads it, or the first piece of it. Returns the bytes spent, or zero if it has to wait."""
        data, at, end, columns = self._data, self._at, self._end, self._columns
        spent = end - at
        if self._magic < 2:
            spent = read_legacy(data[at:end], self._magic, columns)
            reached = columns.offsets[-1] + 1
        else:
            fields = HEADER.unpack_from(data, at)
            base_offset, _, checksum, attributes, last_delta, base_time, max_time, producer, count = fields
            in_pieces = attributes & CODEC or spent > PIECE_BYTES
            if in_pieces and not may_inflate:
                return 0
            if crc32c(memoryview(data)[at + _BEFORE_CHECKED : end]) != checksum:
                raise CorruptRecordError(f"wrong checksum after offset {self._decoded_to}")
            at, reached = at + HEADER.size, base_offset + last_delta + 1
            while self._aborted and self._aborted[-1][0] < reached:
                self._aborting.add(self._aborted.pop()[1])
            if attributes & CONTROL:
                self._read_marker(at, count, producer)
            elif count <= 0 or (attributes & TRANSACTIONAL and producer in self._aborting):
                pass
            elif in_pieces:
                batch = RecordBatch(Header(*fields), data[at:end])
                spent += batch.step(columns)
                self._open, reached = batch if batch.left > 0 else None, batch.position
            else:  # a broker checks every field of these before it takes them
                first = len(columns.offsets)
                if read_records(data, at, end, count, base_offset, base_time, columns) != end:
                    raise CorruptRecordError(f"a wrong size in the batch at offset {base_offset}")
                if attributes & BROKER_TIME:
                    columns.timestamps[first:] = [max_time] * (len(columns.offsets) - first)
        if reached > self._decoded_to:
            self._decoded_to = reached
        self._at = end
        self._end, self._magic = self._frame(end)
        return spent

    def _read_marker(self, at: int, count: int, producer: int) -> None:
        """Compaction leaves control batches with no record in them."""
        marker = Columns()
        read_records(self._data, at, self._end, count, 0, 0, marker)
        if any(key and key[2:4] == _ABORT for key in marker.keys):
            self._aborting.discard(producer)
