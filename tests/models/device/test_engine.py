"""One suite for all back ends: `test_jax.py` runs it again under KERAS_BACKEND=jax."""

import numpy as np
import pytest

from statecast_models.device.backends import open_framework
from statecast_models.device.batching import CALL_COST, SHAPES, Shape, plan, within
from statecast_models.device.engine import Engine
from statecast_models.kinds.trained import network
from statecast_models.kinds.trained.statistics import input_count, profile_count
from tests.support.models import random_model

SERIES = 300


@pytest.fixture(scope="module")
def model():
    return random_model(layers=2, quantiles=(0.05, 0.25, 0.9))


@pytest.fixture(scope="module")
def engine(model, backend):
    engine = Engine(model.kind.network(model.weights, backend), backend, SERIES + 1)
    engine.warm()
    return engine


def ragged_steps(spec, seed):
    """Interleaved steps of series with very different lengths, each restarting at its first."""
    random = np.random.default_rng(seed)
    lengths = np.concatenate([[300, 150, 70], random.integers(1, 6, SERIES - 3)])
    row = random.permutation(np.arange(1, SERIES + 1).repeat(lengths))
    restart = np.zeros(len(row), bool)
    restart[np.unique(row, return_index=True)[1]] = True
    inputs = random.normal(size=(len(row), input_count(spec))).astype(np.float32)
    shapes = random.normal(size=(len(row), profile_count(spec), spec.horizon)).astype(np.float32)
    return row, inputs, shapes, restart


def keras_reference(model, row, inputs, shapes):
    """The quantiles of each step and the last state of each row, from `keras.layers.LSTM`."""
    framework = open_framework()
    import keras

    position = np.array([np.sum(row[:i] == row[i]) for i in range(len(row))])
    sequence = np.zeros((SERIES, position.max() + 1, inputs.shape[1]), np.float32)
    mask = np.zeros(sequence.shape[:2], bool)
    sequence[row - 1, position], mask[row - 1, position] = np.asarray(network.squash(framework, inputs)), True
    states = []
    for layer in range(model.spec.layers):
        lstm = keras.layers.LSTM(model.spec.units, return_sequences=True, return_state=True, use_cudnn=False)
        lstm.build(sequence.shape)
        lstm.set_weights([model.weights[f"lstm_{layer}/{name}"] for name in ("kernel", "recurrent_kernel", "bias")])
        sequence, *state = lstm(sequence, mask=keras.ops.convert_to_tensor(mask))
        states += state
    h = np.asarray(sequence)[row - 1, position]
    return np.asarray(network.head(framework, model.spec, model.weights, h, inputs, shapes)), np.concatenate(
        states, axis=1
    )


@pytest.mark.filterwarnings("ignore:Layer .* mask")  # about passing the mask on; each layer is given it here
@pytest.mark.parametrize("polls", [1, 7, 400])
def test_the_step_matches_keras_however_the_readings_are_cut_and_compiles_nothing(model, backend, engine, polls):
    row, inputs, shapes, restart = ragged_steps(model.spec, polls)
    compilations = engine.compilations
    cuts = np.sort(np.random.default_rng(polls).choice(np.arange(1, len(row)), polls - 1, replace=False))
    parts = np.split(np.arange(len(row)), cuts)
    quantiles = [engine.start(row[at], restart[at], inputs[at], shapes[at]) for at in parts]
    states = engine.read(np.arange(1, SERIES + 1))
    quantiles = np.concatenate([part.result() for part in quantiles])
    assert engine.compilations == compilations == (1 if backend.name == "numba" else len(SHAPES) + 2)

    expected, expected_states = keras_reference(model, row, inputs, shapes)
    np.testing.assert_allclose(states, expected_states, atol=1e-5)
    np.testing.assert_allclose(quantiles, expected, atol=3e-5)
    assert (np.diff(quantiles, axis=1) > 0).all()


def test_a_step_leaves_other_rows_alone_and_a_restart_clears_nan(model, engine):
    rows = np.arange(1, SERIES + 1)
    states = np.random.default_rng(0).normal(size=engine.read(rows).shape).astype(np.float32)
    states[4] = np.nan
    engine.write(rows, states)
    _, inputs, shapes, _ = ragged_steps(model.spec, 0)
    assert np.isfinite(engine.start(np.array([5]), np.array([True]), inputs[:1], shapes[:1]).result()).all()
    after = engine.read(rows)
    assert np.isfinite(after[4]).all()
    np.testing.assert_array_equal(np.delete(after, 4, 0), np.delete(states, 4, 0))


def test_growing_the_table_keeps_its_states(model, backend):
    engine = Engine(model.kind.network(model.weights, backend), backend, 3)
    states = np.arange(64, dtype=np.float32).reshape(2, 32)
    engine.write(np.array([1, 2]), states)
    engine.grow(50)
    np.testing.assert_array_equal(engine.read(np.array([1, 2, 49])), [*states, np.zeros(32)])


def test_shapes_are_cut_down_to_what_a_call_may_hold():
    assert within(SHAPES, 11_000) == SHAPES
    assert within(SHAPES, 300) == (Shape(16, 1), Shape(256, 1), Shape(4, 64), Shape(1, 128))
    assert within(SHAPES, 41) == (Shape(16, 1), Shape(32, 1), Shape(1, 32))
    assert within(SHAPES, 0) == (Shape(1, 1),)


def test_one_busy_series_does_not_inflate_the_batch_of_the_quiet_ones():
    calls = list(plan(np.arange(1, 4002).repeat([1000] + [1] * 4000), SHAPES, CALL_COST["cpu"]))
    assert [call.shape for call in calls] == [Shape(4096, 1)] + [Shape(1, 128)] * 8


@pytest.mark.parametrize("device", CALL_COST)
@pytest.mark.parametrize("seed", range(5))
def test_calls_take_each_step_once_and_a_series_steps_in_order(device, seed):
    random = np.random.default_rng(seed)
    row = random.zipf(1.1 + seed / 3, 3000) % 5000 + 1 if seed else random.permutation(5500) + 1
    taken = []
    for call in plan(row, SHAPES, CALL_COST[device]):
        places = call.pad(np.arange(len(row)))
        assert (row[places] == call.rows[:, None])[call.real].all()
        assert len(set(call.rows[call.rows > 0])) == call.real.any(axis=1).sum()
        taken.extend(call.unpad(places))
    assert sorted(taken, key=lambda place: row[place]) == np.argsort(row, kind="stable").tolist()
