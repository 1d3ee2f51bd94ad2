"""`train --resume`, `--logdir` and `--init-from`."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import statecast
from statecast_models.serving import folder
from tests.support.inside import PEEPHOLES, command
from tests.support.models import daily_waves

RECIPE = {"updates": 50, "units": 4, "layers": 2, "horizon": 3, "peepholes": True, "activation": "leaky_relu"}

pytestmark = pytest.mark.slow  # whole runs of the command

# The third save has written its bytes and is about to take the second one's place. Update 30 is logged already.
KILLED_WHILE_SAVING = """
import itertools, os, signal
from statecast import cli
saves = itertools.count(1)
os.fsync = lambda _: next(saves) == 3 and os.kill(os.getpid(), signal.SIGKILL)
cli.main()
"""


@pytest.fixture(scope="module")
def frame():
    values = daily_waves(700, 2)
    values[200:230, 0] = np.nan
    return pd.DataFrame(values, pd.date_range("2026-03-01", periods=700, freq="h", name="time"), ["flow", "temp"])


@pytest.fixture(scope="module")
def place(frame, tmp_path_factory):
    """With the model `whole` and its `logs`, of a run that nothing interrupted."""
    place = tmp_path_factory.mktemp("further")
    frame[:600].to_csv(place / "plant.csv")
    (place / "recipe.yaml").write_text(json.dumps(RECIPE))
    code, _, error = command(*training(place, place / "whole"), "--logdir", place / "logs")
    assert code == 0, error
    return place


@pytest.fixture(scope="module")
def killed(place, tmp_path_factory):
    killed = tmp_path_factory.mktemp("killed")
    arguments = [*training(place, killed / "model"), "--logdir", killed / "logs"]
    result = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *arguments], capture_output=True, text=True)
    assert result.returncode == -signal.SIGKILL, result.stderr
    assert sorted(path.name for path in killed.iterdir()) == [".model.resume.npz.part", "logs", "model.resume.npz"]
    return killed


def training(place, out):
    return ["train", place / "plant.csv", "--recipe", place / "recipe.yaml", "--out", out]


def logged(logs):
    """The scalars and histograms by tag and step, as TensorBoard reads them."""
    events = EventAccumulator(str(logs), {"scalars": 0, "histograms": 0}).Reload()
    scalars = {tag: [(one.step, one.value) for one in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    tags = events.Tags()["histograms"]
    return scalars, {tag: [(one.step, one.histogram_value) for one in events.Histograms(tag)] for tag in tags}


def test_a_killed_run_resumes_to_the_weights_and_logs_of_an_uninterrupted_one(place, killed, tmp_path):
    shutil.copytree(killed, tmp_path, dirs_exist_ok=True)
    code, _, notes = command(*training(place, tmp_path / "model"), "--logdir", tmp_path / "logs", "--resume")
    assert (code, "Resuming after update 20," in notes) == (0, True)
    resumed, whole = folder.load(tmp_path / "model"), folder.load(place / "whole")
    np.testing.assert_equal(resumed.weights, whole.weights)
    assert resumed.fingerprint == whole.fingerprint
    assert resumed.trained.states.network.tobytes() == whole.trained.states.network.tobytes()
    assert logged(tmp_path / "logs") == logged(place / "logs")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["logs", "model"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--seed 1", "seed was 0 and is now 1"),
        ("--train-until 2026-03-20", "--train-until was not set and is now 2026-03-20T00:00:00Z"),
        ("--validate-until 2026-03-20", "the data was 1,170 readings up to 2026-03-25T23:00:00Z"),
        ("--sensor other", "the data was"),
        ("--init-from {0}/whole", "--init-from was not set"),
        ("--out {0}/elsewhere", "nothing to resume"),
    ],
)
def test_another_command_cannot_resume_and_leaves_the_file_alone(place, killed, change, cause):
    before = (killed / "model.resume.npz").read_bytes()
    code, out, error = command(*training(place, killed / "model"), "--resume", *change.format(place).split())
    assert (code, out) == (2, "")
    assert cause in error.splitlines()[-1]
    assert (killed / "model.resume.npz").read_bytes() == before


def test_one_changed_value_or_a_damaged_file_cannot_resume(frame, killed, tmp_path):
    def resume(data, content):
        (tmp_path / "model.resume.npz").write_bytes(content)
        statecast.train(data, recipe=RECIPE, out=tmp_path / "model", resume=True, sensor="plant")

    content, changed = (killed / "model.resume.npz").read_bytes(), frame[:600].copy()
    changed.iloc[5, 0] += 1e-6
    with pytest.raises(statecast.InputError, match="the data was"):
        resume(changed, content)
    with np.load(killed / "model.resume.npz") as arrays:
        weight = content.index(arrays["weights/lstm_0/kernel"].tobytes())
    flipped = content[:weight] + bytes([content[weight] ^ 1]) + content[weight + 1 :]
    for damaged in (b"", b"text", content[:-100], flipped):
        with pytest.raises(statecast.InputError, match="is damaged: leave out --resume"):
            resume(frame[:600], damaged)


def test_tensorboard_reads_the_losses_and_a_histogram_of_every_variable(place):
    scalars, histograms = logged(place / "logs")
    assert [step for step, _ in scalars["loss/training"]] == [10, 20, 30, 40, 50]
    assert scalars["learning_rate"][-1] == (50, pytest.approx(0.0003))
    losses = dict(scalars["loss/validation"])
    assert min(losses.values()) < losses[0] < 1
    best = min(losses, key=losses.get)
    weights = folder.load(place / "whole").weights
    assert histograms.keys() == weights.keys() >= {f"lstm_1/{name}" for name in ["kernel", "bias", *PEEPHOLES]}
    for name, weight in weights.items():
        histogram = dict(histograms[name])[best]
        assert (histogram.min, histogram.max, histogram.num) == (weight.min(), weight.max(), weight.size)
        assert histogram.bucket == np.histogram(weight, [-np.inf, *histogram.bucket_limit])[0].tolist()
        assert histogram.min < histogram.max  # the peepholes have left zero


def test_frozen_variables_stay_bit_for_bit_and_only_those_named_start_afresh(place, frame, tmp_path):
    earlier = statecast.load(place / "whole")
    frozen = [name for name in earlier.weights if name.startswith(("lstm_0", "gates"))]
    fresh = ["lstm_1/bias", "lstm_1/peephole_output", "gates/kernel"]
    model = statecast.train(
        frame[600:],  # too short to show the model's seasons
        recipe={"updates": 10},
        init_from=earlier,
        reinit=["lstm_1/b*", "lstm_1/*output", "gates/kernel"],
        freeze=["lstm_0/*", "gates/*"],
        logdir=tmp_path,
        sensor="plant",
    )
    first = {name: steps[0][1] for name, steps in logged(tmp_path)[1].items()}
    for name, weight in earlier.weights.items():
        assert (model.weights[name].tobytes() == weight.tobytes()) == (name in frozen and name not in fresh), name
        assert (first[name].sum == pytest.approx(weight.sum(dtype=float), abs=1e-9)) == (name not in fresh), name
    assert [(first[name].min, first[name].max) for name in fresh] == [(0, 1), (0, 0), (0, 0)]
    assert model._model.trained.states.statistics["averages"]["count"].tolist() == [670, 700]


def test_further_training_that_only_harms_keeps_the_starting_weights(place, tmp_path):
    (tmp_path / "rough.yaml").write_text("{updates: 10, learning_rate: 1}")
    further = "--init-from", place / "whole", "--recipe", tmp_path / "rough.yaml", "--out", tmp_path / "model"
    code, out, _ = command("train", place / "plant.csv", *further)
    assert (code, "None of 10 updates did better than the starting weights" in out) == (0, True)
    assert folder.load(tmp_path / "model").fingerprint == folder.load(place / "whole").fingerprint


def test_freezing_everything_moves_the_saved_states_on(place, frame, tmp_path):
    frame[600:].to_csv(tmp_path / "plant.csv")
    shutil.copytree(place / "whole", tmp_path / "model")
    in_place = "--init-from", tmp_path / "model", "--out", tmp_path / "model"
    assert command("train", tmp_path / "plant.csv", *in_place, "--freeze", "*")[0] == 0
    earlier, later = statecast.load(place / "whole"), statecast.load(tmp_path / "model")
    assert later.fingerprint == earlier.fingerprint
    traced = earlier.trace(frame, sensor="plant")
    for name in ("lstm_0/c", "lstm_1/h"):
        np.testing.assert_allclose(later.states[name], traced[name][:, -1], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("recipe", "options", "cause"),
    [
        ({}, {"freeze": "lstm_2/*"}, r"--freeze 'lstm_2/\*' matches no variable.*lstm_0/kernel, .*, linear/kernel"),
        ({}, {"reinit": ["gates/*", "Gates"]}, "--reinit 'Gates' matches no variable.*lstm_1/peephole_output"),
        ({}, {"reinit": "gates/*", "freeze": "gates/bias"}, "matches only what --reinit names"),
        ({"layers": 3}, {}, "lstm_2/kernel is not in the model.*--reinit for lstm_2/kernel, "),
        ({"peepholes": False}, {"reinit": "lstm_0/*"}, "lstm_1/peephole_input is not in the new network"),
        ({"horizon": 4}, {"reinit": "gates/*"}, r"widths/kernel is \[4, 6\] in the model but \[4, 8\]"),
        ({}, {"init_from": None, "freeze": "*"}, "name the model with --init-from"),
        ({}, {"resume": True}, "needs `out`"),
        ({"activation": "softmax"}, {}, "activation: 'softmax' is not an activation"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(place, frame, recipe, options, cause):
    with pytest.raises(statecast.InputError, match=cause):
        statecast.train(frame, recipe=recipe, **{"init_from": place / "whole"} | options)


@pytest.mark.parametrize(("logs", "cause"), [("new/logs", "holds nothing else"), ("plant.csv/logs", "not a folder")])
def test_a_bad_place_for_logs_is_refused_before_training(place, logs, cause):
    code, _, error = command(*training(place, place / "new"), "--logdir", place / logs)
    assert (code, cause in error, (place / "new").exists()) == (2, True, False)
