"""`statecast import` with sample data, and the commands that then take its model."""

import json

import numpy as np
import pandas as pd
import pytest

import statecast
from statecast.recovery.codec import StateCodec, decode_state
from statecast_models.device.backends import open_backend
from statecast_models.importers.run import run_import
from statecast_models.serving import folder
from statecast_models.serving.moving import Kept
from tests.models.importers import networks
from tests.models.importers.networks import FIELDS
from tests.models.importers.references import waves
from tests.models.importers.serving import model_of, planned, readings_of
from tests.support.inside import command
from tests.support.models import random_model

SCALER = {"mean": [40, 900, 0.5], "std": [5, 300, 0.1]}
TARGET_SCALER = {"mean": [100, 40], "std": [20, 5]}
SCALED, SAMPLE = waves(4, 700), 400
VALUES = SCALED * [5, 300, 0.1, 20] + [40, 900, 0.5, 100]
FRAME = pd.DataFrame(VALUES, columns=[*FIELDS, "power"]).assign(
    sensor="pump", time=pd.date_range("2026-03-01", periods=700, freq="h")
)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """With a model that forecasts `power`, which it does not take, and `temp`."""
    place = tmp_path_factory.mktemp("commands")
    FRAME[:SAMPLE].to_csv(place / "sample.csv", index=False)
    FRAME[SAMPLE:].to_csv(place / "later.csv", index=False)
    (place / "x.json").write_text(json.dumps(SCALER))
    (place / "y.json").write_text(json.dumps(TARGET_SCALER))
    sources = networks.saved(networks.windowed(), place / "m.keras"), place / "sample.csv"
    wiring = "--fields", ",".join(FIELDS), "--targets", "power,temp"
    scalers = "--scaler", place / "x.json", "--target-scaler", place / "y.json"
    code, out, error = command("import", *sources, "--out", place / "model", "--step", "1h", *wiring, *scalers)
    assert code == 0, error
    assert "Forecasts power, temp from temp, rpm, load, on its last 8 steps" in error
    assert "with the states of 1 series" in out
    return place


@pytest.fixture(scope="module")
def expected():
    """`[origin, horizon, target]`, with NaN before the first full window."""
    outputs = networks.on_windows(networks.windowed(), SCALED[:, :3]).reshape(-1, 2, 2).astype(float)
    return np.pad(outputs * [20, 5] + [100, 40], [(7, 0), (0, 0), (0, 0)], constant_values=np.nan)


def actual(origins):
    return VALUES[origins[:, None] + [1, 2]][..., [3, 0]]


def test_the_sample_warms_the_state_and_its_residuals_give_the_bands(place, expected):
    frame = statecast.load(place / "model").forecast(FRAME[SAMPLE:].drop(columns="power"), origins="all")
    assert frame["warm"].all()
    origins = np.arange(7, SAMPLE - 1)
    residuals = actual(origins) - expected[origins]
    residuals[-1, 1] = np.nan  # beyond the sample
    low, high = np.nanquantile(residuals, [0.1, 0.9], axis=0)
    for target, field in enumerate(("power", "temp")):
        own = frame[frame["field"] == field][["q0.1", "forecast", "q0.9"]].to_numpy().reshape(-1, 2, 3)
        offsets = np.stack([low[:, target], [0, 0], high[:, target]], axis=-1)
        np.testing.assert_allclose(own, expected[SAMPLE:, :, target, None] + offsets, rtol=0, atol=2e-5)


def test_a_backtest_scores_each_target_beside_its_own_last_value(place, expected):
    code, out, _ = command("backtest", place / "model", place / "later.csv", "--json")
    scores, origins = json.loads(out), np.arange(SAMPLE, 699)
    assert (code, [one["field"] for one in scores["by_series"]]) == (0, ["power", "temp"])
    truth = np.vstack([actual(origins[:-1]), [[VALUES[699, [3, 0]], [np.nan] * 2]]])
    for method, guesses in (("model", expected[origins]), ("last_value", VALUES[origins][:, None, [3, 0]])):
        errors = np.nanmean(np.abs(truth - guesses), axis=(0, 1))
        np.testing.assert_allclose([one[method]["mae"] for one in scores["by_series"]], errors, rtol=1e-5)
    assert scores["model"]["coverage"] == pytest.approx(0.8, abs=0.05)


def test_inspect_shows_the_network_as_keras_has_it(place):
    facts = json.loads(command("inspect", place / "model", "--json")[1])
    assert (facts["fields"], facts["targets"], facts["window"]) == ([*FIELDS], ["power", "temp"], 8)
    assert facts["parameters"] == networks.windowed().count_params()
    assert [layer["name"] for layer in facts["layers"]] == ["lstm_0", "lstm_1", "dense_0", "dense_1", "bands"]
    assert facts["states"] == [{"sensor": "pump", "field": "*", "origin": "2026-03-17T15:00:00Z"}]
    assert "(x - 900) / 300" in command("inspect", place / "model")[1]


def test_data_without_one_of_the_fields_is_refused(place):
    code, _, error = command("backtest", place / "model", place / "later.csv", "--fields", "temp,load,power")
    assert (code, error.splitlines()[-1]) == (
        2,
        "error: the model takes the field 'rpm', but the data has only ['load', 'power', 'temp']",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.keras"], "there is no such file"),
        (["sample.csv"], "it is not a .keras or .h5 file"),
        (["."], "it holds no checkpoint"),
        (["m.keras", "--state-for", "pump"], "as in pump-7=0"),
        (["m.keras", "--fields", "a,b,c", "--targets", "a,b", "--scaler", "sample.csv"], "line 1: not valid JSON"),
        (["m.keras", "--fields", "a,b,c", "--targets", "a,b", "--quantiles", "0.1,0.9"], "needs sample data"),
        (["m.keras", "sample.csv", "--fields", "a,b,c", "--targets", "a,b"], "has no numbers under"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(place, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(place)
    code, out, error = command("import", *arguments, "--out", tmp_path / "model", "--step", "1h")
    assert (code, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in error.splitlines()[-1]


def test_a_sample_that_is_too_short_gives_no_bands(tmp_path):
    plan = planned(networks.saved(networks.stateful(), tmp_path / "m.keras"))
    imported = run_import(plan, open_backend("cpu"), readings_of(waves(1, 40)))
    assert (imported.model.spec.quantiles, imported.model.trained.series) == ((), [("s0", "value")])
    assert imported.notes[-1].endswith("needs 30 warm forecasts to check, and the sample gives 13.")


def test_the_network_is_given_the_grids_aggregates_and_rates(place):
    rates = np.abs(SCALED[:40, :3])
    values = np.repeat(rates, 2, axis=0) + np.tile([[-1, 0, -2], [1, 0, 2]], (40, 1))
    values[:, 1] = np.cumsum(values[:, 1]) * 1800
    frame = pd.DataFrame(values, pd.date_range("2026-03-01", periods=80, freq="30min"), FIELDS)
    grid = {"step": "1h", "aggregate": "mean", "counters": "rpm"}
    made = statecast.import_model(place / "m.keras", fields=FIELDS, targets="a,b", **grid).forecast(frame)
    assert made["origin"].unique().tolist() == [pd.Timestamp("2026-03-02T14:00Z")]  # the last step is still open
    expected = networks.on_windows(networks.windowed(), rates)[-2].reshape(2, 2).T
    np.testing.assert_allclose(made["forecast"], expected.ravel(), rtol=0, atol=1e-5)


def test_a_window_outlives_its_weights_but_not_its_fields_or_length(place):
    model = folder.load(place / "model")
    (record,) = StateCodec(model).encode(model.trained.states, np.zeros(1, int), np.zeros(1, int))

    def kept(other):
        codec = StateCodec(other)
        _, (part,) = codec.states([codec.checked(decode_state(record))], model.trained.series)
        return part >= Kept.STATISTICS, part == Kept.EVERYTHING

    def again(**settings):
        return model_of(planned(place / "m.keras", **{"fields": FIELDS, "targets": "rpm,load"} | settings))

    assert kept(model) == (True, True)
    assert kept(again()) == (True, False)
    assert kept(again(window=9)) == kept(again(fields=FIELDS[::-1])) == kept(random_model()) == (False, False)


def test_a_sample_at_half_past_gives_the_grid_its_phase(place):
    jitter = pd.to_timedelta(1800 + np.random.default_rng(0).uniform(-2, 2, 60), "s")
    late = FRAME[:60].assign(time=FRAME["time"][:60] + jitter)
    model = statecast.import_model(place / "m.keras", late, step="1h", fields=FIELDS, targets="power,temp")
    assert model.inspect()["grid"]["phase"] == "30min"
    origins = model.forecast(late, origins="all")["origin"].unique()
    assert list(origins) == list(pd.date_range("2026-03-01 00:30", periods=60, freq="h", tz="UTC"))
