from dataclasses import replace

import numpy as np
import pytest

from statecast.cli.scores import print_overall
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.evaluation import plotting
from statecast_models.evaluation.backtest import backtest
from statecast_models.evaluation.scoring import NEVER, Scorer
from statecast_models.series.history import History
from tests.support.models import HOUR, START, daily_waves, forecast_all, random_model, table

FIRST, END = 100, 180


@pytest.fixture(scope="module")
def model():
    return replace(random_model(horizon=30), trained_until=START + 80 * HOUR)


@pytest.fixture(scope="module")
def values():
    values = daily_waves(200, 3)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    values[:, 2] = 4.0
    return values


@pytest.fixture(scope="module")
def result(model, values):
    readings = table(values, names=["a", "$\\nope$ \x1b[2J", "flat"])
    return backtest(model, open_backend(), readings, START + FIRST * HOUR, START + END * HOUR)


def test_scores_equal_a_plain_loop(model, values, result):
    pairs = []
    for series, origin, made, _ in zip(*forecast_all(model, table(values)), strict=True):
        now, own = (origin - START) // HOUR, values[:, series]
        if now + 1 >= FIRST and now + 30 < END:
            for k, target in enumerate(range(now + 1, now + 31)):
                seasonal = [own[at] for at in range(target, -1, -24) if at <= now and not np.isnan(own[at])]
                guesses = made[1, k], own[now], seasonal[0] if seasonal else own[now]
                pairs.append((own[target], np.nanstd(own[:80]), made[0, k], made[2, k], *guesses))
    actual, deviation, low, high, *guesses = np.array([pair for pair in pairs if not np.isnan(pair[0])]).T

    report, moving = result.as_json(), deviation > 0
    for name, guess in zip(("model", "last_value", "seasonal_naive"), guesses, strict=True):
        scaled = (actual - guess)[moving] / deviation[moving]
        assert report[name]["mae"] == pytest.approx(np.abs(actual - guess).mean(), rel=1e-5)
        assert report[name]["scaled_mae"] == pytest.approx(np.abs(scaled).mean(), rel=1e-5)
        assert report[name]["scaled_mse"] == pytest.approx((scaled**2).mean(), rel=1e-5)
    assert report["model"]["coverage"] == pytest.approx(((low <= actual) & (actual <= high)).mean(), abs=1e-3)
    losses = [
        np.maximum(q * (actual - at), (q - 1) * (actual - at)) for q, at in ((0.1, low), (0.5, guesses[0]), (0.9, high))
    ]
    assert report["model"]["pinball"] == pytest.approx(np.mean(losses), rel=1e-5)
    assert report["by_series"][2]["model"]["scaled_mae"] is None
    assert [row["steps"] for row in report["by_horizon"]] == list(range(1, 31))


def test_what_cannot_be_scored_is_listed_with_the_reason(model, values):
    values = values.copy()
    values[np.arange(200) % 40 > 0, 1], values[::40, 1], values[FIRST:, 2] = np.nan, 1, np.nan
    result = backtest(model, open_backend(), table(values, names=["a", "slow", "gone"]), START + FIRST * HOUR, None)
    assert result.as_json()["unscored"] == [
        {"sensor": "slow", "field": "value", "reason": "its readings are further apart than the horizon"},
        {"sensor": "gone", "field": "value", "reason": "no usable reading in the range"},
    ]
    assert "('slow', 'value') every 40h" in result.warnings[0]


@pytest.mark.parametrize(("field", "factor", "mixed"), [("value", 3, False), ("value", 1e4, True), ("power", 1, True)])
def test_the_headline_is_scaled_where_units_differ(model, values, field, factor, mixed, capsys):
    readings = table(values[:, :2] * [1, factor])
    history = History.of(replace(readings, series=[Series("a", "value"), Series("b", field)]), model.spec.grid)
    ends = np.full(2, -NEVER), np.full(2, NEVER)
    scorer = Scorer(model.spec, history, history.deviations(history.placed.row >= 0), *ends)
    both, ones = np.arange(2), np.ones(2)
    scorer.add(
        both, Forecasts(both, both, START + 0 * both, ones, np.ones((2, 3, 30)), ones, ones > 0, ones, step=HOUR)
    )
    print_overall("Overall", scorer.scores())
    assert (scorer.scores().mixed_units, capsys.readouterr().out.count("MAE")) == (mixed, 1 if mixed else 2)


def test_a_range_shorter_than_the_horizon_is_refused(model, values):
    with pytest.raises(InputError, match="nothing to score"):
        backtest(model, open_backend(), table(values), START + 100 * HOUR, START + 129 * HOUR)


def test_the_plot_has_a_panel_for_each_series_and_takes_names_as_text(result, tmp_path):
    plotting.draw(result, tmp_path / "plot.svg")
    picture = (tmp_path / "plot.svg").read_text()
    assert picture.count('id="axes_') == 3
    assert "$\\nope$ [2J value" in picture
