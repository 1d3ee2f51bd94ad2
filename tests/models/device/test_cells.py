"""One suite for all back ends: `test_jax.py` runs it again under KERAS_BACKEND=jax."""

import json
from pathlib import Path

import numpy as np
import pytest

from statecast_models.core.activations import NAMES, activation_function, canonical
from statecast_models.core.spec import Spec
from statecast_models.device import cells
from statecast_models.device.backends import open_backend, open_framework
from statecast_models.device.batching import Shape
from statecast_models.device.engine import Engine, Network
from statecast_models.serving import folder
from statecast_models.serving.forecaster import Forecaster

X = np.linspace(-4, 4, 33, dtype=np.float32)


def computed(backend, function, *arrays):
    """`function` of each row of the arrays, as a network with no state."""
    output = function(open_framework(), *arrays).shape[1:]
    shapes, n = tuple(array.shape[1:] for array in arrays), len(arrays[0])
    network = Network(lambda _, state, *given: (state, function(backend, *given[:-1])), {}, 0, shapes, tuple(output))
    return Engine(network, backend, 1, (Shape(1, n),)).start(np.zeros(n, int), np.zeros(n, bool), *arrays).result()


def activation(name):
    return lambda backend, x: activation_function(backend.activations, name)(x)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hard_sigmoid", np.clip(X / 6 + 0.5, 0, 1)),
        ("hard_sigmoid_keras2", np.clip(X / 5 + 0.5, 0, 1)),
        ("leaky_relu", np.maximum(X, 0.2 * X)),
        ("leaky_relu(.01)", np.maximum(X, 0.01 * X)),
        ("leaky_relu(1e-05)", np.maximum(X, 1e-5 * X)),
        ("swish", X / (1 + np.exp(-X))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_activation_is_what_its_name_says(backend, name, expected):
    assert canonical(canonical(name)) == canonical(name)
    np.testing.assert_allclose(computed(backend, activation(name), X), expected, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_an_activation_is_that_of_keras_near_and_far_and_keeps_nan(name):
    sizes = np.geomspace(1e-6, 80, 200)
    x = np.r_[np.linspace(-7, 7, 281), sizes, -sizes, 1e4, -1e4].astype(np.float32)
    made = computed(open_backend("cpu"), activation(name), np.append(x, np.float32("nan")))
    np.testing.assert_allclose(made[:-1], activation(name)(open_framework(), x), 2e-6, 2e-6)
    assert np.isnan(made[-1]) or name == "hard_shrink" or open_backend("cpu").name != "numba"


@pytest.mark.parametrize("name", ["softmax", "get", "leaky_relu()", "leaky_relu(nan)", "relu(0.1)", ""])
def test_any_other_name_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match=r"not an activation.*softsign"):
        canonical(name)


@pytest.mark.parametrize(("activation", "gate"), [("relu", "hard_sigmoid"), ("gelu", "sigmoid"), ("selu", "tanh")])
def test_the_cell_matches_keras(backend, activation, gate):
    import keras

    random = np.random.default_rng(0)
    x, h, c, kernel, recurrent, bias = (
        random.normal(size=shape).astype(np.float32) for shape in [(5, 2), (5, 3), (5, 3), (2, 12), (3, 12), (12,)]
    )
    theirs = keras.layers.LSTMCell(3, activation=activation, recurrent_activation=gate)
    theirs.build(x.shape)
    theirs.set_weights([kernel, recurrent, bias])

    def cell(backend, state, drive):
        return cells.lstm(backend, {"recurrent_kernel": recurrent}, activation, gate)(state, drive)

    ours = computed(backend, cell, np.hstack([h, c]), x @ kernel + bias)
    np.testing.assert_allclose(ours, np.hstack(theirs(x, [h, c])[1]), atol=1e-5)


def test_a_stored_model_with_peepholes_gives_its_saved_forecast(backend):
    model = folder.load(Path(__file__).parents[2] / "fixtures" / "peepholes")
    assert (model.spec.peepholes, model.spec.activation) == (True, "leaky_relu(0.1)")
    made = Forecaster(model, backend, 1).probe(model.probe.readings)
    np.testing.assert_allclose(made, model.probe.expected, atol=1e-5)


def test_the_default_cell_leaves_no_mark_on_a_fingerprint():
    manifest = json.loads((Path(__file__).parents[2] / "fixtures" / "v1" / "model" / "manifest.json").read_text())
    assert Spec(**manifest["spec"], activation="tanh").model_dump(mode="json") == manifest["spec"]
