"""The offline commands, each as a process of its own."""

import json

import numpy as np
import pandas as pd
import pytest

from statecast_models.device.batching import Shape
from statecast_models.serving import folder
from tests.support.models import HOUR, START, daily_waves, forecast_all, table
from tests.support.processes import run_fresh

pytestmark = pytest.mark.slow

HOURS, SEEN = 700, 500
SENSORS = ["[bold]boiler", "pump 7", "tank"]


@pytest.fixture(scope="module")
def values():
    values = daily_waves(HOURS, 3)
    values[:, 2] += 8.6e8
    values[490:510, 1] = np.nan
    return values


@pytest.fixture(scope="module")
def place(values, tmp_path_factory):
    """A folder with all readings, the later ones alone, and a model trained on the earlier ones."""
    place = tmp_path_factory.mktemp("commands")
    wide = pd.DataFrame(values, pd.date_range("2026-03-01", periods=HOURS, freq="h", name="time"), SENSORS)
    for name, part in (("all", wide), ("earlier", wide[:SEEN]), ("later", wide[SEEN:])):
        part.reset_index().melt("time", var_name="sensor").dropna().to_csv(place / f"{name}.csv", index=False)
    (place / "recipe.yaml").write_text("{updates: 60, units: 8, layers: 2, horizon: 3}")
    result = run_fresh(
        "train", place / "earlier.csv", "--out", place / "model", "--recipe", place / "recipe.yaml", "--horizon", 6
    )
    assert result.returncode == 0, result.stderr
    (place / "train.out").write_text(result.stdout)
    (place / "train.err").write_text(result.stderr)
    return place


def test_train_says_what_it_chose_and_how_well_it_did(place):
    notes, summary = (place / "train.err").read_text(), (place / "train.out").read_text()
    for fact in ("'time'", "'sensor'", "'value'", "step 1h", "Not used: 0.00%", "Horizon: 6 steps"):
        assert fact in notes
    assert "seasonal naive" in summary
    assert f"Saved model {folder.load(place / 'model').fingerprint}" in summary


def test_a_model_continues_in_another_process_and_batch_size_as_if_it_had_never_stopped(place, values):
    result = run_fresh("forecast", place / "model", place / "later.csv")
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    model = folder.load(place / "model")
    series, origin, made, _ = forecast_all(model, table(values, names=SENSORS), shapes=(Shape(2, 1),))
    later = origin >= START + SEEN * HOUR

    assert [message["sensor"] for message in messages] == [SENSORS[i] for i in series[later]]
    printed = [[one["quantiles"]["0.1"], one["forecast"], one["quantiles"]["0.9"]] for one in messages]
    np.testing.assert_allclose(printed, made[later], rtol=0, atol=3e-4)
    assert all(message["warm"] and message.get("anomaly", 0) >= 0 for message in messages)
    unscored = [(message["sensor"], message["origin"]) for message in messages if "anomaly" not in message]
    assert unscored == [("pump 7", "2026-03-22T06:00:00Z")]  # its first reading after the gap
    assert messages[0] | {"reading": None, "anomaly": None, "forecast": None, "quantiles": None} == {
        "sensor": SENSORS[0],
        "field": "value",
        "origin": "2026-03-21T20:00:00Z",
        "start": "2026-03-21T21:00:00Z",
        "step_seconds": 3600,
        "model": model.fingerprint,
        "warm": True,
        "reading": None,
        "anomaly": None,
        "forecast": None,
        "quantiles": None,
    }


def test_backtest_prints_its_json(place):
    result = run_fresh(
        "backtest", place / "model", place / "all.csv", "--from", "2026-03-24", "--until", "2026-03-25", "--json"
    )
    report = json.loads(result.stdout)
    assert report["forecasts"] == 3 * (24 - 6 + 1)
    assert 0 < report["model"]["scaled_mae"] < report["last_value"]["scaled_mae"]
    assert report["seasonal_naive"].keys() >= {"mae", "scaled_mse", "scaled_mae"}
    assert "fair test" not in result.stderr


def test_backtest_prints_tables_draws_and_warns_of_scoring_the_training_range(place):
    result = run_fresh("backtest", place / "model", place / "all.csv", "--plot", place / "plot.png")
    for text in ("Overall", "MAE by series", "[bold]boiler", "by horizon", "80% band", "pinball"):
        assert text in result.stdout
    assert "fair test" in result.stderr
    assert (place / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train {0}/absent.csv --out {0}/new", "absent.csv"),
        ("train {0}/all.csv --out {0}", "no part of a model"),
        ("train {0}/all.csv --out {0}/new --horizon 0", "horizon"),
        ("train {0}/all.csv --out {0}/new --step hourly", "not a duration"),
        ("train {0}/all.csv --out {0}/new --train-until soon", "not a time"),
        ("forecast {0}/absent {0}/all.csv", "no model at"),
        ("forecast {0}/model {0}/all.csv --fields rpm", "rpm"),
        ("backtest {0}/model {0}/all.csv --plot {0}/plot.txt", ".png"),
        ("run --config {0}/absent.yaml", "absent.yaml"),
        ("run --config {0}/recipe.yaml", "unknown key"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2_without_tensorflow(place, arguments, cause):
    result = run_fresh(*arguments.format(place).split(), python=["-X", "importtime"])
    imports = [line for line in result.stderr.splitlines() if line.startswith("import time")]
    (error,) = [line for line in result.stderr.splitlines() if line not in imports]
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in error
    assert not [line for line in imports if "tensorflow" in line]


def test_help_imports_nothing_heavy():
    result = run_fresh("train", "--help", python=["-X", "importtime"])
    assert "--time-column" in result.stdout
    assert not [name for name in ("tensorflow", "pandas", "numba") if name in result.stderr]


def test_asking_for_a_gpu_that_is_not_there_is_an_error(place):
    result = run_fresh("forecast", place / "model", place / "all.csv", "--device", "gpu", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (2, "")
    assert "finds none" in result.stderr.splitlines()[-1]
