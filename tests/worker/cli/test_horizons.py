"""A horizon that is written as a duration."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import statecast as api
from tests.support.models import daily_waves

STEPS = {"quarters": "15min", "hours": "1h", "sevens": "7h", "seconds": "10s"}


def frame_of(steps, count=80):
    values = daily_waves(count, len(steps))
    return pd.concat(
        pd.DataFrame({"sensor": name, "time": pd.date_range("2026-03-02", periods=count, freq=step), "value": own})
        for (name, step), own in zip(steps.items(), values.T, strict=True)
    )


def test_with_a_step_it_is_the_same_model_as_with_its_steps_rounded_up():
    by_steps = api.pretrained("15min", 25)
    assert {api.pretrained("15min", one).fingerprint for one in ("361min", timedelta(hours=6.25), "25")} == {
        by_steps.fingerprint
    }
    assert (by_steps.horizon, api.pretrained(horizon="6h").horizon) == (25, timedelta(hours=6))
    with pytest.raises(api.InputError, match="is 1,440 steps of 1min, and 1,024 are the most"):
        api.pretrained("1min", "1d")


def test_with_no_step_each_series_is_forecast_as_with_its_own_number_of_steps(caplog):
    frame = frame_of(STEPS)
    made = api.pretrained(horizon="6h").forecast(frame, origins="all")
    assert caplog.text.count("so series on that step are forecast for") == caplog.text.count("steps of 10s") == 1
    for sensor, horizon in {"quarters": 24, "hours": 6, "sevens": 1, "seconds": 1024}.items():
        own = made[made["sensor"] == sensor].reset_index(drop=True)
        alone = api.pretrained(horizon=horizon).forecast(frame[frame["sensor"] == sensor], origins="all")
        assert len(own) == 80 * horizon
        pd.testing.assert_frame_equal(own, alone, atol=1e-3)


def test_a_series_that_changes_its_step_changes_its_horizon_and_keeps_its_state():
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta([*range(60), *range(60, 1560, 15), *range(1560, 1660)], "min")
    frame = pd.DataFrame({"time": times, "value": daily_waves(len(times), 1)[:, 0]})
    made = api.pretrained(horizon="5h").forecast(frame, origins="all")
    horizons = made.groupby("origin", sort=False).size()
    assert horizons.index.is_monotonic_increasing
    assert horizons[horizons.diff() != 0].tolist() == [300, 20, 300]
    # The bands learn from other distances, so only the median is the same, until it falls back on the last reading.
    first = api.pretrained(horizon=1).forecast(frame, origins="all")["forecast"]
    assert np.median(np.abs(made.groupby("origin")["forecast"].first().to_numpy() - first)) < 1e-3


def test_the_commands_take_it_and_a_backtest_scores_each_series_as_far_as_it_reaches(tmp_path, statecast):
    frame_of({"quarters": "15min", "hours": "1h"}).to_csv(file := tmp_path / "plant.csv", index=False)
    messages = map(json.loads, statecast("forecast", "pretrained", file, "--horizon", "2h")[1].splitlines())
    assert {(one["sensor"], len(one["forecast"])) for one in messages} == {("quarters", 8), ("hours", 2)}
    scores = json.loads(statecast("backtest", "pretrained", file, "--horizon", "2h", "--json")[1])
    assert (len(scores["by_horizon"]), len(scores["by_series"]), scores["unscored"]) == (8, 2, [])
    code, out, _ = statecast("backtest", "pretrained", file, "--horizon", "2h", "--against", "pretrained")
    assert (code, "forecasts of 2h" in out, "up to 2h ahead" in out) == (0, True, True)
    code, _, error = statecast("forecast", "pretrained", file, "--horizon", "soon")
    assert (code, "a horizon is 1 to 1024 steps, or a duration such as 6h" in error) == (2, True)
