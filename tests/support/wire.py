"""Record batches written byte by byte, with whatever a library's producer would refuse, and sent to a real broker."""

import struct
import zlib
from contextlib import closing
from typing import NamedTuple

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c
from kafka.codec import snappy_encode
from kafka.protocol.producer import ProduceRequest

from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.settings import client_settings

# Java frames Snappy as "xerial", and librdkafka does not.
CODECS = {"none": 0, "gzip": 1, "snappy": 2, "xerial": 2, "lz4": 3, "zstd": 4}
# Settings for a topic that takes any timestamp, and a batch of up to 64 MiB.
LENIENT = {"message.timestamp.after.max.ms": str(2**63 - 1), "max.message.bytes": str(64 << 20), "retention.ms": "-1"}


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    timestamp: int = 0
    headers: tuple = ()  # pairs of bytes; a value may be None


def varint(number):
    number, out = (number << 1) ^ (number >> 63), bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def encoded(records):
    """The bytes of each in turn, as a batch holds them before compression."""
    first = records[0].timestamp
    for place, record in enumerate(records):
        delta = (record.timestamp - first + 2**63) % 2**64 - 2**63  # it overflows, as in Java
        parts = [b"\0", varint(delta), varint(place), _sized(record.key), _sized(record.value)]
        parts += [varint(len(record.headers)), *(_sized(part) for header in record.headers for part in header)]
        yield _sized(b"".join(parts))


def compressed(parts, codec):
    """Where the codec allows, the parts are never all in memory."""
    if codec in ("none", "snappy", "xerial"):
        return {"none": bytes, "snappy": snappy.compress, "xerial": snappy_encode}[codec](b"".join(parts))
    if codec == "lz4":
        packer = lz4.frame.LZ4FrameCompressor(block_linked=False)
        return b"".join([packer.begin(), *map(packer.compress, parts), packer.flush()])
    packer = zlib.compressobj(wbits=31) if codec == "gzip" else zstandard.ZstdCompressor().compressobj()
    return b"".join([*map(packer.compress, parts), packer.flush()])


def framed(body, count, codec="none", base_offset=0, times=(0, 0)):
    """A batch with a right checksum around any bytes. `times` are the first and the latest."""
    checked = struct.pack(">hiqqqhii", CODECS[codec], count - 1, *times, -1, -1, -1, count) + body
    return struct.pack(">qiibI", base_offset, len(checked) + 9, -1, 2, crc32c(checked)) + checked


def batch(records, codec="none", base_offset=0):
    times = records[0].timestamp, max(record.timestamp for record in records)
    return framed(compressed(encoded(records), codec), len(records), codec, base_offset, times)


def produce(config, batches, seconds=300):
    """Sends each pair of a partition and a batch as it is. `config` is a `KafkaConfig`."""
    patient = config.model_copy(update={"request_timeout": config.transaction_timeout * 30})
    with closing(Link(client_settings(patient))) as link:
        for source, data in batches:
            deadline = Deadline(seconds)
            leader = link.leaders(source.topic, deadline)[source.partition]
            wanted = ProduceRequest.TopicProduceData(name=source.topic, partition_data=[(source.partition, data)])
            request = ProduceRequest(acks=-1, timeout_ms=300_000, topic_data=[wanted], max_version=9)
            (answer,) = link.ask(request, deadline, leader).responses[0].partition_responses
            check(answer.error_code, answer.error_message)
