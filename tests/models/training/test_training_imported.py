"""`train --init-from` on imported networks."""

import shutil

import numpy as np
import pandas as pd
import pytest

import statecast
from statecast_models.device.backends import open_framework
from statecast_models.serving import folder
from statecast_models.training import run
from statecast_models.training.init_from import InitFrom
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import load_recipe
from statecast_models.training.resume import ResumeFile
from tests.support.models import HOUR, START, daily_waves, forecast_all, table

WINDOW, STEPS = 6, 600


def imported(path, shape, stack, data, **options):
    import keras

    keras.utils.set_random_seed(0)
    keras.Sequential([keras.Input(batch_shape=shape), *stack(keras.layers)]).save(path)
    return statecast.import_model(path, data, step="1h", **options)


@pytest.fixture(scope="module")
def frame():
    """`load` tells what `temp` will be two hours later. Nothing else does."""
    load = np.random.default_rng(0).normal(size=STEPS + 2)
    columns = {"load": 50 + 10 * load[2:], "temp": 20 + 3 * load[:-2]}
    return pd.DataFrame(columns, pd.date_range("2026-03-01", periods=STEPS, freq="h"))


@pytest.fixture(scope="module")
def windowed(frame, tmp_path_factory):
    def stack(layers):
        return layers.Rescaling(0.5), layers.GRU(8), layers.Dense(2)

    scaler = {"mean": [50, 20], "std": [10, 3]}
    options = {"fields": ["load", "temp"], "targets": "temp", "scaler": scaler}
    return imported(tmp_path_factory.mktemp("windowed") / "a.keras", (None, WINDOW, 2), stack, frame, **options)


@pytest.mark.slow
def test_a_window_network_learns_from_its_other_field_and_gets_new_bands(windowed, frame, tmp_path):
    recipe = {"updates": 300, "learning_rate": 0.02}
    patterns = {"freeze": "gru_0/bias", "reinit": "dense_0/*"}
    statecast.train(frame[:500], init_from=windowed, recipe=recipe, out=tmp_path / "model", **patterns)
    model = statecast.load(tmp_path / "model")
    scores = model.backtest(frame, since=frame.index[500])["model"]
    assert scores["scaled_mae"] < 0.1  # it is 0.8 for a forecast that is a step off, or that ignores `load`
    assert scores["coverage"] == pytest.approx(0.8, abs=0.12)
    same = [name for name, weight in windowed.weights.items() if weight.tobytes() == model.weights[name].tobytes()]
    assert same == ["affine_0/center", "affine_0/scale", "affine_0/offset", "gru_0/bias"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"horizon": 3}, "horizon cannot be set in training"),
        ({"recipe": {"units": 64}}, "units cannot be set in training"),
        ({"fields": "load"}, "needs the field 'temp'"),
        ({"reinit": "bands/*"}, "matches no variable.*gru_0/kernel"),
    ],
)
def test_what_an_imported_network_cannot_do_is_refused(windowed, frame, options, cause):
    with pytest.raises(statecast.InputError, match=cause):
        statecast.train(frame, init_from=windowed, **options)


@pytest.mark.slow
def test_a_stateful_network_is_trained_on_what_it_is_served_and_resumes(tmp_path):
    from statecast_models.training.imported_objective import ImportedObjective

    def stack(layers):
        return layers.LSTM(4, stateful=True, return_sequences=True), layers.Dense(2)

    imported(tmp_path / "a.keras", (1, None, 1), stack, None, scaler={"mean": [35], "std": [10]}).save(tmp_path / "a")
    init, values, backend = InitFrom(folder.load(tmp_path / "a")), daily_waves(STEPS, 2), open_framework()
    values[430:435] = values[100:300, 1] = np.nan
    plan = make_plan(
        table(values), load_recipe({"updates": 20}, {}, init.settings), START + 400 * HOUR, None, init=init
    )

    # The first lane of the validation begins 24 steps before hour 399, and crosses the short gap.
    lessons = ImportedObjective(plan, plan.spec, backend, np.random.default_rng(0))
    state, losses = np.zeros(lessons.state_shape, np.float32), []
    for batch, _ in list(lessons.validation())[:2]:
        batch.known[1:] = 0
        loss, state = lessons.loss(init.model.weights, state, batch)
        losses.append(float(loss) * batch.known.size)
    _, origin, made, _ = forecast_all(init.model, table(values[375:471, 0], start=START + 375 * HOUR))
    hours = (origin - START) // HOUR
    errors = np.abs(values[hours[:, None] + [1, 2], 0] - made[:, 0])[hours >= 399] / 10
    assert sum(losses) == pytest.approx(np.nansum(errors) / 2, rel=1e-4)

    def copy_midway(update, _):
        if update == 15:
            shutil.copy(tmp_path / "whole.resume.npz", tmp_path / "half.resume.npz")

    whole = run.train(plan, backend, copy_midway, ResumeFile(plan, tmp_path / "whole", resume=False))
    resumed = run.train(plan, backend, resume=ResumeFile(plan, tmp_path / "half", resume=True))
    assert whole.best_update == 20
    assert resumed.model.fingerprint == whole.model.fingerprint != init.model.fingerprint
