from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from statecast_models.core import clock
from statecast_models.core.readings import Series
from statecast_models.core.spec import Grid, Spec, usual_seasons
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.kinds import kind_of
from statecast_models.kinds.trained.statistics import Statistics
from statecast_models.kinds.trained.weights import initial_weights
from statecast_models.series.grid import WARM_AFTER, Steps
from statecast_models.series.states import States, StateTable
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Flow, Forecaster
from statecast_models.serving.model import Model, TrainingSeries
from tests.support.models import HOUR, START, daily_waves, forecast_all, random_model, table


@pytest.fixture(scope="module", params=["trained", "pretrained"])
def forecaster(request):
    bounds = {"share": (0, 1)}
    if request.param == "trained":
        return Forecaster(random_model(bounds=bounds), open_backend("cpu"), 16)
    return Forecaster(
        shipped.pretrained(horizon=6, bounds=bounds), open_backend("cpu"), 16, (Shape(16, 1), Shape(8, 64))
    )


def run(forecaster, values, polls=1, field="value", rows=None, start=START):
    """Forecasts `[time, series, levels, horizon]` and their warmth; NaN and False where there was no reading."""
    readings, spec = table(values, start=start), forecaster.model.spec
    count = len(readings.series)
    own = (
        forecaster.restore([Series("s", field)] * count, States.blank(kind_of(spec).layouts, count))
        if rows is None
        else rows
    )
    made = np.full((len(values), count, len(spec.levels), spec.horizon), np.nan)
    warm = np.zeros(made.shape[:2], bool)
    for part in np.array_split(np.arange(len(readings)), polls):
        poll = readings[part]
        for forecasts in forecaster.advance(forecaster.place(own[poll.index], poll.time, poll.value)[0]):
            at = (forecasts.origin - start) // HOUR, poll.index[forecasts.source]
            made[at], warm[at] = forecasts.values, forecasts.warm
    if rows is None:
        forecaster.release(own)
    return made, warm


def rounding(forecaster, of_trained):
    """The pretrained network sums far more terms in float32."""
    return of_trained if isinstance(forecaster.model.spec, Spec) else 10 * of_trained


def gappy_waves(steps, series):
    values = daily_waves(steps, series)
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    values[200:230, 0] = values[100:250, 1] = np.nan
    return values


def test_forecasts_do_not_depend_on_how_polls_were_cut(forecaster):
    values = gappy_waves(400, 5)
    whole, warm = run(forecaster, values)
    assert np.array_equal(np.isnan(whole[..., 0, 0]), np.isnan(values))
    for polls in (9, 700):
        cut, cut_warm = run(forecaster, values, polls)
        np.testing.assert_allclose(cut, whole, atol=rounding(forecaster, 2e-4))
        assert np.array_equal(cut_warm, warm)


def test_a_forecast_never_depends_on_a_later_reading(forecaster):
    values = gappy_waves(400, 3)
    changed = values.copy()
    changed[300:] = changed[300:] * -50 + 7
    np.testing.assert_array_equal(run(forecaster, changed)[0][:300], run(forecaster, values)[0][:300])


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1, 8.6e8), (1e12, 0)])
def test_unit_and_offset_pass_straight_through(forecaster, factor, offset):
    values = gappy_waves(500, 3)
    values[:50, 2] = 3.0  # constant at first
    values[300:, 0] = 30.0  # and at last
    moved = run(forecaster, values * factor + offset)[0]
    np.testing.assert_allclose((moved - offset) / factor, run(forecaster, values)[0], atol=rounding(forecaster, 5e-4))


def test_a_constant_series_is_forecast_exactly(forecaster):
    assert (run(forecaster, np.full((60, 1), 8.6e8 + 0.1))[0] == 8.6e8 + 0.1).all()


def test_a_lone_spike_leaves_the_statistics_nearly_as_they_were(forecaster):
    values = daily_waves(400, 1).repeat(2, axis=1)
    values[300, 1] = 1e20
    rows = forecaster.restore([Series("s", "value")] * 2, States.blank(forecaster.model.kind.layouts, 2))
    assert np.isfinite(run(forecaster, values, rows=rows)[0]).all()
    clean, spiked = forecaster.export(rows).statistics[
        "averages" if isinstance(forecaster.model.spec, Spec) else "running"
    ]
    forecaster.release(rows)
    assert spiked["scale"] == pytest.approx(clean["scale"], rel=0.1)
    assert spiked["roughness"] == pytest.approx(clean["roughness"], rel=0.5)
    np.testing.assert_allclose(spiked["levels"], clean["levels"], atol=0.1 * clean["scale"])


def test_a_series_is_warm_after_the_stated_readings_and_cold_again_after_a_long_gap(forecaster):
    values = daily_waves(400, 1)
    values[100:130] = values[200:300] = np.nan
    warm = run(forecaster, values)[1][:, 0]
    assert np.flatnonzero(warm).tolist() == [*range(WARM_AFTER, 100), *range(130, 200), *range(300 + WARM_AFTER, 400)]


def test_bounds_hold_for_their_field_alone(forecaster):
    values = daily_waves(200, 1) - daily_waves(200, 1).mean()
    bounded, free = run(forecaster, values, field="share")[0], run(forecaster, values)[0]
    assert free.min() < 0 < 1 < free.max()
    np.testing.assert_allclose(bounded, free.clip(0, 1), atol=rounding(forecaster, 1e-4))


def test_bands_calibrate_themselves(forecaster):
    values = np.random.default_rng(0).normal(size=(4000, 4)) * [1, 1, 1, 1] + [0, 5, 50, 500]
    made = run(forecaster, values)[0]
    actual = np.lib.stride_tricks.sliding_window_view(values[1:], 6, axis=0)[1000:]
    assert (actual < made[1000:-6, :, 0]).mean() == pytest.approx(0.1, abs=0.02)
    assert (actual > made[1000:-6, :, 2]).mean() == pytest.approx(0.1, abs=0.02)


def test_a_state_that_is_not_finite_resets_that_series_alone(forecaster):
    values, series = daily_waves(60, 2), [Series("s", "value")] * 2
    expected = run(forecaster, values)[0]
    rows = forecaster.restore(series, States.blank(forecaster.model.kind.layouts, 2))
    run(forecaster, values[:40], rows=rows)
    states = forecaster.export(rows)
    states.network["lstm"][1, 3] = np.nan
    forecaster.release(rows)

    rows, resets = forecaster.restore(series, states), forecaster.resets
    made, warm = run(forecaster, values[40:], polls=20, rows=rows, start=START + 40 * HOUR)
    forecaster.release(rows)
    assert forecaster.resets == resets + 1
    np.testing.assert_allclose(made[:, 0], expected[40:, 0], atol=rounding(forecaster, 2e-4))
    assert np.isnan(made[0, 1]).all()  # nothing was published
    assert np.isfinite(made[1:, 1]).all()
    assert not warm[:, 1].any()


def test_a_reset_spoils_no_later_chunk_while_chunks_overlap(forecaster):
    values, series = daily_waves(200, 1), [Series("s", "value")]
    rows = forecaster.restore(series, States.blank(forecaster.model.kind.layouts, 1))
    run(forecaster, values[:40], rows=rows)
    forecaster.engine.write(rows, forecaster.engine.read(rows) * np.nan)

    readings = table(values)
    polls = [readings[start : start + 40] for start in range(40, 200, 40)]
    placements = (forecaster.place(rows[poll.index], poll.time, poll.value)[0] for poll in polls)
    flow = Flow()
    parts = [*(part for placed in placements for part in flow.push(forecaster.pieces(placed))), *flow.finish()]
    made = np.concatenate([forecasts.values for _, forecasts in parts])
    forecaster.release(rows)
    afresh = run(forecaster, values[120:], start=START + 120 * HOUR)[0]
    np.testing.assert_allclose(made, afresh[:, 0], atol=rounding(forecaster, 2e-4))


def test_a_saved_state_is_used_only_by_readings_that_come_after_it(forecaster):
    values, model = daily_waves(100, 2), forecaster.model
    rows = forecaster.restore(table(values).series, States.blank(model.kind.layouts, 2))
    run(forecaster, values[:60], rows=rows)
    trained = replace(model.trained, series=table(values).series, states=forecaster.export(rows))
    forecaster.release(rows)

    later = values.copy()
    later[:60, 0] = np.nan  # one series goes on where it stopped, and the other is sent again from its start
    series, origin, made, _ = forecast_all(replace(model, trained=trained), table(later), shapes=(Shape(1, 128),))
    np.testing.assert_allclose(
        made, run(forecaster, values)[0][(origin - START) // HOUR, series], atol=rounding(forecaster, 2e-4)
    )


def test_profiles_follow_the_local_clock_through_a_change():
    grid = Grid(step="1h", timezone="Europe/Berlin", seasons=("1d",))
    spec = Spec(grid=grid, learned_seasons=1)
    step = np.arange(28 * 24 - 6) + START // HOUR  # to the evening before the clocks go forward
    local_hour = (step + 1) % 24
    steps = Steps(np.zeros(len(step), np.int64), step, (local_hour == 9).astype(float), step < 0)
    peak = Statistics(spec).absorb(StateTable(kind_of(spec).layouts, 1).columns, steps).shapes[-1, 0].argmax()
    assert clock.format_time((step[-1] + 1 + peak) * HOUR) == "2026-03-29T07:00:00Z"


def test_a_fast_step_keeps_the_state_small():
    step = timedelta(milliseconds=100)
    assert kind_of(Spec(grid=Grid(step=step, seasons=usual_seasons(step)))).layouts.statistics.itemsize < 16_000


def test_the_widest_forecasts_go_in_small_batches_and_small_chunks():
    spec = Spec(grid=Grid(step="1h"), horizon=1024, quantiles=np.linspace(0.01, 0.98, 33).tolist(), units=4)
    wide = Model(spec, initial_weights(spec, np.random.default_rng(0)), "", TrainingSeries.none(spec))
    forecaster = Forecaster(wide, open_backend("cpu"), 1)
    largest = max(batch * time for batch, time in forecaster.engine.shapes)
    row = np.ones(1000, np.int64)
    placed, _ = forecaster.place(row, np.arange(1000) * HOUR, np.ones(1000))
    chunks = [piece.placed for piece in forecaster.pieces(placed)]
    assert (max(map(len, chunks)), sum(map(len, chunks))) == (largest, 1000)
    assert largest * 34 * 1024 * 8 < 12e6


def test_a_phase_counts_towards_the_local_time_of_a_step():
    def inputs(**grid):
        spec = Spec(grid=Grid(step="1h", seasons=("1d",), **grid), learned_seasons=1)
        step = START // HOUR + np.arange(50)
        steps = Steps(step * 0, step, np.sin(step), step < 0)
        return Statistics(spec).absorb(StateTable(kind_of(spec).layouts, 1).columns, steps).inputs

    np.testing.assert_array_equal(inputs(timezone="Asia/Kolkata", phase="30min"), inputs(timezone="Asia/Dhaka"))
