"""`backtest --against`."""

import json

import pandas as pd

import statecast as api
from statecast_models.serving import folder
from tests.support.models import daily_waves, random_model


def test_the_command_and_the_function_give_one_verdict(tmp_path, monkeypatch, statecast):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(daily_waves(400, 2), pd.date_range("2026-03-01", periods=400, freq="h"), ["flow", "temp"])
    frame.to_csv("data.csv", index_label="time")
    folder.save(random_model(quantiles=(0.2, 0.8)), tmp_path / "untrained")
    status, output, _ = statecast("backtest", "pretrained", "data.csv", "--against", "untrained")
    assert status == 0
    assert output.splitlines()[-1].startswith("Verdict: pretrained is better than untrained, by more than chance")

    printed = json.loads(statecast("backtest", "untrained", "data.csv", "--against", "pretrained", "--json")[1])
    assert (printed["against"]["verdict"], printed["against"]["levels"]) == ("worse", [0.2, 0.5, 0.8])
    assert api.load("untrained").backtest("data.csv", against="pretrained") == printed
