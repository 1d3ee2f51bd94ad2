"""Messages in the formats from before Kafka 0.11, which know no transactions or headers."""

from itertools import accumulate

from kafka.errors import CorruptRecordError
from kafka.record.legacy_records import LegacyRecordBatch

from statecast.kafka.client import MAX_RECORD_BYTES, Unread
from statecast.kafka.kafka_python.inflating import inflate
from statecast.kafka.kafka_python.records import Columns


def read_legacy(data: bytes, magic: int, into: Columns) -> int:
    """Appends one message, or the set that it holds compressed. Returns their size in bytes."""
    batch, size = LegacyRecordBatch(data, magic), len(data)
    if not batch.validate_crc():
        raise CorruptRecordError(f"wrong checksum at offset {batch.base_offset}")
    if batch.compression_type:
        # The offsets in a set count back from its last message, so it can only be read whole.
        _, packed = batch._read_key_value(batch.KEY_OFFSET_V1 if magic else batch.KEY_OFFSET_V0)
        for size in accumulate(map(len, inflate(batch.compression_type, packed))):
            if size > MAX_RECORD_BYTES:
                detail = f"it ends a compressed set in message format {magic} of over {MAX_RECORD_BYTES} bytes"
                into.add(batch.base_offset, -1, None, Unread("too_large", detail))
                return size
    for record in batch:
        into.add(record.offset, -1 if record.timestamp is None else record.timestamp, record.key, record.value)
    return size
