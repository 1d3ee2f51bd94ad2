"""Turns one partition's part of a fetch response into columns of committed messages."""

from bisect import bisect_left
from functools import cache
from typing import Any

from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.util import decode_varint

from statecast.kafka.client import Batch, TopicPartition, schema_ids


class Fetched:
    """Decompresses and decodes only as far as messages are taken."""

    def __init__(self, source: TopicPartition, position: int, response: Any) -> None:
        self._source = source
        self._high_watermark: int = response.high_watermark
        self._records = MemoryRecords(response.records or b"")
        # Latest first, so that the next one to begin pops off the end.
        self._aborted = sorted(
            ((each.first_offset, each.producer_id) for each in response.aborted_transactions or ()),
            reverse=True,
        )
        self._aborting: set[int] = set()  # producers inside an aborted transaction
        self._start = self._decoded_to = position
        self._offsets: list[int] = []
        self._timestamps: list[int] = []
        self._keys: list[bytes | None] = []
        self._values: list[bytes | None] = []
        self._schema_ids: dict[int, dict[str, bytes]] = {}

    @property
    def exhausted(self) -> bool:
        return not self._offsets and not self._records.has_next()

    def decode(self, count: int) -> None:
        """Readies `count` messages, and passes whatever lies between the last of them and the next."""
        while len(self._offsets) <= count and self._records.has_next():
            batch = self._records.next_batch()
            if not batch.validate_crc():
                raise CorruptRecordError(f"wrong checksum after offset {self._decoded_to}")
            if batch.magic < 2:
                end = self._append_legacy(batch)
            else:
                end = batch.next_offset
                if self._is_committed_data(batch):
                    self._append(batch)
                    self._note_schema_ids(batch)
            # A fetch begins with the whole batch that holds the position.
            if self._offsets and self._offsets[0] < self._start:
                self._discard(bisect_left(self._offsets, self._start))
            self._decoded_to = max(self._decoded_to, end)

    def take(self, count: int) -> Batch:
        """Up to `count` of the decoded messages."""
        columns = self._offsets[:count], self._timestamps[:count], self._keys[:count], self._values[:count]
        self._discard(count)
        position = self._offsets[0] if self._offsets else self._decoded_to
        ids = self._schema_ids
        taken = {offset: ids.pop(offset) for offset in columns[0] if offset in ids} if ids else {}
        return Batch(self._source, *columns, position, max(0, self._high_watermark - position), taken)

    def _discard(self, count: int) -> None:
        del self._offsets[:count], self._timestamps[:count], self._keys[:count], self._values[:count]

    def _is_committed_data(self, batch: Any) -> bool:
        while self._aborted and self._aborted[-1][0] <= batch.last_offset:
            self._aborting.add(self._aborted.pop()[1])
        if batch.is_control_batch:
            # Compaction leaves control batches with no record in them.
            if any(record.abort for record in batch):
                self._aborting.discard(batch.producer_id)
            return False
        return not (batch.is_transactional and batch.producer_id in self._aborting)

    def _append(self, batch: Any) -> None:
        """Reads the fields straight into the columns. The library would build two objects per record."""
        batch._maybe_uncompress()
        short = _short_varints()
        data, at = bytes(batch._buffer), batch._pos
        base_offset, base_time, count = batch.base_offset, batch.first_timestamp, batch.records_count
        offsets, timestamps, keys, values = self._offsets, self._timestamps, self._keys, self._values
        # A record is its size, a byte of attributes, time delta, offset delta, key, value and headers.
        for _ in range(count):
            size, width = short[data[at]][data[at + 1]] or _long_varint(data, at)
            end = at + width + size
            at += width + 1
            delta, width = short[data[at]][data[at + 1]] or _long_varint(data, at)
            timestamps.append(base_time + delta)
            at += width
            delta, width = short[data[at]][data[at + 1]] or _long_varint(data, at)
            offsets.append(base_offset + delta)
            at += width
            size, width = short[data[at]][data[at + 1]] or _long_varint(data, at)
            at += width
            if size < 0:
                keys.append(None)
            else:
                keys.append(data[at : at + size])
                at += size
            size, width = short[data[at]][data[at + 1]] or _long_varint(data, at)
            at += width
            values.append(None if size < 0 else data[at : at + size])
            at = end
        if count and batch.timestamp_type == batch.LOG_APPEND_TIME:
            timestamps[-count:] = [batch.max_timestamp] * count

    def _note_schema_ids(self, batch: Any) -> None:
        """Few topics have these headers, so only such a batch is read a second time, by the library."""
        if b"_schema_id" in batch._buffer:
            self._schema_ids |= {record.offset: ids for record in batch if (ids := schema_ids(record.headers))}

    def _append_legacy(self, batch: Any) -> int:
        """Messages written before Kafka 0.11, which know no transactions. Returns the offset after them."""
        for record in batch:
            self._offsets.append(record.offset)
            self._timestamps.append(-1 if record.timestamp is None else record.timestamp)
            self._keys.append(record.key)
            self._values.append(record.value)
        return self._offsets[-1] + 1


@cache
def _short_varints() -> list[list[tuple[int, int] | None]]:
    """Value and width by the first two bytes, or None for a longer one. A look-up is cheaper than a call."""
    return [
        [decode_varint([first])] * 256
        if first < 128
        else [decode_varint([first, second]) if second < 128 else None for second in range(256)]
        for first in range(256)
    ]


def _long_varint(data: bytes, at: int) -> tuple[int, int]:
    value, end = decode_varint(data, at)
    return value, end - at
