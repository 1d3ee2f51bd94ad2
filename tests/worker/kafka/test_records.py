"""No key, header, timestamp, batch or compression stops a reader, or costs it more than a bounded memory."""

import random
import tracemalloc
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.record.memory_records import MemoryRecordsBuilder

from statecast.formats.input.decoded import Rejection
from statecast.kafka.batches import join, split
from statecast.kafka.client import MAX_POLL_BYTES, MAX_RECORD_BYTES, TopicPartition
from statecast.kafka.kafka_python import inflating, record_batch
from tests.support import arbitrary, wire
from tests.support.wire import CODECS, Record
from tests.worker.formats.invariants import seeded
from tests.worker.formats.writers import FORMATS, decoder
from tests.worker.kafka.fetching import assert_accounted, assert_as_written, fetched, polls, read
from tests.worker.kafka.harness import eventually, read_to

codecs = st.sampled_from(list(CODECS))
batches = st.lists(st.tuples(st.lists(arbitrary.whole_records, min_size=1, max_size=6), codecs), min_size=1, max_size=4)


def log_of(some):
    """The records of these batches, and the batches' bytes."""
    records, data = [], []
    for own, codec in some:
        data.append(wire.batch(own, codec, len(records)))
        records += own
    return records, data


def built(magic, rows, codec=0):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 30)
    for row in rows:
        builder.append(*row)
    builder.close()
    return builder.buffer()


@pytest.mark.parametrize(("magic", "codec"), [(1, 0), (1, 1), (2, 0), (2, 1), (2, 2), (2, 3), (2, 4)])
def test_decoding_agrees_with_the_librarys_encoder_at_every_varint_width(magic, codec):
    rng = random.Random(0)
    blobs = [None, *(rng.randbytes(size) for size in (0, 1, 63, 64, 8191, 8192))]
    steps = [0, 1, -1, 63, 64, -64, -65, 8191, 8192, -8192, -8193, 10**10]
    rows = [(10**12 + rng.choice(steps), rng.choice(blobs), rng.choice(blobs)) for _ in range(300)]
    batch = read(built(magic, rows, codec), position=7)
    assert list(zip(batch.timestamps, batch.keys, batch.values, strict=True)) == rows[7:]
    assert (batch.offsets, batch.position) == (list(range(7, 300)), 300)


@settings(seeded, max_examples=80)
@given(batches, st.integers(1, 5), st.sampled_from([1, 7, 100, 1 << 20]), st.integers(0, 60), st.data())
def test_any_records_are_read_as_written_wherever_pieces_and_polls_cut_them(some, count, piece, torn, data):
    records, log = log_of(some)
    position = data.draw(st.integers(0, len(some[0][0]) - 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inflating, "PIECE_BYTES", piece)
        assert_as_written(read(b"".join(log) + log[0][:torn], position, count), records, position)


@settings(seeded, max_examples=300)
@given(st.lists(arbitrary.whole_records, min_size=1, max_size=4), codecs.filter("none".__ne__), st.data())
def test_a_garbled_batch_with_a_right_checksum_is_passed(records, codec, data):
    def garbled(body):
        at = data.draw(st.integers(0, len(body)))
        return body[:at] + data.draw(st.binary(max_size=6)) + body[at + data.draw(st.integers(0, 3)) :]

    body = b"".join(wire.encoded(records))
    # Only inside: a broker has inflated each batch that it holds, and Snappy would reserve any size that it is told.
    body = wire.compressed([garbled(body)], codec)
    assert_accounted(
        read(wire.framed(body[: data.draw(st.sampled_from([None, -9]))], len(records), codec)), len(records)
    )


def test_a_record_that_takes_the_offsets_of_later_ones_garbles_its_batch(monkeypatch):
    *_, last = wire.encoded([Record(None, b"a")] * 3)
    monkeypatch.setattr(inflating, "PIECE_BYTES", len(last))
    batch = read(wire.framed(wire.compressed([last] * 3, "zstd"), 3, "zstd"))
    assert (batch.offsets, batch.values, batch.unread[2].reason) == ([2], [None], "malformed")


def test_a_damaged_batch_is_not_decoded():
    records = built(2, [(1, b"key", b"value")])
    records[-3] ^= 1
    with pytest.raises(CorruptRecordError):
        read(records)


@settings(seeded, max_examples=40)
@given(st.lists(st.lists(arbitrary.whole_records, min_size=1, max_size=2), min_size=2, max_size=8), st.booleans())
def test_a_run_of_small_batches_is_read_as_written_up_to_a_damaged_one(groups, has_headers):
    records, log = log_of(
        [([one if has_headers else one._replace(headers=()) for one in own], "none") for own in groups]
    )
    damaged = wire.batch([Record(b"k", b"1")], "none", len(records))[:-2] + b"2\0"
    response = fetched(b"".join(log) + damaged)
    response.decode(100, MAX_POLL_BYTES)
    assert_as_written(response.take(100), records)
    assert isinstance(response.damage, CorruptRecordError)


@pytest.mark.parametrize("codec", ["gzip", "xerial", "lz4", "zstd"])
def test_a_batch_that_inflates_hugely_is_read_in_bounded_memory(codec):
    data, seen = wire.batch([Record(b"k", b" " * 200_000)] * 400, codec), 0
    tracemalloc.start()
    try:
        for batch in polls(data, position=100):
            assert sum(map(len, batch.values)) <= MAX_POLL_BYTES + inflating.PIECE_BYTES
            seen += len(batch.offsets)
            del batch
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert seen == 300
    assert peak < 2 * MAX_POLL_BYTES


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("part", ["key", "value", "headers"])
def test_a_record_over_the_limit_comes_unread_between_its_neighbours(part, codec, monkeypatch):
    monkeypatch.setattr(record_batch, "MAX_RECORD_BYTES", 2 << 20)
    huge = bytes(3 << 20)
    large = Record(b"large", b"1", 7)._replace(**{part: ((b"h", huge),) if part == "headers" else huge})
    fitting = Record(b"fits", bytes(2_000_000), 8)
    batch = read(wire.batch([Record(b"a", b"1"), large, fitting, large], codec) + wire.batch([fitting], codec, 4))
    key = None if part == "key" else b"large"
    assert (batch.keys, batch.timestamps) == ([b"a", key, b"fits", key, b"fits"], [0, 7, 8, 7, 8])
    assert batch.values == [b"1", None, fitting.value, None, fitting.value]
    assert {offset: unread.reason for offset, unread in batch.unread.items()} == {1: "too_large", 3: "too_large"}
    assert [list(half.unread) for half in split(batch, 2)] == [[1], [3]]


def test_an_old_compressed_set_over_the_limit_comes_unread():
    batch = read(built(1, [(1, None, bytes(MAX_RECORD_BYTES))], 1))
    assert (batch.values, batch.unread[0].reason, batch.position) == ([None], "too_large", 1)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "avro"])
def test_an_unread_record_is_rejected_with_its_reason(name):
    batch = read(wire.framed(wire.compressed([b"\x01"], "zstd"), 3, "zstd"))
    detail = "offsets 0 to 2 are in a batch that breaks Kafka's record format"
    assert decoder(name, None).decode(batch, 10).rejections == [Rejection(0, "malformed", detail)]


def test_only_the_position_at_an_open_transaction_is_blocked():
    response = fetched(wire.batch([Record(None, b"a")] * 2), high=5, stable=2)
    response.decode(10, MAX_POLL_BYTES)
    first, second = response.take(1), response.take(1)
    assert [(one.lag, one.blocked) for one in (first, second)] == [(4, False), (3, True)]
    assert split(join(first, second), 1) == (first, second)


class TestOnABroker:
    def test_any_records_arrive_as_written(self, harness):
        source = harness.partition(wire.LENIENT)
        records, log = log_of([batch for some in arbitrary.drawn(batches, 40) for batch in some])
        wire.produce(harness.config(), [(source, bytes(8) + data[8:]) for data in log])
        assert_as_written(reduce(join, read_to(harness.reader(source), source, len(records))), records)

    @pytest.mark.parametrize("codec", ["none", "zstd"])
    def test_a_header_key_that_is_not_utf8_hides_neither_its_reading_nor_its_schema(self, harness, codec):
        source = harness.partition()
        records = [Record(b"k", b"1", 5, ((b"temp\xb0C", b"x"), (b"__value_schema_id", b"id")))]
        wire.produce(harness.config(), [(source, wire.batch(records, codec))])
        assert_as_written(reduce(join, read_to(harness.reader(source), source, 1)), records)

    def test_polls_are_bounded_by_bytes_and_every_partition_gets_its_turn(self, harness):
        sources = harness.topic(5)
        inflating_hugely = wire.batch([Record(b"k", b" " * 200_000)] * 150, "zstd")
        oversized = wire.batch([Record(b"large", bytes(MAX_RECORD_BYTES)), Record(b"small", b"1")], "zstd")
        wire.produce(harness.config(), zip(sources, [inflating_hugely] * 4 + [oversized], strict=True))
        reader, offsets, unread = harness.reader(*sources), {source: [] for source in sources}, {}

        def finished():
            polled = reader.poll(0.1, 10_000)
            assert sum(len(value or b"") for one in polled for value in one.values) <= MAX_POLL_BYTES + (1 << 20)
            assert sum(bool(one.fetched and one.fetched.is_inflating) for one in reader._cursors.values()) <= 2
            for batch in polled:
                offsets[batch.source] += batch.offsets
                unread.update({(batch.source, offset): why.reason for offset, why in batch.unread.items()})
            return list(offsets.values()) == [list(range(150))] * 4 + [[0, 1]]

        eventually(finished)
        assert unread == {(TopicPartition(sources[0].topic, 4), 0): "too_large"}
