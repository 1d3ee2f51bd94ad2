"""Packs columns of messages into the library's record batches. `records` describes the format."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint
from kafka.structs import TopicPartition

from statecast.kafka.blobs import Blobs, Bytes, copy
from statecast.kafka.client import Outgoing
from statecast.kafka.failures import no_such_partition
from statecast.kafka.settings import BATCH_BYTES
from statecast_models.core.arrays import Ints
from statecast_models.core.kernels import bare_kernel, part

_OVERHEAD = 22  # the most that a record adds to its key, value and headers
_SEED, _MIXER, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF  # of MurmurHash2


def pack(messages: Iterable[Outgoing], count_partitions: Callable[[Outgoing], int]) -> Iterator[Any]:
    """Batches in the order of each partition's messages.

    The library's `send` would check, lock and make a future for every message. It splits a batch that a topic finds
    too large.
    """
    filling: dict[TopicPartition, Any] = {}
    for outgoing in messages:
        keys, values = Blobs.of(outgoing.keys), Blobs.of(outgoing.values)
        headers = _headers(outgoing)
        if not len(keys) == len(values) == len(headers):
            raise ValueError(f"the columns of the messages for {outgoing.topic} differ in length")
        if not len(keys):
            continue
        columns: list[Any] = [array for one in (keys, values, headers) for array in (one.data, one.starts, one.sizes)]
        sizes = keys.sizes.clip(0) + values.sizes.clip(0) + headers.sizes + _OVERHEAD
        scratch = np.empty(min(sizes.sum(), max(BATCH_BYTES, sizes.max())), np.uint8)
        for number, chosen in _partitions(outgoing, keys, count_partitions(outgoing)):
            target, ends = TopicPartition(outgoing.topic, number), sizes[chosen].cumsum()
            while len(chosen):
                builder = filling[target] = filling.get(target) or MemoryRecordsBuilder(2, 0, BATCH_BYTES)
                had = builder.next_offset()
                # A batch always accepts its first message.
                if count := max(
                    int(ends.searchsorted(BATCH_BYTES - builder.size_in_bytes(), "right")), 0 if had else 1
                ):
                    _extend(builder, scratch[: _write(chosen[:count], had, scratch, *columns)], count)
                    chosen, ends = chosen[count:], ends[count:] - ends[count - 1]
                if len(chosen):
                    yield ProducerBatch(target, filling.pop(target))
    yield from map(ProducerBatch, filling, filling.values())


def _partitions(outgoing: Outgoing, keys: Blobs, count: int) -> Iterator[tuple[int, Ints]]:
    """Each partition that gets any of the messages, and their places."""
    if outgoing.partition is not None:
        if not 0 <= outgoing.partition < count:
            raise no_such_partition(outgoing.topic, count, outgoing.partition)
        yield outgoing.partition, np.arange(len(keys))
        return
    hashes = np.full(len(keys), random.randrange(count))  # which stays for those without a key
    _hash(keys.data, keys.starts, keys.sizes, hashes)
    numbers = (hashes % count).astype(np.min_scalar_type(count))  # narrow numbers sort in linear time
    order, begin = numbers.argsort(kind="stable"), 0
    for number, end in enumerate(np.bincount(numbers).cumsum().tolist()):
        if end > begin:
            yield number, order[begin:end]
        begin = end


def _headers(outgoing: Outgoing) -> Blobs:
    """As each record ends. Only dead letters have any."""
    if outgoing.headers is None:
        return Blobs.repeated(b"\0", len(outgoing.values))
    texts = []
    for headers in outgoing.headers:
        texts.append(text := bytearray())
        encode_varint(len(headers), text.append)
        for name, value in headers:
            for piece in (name.encode(), value):
                encode_varint(len(piece), text.append)
                text += piece
    return Blobs.of(texts)


def _extend(builder: Any, records: Bytes, count: int) -> None:
    """Leaves it as `count` calls of its `append` would, all at the time of its first."""
    batch = builder._builder
    batch._buffer += records.data
    builder._next_offset = batch._num_records = batch._num_records + count
    batch._last_offset = batch._num_records - 1
    batch._first_timestamp = batch._max_timestamp = batch._first_timestamp or time.time_ns() // 1_000_000


@bare_kernel
def _hash(data: Bytes, starts: Ints, sizes: Ints, hashes: Ints) -> None:
    """As Java's producer has it, so that both put a key on the same partition."""
    for i in range(len(sizes)):
        if sizes[i] < 0:
            continue
        hashed, word = _SEED ^ sizes[i], 0
        for k in range(sizes[i]):
            word |= int(data[starts[i] + k]) << 8 * (k & 3)
            if k & 3 == 3:
                word = word * _MIXER & _WORD
                hashed, word = (hashed * _MIXER ^ (word ^ word >> 24) * _MIXER) & _WORD, 0
        if sizes[i] & 3:
            hashed = (hashed ^ word) * _MIXER & _WORD
        hashed = (hashed ^ hashed >> 13) * _MIXER & _WORD
        hashes[i] = (hashed ^ hashed >> 15) & 0x7FFFFFFF


@bare_kernel
def _write(
    chosen: Ints,
    first_delta: int,
    out: Bytes,
    keys: Bytes,
    key_starts: Ints,
    key_sizes: Ints,
    values: Bytes,
    value_starts: Ints,
    value_sizes: Ints,
    headers: Bytes,
    header_starts: Ints,
    header_sizes: Ints,
) -> int:
    """The chosen messages as records. Returns where they end."""
    at = 0
    for place in range(len(chosen)):
        i, delta = chosen[place], first_delta + place
        key, value = key_sizes[i], value_sizes[i]
        size = 2 + _width(delta) + _width(key) + max(key, 0) + _width(value) + max(value, 0) + header_sizes[i]
        at = _put(size, out, at)
        out[at] = out[at + 1] = 0  # the attributes, and the time's delta
        at = copy(keys, key_starts[i], key, out, _put(key, out, _put(delta, out, at + 2)))
        at = copy(values, value_starts[i], value, out, _put(value, out, at))
        at = copy(headers, header_starts[i], header_sizes[i], out, at)
    return at


@part
def _width(value: int) -> int:
    """Of its varint. It is -1 at least, and fits 32 bits."""
    return 1 + (value >= 1 << 6) + (value >= 1 << 13) + (value >= 1 << 20) + (value >= 1 << 27)


@part
def _put(value: int, out: Bytes, at: int) -> int:
    rest = value << 1 ^ value >> 63
    while rest >= 0x80:
        out[at], rest, at = rest & 0x7F | 0x80, rest >> 7, at + 1
    out[at] = rest
    return at + 1
