"""Packs columns of messages into the library's record batches."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.structs import TopicPartition

from statecast.kafka.client import Outgoing
from statecast.kafka.failures import no_such_partition
from statecast.kafka.settings import BATCH_BYTES

_CACHED_KEY_BYTES = 128


def pack(messages: Iterable[Outgoing], count_partitions: Callable[[Outgoing], int]) -> Iterator[Any]:
    """Batches in the order of each partition's messages.

    The library's `send` would check, lock and make a future for every message. It splits a batch that a topic finds
    too large.
    """
    filling: dict[str, dict[int, Any]] = {}
    for outgoing in messages:
        if len(outgoing.keys) == len(outgoing.values) == 0:
            continue
        builders = filling.setdefault(outgoing.topic, {})
        numbers = _partitions(outgoing, count_partitions(outgoing))
        all_headers = repeat((), len(numbers)) if outgoing.headers is None else outgoing.headers
        now = time.time_ns() // 1_000_000
        for number, key, value, headers in zip(numbers, outgoing.keys, outgoing.values, all_headers, strict=True):
            builder = builders.get(number)
            if builder is None or builder.append(now, key, value, headers) is None:
                if builder is not None:
                    yield ProducerBatch(TopicPartition(outgoing.topic, number), builder)
                builder = builders[number] = MemoryRecordsBuilder(2, 0, BATCH_BYTES)
                builder.append(now, key, value, headers)  # a batch always accepts its first message
    for topic, builders in filling.items():
        for number, builder in builders.items():
            yield ProducerBatch(TopicPartition(topic, number), builder)


def _partitions(outgoing: Outgoing, count: int) -> list[int]:
    if outgoing.partition is None:
        unkeyed = random.randrange(count)
        return [unkeyed if key is None else _hash(key) % count for key in outgoing.keys]
    if not 0 <= outgoing.partition < count:
        raise no_such_partition(outgoing.topic, count, outgoing.partition)
    return [outgoing.partition] * len(outgoing.keys)


def _hash(key: bytes) -> int:
    """As Java's producer has it, so that both put a key on the same partition."""
    hashed: int = _cached_murmur2(key) if len(key) <= _CACHED_KEY_BYTES else murmur2(key)
    return hashed & 0x7FFFFFFF


_cached_murmur2 = lru_cache(maxsize=1 << 18)(murmur2)
