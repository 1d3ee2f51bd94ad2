"""`--inputs` and `--holidays`."""

import json

import numpy as np
import pandas as pd
import pytest

import statecast as api
from tests.support.informed import building

TEMP, LOAD = building(624)


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Its last day is the future."""
    monkeypatch.chdir(tmp_path)
    columns = {"load": np.where(np.arange(624) < 600, LOAD, np.nan), "temp": TEMP, "open": np.arange(624) % 24 > 8}
    frame = pd.DataFrame(columns, pd.date_range("2026-03-01", periods=624, freq="h", name="time"))
    frame.to_csv("data.csv")
    return frame


def test_rows_with_inputs_but_no_target_are_the_future(frame, statecast):
    status, output, _ = statecast("forecast", "pretrained", "data.csv", "--inputs", "temp,open", "--holidays", "de")
    messages = [json.loads(line) for line in output.splitlines()]
    assert (status, len(messages), {message["field"] for message in messages}) == (0, 600, {"load"})
    last = messages[-1]
    assert {name: one["known"] for name, one in last["inputs"].items()} == {"temp": 24, "open": 24, "holidays": 24}
    assert np.abs(last["forecast"] - LOAD[600:]).mean() < 3

    same = api.pretrained(inputs=["temp", "open"], holidays="DE").forecast(frame)
    np.testing.assert_allclose(same["forecast"], last["forecast"], rtol=1e-4)


def test_a_backtest_says_that_it_was_given_the_true_inputs(frame, statecast):
    _, output, errors = statecast(
        "backtest", "pretrained", "data.csv", "--fields", "load", "--inputs", "temp", "--json"
    )
    assert "was given the true inputs (temp). A live worker has only forecasts" in errors
    assert json.loads(output)["inputs"]["temp"]["known"] > 0.99
    assert "Known ahead" in statecast("backtest", "pretrained", "data.csv", "--inputs", "temp")[1]


def test_holidays_with_no_time_zone_are_said_to_begin_in_utc(frame, statecast):
    command = "forecast", "pretrained", "data.csv", "--holidays", "AU-VIC"
    assert "midnight in UTC" in statecast(*command)[2]
    assert "midnight in UTC" not in statecast(*command, "--timezone", "Australia/Melbourne")[2]


@pytest.mark.parametrize(
    ("stations", "words"),
    [(["w1"], "Given the 'temp' of 'w1', for want of their own: 'm'"), (["w1", "w2"], "Forecast without 'temp', as")],
)
def test_the_report_says_whose_input_a_sensor_gets(frame, statecast, stations, words):
    parts = [frame[["load"]].assign(sensor="m"), *(frame[["temp"]].assign(sensor=name) for name in stations)]
    pd.concat(parts).to_csv("several.csv")
    assert words in statecast("forecast", "pretrained", "several.csv", "--inputs", "temp")[2]


def test_a_flag_may_be_open_or_closed(frame):
    model, worded = api.pretrained(inputs=["open"]), frame["open"].map({True: "Open", False: "closed"})
    assert model.forecast(frame.assign(open=worded)).equals(model.forecast(frame))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--inputs", "wind"], "'wind' matches no field: 'data.csv' has numbers or flags under 'load', 'temp'"),
        (["--inputs", "load", "--fields", "load"], "cannot be its own input"),
        (["--inputs", "temp,temp"], "named twice"),
        (["--holidays", "Mars"], "names no holidays"),
    ],
)
def test_a_mistake_gets_its_cause(frame, statecast, flags, cause):
    status, _, errors = statecast("forecast", "pretrained", "data.csv", *flags)
    assert (status, cause in errors.splitlines()[-1]) == (2, True), errors


@pytest.mark.slow
@pytest.mark.parametrize("start", ["pretrained", "scratch"])
def test_a_trained_model_remembers_its_inputs_and_shows_what_they_do(frame, statecast, start):
    with open("recipe.yaml", "w") as file:  # noqa: PTH123
        file.write(f"{{start: {start}, updates: 40, holidays: DE}}")
    train = "train", "data.csv", "--fields", "load", "--inputs", "temp", "--recipe", "recipe.yaml", "--out", "model"
    assert statecast(*train)[0] == 0

    status, output, _ = statecast("forecast", "model", "data.csv", "--fields", "load")
    assert status == 0
    assert np.abs(json.loads(output.splitlines()[-1])["forecast"] - LOAD[600:]).mean() < 5
    assert "has the inputs temp" in statecast("forecast", "model", "data.csv", "--inputs", "open")[2]

    facts = json.loads(statecast("inspect", "model", "--json")[1])
    assert (facts["inputs"], facts["holidays"]) == (["temp"], "DE")
    assert all(point["effect"] > 10 for point in facts["states"][0]["inputs"][0]["at"])
    assert "How far each input moves the forecast" in statecast("inspect", "model")[1]
    assert api.load("model").trace(frame, fields="load")["length"].tolist() == [600]
