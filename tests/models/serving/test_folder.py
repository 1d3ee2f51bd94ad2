import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from statecast_models.core.errors import InputError, StatecastError
from statecast_models.device.backends import open_backend
from statecast_models.serving import folder
from statecast_models.serving.forecaster import Forecaster


@pytest.fixture
def saved(trained, tmp_path):
    folder.save(trained.model, tmp_path / "model")
    return tmp_path / "model"


def edit_manifest(path, change):
    manifest = json.loads((path / "manifest.json").read_text())
    change(manifest)
    (path / "manifest.json").write_text(json.dumps(manifest))


def test_a_saved_model_comes_back_whole(trained, saved):
    loaded, model = folder.load(saved), trained.model
    assert (loaded.spec, loaded.fingerprint, loaded.seen_until) == (model.spec, model.fingerprint, model.seen_until)
    assert loaded.trained.series == model.trained.series
    np.testing.assert_equal(loaded.weights, model.weights)
    assert loaded.trained.states.statistics.tobytes() == model.trained.states.statistics.tobytes()
    assert loaded.trained.states.network.tobytes() == model.trained.states.network.tobytes()


@pytest.mark.parametrize("name", ["manifest.json", "weights.npz", "states.npz", "series.json", "probe.npz"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_missing_or_cut_file_is_refused_in_one_line(saved, name, harm):
    harm(saved / name)
    with pytest.raises(InputError, match=r"^[^\n]*(damaged|no model|cannot read)[^\n]*$"):
        folder.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest["spec"]["grid"].update(step="2h"), "does not describe these weights"),
        (lambda manifest: manifest.update(format_version=2, novelty=1), "upgrade Statecast"),
        (lambda manifest: manifest.update(statistics_version=99), "upgrade Statecast"),
        (lambda manifest: manifest.pop("sha256"), "damaged"),
        (lambda manifest: manifest.clear(), "damaged"),
    ],
)
def test_an_edited_or_newer_manifest_is_refused(saved, change, message):
    edit_manifest(saved, change)
    with pytest.raises(InputError, match=message):
        folder.load(saved)


def test_weights_that_do_not_give_the_probe_are_never_served(trained):
    weights = {name: weight * 0.9 for name, weight in trained.model.weights.items()}
    with pytest.raises(InputError, match="saved test forecast"):
        Forecaster(replace(trained.model, weights=weights), open_backend(), 1)


def test_saving_replaces_a_model_but_nothing_else(trained, saved):
    folder.save(trained.model, saved)
    assert [path.name for path in saved.parent.iterdir()] == ["model"]
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        folder.save(trained.model, saved)
    assert (saved / "notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_old_model(trained, saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(folder.os, "fsync", full)
    with pytest.raises(StatecastError, match="No space left"):
        folder.save(trained.model, saved)
    assert folder.load(saved).fingerprint == trained.model.fingerprint
    assert [path.name for path in saved.parent.iterdir()] == ["model"]
