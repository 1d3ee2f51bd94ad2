"""Packed batches are what the library's own reader and partitioner expect."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2
from kafka.record.memory_records import MemoryRecords

from statecast.kafka.blobs import Blobs
from statecast.kafka.client import Outgoing
from statecast.kafka.kafka_python import packing
from tests.worker.formats.invariants import seeded

texts = st.binary(max_size=9) | st.sampled_from([63, 64, 8191, 8192]).map(bytes)
headers = st.lists(st.tuples(st.text("aé", max_size=3), texts), max_size=2)
messages = st.lists(st.tuples(st.none() | texts, st.none() | texts, headers), max_size=12)


def unpacked(outgoing, partitions, most):
    found = defaultdict(list)
    for batch in packing.pack(outgoing, lambda _: partitions):
        batch.records.close()
        (read,) = MemoryRecords(batch.records.buffer())
        assert read.validate_crc()
        records = list(read)
        assert [one.offset for one in records] == list(range(batch.record_count))
        assert len(records) == 1 or batch.records.size_in_bytes() <= most
        found[batch.topic_partition.partition] += [(one.key, one.value, one.headers) for one in records]
    return found


@settings(seeded, max_examples=100)
@given(st.lists(messages, max_size=3), st.sampled_from([1, 200, 20_000]))
def test_messages_keep_their_bytes_and_order_wherever_batches_end(groups, most):
    outgoing = [Outgoing("t", 1, *([one[part] for one in group] for part in range(3))) for group in groups]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "BATCH_BYTES", most)
        assert unpacked(outgoing, 2, most)[1] == [one for group in groups for one in group]


@pytest.mark.parametrize("partitions", [1, 7, 256, 300])
def test_a_key_goes_where_javas_producer_puts_it(partitions):
    random = np.random.default_rng(0)
    keys, wanted = [random.bytes(size % 13) for size in range(9_000)], defaultdict(list)
    for place, key in enumerate(keys):
        wanted[(murmur2(key) & 0x7FFFFFFF) % partitions].append((key, b"%d" % place, []))
    values = Blobs.of([b"%d" % place for place in range(len(keys))])
    assert unpacked([Outgoing("t", None, keys, values)], partitions, packing.BATCH_BYTES) == wanted


@settings(seeded, max_examples=50)
@given(st.lists(st.tuples(texts, texts), max_size=5))
def test_blobs_are_a_sequence_of_bytes(pairs):
    blobs = Blobs.joined(Blobs.of([one for one, _ in pairs]), Blobs.of([other for _, other in pairs]))
    wanted = list(map(b"".join, pairs))
    assert list(blobs) == [blobs[i - len(pairs)] for i in range(len(pairs))] == wanted
    assert list(blobs[::-3]) == wanted[::-3]
