"""`statecast_models.kinds.trained.network` for one reading, in NumPy that Numba can also compile.

The project's own is written in Keras, where one call costs many times as much. Every run checks that they agree.
"""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from statecast_models.core.arrays import Ints, Singles
from statecast_models.kinds.trained.statistics import gated_inputs
from statecast_models.serving.model import Model

_HALF, _THREE, _ZERO = np.float32(0.5), np.float32(3), np.float32(0)


def fastest_network(
    model: Model, state: Singles, inputs: Singles, shapes: Singles, out: Singles
) -> Callable[[], object]:
    """A call that advances `state` and fills `out [levels, horizon]`: as NumPy or compiled, whichever is faster."""
    spec, weights = model.spec, model.weights
    # One product for a layer, of its input and h side by side.
    kernels = tuple(
        np.vstack([weights[f"lstm_{layer}/kernel"], weights[f"lstm_{layer}/recurrent_kernel"]])
        for layer in range(spec.layers)
    )
    biases = np.stack([weights[f"lstm_{layer}/bias"] for layer in range(spec.layers)])
    joined = [np.hstack([weights[f"gates/{part}"], weights[f"widths/{part}"]]) for part in ("kernel", "bias")]
    head = *joined, weights["linear/kernel"]
    states = state.reshape(spec.layers, 2, spec.units)
    gated = np.array(gated_inputs(spec))
    arguments: tuple[Any, ...] = kernels, biases, *head, gated, spec.median, states, inputs, shapes, out
    calls = [partial(function, *arguments) for function in (_forward, numba.njit(_forward, cache=True, fastmath=True))]
    return min(calls, key=lambda call: min(timeit.repeat(call, number=50, repeat=20)))


def _forward(
    kernels: tuple[Singles, ...],
    biases: Singles,
    head_kernel: Singles,
    head_bias: Singles,
    linear: Singles,
    gated: Ints,
    median: int,
    states: Singles,
    inputs: Singles,
    shapes: Singles,
    out: Singles,
) -> None:
    units = states.shape[2]
    x = squashed = _THREE * np.tanh(inputs / _THREE)
    for layer in range(len(kernels)):
        h, c = states[layer, 0], states[layer, 1]
        z = np.concatenate((x, h)) @ kernels[layer] + biases[layer]
        # The exponential is far cheaper than the hyperbolic tangent, which is 2 sigmoid(2 z) - 1.
        z[2 * units : 3 * units] /= _HALF
        s = _HALF / (_HALF + _HALF * np.exp(-z))
        c[:] = s[units : 2 * units] * c + s[:units] * (s[2 * units : 3 * units] - _HALF) / _HALF
        x = s[3 * units :] * np.tanh(c)
        h[:] = x

    outputs = (x @ head_kernel + head_bias).reshape(-1, out.shape[1])
    first_shape = 1 + len(gated)
    first_width = first_shape + len(shapes)
    shaped = (outputs[first_shape:first_width] * shapes).sum(axis=0)
    out[median] = outputs[0] + squashed @ linear + inputs[gated] @ outputs[1:first_shape] + shaped
    widths = np.logaddexp(_ZERO, outputs[first_width:])
    for j in range(median - 1, -1, -1):
        out[j] = out[j + 1] - widths[j]
    for j in range(median, len(widths)):
        out[j + 1] = out[j] + widths[j]
