"""Which back end is chosen, and that the choice changes no forecast."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from statecast_models.core.readings import Series
from statecast_models.device import backends
from statecast_models.device.backends.on_numba import Numba
from statecast_models.device.batching import Shape
from statecast_models.device.cpu import program
from statecast_models.device.engine import Engine
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model, TrainingSeries
from tests.support.models import HOUR, START, daily_waves, random_model

PEEPHOLES = Path(__file__).parents[2] / "fixtures" / "peepholes"


def imported(window):
    layers = [
        {"kind": "lstm", "units": 7, "activation": "softsign", "peepholes": True},
        {"kind": "gru", "units": 37, "activation": "tanh", "reset_after": True},
        {"kind": "gru", "units": 5, "activation": "elu"},
        *[{"kind": "flatten", "units": 5 * (window or 0)}] * bool(window),
        {"kind": "dense", "units": 6},
    ]
    scalers = dict.fromkeys(("scaler", "target_scaler"), {"offset": [30], "scale": [10]})  # noqa: RUF024
    spec = ImportedSpec(grid={"step": "1h"}, horizon=2, window=window, layers=layers, outputs_quantiles=True, **scalers)
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in spec.weight_shapes().items()}
    return Model(spec, weights, "", TrainingSeries.none(spec))


MODELS = {
    "pretrained": lambda: shipped.pretrained(horizon=40),
    "trained": lambda: random_model(layers=2),
    "stateful": lambda: imported(None),
    "windowed": lambda: imported(3),
}


@pytest.mark.parametrize("name", MODELS)
def test_forecasts_agree_with_the_frameworks_and_a_state_moves_between_them(name):
    model, values, series = MODELS[name](), daily_waves(300, 4), [Series(f"s{i}", "value") for i in range(4)]
    ours, theirs = (Forecaster(model, one, 9, (Shape(4, 16),)) for one in (Numba(), backends.open_framework("cpu")))

    def forecasts(forecaster, rows, hours):
        times = START + hours.repeat(4) * HOUR
        placed, _ = forecaster.place(np.tile(rows, len(hours)), times, values[hours].ravel())
        return np.concatenate([one.values for one in forecaster.advance(placed)]) / values.std()

    rows = [one.create(series, np.full(4, START)) for one in (ours, theirs)]
    np.testing.assert_allclose(*map(forecasts, (ours, theirs), rows, [np.arange(200)] * 2), atol=1e-4)
    swapped = ours.restore(series, theirs.export(rows[1])), theirs.restore(series, ours.export(rows[0]))
    expected = forecasts(theirs, rows[1], np.arange(200, 300))
    for forecaster, moved in zip((ours, theirs), swapped, strict=True):
        np.testing.assert_allclose(forecasts(forecaster, moved, np.arange(200, 300)), expected, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_on_numba_a_step_does_not_depend_on_its_batch_to_the_last_bit(name, monkeypatch):
    model, random = MODELS[name](), np.random.default_rng(0)
    network = model.kind.network(model.weights, Numba())
    row = np.r_[np.arange(70), random.integers(0, 70, 90), [3] * 45]
    steps = row, random.random(len(row)) < 0.1, *(random.random((len(row), *one), np.float32) for one in network.inputs)
    together, apart = Engine(network, Numba(), 70), Engine(network, Numba(), 70)
    monkeypatch.setattr(program, "_WIDE_BYTES", 0)
    narrow, expected = Engine(network, Numba(), 70), together.start(*steps).result()
    parts = np.split(np.arange(len(row)), [1, 3, 14, 50, 71, 170])
    outputs = [apart.start(*(one[at] for one in steps)).result() for at in parts]
    assert np.isfinite(expected).all()
    for engine, output in (apart, np.concatenate(outputs)), (narrow, narrow.start(*steps).result()):
        np.testing.assert_array_equal(output, expected)
        np.testing.assert_array_equal(engine.read(np.arange(70)), together.read(np.arange(70)))
    with pytest.raises(IndexError):
        together.start(np.array([70]), *(one[:1] for one in steps[1:]))


@pytest.mark.parametrize(
    ("asked", "gpus", "usable", "device", "opened", "chosen"),
    [
        ("", None, False, "auto", False, "numba"),
        ("", 0, False, "auto", False, "numba"),
        ("", 1, True, "auto", True, "framework"),
        ("", 1, False, "auto", True, "numba"),  # TensorFlow lacks its CUDA libraries
        ("", 1, True, "cpu", False, "numba"),
        ("", None, True, "gpu", True, "framework"),
        ("tensorflow", None, False, "cpu", True, "framework"),
    ],
)
def test_a_framework_is_opened_only_for_a_gpu_or_when_asked_for(
    monkeypatch, asked, gpus, usable, device, opened, chosen
):
    def count(pointer):
        pointer._obj.value = gpus
        return 0

    def load(name):
        if gpus is None:
            raise OSError(name)
        return SimpleNamespace(cuInit=lambda _: 0, cuDeviceGetCount=count)

    calls, framework = [], SimpleNamespace(name="framework", device="gpu" if usable else "cpu")
    monkeypatch.setenv("KERAS_BACKEND", asked)
    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(backends, "open_framework", lambda device: calls.append(device) or framework)
    assert (backends.open_backend(device).name, bool(calls)) == (chosen, opened)


def test_training_does_not_change_what_later_serves(monkeypatch):
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    assert backends.framework_for(backends.open_backend("cpu")).name == "tensorflow"
    assert (backends.open_backend("cpu").name, "KERAS_BACKEND" in os.environ) == ("numba", False)


def test_a_worker_imports_neither_a_framework_nor_a_library_of_tables():
    script = f"""
import pathlib, sys
import statecast.cli, statecast.runtime.start
from statecast_models.device.backends import open_backend
from statecast_models.serving import forecaster, shipped
for name in ("pretrained", {str(PEEPHOLES)!r}):
    forecaster.Forecaster(shipped.named(pathlib.Path(name)), open_backend("cpu"), 1).warm()
print(*sys.modules.keys() & {{"tensorflow", "keras", "jax", "pandas", "pyarrow"}})
"""
    environment = os.environ | {"KERAS_BACKEND": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == []
