"""A failure that nobody foresaw: the message behind it is set aside, and a fault of the worker blames none."""

import json

import pytest

from statecast.config import LimitsConfig
from statecast.formats.input.json_columns import JsonColumnsDecoder
from statecast.formats.output.json import JsonEncoder
from statecast.runtime.budget import MAX_BYTES
from statecast.runtime.quarantine import Quarantine, Tainted, Undecided
from tests.support import poison
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker, Undisturbed, borrowed
from tests.support.verdict import EXACT, compare

GOOD = [Message.of(sensor, step) for step in range(20) for sensor in ("s0", "s1")]


@pytest.fixture
def bench(model, monkeypatch):
    poison.plant(monkeypatch.setattr)
    with borrowed(model) as forecaster:
        yield Bench(forecaster)


def work_through(bench, records):
    """As the worker's loop does, where a restore gives a partition with no series. Returns the forecasts."""
    quarantine, made, partition = Quarantine(bench.absorber), [], bench.partition
    while (start := partition.position) < len(records):
        work, _ = quarantine.screen_all([(partition, batch_of(records[start:], start))], MAX_BYTES)
        ((_, batch),) = work
        try:
            with quarantine.guarding([batch]):
                made += bench.absorb(records[start : batch.position])
        except Tainted:
            assert start == 0
            bench.store.forget(SOURCE)
            partition.position = 0
    return made


def broken(*_):
    raise RuntimeError("broken")


@pytest.mark.parametrize("stage", poison.STAGES)
@pytest.mark.parametrize("places", [[0], [1], [16], [40], [3, 4, 17, 30]])
def test_only_the_messages_that_fail_are_set_aside(bench, model, stage, places):
    records = as_records(GOOD)
    for place in places:
        records.insert(place, (None, poison.message(stage, Message.of("s0", 25)), 0))
    assert compare(work_through(bench, records), Undisturbed(model).forecast(GOOD)) == EXACT
    assert bench.dead_letters() == [(place, "unforeseen") for place in places]
    assert len(bench.forecaster) == 2  # no copy keeps its row


@pytest.mark.parametrize("limit", [64 << 20, 1_000], ids=["usual", "test readings over max_output_bytes"])
def test_a_worker_that_cannot_forecast_stops_and_blames_no_message(bench, monkeypatch, limit):
    bench = Bench(bench.forecaster, limits=LimitsConfig.model_construct(max_output_bytes=limit))
    monkeypatch.setattr(JsonEncoder, "encode", broken)
    with pytest.raises(RuntimeError, match="broken"):
        work_through(bench, as_records(GOOD))
    assert (bench.partition.aside, bench.dead_letters()) == ({}, [])


def test_a_worker_that_cannot_decode_waits_and_blames_no_message(bench, monkeypatch):
    bench.absorb(as_records(GOOD[:2]))
    bench.store.forget(SOURCE)
    bench.partition.position = 0
    monkeypatch.setattr(JsonColumnsDecoder, "decode", broken)
    with pytest.raises(Undecided, match=r"fails on readings\[0\] offset 0 \(RuntimeError: broken\)"):
        work_through(bench, as_records(GOOD))
    assert bench.partition.aside == {}


@pytest.mark.parametrize(
    "fails",
    [lambda size, call: size > 7, lambda size, call: call == 0, lambda size, call: call < 2],
    ids=["large", "once", "also in the first rehearsal"],
)
def test_a_failure_of_no_single_message_costs_none(bench, model, monkeypatch, fails):
    expected, encode, calls = Undisturbed(model).forecast(GOOD), JsonEncoder.encode, iter(range(10**6))

    def fragile(encoder, prefixes, forecasts):
        if fails(len(prefixes), next(calls)):
            raise MemoryError
        return encode(encoder, prefixes, forecasts)

    monkeypatch.setattr(JsonEncoder, "encode", fragile)
    assert compare(work_through(bench, as_records(GOOD)), expected) == EXACT
    assert bench.dead_letters() == []


def test_a_replay_that_fails_in_two_places_comes_to_an_end(bench):
    """Each failure begins the restore again, which must then get past the earlier ones too."""
    quarantine, records = Quarantine(bench.absorber), as_records(GOOD)

    def replay():
        for start in (0, 20):
            rest = batch_of(records[start : start + 20], start)
            while rest.offsets:
                sound, rest = quarantine.screen(bench.partition, rest, MAX_BYTES, [])
                with quarantine.guarding([sound]):
                    if quarantine._rehearsed.get(SOURCE) != sound.position:
                        raise MemoryError

    for _ in range(2):
        with pytest.raises(Tainted):
            replay()
    replay()
    bench.partition.replay_from = 40
    quarantine.screen(bench.partition, batch_of(records, 40), MAX_BYTES, [])
    assert not quarantine._failed[SOURCE]  # no replay can reach them now


def test_a_message_stays_aside_in_a_replay_by_a_worker_that_could_read_it(new_pipeline, verdict, monkeypatch):
    pipeline = new_pipeline(partitions=1).create_input()
    values = [poison.message(stage, Message.of("s0", 6)) for stage in poison.STAGES]
    with monkeypatch.context() as faulty:
        poison.plant(faulty.setattr)
        pipeline.write(values[:1])
        first = ThreadWorker(pipeline)
        pipeline.wait(lambda: first.metric("stalled", reason="decoder"))
        assert "has read no other message" in first.get("/readyz")[1]
        pipeline.feed(5)
        pipeline.write(values)
        pipeline.drain()
        first.crash()
    pipeline.feed(5)
    second = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert second.metric("replayed_messages_total") == 18
    letters = pipeline.dead_letters()
    assert [(value, headers["reason"]) for _, value, headers in letters] == [
        (value, "unforeseen") for value in [values[0], *values]
    ]
    assert "ZeroDivisionError" in letters[0][2]["detail"]
    pipeline.wait(lambda: [marker.aside for marker in pipeline.stored().markers.values()] == [()])


def test_a_replay_goes_on_without_a_message_that_now_fails(new_pipeline, verdict, monkeypatch, caplog):
    pipeline = new_pipeline(partitions=1).create_input()
    first = ThreadWorker(pipeline)
    pipeline.feed(2)
    pipeline.drain()
    pipeline.write([json.dumps({"sensor": "s0", "value": None, "note": poison.STAGES[0]}).encode()])
    pipeline.feed(2)
    pipeline.drain()
    first.crash()
    poison.plant(monkeypatch.setattr)
    pipeline.feed(2)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert ("without offset 6" in caplog.text, pipeline.dead_letters()) == (True, [])
