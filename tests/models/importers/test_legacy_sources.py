"""Keras 2 files and TensorFlow checkpoints, against the libraries that made them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import statecast
from statecast_models.serving import folder
from tests.models.importers.serving import TOLERANCE, model_of, outputs_of, planned
from tests.support.processes import run_fresh


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    place = tmp_path_factory.mktemp("legacy")
    command = [sys.executable, "-m", "tests.models.importers.legacy", place]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return place


def without_graph(source, tmp_path):
    return shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("*.meta"))


def assert_same(plan, other):
    assert plan.spec == other.spec
    np.testing.assert_equal(plan.stack.weights(), other.stack.weights())


MULTIVARIATE = {"fields": "a,b,c", "targets": "b"}
SOURCES = {
    "window.h5": MULTIVARIATE,
    "stateful.h5": {},
    "peepholes": {},
    "basic": {"window": 6, "fields": "a,b", "targets": "a,b"},
    "gru": {"stateful": True},
    "objects": {"stateful": True},
}


@pytest.mark.parametrize("name", SOURCES)
def test_outputs_equal_the_librarys_over_many_windows(made, name):
    reference = np.load((made / name).with_suffix(".npz"))
    outputs = outputs_of(model_of(planned(made / name, **SOURCES[name])), reference["inputs"])
    assert reference["outputs"].std(axis=0).min() > 1e-3
    np.testing.assert_allclose(outputs, reference["outputs"], **TOLERANCE)


def test_other_containers_give_the_same_model(made):
    assert_same(planned(made / "window.keras", **MULTIVARIATE), planned(made / "window.h5", **MULTIVARIATE))
    assert_same(planned(made / "stateful", stateful=True, activation="leaky_relu,tanh"), planned(made / "stateful.h5"))


def test_a_final_state_saved_at_batch_32_continues_for_one_sensor(made, tmp_path):
    reference = np.load(made / "peepholes.npz")
    statecast.import_model(made / "peepholes", step="1h", state_for={"pump": 17}).save(tmp_path / "model")
    model = folder.load(tmp_path / "model")
    assert [(layer.peepholes, layer.activation) for layer in model.spec.layers[:2]] == [(True, "leaky_relu(0.2)")] * 2
    continued = reference["continued"]
    assert min(np.abs(continued[17] - other).max() for other in (continued[16], reference["outputs"])) > 1e-3
    np.testing.assert_allclose(outputs_of(model, reference["inputs"], "pump"), continued[17], **TOLERANCE)
    assert model.has_state([("pump", "value"), ("fan", "value")]).tolist() == [True, False]


@pytest.mark.parametrize("suffix", ["", ".index", ".meta", ".data-00000-of-00001"])
def test_any_of_a_checkpoints_files_names_it_and_a_folder_means_its_latest(made, suffix):
    assert_same(planned(made / "peepholes" / f"model.ckpt-3{suffix}"), planned(made / "peepholes"))


def test_flags_stand_in_for_a_lost_graph_and_what_is_assumed_is_said(made, tmp_path):
    source = without_graph(made / "peepholes", tmp_path)
    assert_same(planned(source, activation="leaky_relu"), planned(made / "peepholes"))
    assert "assumed: --activation tanh --forget-bias 1.0 --dense-activation linear" in planned(source).warnings()[0]
    assert not any("assumed" in warning for warning in planned(made / "peepholes").warnings())
    with pytest.raises(statecast.InputError, match="--dense-activation relu,linear"):
        planned(without_graph(made / "basic", tmp_path), **SOURCES["basic"])


def test_reading_a_checkpoint_shows_no_banner_before_a_refusal(made, tmp_path):
    done = run_fresh("import", made / "clipped", "--step", "1h", "--out", tmp_path / "model")
    assert (done.returncode, done.stderr.count("\n"), "has a cell_clip" in done.stderr) == (2, 1, True)


def test_scaling_inside_the_graph_is_pointed_out(made):
    assert "applies RealDiv" in planned(made / "scaled", stateful=True, fields="a,b", targets="a").warnings()[0]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("bidirectional.h5", {}, r"'both_ways' \(Bidirectional\) is not supported"),
        ("bidirectional", {}, "backward_layer/cell/kernel' belongs to a bidirectional layer"),
        ("weights-only.h5", {}, "weights but no layers"),
        ("residual", {}, "'rnn/basic_lstm_cell' goes through 'AddV2'"),
        ("clipped", {}, "'rnn/lstm_cell' has a cell_clip"),
        ("projected", {}, "'rnn/lstm_cell/projection/kernel' belongs to an LSTM with a projection"),
        ("swish", {}, "activation of 'rnn/lstm_cell' is made of 'Mul', 'Sigmoid'"),
        ("two-heads", {}, "not to 'side'; .* --ignore"),
        ("spare", {}, "no layer uses its variable 'attention'"),
        ("spare", {"ignore": "atention"}, "matches none of 'attention', "),
        ("gru", {}, "--window N .* or --stateful"),
        ("gru", {"activation": "relu,relu,relu"}, "has 3 names, but needs one for each of"),
        ("gru", {"stateful": True, "state_for": {"pump": 0}}, "holds none"),
        ("peepholes", {"state_for": {"pump": 32}}, "rows 0 to 31"),
        ("peepholes", {"state_for": {"pump": 0}, "window": 10}, "for a stateful network"),
        ("stateful.h5", {"activation": "relu"}, "--activation is for checkpoints"),
    ],
)
def test_what_cannot_be_served_exactly_is_refused_by_name(made, name, settings, message):
    with pytest.raises(statecast.InputError, match=message):
        planned(made / name, **settings)


@pytest.mark.parametrize(("name", "ignore", "outputs"), [("spare", "att*", 1), ("two-heads", "dense/*", 5)])
def test_a_spare_variable_can_be_ignored_by_name(made, name, ignore, outputs):
    assert planned(made / name, stateful=True, fields="a,b", targets="a", ignore=ignore).spec.horizon == outputs


@pytest.mark.parametrize("graph", [True, False], ids=["graph", "no-graph"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-layer", "cell_1.*missing"),
        ("no-bias", "cell_2/basic_lstm_cell/bias' is missing"),
        ("no-head", "dense.*missing"),
        ("no-head-bias", "(dense/bias|bias of 'dense').*missing"),
    ],
)
def test_a_checkpoint_of_only_some_variables_is_refused(made, tmp_path, name, message, graph):
    with pytest.raises(statecast.InputError, match=message):
        planned(made / name if graph else without_graph(made / name, tmp_path))


@pytest.mark.parametrize("suffix", [".index", ".meta", ".data-00000-of-00001"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_checkpoint_that_is_cut_short_is_refused(made, tmp_path, suffix, kept):
    file = shutil.copytree(made / "peepholes", tmp_path / "copy") / f"model.ckpt-3{suffix}"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(statecast.InputError, match="damaged"):
        planned(file)
