"""Every message ends as forecasts, a counted skip or a dead letter, and makes a bounded amount of output."""

import json
from dataclasses import replace

import pytest

from statecast.recovery.codec import decode_state
from statecast.runtime import forecast
from statecast.runtime.budget import MAX_BYTES, Budget
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.pipeline import Message
from tests.support.threads import Undisturbed, borrowed
from tests.support.verdict import EXACT, compare

GOOD = [Message.of("s0", step) for step in range(6)]


@pytest.fixture
def forecaster(model):
    with borrowed(model) as forecaster:
        yield forecaster


def test_a_message_that_would_make_too_much_is_a_dead_letter_and_a_replay_agrees(forecaster, model):
    limits = {"max_output_bytes": 1 << 20}
    heavy = Message("s0", 1, {"value": 99}), Message("\x01" * 1000, 0, dict.fromkeys(map(str, range(200)), 1))
    records = as_records(GOOD)
    records.insert(1, (None, b"[%s]" % b",".join(one.encode() for one in heavy), 0))
    live = Bench(forecaster, limits=limits)
    made = live.absorb(records[:1])
    rows = live.index.rows(SOURCE)
    saved = dict(zip(live.index.series[rows], map(decode_state, live.store.checkpoint(rows)), strict=True))
    made += live.absorb(records[1:])
    assert compare(made, Undisturbed(model).forecast(GOOD)) == EXACT
    assert (live.dead_letters(), len(live.index)) == ([(1, "too_much_output")], 1)
    assert live.transactions[-1].size < 20_000

    restored = Bench(forecaster, limits=limits)
    replayed, _ = restored.store.restore(SOURCE, saved)
    restored.absorber.replay(batch_of(records), {}, 0)
    assert forecaster.export(replayed).statistics.tobytes() == forecaster.export(rows).statistics.tobytes()


@pytest.mark.parametrize("full_batch", [1, 4096])
def test_a_forecast_that_its_topic_would_refuse_is_withheld_and_counted(forecaster, monkeypatch, full_batch):
    monkeypatch.setattr(forecast, "_FULL_BATCH", full_batch)
    bench, long = Bench(forecaster, {"output_room": 1000}), Message.of("x" * 400, 0, ("a", "b"))
    first, second = as_records(GOOD[:3]), as_records([Message.of("s1", 0), long, Message.of("s1", 1)])
    other = batch_of(second)
    work = [(bench.partition, batch_of(first)), (bench.partition, replace(other, source=SOURCE._replace(partition=1)))]
    transaction, _ = bench.absorber.absorb(work, MAX_BYTES, 0, 0)
    *sent, letters = transaction.messages
    assert [json.loads(value)["sensor"] for one in sent for value in one.values] == ["s0"] * 3 + ["s1"] * 2
    assert (transaction.counts.forecasts, transaction.counts.withheld) == (5, 2)
    assert (letters.values, dict(letters.headers[0])["reason"]) == ((long.encode(),), b"forecast_too_large")


def test_a_series_whose_state_its_topic_would_refuse_is_not_begun(forecaster):
    bench = Bench(forecaster, {"state_room": Bench(forecaster).store.record_sizes[0] + 100})
    assert len(bench.absorb(as_records([Message.of("x" * 100, 0), *GOOD]))) == len(GOOD)
    assert bench.dead_letters() == [(0, "too_large")]


def test_what_gives_no_reading_is_counted(forecaster):
    bench = Bench(forecaster, input={"format": "influx", "fields": ["temp"]})
    lines = [b"pump temp=1,rpm=2 1772359200", b'pump rpm=3,note="a" 1772359200', b"# a comment", b"noise"]
    assert len(bench.absorb([(None, line, 0) for line in lines])) == 1
    assert (bench.count("filtered"), bench.count("empty"), bench.dead_letters()) == (3, 1, [(3, "malformed")])


@pytest.mark.parametrize("rate", [1e5, 1e6, 1e9])
def test_the_budget_settles_where_a_transaction_commits_in_time(rate):
    budget, aborts = Budget(transaction_timeout=10), []
    for _ in range(30):
        budget.committed(1000, 3.0)  # small and slow, which says nothing of the link
        if (seconds := 2 * budget.bytes / rate) > 10:  # with a sweep
            budget.aborted()
        else:
            budget.committed(budget.bytes, seconds)
        aborts.append(seconds > 10)
    assert not any(aborts[3:])
    assert budget.bytes >= min(rate, MAX_BYTES)
