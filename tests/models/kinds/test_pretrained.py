"""What only the pretrained kind does. tests/models/serving/test_forecaster.py holds what every kind must."""

import numpy as np
import pytest

from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.evaluation import plotting
from statecast_models.evaluation.backtest import backtest
from statecast_models.evaluation.tracing import of_sensors, trace
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.offline import OfflineRun
from tests.support.models import HOUR, START, daily_waves, forecast_all, table

MINUTE = HOUR // 60
SHAPES = (Shape(8, 16),)
GRIDS = {"hourly": (HOUR, 0), "offset": (HOUR, 20 * MINUTE), "quick": (100_000, 0), "weekly": (168 * HOUR, 96 * HOUR)}
COUNT = 120


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster(shipped.pretrained(horizon=6), open_backend("cpu"), 8, SHAPES)


def readings_at(times):
    """Waves of 24 steps, at each sensor's times."""
    index = np.concatenate([np.full(len(own), i) for i, own in enumerate(times.values())])
    value = np.concatenate([daily_waves(len(own), 1, seed=len(name))[:, 0] for name, own in times.items()])
    readings = Readings([Series(name, "value") for name in times], index, np.concatenate([*times.values()]), value)
    return readings[np.argsort(readings.time, kind="stable")]


@pytest.fixture(scope="module")
def mixed():
    times = {name: (START // step + np.arange(COUNT)) * step + phase for name, (step, phase) in GRIDS.items()}
    return readings_at(times | {"few": START + np.arange(4) * HOUR})


def made(forecaster, readings):
    """Columns by name, and the run."""
    run = OfflineRun(forecaster.model, open_backend("cpu"), readings, forecaster=forecaster)
    parts = [(series, one.origin, one.step, one.values, one.anomaly) for series, one in run]
    forecaster.release(run.rows)
    columns = map(np.concatenate, zip(*parts, strict=True))
    return dict(zip(("series", "origin", "step", "values", "anomaly"), columns, strict=True)), run


def test_series_of_different_steps_share_a_batch_and_each_is_forecast_as_if_alone(forecaster, mixed):
    together, run = made(forecaster, mixed)
    for i, (name, (step, _)) in enumerate(GRIDS.items()):
        alone, own = made(forecaster, of_sensors(mixed, [name]))[0], together["series"] == i
        assert together["origin"][own].tolist() == mixed.time[mixed.index == i].tolist()
        assert set(together["step"][own]) == {step}
        np.testing.assert_allclose(together["values"][own], alone["values"], atol=1e-3)
    (note,) = run.warnings()
    assert "1 series with fewer than the 5 readings that show a step: ('few', 'value')" in note


def test_a_spike_has_the_highest_anomaly_score(forecaster):
    values = daily_waves(300, 1)
    values[250] += 30
    scores = made(forecaster, table(values))[0]["anomaly"]
    assert np.isfinite(scores[60:]).all()
    assert np.nanargmax(scores) == 250


def test_the_longest_horizon_begins_as_a_short_one_and_any_quantiles_are_in_order(forecaster):
    readings = table(daily_waves(20, 1))  # too few for calibration, which does depend on the horizon
    wide = shipped.pretrained(horizon=1024, quantiles=[0.001, 0.1, 0.42, 0.9, 0.9999])
    values = forecast_all(wide, readings, shapes=(Shape(1, 32),))[2]
    assert values.shape == (20, 6, 1024)
    assert (np.diff(values, axis=1) >= 0).all()
    np.testing.assert_allclose(values[:, [1, 3, 4], :6], made(forecaster, readings)[0]["values"], atol=1e-3)


def test_a_backtest_scores_each_series_on_its_own_step(forecaster, mixed, tmp_path):
    since = START + 30 * HOUR + 10 * MINUTE
    result = backtest(forecaster.model, open_backend("cpu"), mixed, since, None, forecaster)
    forecasts, figures = made(forecaster, mixed)[0], {one["sensor"]: one for one in result.as_json()["by_series"]}
    for name, season in (("hourly", 24), ("offset", 24), ("weekly", 52)):
        i = list(GRIDS).index(name)
        own, medians = mixed[mixed.index == i], forecasts["values"][forecasts["series"] == i, 1]
        origins = np.flatnonzero(own.time + GRIDS[name][0] >= since)
        origin, at = np.array([(one, one + k) for one in origins for k in range(1, 7) if one + k < COUNT]).T
        guesses = {
            "model": medians[origin, at - origin - 1],
            "last_value": own.value[origin],
            "seasonal_naive": own.value[np.where(at >= season, at - season, origin)],
        }
        for method, guess in guesses.items():
            assert figures[name][method]["mae"] == pytest.approx(np.abs(guess - own.value[at]).mean(), rel=1e-4)
    assert {series.sensor: reason for series, reason in result.unscored.items()} == {
        "quick": "no usable reading in the range",
        "few": "too few readings to show its step",
    }
    assert {example.step for example in result.examples} == {HOUR, 168 * HOUR}
    plotting.draw(result, tmp_path / "backtest.png")


def test_a_series_that_changes_its_cadence_is_scored_on_both_steps(forecaster):
    times = START + np.append(np.arange(100) * HOUR, 100 * HOUR + np.arange(200) * 10 * MINUTE)
    readings = readings_at({"changed": times})
    forecasts = made(forecaster, readings)[0]
    assert (np.diff(forecasts["origin"]) > 0).all()
    assert forecasts["step"][[0, -1]].tolist() == [HOUR, 10 * MINUTE]
    truth = dict(zip(forecasts["origin"].tolist(), range(len(times)), strict=False))
    met = sum(
        at + k * step in truth
        for at, step in zip(forecasts["origin"], forecasts["step"], strict=True)
        for k in range(1, 7)
    )
    result = backtest(forecaster.model, open_backend("cpu"), readings, None, None, forecaster)
    assert result.scores.by_horizon["count"].sum() == met


def test_a_trace_has_each_series_own_times_and_ends_in_the_forecasters_state(forecaster, mixed, tmp_path):
    gappy = mixed[(mixed.index != 1) | ~np.isin((mixed.time - START) // HOUR, [50, 51])]
    result = trace(forecaster.model, open_backend("cpu"), gappy, START + 10 * MINUTE, None)
    assert result.length.tolist() == [COUNT - 1, COUNT, 0, COUNT, 0]
    assert result.time[1].astype(np.int64).tolist() == mixed.time[mixed.index == 1].tolist()
    h = result.states["lstm_0/h"]
    assert np.isnan(result.value[1, 50:52]).all()
    np.testing.assert_array_equal(h[1, 51], h[1, 49])

    run = OfflineRun(forecaster.model, open_backend("cpu"), gappy, forecaster=forecaster)
    list(run)
    final = forecaster.model.kind.facts(forecaster.export(run.rows))["h"][:, 0]
    forecaster.release(run.rows)
    for i in (0, 1, 3):
        np.testing.assert_allclose(h[i, result.length[i] - 1], final[i], atol=1e-3)
    assert plotting.draw_trace(result, forecaster.model.spec.grid, tmp_path / "trace.png") == 3
