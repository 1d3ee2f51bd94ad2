"""Turns the library's messages into columns, with no Python code run per message without headers."""

from collections.abc import Iterator
from itertools import compress, count, groupby, pairwise
from operator import itemgetter
from typing import Any

from confluent_kafka import Message

from statecast.kafka.client import Batch, TopicPartition, schema_ids


def arrivals(messages: list[Any]) -> Iterator[Batch | Message]:
    """In order: each run of one partition's records as a batch with no lag, and each error or end as it is."""
    events = list(compress(count(), map(Message.error, messages)))
    for before, after in pairwise([-1, *events, len(messages)]):
        for topic, of_topic in groupby(messages[before + 1 : after], Message.topic):
            for number, run in groupby(of_topic, Message.partition):
                yield _batch(topic, number, list(run))
        if after < len(messages):
            yield messages[after]


def _batch(topic: Any, number: Any, run: list[Message]) -> Batch:
    offsets: list[Any] = list(map(Message.offset, run))
    timestamps = list(map(itemgetter(1), map(Message.timestamp, run)))
    keys, values = list(map(Message.key, run)), list(map(Message.value, run))
    headers: list[Any] = list(map(Message.headers, run))
    with_headers = zip(compress(offsets, headers), map(schema_ids, filter(None, headers)), strict=True)
    ids = dict(filter(itemgetter(1), with_headers))
    return Batch(TopicPartition(topic, number), offsets, timestamps, keys, values, offsets[-1] + 1, 0, ids)
