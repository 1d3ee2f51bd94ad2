"""Arbitrary bytes, values and timestamps stop nothing, publish no NaN, and disturb no other series."""

from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from statecast.config import Config
from statecast.formats import decoder_for
from statecast.formats.input.decoded import REASONS
from statecast.recovery.codec import decode_state
from statecast_models.core import clock
from statecast_models.series.grid import MAX_VALUE
from statecast_models.serving import shipped
from tests.support import arbitrary
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.models import random_model
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker, Undisturbed, borrowed
from tests.support.verdict import EXACT, compare, numbers

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
CONFIG = Config(model={"path": "unused"})
STEADY = [Message.of("steady0", step) for step in range(12)]


@cache
def model_for(kind):
    grids = {"plain": {}, "aggregating": {"aggregate": "sum", "timezone": "Europe/Berlin", "counters": ("a",)}}
    model = shipped.pretrained() if kind == "pretrained" else random_model(grid=grids[kind])
    return model, Undisturbed(model).forecast(STEADY)


def assert_sound(forecasts):
    for forecast in forecasts:
        median, low, high = values = numbers(forecast)  # where a null becomes NaN
        assert np.isfinite(values).all()
        assert ((low <= median) & (median <= high)).all()


@settings(seeded, max_examples=300)
@given(st.lists(arbitrary.records, max_size=8), st.sampled_from(["UTC", "America/New_York"]))
def test_every_message_is_either_read_or_rejected(records, zone):
    decoded = decoder_for(CONFIG, zone).decode(batch_of(records), 10_000)
    rejected = [one.message for one in decoded.rejections]
    assert sorted([*set(decoded.message.tolist()), *rejected]) == list(range(len(records)))
    assert all(one.reason in REASONS and len(one.detail) < 300 for one in decoded.rejections)
    assert not (np.abs(decoded.value) > MAX_VALUE).any()
    day = 86_400 * clock.SECOND
    assert ((decoded.time >= clock.EARLIEST - day) & (decoded.time <= clock.LATEST + day)).all()
    assert all(sensor.encode() and field.encode() for sensor, field in decoded.series)


@pytest.mark.parametrize("kind", ["plain", "aggregating", "pretrained"])
@settings(seeded, max_examples=60)
@given(st.lists(arbitrary.records, min_size=8, max_size=30), st.randoms(), st.sampled_from([1, 5000, 10**7]))
def test_arbitrary_messages_leave_a_steady_series_as_it_would_be_alone(kind, records, random, budget):
    model, alone = model_for(kind)
    mixed = as_records(STEADY)
    for record in records:
        mixed.insert(random.randint(0, len(mixed)), record)
    with borrowed(model) as forecaster:
        forecasts = Bench(forecaster).absorb(mixed, budget)
    assert_sound(forecasts)
    assert compare([one for one in forecasts if one["sensor"] == "steady0"], alone) == EXACT


@pytest.mark.parametrize("kind", ["plain", "pretrained"])
@settings(seeded, max_examples=40)
@given(st.lists(st.floats(-MAX_VALUE, MAX_VALUE), min_size=1, max_size=8), st.integers(1, 26))
def test_any_values_in_range_get_one_finite_forecast_each(kind, levels, repeats):
    model, values = model_for(kind)[0], np.resize(np.repeat(levels, repeats), max(len(levels) * repeats, 5)).tolist()
    with borrowed(model) as forecaster:
        forecasts = Bench(forecaster).absorb(as_records(Message("wild", i, {"v": one}) for i, one in enumerate(values)))
    assert len(forecasts) == len(values)
    assert_sound(forecasts)


@pytest.mark.parametrize("kind", ["plain", "pretrained"])
@settings(seeded, max_examples=40)
@given(st.lists(arbitrary.records, min_size=8, max_size=30), st.integers(0, 30))
def test_a_replay_from_any_earlier_offset_reaches_the_states_of_the_live_run(kind, records, checkpoint):
    model = model_for(kind)[0]
    records = [*as_records(STEADY[:6]), *records, *as_records(STEADY[6:])]
    with borrowed(model) as one, borrowed(model) as other:
        live, restored = Bench(one), Bench(other)
        live.absorb(records[:checkpoint])
        rows = live.index.rows(SOURCE)
        saved = dict(zip(live.index.series[rows], map(decode_state, live.store.checkpoint(rows)), strict=True))
        live.absorb(records[checkpoint:])
        restored.store.restore(SOURCE, saved)
        restored.absorber.replay(batch_of(records), {}, 0)
        assert len(restored.index) == len(saved)
        expected, replayed = one.export(rows), other.export(restored.index.find(SOURCE, list(saved)))
    assert replayed.statistics.tobytes() == expected.statistics.tobytes()
    np.testing.assert_allclose(replayed.network["lstm"], expected.network["lstm"], atol=1e-4)


def test_a_row_that_held_nan_is_clean_for_its_next_series(model):
    with borrowed(model) as forecaster:
        bench = Bench(forecaster)
        bench.absorb(as_records([Message.of("old", 0), Message.of("sick", 0)]))
        rows = bench.index.rows(SOURCE)
        poisoned = forecaster.export(rows)
        poisoned.network["lstm"] = poisoned.statistics["profiles"] = np.nan
        forecaster._write(rows, poisoned)
        bench.store.remove(SOURCE, rows[:1])

        forecasts = bench.absorb(as_records([Message.of("sick", 1), *STEADY]))
        assert bench.index.find(SOURCE, [("steady0", "value")]).tolist() == rows[:1].tolist()
        assert compare(forecasts, model_for("plain")[1]) == EXACT
        assert forecaster.resets == 1
        assert len(bench.absorb(as_records([Message.of("sick", 2)]))) == 1


def test_arbitrary_messages_pass_through_a_worker_and_its_replay(pipeline, model):
    drawn = []
    settings(seeded, max_examples=600, phases=[Phase.generate])(
        given(arbitrary.records)(lambda one: drawn.append(one))
    )()

    def send(records):
        for start in range(0, len(records), 50):
            keys, values, _ = zip(*records[start : start + 50], strict=True)
            pipeline.write(values, keys)
            pipeline.feed(2, ["steady0"])
        pipeline.drain()

    first = ThreadWorker(pipeline)
    send(drawn[:300])
    first.crash()
    ThreadWorker(pipeline)
    send(drawn[300:])
    published = pipeline.published()
    assert_sound(published)
    steady = [one for one in published if one["sensor"] == "steady0"]
    assert compare(steady, Undisturbed(model).forecast(pipeline.sent)) == EXACT
    assert len(published) > len(steady) + 10
    rejected = decoder_for(CONFIG, "UTC").decode(batch_of([(k, v, 0) for k, v, _ in drawn]), 10**6).rejections
    assert [value for _, value, _ in pipeline.dead_letters()] == [drawn[one.message][1] for one in rejected]
