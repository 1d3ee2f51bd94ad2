"""What the commands say of the files that they read."""

import json

import pandas as pd
import pytest

from tests.support.models import daily_waves


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = pd.date_range("2026-03-01", periods=200, freq="h")
    return pd.DataFrame(daily_waves(200, 2).round(1), times, ["load", "temp"]).reset_index(names="time")


def test_every_command_gives_the_same_report(frame, pipeline, statecast, tmp_path):
    frame["load"] = [f"{value / 1000} kW" if value > frame["load"].mean() else f"{value} W" for value in frame["load"]]
    frame.loc[7, "load"] = "ERR"
    frame.set_axis(["Time, GMT-05:00", "load", "°C"], axis=1).to_csv("plant.csv", index_label="Shed", encoding="cp1252")
    (tmp_path / "recipe.yaml").write_text("{updates: 1, horizon: 3}")
    commands = [
        ("train", "plant.csv", "--out", "tuned", "--recipe", "recipe.yaml"),
        ("forecast", "tuned", "plant.csv"),
        ("backtest", "pretrained", "plant.csv"),
        ("send", "plant.csv", "--config", pipeline.config_file()),
    ]
    reports = []
    for command in commands:
        status, _, errors = statecast(*command, "--encoding", "cp1252", "--units", "kW")
        assert status == 0, errors
        reports.append(errors[errors.index("Time column") : errors.index("'ERR')")])
    assert len(set(reports)) == 1
    for fact in "UTC-05:00, from the header", "counts rows: 'Shed'", "'kW', converted from: 'W'", "Read 399 readings":
        assert fact in reports[0]


@pytest.mark.parametrize("command", ["forecast", "backtest"])
def test_a_misspelt_counter_is_refused(frame, statecast, command):
    frame.to_csv("a.csv", index=False)
    status, output, errors = statecast(command, "pretrained", "a.csv", "--counters", "laod")
    assert (status, output) == (2, "")
    assert "the counter 'laod' matches no field: choose from 'load', 'temp'" in errors


@pytest.mark.parametrize("layout", ["wide", "long", "triples"])
def test_inputs_are_read_from_any_layout(frame, statecast, layout):
    frame.loc[196:, "load"] = None
    if layout == "long":
        frame = pd.concat(
            [frame[["time", "load"]].assign(sensor="a"), frame[["time", "temp"]].assign(sensor="weather")]
        )
    if layout == "triples":
        frame = frame.melt("time", var_name="field")
        frame["sensor"] = frame["field"].map({"load": "a", "temp": "weather"})
    frame.to_csv("a.csv", index=False)
    status, output, errors = statecast("forecast", "pretrained", "a.csv", "--inputs", "temp", "--horizon", 6)
    last = json.loads(output.splitlines()[-1])
    assert (status, last["sensor"], last["field"], last["inputs"]["temp"]["known"]) == (0, "a", "load", 4)
    assert "Known ahead: 'temp'" in errors
