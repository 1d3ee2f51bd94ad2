"""`train` from the pretrained network, as a user runs it."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statecast
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_frame
from statecast_models.serving import folder
from statecast_models.serving.shipped import pretrained
from statecast_models.training import run
from statecast_models.training.init_from import InitFrom
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import load_recipe
from tests.support.inside import command
from tests.support.training import echoes

FIXTURES = Path(__file__).parents[2] / "fixtures" / "resume"
PLAIN = {"horizon": 1, "updates": 12, "seasons": [], "quantiles": []}


def half_past():
    """Hourly readings a second either side of half past, and a stray at each end."""
    seconds = np.r_[-(10**8), np.arange(200) * 3600 + 1800 + (-1) ** np.arange(200), 10**8]
    return pd.DataFrame({"time": pd.to_datetime(1_772_323_200 + seconds, unit="s"), "flow": np.arange(202) * 7 % 11})


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame({"flow": echoes(3500)}, pd.date_range("2026-03-01", periods=3500, freq="h", name="time"))


@pytest.fixture(scope="module")
def place(frame, tmp_path_factory):
    place = tmp_path_factory.mktemp("tuning")
    frame[:3000].to_csv(place / "plant.csv")
    (place / "recipe.yaml").write_text("{horizon: 2, updates: 40}")
    code, out, notes = command(
        "train", place / "plant.csv", "--recipe", place / "recipe.yaml", "--out", place / "model"
    )
    assert (code, "Starting from the pretrained network" in notes, "Update 40 of 40" in out) == (0, True, True), notes
    return place


@pytest.mark.slow
def test_tuning_beats_the_pretrained_network_on_later_readings_and_saves_its_states(place, frame):
    model, untuned = statecast.load(place / "model"), statecast.Model(pretrained(horizon=2), "auto")
    assert model.step == timedelta(hours=1)
    later = frame["flow"].to_numpy()[3001:]
    errors = []
    for one in (model, untuned):
        made = one.forecast(frame, origins="all", sensor="plant")
        errors.append(np.abs(made["forecast"].to_numpy()[::2][-500:-1] - later).mean())
    assert errors[0] < 0.99 * errors[1]
    traced = model.trace(frame[:3000], sensor="plant")
    np.testing.assert_allclose(model.states["lstm_0/h"], traced["lstm_0/h"][:, -1], atol=1e-4)


@pytest.mark.slow
def test_a_tuned_model_trains_further_with_the_usual_patterns(place, frame):
    earlier = statecast.load(place / "model")
    further = {"reinit": ["gates/*", "widths/*", "linear/*"], "freeze": "lstm_*", "recipe": {"updates": 10}}
    model = statecast.train(frame[3000:], init_from=earlier, horizon=3, sensor="plant", **further)
    for name, weight in earlier.weights.items():
        assert np.array_equal(model.weights[name], weight) == name.startswith("lstm_0/"), name
    assert model._model.trained.states.statistics["running"]["count"].tolist() == [3500]


def test_freezing_the_whole_pretrained_network_only_gathers_states_each_on_its_own_step(frame, tmp_path):
    frame[:300].assign(level=frame["flow"][:300:6]).to_csv(tmp_path / "plant.csv")
    frozen = "--init-from", "pretrained", "--freeze", "*", "--horizon", 2
    code, out, error = command("train", tmp_path / "plant.csv", *frozen, "--out", tmp_path / "model")
    assert (code, "On the validation range" in out) == (0, True), error
    model = folder.load(tmp_path / "model")
    assert model.fingerprint == pretrained(horizon=2).fingerprint
    assert model.trained.states.statistics["cadence"]["length"].tolist() == [3600 * 10**6, 6 * 3600 * 10**6]

    init = InitFrom(model)
    hourly = read_frame(frame[300:400], DataOptions()).readings
    assert make_plan(hourly, load_recipe(None, {}, init.settings), None, None, init=init).spec == model.spec


@pytest.mark.slow
def test_a_run_that_the_first_release_began_finishes_with_the_same_call(tmp_path):
    """Today it would get the pretrained network, a step of an hour with a phase, and lose its first reading too.

    Version 0.1.0 wrote the file after update 10, and `expected` is from its uninterrupted run.
    """
    shutil.copy(FIXTURES / "v1-plain.resume.npz", tmp_path / "model.resume.npz")
    model = statecast.train(half_past(), recipe=PLAIN, out=tmp_path / "model", resume=True)
    assert (model.step, model.weights["lstm_0/bias"].shape) == (timedelta(minutes=30), (4 * 64,))
    expected = json.loads((FIXTURES / "v1-plain.json").read_text())
    np.testing.assert_allclose(model.weights["gates/bias"], expected["gates/bias"], atol=2e-4)


@pytest.mark.slow
def test_such_a_run_can_be_interrupted_again(tmp_path, monkeypatch):
    def interrupted(plan, backend, resume, log):
        resume.save(resume.tally, {})
        raise KeyboardInterrupt

    shutil.copy(FIXTURES / "v1-plain.resume.npz", tmp_path / "model.resume.npz")
    monkeypatch.setattr(run, "train", interrupted)
    for _ in range(2):  # the second time, from the file that the first has saved
        with pytest.raises(KeyboardInterrupt):
            statecast.train(half_past(), recipe=PLAIN, out=tmp_path / "model", resume=True)
    with pytest.raises(statecast.InputError, match="start was scratch and is now pretrained"):
        statecast.train(half_past(), recipe=PLAIN | {"start": "pretrained"}, out=tmp_path / "model", resume=True)
