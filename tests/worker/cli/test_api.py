import pickle

import numpy as np
import pandas as pd
import pytest

import statecast
from tests.support.models import daily_waves


@pytest.fixture(scope="module")
def frame():
    times = pd.date_range("2026-03-20", periods=400, freq="h", tz="Europe/Berlin")
    return pd.DataFrame(daily_waves(400, 2), times, ["flow", "temp"])


@pytest.fixture(scope="module")
def model(frame):
    recipe = {"updates": 40, "units": 8, "quantiles": [0.05, 0.5, 0.75]}
    return statecast.train(frame, horizon=4, timezone="Europe/Berlin", validate_until=frame.index[300], recipe=recipe)


def test_the_public_names_are_these():
    assert dir(statecast) == ["InputError", "Model", "StatecastError", "import_model", "load", "pretrained", "train"]


def test_a_forecast_has_a_row_for_each_series_and_step_ahead(model, frame, tmp_path):
    model.save(tmp_path / "model")
    loaded = statecast.load(tmp_path / "model")
    last, every = loaded.forecast(frame[300:]), model.forecast(frame, origins="all")
    assert list(last.columns) == ["sensor", "field", "origin", "time", "warm", "anomaly", "forecast", "q0.05", "q0.75"]
    assert [score is pd.NA for score in every["anomaly"][: 400 * 4 : 4]] == [True] * 33 + [False] * 367
    assert last["field"].tolist() == ["flow"] * 4 + ["temp"] * 4
    assert last["time"][:4].tolist() == [frame.index[-1] + pd.Timedelta(hours=k) for k in range(1, 5)]
    assert len(every) == 400 * 2 * 4
    np.testing.assert_allclose(last["forecast"], every["forecast"][every["origin"] == frame.index[-1]], atol=1e-4)


def test_forecasts_in_a_loop_compile_once_and_leave_nothing_behind(model, frame):
    first = model.forecast(frame[:350])
    (forecaster,) = model._idle
    compilations = forecaster.engine.compilations
    for end in range(351, 355):
        model.forecast(frame[:end])
    pd.testing.assert_frame_equal(model.forecast(frame[:350]), first)
    assert (model._idle, forecaster.engine.compilations, len(forecaster)) == ([forecaster], compilations, 0)
    assert pickle.loads(pickle.dumps(model)).fingerprint == model.fingerprint


def test_a_forecast_warns_of_a_series_that_the_step_does_not_suit(model, frame, caplog):
    model.forecast(frame[::6][["temp"]], sensor="tank")
    assert "('tank', 'temp') every 6h" in caplog.text


def test_a_backtest_reports_the_band_that_the_model_has(model, frame):
    report = model.backtest(frame, since=frame.index[300], fields="temp")
    assert report["band"] == [0.05, 0.75]
    assert [series["field"] for series in report["by_series"]] == ["temp"]
    assert report["model"]["mae"] < report["last_value"]["mae"]


def test_mistakes_are_named(frame):
    with pytest.raises(statecast.InputError, match="unit: unknown key"):
        statecast.train(frame, recipe={"unit": 3})
    with pytest.raises(TypeError, match="'units'"):
        statecast.train(frame, units=3)
