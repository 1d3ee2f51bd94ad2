from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from statecast_models.core.errors import InputError
from statecast_models.device.backends import open_backend
from statecast_models.evaluation.backtest import Trial
from statecast_models.evaluation.chance import difference
from statecast_models.evaluation.comparison import compare
from tests.support.models import HOUR, START, daily_waves, forecast_all, random_model, table

FIRST = 50


def compared(model, other, readings, first=FIRST):
    return compare(*(Trial(own, open_backend(), readings, START + first * HOUR, None) for own in (model, other)))


@pytest.fixture(scope="module")
def values():
    values = daily_waves(200, 2)
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    return values


def test_unlike_horizons_and_quantiles_meet_on_what_they_share(values):
    models = random_model(), random_model(1, horizon=4, quantiles=(0.1, 0.75))
    result = compared(*models, table(values))
    assert (result.ahead, result.levels) == (timedelta(hours=4), (0.1, 0.5))
    for side, model in enumerate(models):
        series, origins, made, _ = forecast_all(model, table(values))
        now = (origins - START) // HOUR
        ahead = np.vstack([values, np.full((4, 2), np.nan)])[now[:, None] + np.arange(1, 5), series[:, None]]
        errors = np.abs(ahead - made[:, 1, :4])
        expected = [np.nanmean(errors[(series == i) & (now + 1 >= FIRST)]) for i in range(2)]
        assert [pair[side] for pair in result.by_series.values()] == pytest.approx(expected, rel=1e-5)
    mirrored = compared(*models[::-1], table(values))
    assert mirrored.mae.means == pytest.approx(result.mae.means[::-1])
    assert mirrored.mae.difference.p_value == pytest.approx(result.mae.difference.p_value)


def test_a_model_is_no_different_from_itself(values):
    gap = compared(random_model(), random_model(), table(values)).mae.difference
    assert (gap.verdict, gap.mean, gap.p_value) == ("no_clear_difference", 0, 1)


def test_unlike_steps_meet_on_the_readings_that_both_take():
    result = compared(random_model(), random_model(step=timedelta(hours=2)), table(daily_waves(200, 1)))
    assert (result.ahead, result.forecasts) == (timedelta(hours=6), 75)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"grid": {"aggregate": "mean"}}, "the same aggregate and step"),
        ({"grid": {"counters": ["value"]}}, "a counter to only one"),
        ({"step": timedelta(hours=12)}, "no reading is within both horizons"),
    ],
)
def test_models_that_forecast_different_things_are_refused_with_the_cause(other, cause):
    with pytest.raises(InputError, match=cause):
        compared(random_model(), random_model(**other), table(daily_waves(200, 1).cumsum(axis=0)))


def test_a_short_range_gives_figures_but_no_verdict(values):
    report = compared(random_model(), random_model(1), table(values), first=170).as_json()["against"]
    assert (report["verdict"], report["scaled_mae"]["p_value"]) == ("too_little_data", None)
    assert report["scaled_mae"]["model"] > 0


def verdicts(steps, horizon, persistence, series, handicap=0.0, runs=300):
    """Of two equally good forecasts, whose errors last a horizon, persist beyond it, and are alike in all series."""
    random = np.random.default_rng(0)
    found = []
    for _ in range(runs):
        shocks = random.standard_t(4, (3, steps + 200, 1)) + 0.5 * random.normal(size=(3, steps + 200, series))
        common, *own = signal.lfilter(np.ones(horizon), [1, -persistence], shocks, axis=1)[:, 200:]
        excess = (1 + handicap) * np.abs(common + own[0]) - np.abs(common + own[1])
        time = np.arange(steps).repeat(series)
        found.append(difference(time, excess.ravel(), np.ones(len(time)), max(horizon, 12)).verdict)
    return pd.Series(found).value_counts(normalize=True)


@pytest.mark.parametrize("case", [(120, 24, 0, 1), (400, 24, 0.8, 5), (300, 1, 0.9, 5), (60, 1, 0, 1)])
def test_equal_models_are_rarely_told_apart(case):
    assert verdicts(*case)["no_clear_difference"] > 0.92


def test_a_worse_model_is_found_out():
    assert verdicts(2000, 24, 0, 2, handicap=0.5, runs=50)["worse"] > 0.9


def test_blocks_far_longer_than_the_overlap_get_students_test():
    excess = np.random.default_rng(0).normal(0.02, 1, 8001)
    excess[-1] = 0
    gap = difference(np.arange(8001), excess, np.append(np.ones(8000), 0), 1)
    expected = stats.ttest_1samp(excess[:-1].reshape(8, -1).mean(axis=1), 0)
    assert (gap.p_value, *gap.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()), abs=1e-3)
