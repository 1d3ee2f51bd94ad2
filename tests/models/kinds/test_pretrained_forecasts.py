"""The shipped weights, on shapes whose right forecast anyone can see."""

import numpy as np
import pytest

from statecast_models.serving import shipped
from tests.support.models import HOUR, forecast_all, table

STEPS, HORIZON = 600, 24


@pytest.fixture(scope="module")
def forecasts():
    """For each shape, its values and the forecast `[levels, horizon]` after each of its first `STEPS`."""
    at, random = np.arange(STEPS + HORIZON), np.random.default_rng(0)
    shapes = {
        "constant": 0 * at + 21.5,
        "step": np.where(at < 400, 10.0, 30.0),
        "ramp": 5 + 0.25 * at,
        "counter": random.poisson(20, len(at)).cumsum(),
        "mostly zero": (random.random(len(at)) < 0.04) * random.exponential(3, len(at)),
        "tank": np.interp(at % 48, [0, 38, 48], [10, 90, 10]) + random.normal(0, 0.5, len(at)),
        "noise": random.normal(size=len(at)),
    }
    series, _, values, _ = forecast_all(
        shipped.pretrained(), table(np.transpose([*shapes.values()])[:STEPS], HOUR // 6)
    )
    return {name: (shape, values[series == i]) for i, (name, shape) in enumerate(shapes.items())}


def futures(values):
    return np.lib.stride_tricks.sliding_window_view(values[1:], HORIZON)


def test_a_constant_is_forecast_exactly(forecasts):
    assert (forecasts["constant"][1] == 21.5).all()


def test_a_step_is_believed(forecasts):
    assert np.abs(forecasts["step"][1][415:, 1] - 30).max() < 1


@pytest.mark.parametrize("name", ["ramp", "counter"])
def test_a_rise_goes_on(forecasts, name):
    values, made = forecasts[name]
    rise = values[HORIZON:] - values[:STEPS]
    assert np.abs((made[:, 1, -1] - values[HORIZON:]) / rise)[100:].mean() < 0.1


def test_a_series_that_is_mostly_zero_is_forecast_as_zero(forecasts):
    values, made = forecasts["mostly zero"]
    assert np.abs(made[200:, :2]).mean() < 0.01 * values.max()


def test_a_tank_is_forecast_after_five_cycles(forecasts):
    values, made = forecasts["tank"]
    assert np.abs(made[:, 1] - futures(values))[5 * 48 : 6 * 48].mean() < 0.05 * 80


def test_noise_gets_its_own_quantiles(forecasts):
    values, made = forecasts["noise"]
    np.testing.assert_allclose(made[300:].mean(axis=(0, 2)), np.quantile(values[200:], [0.1, 0.5, 0.9]), atol=0.2)
