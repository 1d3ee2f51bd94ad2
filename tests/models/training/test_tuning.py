"""`train` from the pretrained network, as a user runs it."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import statecast
from statecast_models.core import arrayfile
from statecast_models.serving import folder
from statecast_models.serving.shipped import pretrained
from statecast_models.training import run
from statecast_models.training.resume import Tally
from tests.support.inside import command
from tests.support.training import echoes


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


def test_a_resume_file_that_names_no_start_goes_on_from_scratch(frame, tmp_path, monkeypatch):
    """The first release's files are so. `test_training_device.py` shows that one of them gives the right weights."""

    def interrupted(plan, backend, resume, log):
        plans.append(plan)
        resume.save(resume.tally or Tally(update=10, random=np.random.default_rng().bit_generator.state), {})
        raise KeyboardInterrupt

    plans, path = [], tmp_path / "model.resume.npz"
    monkeypatch.setattr(run, "train", interrupted)
    with pytest.raises(KeyboardInterrupt):
        statecast.train(frame, recipe={"start": "scratch"}, out=tmp_path / "model")
    with pytest.raises(statecast.InputError, match="start was scratch and is now pretrained"):
        statecast.train(frame, recipe={"start": "pretrained"}, out=tmp_path / "model", resume=True)

    with np.load(path) as file:
        header = json.loads(file["header"].tobytes())
    del header["run"]["start"]
    arrayfile.write(path, {"header": np.array(json.dumps(header).encode())})
    for _ in range(2):  # the second time, from the file that the first has saved
        with pytest.raises(KeyboardInterrupt):
            statecast.train(frame, out=tmp_path / "model", resume=True)
        assert plans[-1].spec == plans[0].spec
