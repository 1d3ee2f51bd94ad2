"""The word `pretrained` for a model, and `statecast.pretrained()`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statecast as api
from statecast_models.serving import folder
from tests.support.models import daily_waves

STEPS = {"tank": ("2026-03-01 00:05", "10min", 40), "meter": ("2026-03-01", "D", 40), "new": ("2026-03-01", "h", 3)}


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """It is also `data.csv` in the working folder."""
    monkeypatch.chdir(tmp_path)
    frame = pd.concat(
        pd.DataFrame(
            {"time": pd.date_range(start, freq=step, periods=n), "sensor": name, "value": daily_waves(n, 1)[:, 0]}
        )
        for name, (start, step, n) in STEPS.items()
    )
    frame.to_csv("data.csv", index=False)
    return frame


def test_the_command_and_the_function_agree_on_a_file_of_mixed_steps(frame, statecast, caplog):
    status, output, errors = statecast("forecast", "pretrained", "data.csv", "--horizon", 2, "--quantiles", "0.25,0.75")
    last = {one["sensor"]: one for one in map(json.loads, output.splitlines())}
    assert (status, len(output.splitlines())) == (0, 80)
    assert {name: one["step_seconds"] for name, one in last.items()} == {"tank": 600, "meter": 86_400}
    assert "No forecast for 1 series with fewer than the 5 readings" in errors

    model = api.pretrained(horizon=2, quantiles=[0.25, 0.75])
    assert (model.step, model.fingerprint) == (None, last["tank"]["model"])
    made = model.forecast(frame).set_index("sensor")
    assert "('new', 'value')" in caplog.text
    assert made.loc["tank", "time"].dt.strftime("%H:%M").tolist() == ["06:45", "06:55"]
    assert made.loc["meter", "time"].dt.strftime("%m-%d %H").tolist() == ["04-10 00", "04-11 00"]
    np.testing.assert_allclose(made.loc["meter", "q0.75"], last["meter"]["quantiles"]["0.75"], atol=2e-3)


def test_a_folder_of_that_name_comes_first_and_takes_no_settings(frame, statecast, model):
    facts = json.loads(statecast("inspect", "pretrained", "--json")[1])
    assert (facts["pretrained"], facts["grid"]["step_seconds"], facts["states"]) == (1, None, [])
    assert "each series on its own step" in statecast("inspect", "pretrained")[1]
    api.pretrained(step="5min").save("saved")
    assert api.load("saved").step.seconds == 300

    folder.save(model, Path("pretrained"))
    assert json.loads(statecast("inspect", "pretrained", "--json")[1])["model"] == model.fingerprint
    status, _, errors = statecast("backtest", "pretrained", "data.csv", "--horizon", 3)
    assert (status, "--horizon is for `pretrained`" in errors) == (2, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--aggregate mean", "an aggregate needs a step"), ("--quantiles 10,90", "between 0 and 1"), ("--step 1y", "1y")],
)
def test_a_bad_setting_is_one_line(frame, statecast, flags, message):
    status, _, errors = statecast("trace", "pretrained", "data.csv", "--out", "trace.npz", *flags.split())
    assert (status, errors.count("\n"), message in errors) == (2, 1, True)
