"""`trace` beside a plain loop. `tests/worker/runtime/test_trace.py` holds it against a worker's checkpoint."""

import json

import numpy as np
import pandas as pd
import pytest

import statecast
from statecast_models.evaluation import tracing
from statecast_models.kinds import kind_of
from statecast_models.kinds.trained.statistics import Statistics
from statecast_models.series.grid import Steps
from statecast_models.series.states import StateTable
from statecast_models.serving import folder
from tests.support.inside import PEEPHOLES, command, with_peepholes
from tests.support.models import HOUR, START, daily_waves, random_model

SENSORS = ["$long$", "short", "torn"]
PARTS = ["lstm_0/h", "lstm_0/c", "lstm_1/h", "lstm_1/c"]


@pytest.fixture(scope="module")
def model():
    return with_peepholes(layers=2, units=5, activation="leaky_relu(0.1)", recurrent_activation="hard_sigmoid")


@pytest.fixture(scope="module")
def values():
    values = daily_waves(300, 3)
    values[:100, 1] = values[107:, 1] = np.nan
    values[20:30, 2] = values[60:200, 2] = values[250:, 2] = np.nan  # a short gap, a long one and an early end
    return values


@pytest.fixture(scope="module")
def place(model, values, tmp_path_factory):
    place = tmp_path_factory.mktemp("trace")
    folder.save(model, place / "model")
    wide = pd.DataFrame(values, pd.date_range("2026-03-01", periods=300, freq="h", name="time"), SENSORS)
    wide.reset_index().melt("time", var_name="sensor").dropna().to_csv(place / "data.csv", index=False)
    return place


@pytest.fixture(scope="module")
def traced(place):
    return statecast.load(place / "model").trace(place / "data.csv")


def plain_loop(model, hours, values):
    """TensorFlow 1's equations in float64, one step at a time."""
    spec, restart = model.spec, np.diff(hours, prepend=-2) > 1
    steps = Steps(hours * 0, hours + START // HOUR, values, restart)
    inputs = Statistics(spec).absorb(StateTable(kind_of(spec).layouts, 1).columns, steps).inputs
    history = {part: [] for part in PARTS}

    def gate(x):
        return np.clip(x / 6 + 0.5, 0, 1)

    for x, fresh in zip(3 * np.tanh(inputs.astype(float) / 3), restart, strict=True):
        for layer in ("lstm_0", "lstm_1"):
            w = {name.split("/")[1]: weight for name, weight in model.weights.items() if name.startswith(layer)}
            h, c = np.zeros((2, spec.units)) if fresh else (history[f"{layer}/{part}"][-1] for part in "hc")
            i, f, g, o = np.split(x @ w["kernel"] + h @ w["recurrent_kernel"] + w["bias"], 4)
            c = gate(f + w["peephole_forget"] * c) * c + gate(i + w["peephole_input"] * c) * np.maximum(g, 0.1 * g)
            x = gate(o + w["peephole_output"] * c) * np.maximum(c, 0.1 * c)
            history[f"{layer}/h"].append(x)
            history[f"{layer}/c"].append(c)
    return history


def test_a_trace_of_unequal_series_equals_a_plain_loop(model, values, traced):
    hours = [np.arange(300), np.arange(100, 107), np.r_[:60, 200:250]]
    assert list(traced) == ["sensor", "field", "length", "time", "value", "restart", *PARTS]
    assert (traced["sensor"].tolist(), traced["length"].tolist()) == (SENSORS, [300, 7, 110])
    assert np.argwhere(traced["restart"]).tolist() == [[0, 0], [1, 0], [2, 0], [2, 60]]
    for series, at in enumerate(hours):
        np.testing.assert_array_equal(traced["time"][series, : len(at)].astype(np.int64), START + at * HOUR)
        np.testing.assert_allclose(traced["value"][series, : len(at)], values[at, series])
        assert np.isnat(traced["time"][series, len(at) :]).all()
        for part, expected in plain_loop(model, at, values[at, series]).items():
            assert traced[part].shape == (3, 300, 5)
            np.testing.assert_allclose(traced[part][series, : len(at)], expected, rtol=1e-5, atol=1e-5)
            assert np.isnan(traced[part][series, len(at) :]).all()


def test_the_command_keeps_a_range_of_some_sensors_however_it_is_cut_and_draws_it(place, traced, monkeypatch):
    monkeypatch.setattr(tracing, "_CHUNK_VALUES", 64 * 37)
    ends = "--from", "2026-03-02T01:00", "--until", "2026-03-10"  # hours 25, which is in a gap, and 216
    files = "--out", place / "part.npz", "--plot", place / "part.png"
    code, out, _ = command("trace", place / "model", place / "data.csv", *files, *ends, "--only=torn", "--only=$long$")
    assert (code, "lstm_1/c [2, 191, 5]" in out, "Drew 2 of 2" in out) == (0, True, True)
    assert (place / "part.png").read_bytes().startswith(b"\x89PNG")
    with np.load(place / "part.npz", allow_pickle=False) as part:
        assert (part["sensor"].tolist(), part["length"].tolist()) == (["$long$", "torn"], [191, 51])
        np.testing.assert_array_equal(part["time"][1, :51], traced["time"][2, 25:76])
        for name in PARTS:
            np.testing.assert_allclose(part[name][0], traced[name][0, 25:216], rtol=1e-5, atol=1e-5)
            np.testing.assert_allclose(part[name][1, :51], traced[name][2, 25:76], rtol=1e-5, atol=1e-5)


def test_a_trace_continues_from_the_saved_state_and_ends_with_the_one_that_training_saves(trained, waves):
    model = statecast.Model(trained.model, "cpu")
    frame = pd.DataFrame(waves[:1050, :1], pd.date_range("2026-03-01", periods=1050, freq="h"), ["value"])
    whole, later = model.trace(frame, sensor="s0"), model.trace(frame[1000:], sensor="s0")
    assert model.states["origin"][0] == whole["time"][0, 999]
    assert not later["restart"].any()
    for name in PARTS[:2]:
        np.testing.assert_allclose(model.states[name][0], whole[name][0, 999], rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(later[name], whole[name][:, 1000:], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trace {0}/model {0}/data.csv", "--out FILE.npz"),
        ("trace {0}/model {0}/data.csv --out {0}/data.csv", "end its name with .npz"),
        ("trace {0}/model {0}/data.csv --out {0}/absent/a.npz", "not a folder"),
        ("trace {0}/model {0}/data.csv --out {0}/a.npz --only pump", "no sensor 'pump', but has ['$long$'"),
        ("trace {0}/model {0}/data.csv --out {0}/a.npz --from 2027-01-01", "nothing to trace"),
        ("trace {0}/model {0}/data.csv --out {0}/a.npz", "3 series and 300 steps"),
        ("inspect {0}/model --out {0}/model/states.npz", "a model's folder holds nothing else"),
        ("inspect {0}/absent", "no model at"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(place, monkeypatch, arguments, cause):
    monkeypatch.setattr(tracing, "MAX_BYTES", 1000)
    before = {path: path.read_bytes() for path in place.rglob("*.*")}
    code, out, error = command(*arguments.format(place).split())
    assert (code, out) == (2, "")
    assert cause in error.splitlines()[-1]
    assert {path: path.read_bytes() for path in place.rglob("*.*")} == before


def test_inspect_gives_every_variable_by_layer(model, place):
    facts = json.loads(command("inspect", place / "model", "--json")[1])
    assert facts == statecast.load(place / "model").inspect()
    assert (facts["model"], facts["grid"]["step"], facts["states"]) == (model.fingerprint, "1h", [])
    first, *_ = facts["layers"]
    assert (first["kind"], first["units"], first["activation"]) == ("lstm", 5, "leaky_relu(0.1)")
    assert [one["name"].removeprefix("lstm_0/") for one in first["variables"]][2:] == ["bias", *PEEPHOLES]
    variables = {one.pop("name"): one for layer in facts["layers"] for one in layer["variables"]}
    assert variables.keys() == model.weights.keys()
    tables = command("inspect", place / "model")[1]
    for name, weight in model.weights.items():
        assert variables[name].pop("shape") == list(weight.shape)
        expected = {"mean": weight.mean(), "std": weight.std(), "min": weight.min(), "max": weight.max()}
        assert variables[name] == pytest.approx(expected, abs=1e-6)
        assert name in tables


def test_inspect_lists_and_writes_the_saved_states(trained, tmp_path):
    folder.save(trained.model, tmp_path / "model")
    code, out, _ = command("inspect", tmp_path / "model", "--out", tmp_path / "all.npz")
    assert (code, "Saved states of 6 series" in out, out.count("2026-04-11T15:00:00Z")) == (0, True, 7)
    loaded = statecast.load(tmp_path / "model")
    with np.load(tmp_path / "all.npz", allow_pickle=False) as arrays:
        np.testing.assert_equal(dict(arrays), loaded.weights | loaded.states)
        both = np.hstack([arrays["lstm_0/h"], arrays["lstm_0/c"]])
    np.testing.assert_array_equal(both, trained.model.trained.states.network["lstm"])
    loaded.weights["lstm_0/bias"][:] = loaded.states["lstm_0/h"][:] = 9
    assert 9 not in [*loaded.weights["lstm_0/bias"], *loaded.states["lstm_0/h"][0]]


def test_variables_without_elements_have_no_statistics(tmp_path):
    folder.save(random_model(quantiles=()), tmp_path / "model")
    assert command("inspect", tmp_path / "model")[0] == 0
    widths = statecast.load(tmp_path / "model").inspect()["layers"][2]
    assert widths["variables"][1] == {"name": "widths/bias", "shape": [0]} | dict.fromkeys(
        ["mean", "std", "min", "max"]
    )
