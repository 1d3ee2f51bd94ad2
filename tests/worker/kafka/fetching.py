"""Reading a fetch response with no broker. The property tests and the fuzzer share it."""

from functools import reduce
from types import SimpleNamespace

from statecast.kafka.batches import join
from statecast.kafka.client import KEY_SCHEMA_ID, MAX_POLL_BYTES, VALUE_SCHEMA_ID, TopicPartition
from statecast.kafka.kafka_python.fetched import Fetched


def fetched(data, position=0, high=10**9, stable=10**9):
    response = SimpleNamespace(high_watermark=high, last_stable_offset=stable, records=data, aborted_transactions=None)
    return Fetched(TopicPartition("readings", 0), position, response)


def polls(data, position=0, count=1000):
    """The batches that a reader would make of it."""
    response = fetched(data, position)
    while not response.exhausted:
        response.decode(count, MAX_POLL_BYTES - response.decoded_bytes)
        yield response.take(count)
    if response.damage:
        raise response.damage


def read(data, position=0, count=1000):
    return reduce(join, polls(data, position, count))


def assert_as_written(batch, records, position=0):
    """`records` are those of the log from offset zero, and `batch` holds them from `position` on."""
    assert (batch.offsets, batch.position) == (list(range(position, len(records))), len(records))
    assert list(zip(batch.keys, batch.values, batch.timestamps, strict=True)) == [r[:3] for r in records[position:]]
    names = KEY_SCHEMA_ID.encode(), VALUE_SCHEMA_ID.encode()
    ids = ({name.decode(): value for name, value in one.headers if name in names and value} for one in records)
    assert batch.schema_ids == {offset: own for offset, own in enumerate(ids) if own and offset >= position}
    assert not batch.unread


def assert_accounted(batch, count):
    """Whatever the bytes of a batch of `count` records, what comes of it is in order and gets past it."""
    assert len({len(column) for column in (batch.offsets, batch.timestamps, batch.keys, batch.values)}) == 1
    assert batch.offsets == sorted(set(batch.offsets) & set(range(count)))
    assert batch.position == count
    assert len(batch.offsets) == count or count - 1 in batch.unread
    assert all(-(2**63) <= stamp < 2**63 for stamp in batch.timestamps)
