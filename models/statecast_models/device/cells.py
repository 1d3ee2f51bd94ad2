"""Recurrent cells as pure functions, and the loop that drives one along a sequence.

A layer's variables go by their short names, and have the layout of `keras.layers.LSTM`: `kernel`, `recurrent_kernel`
and `bias`, with the gates in the order input, forget, candidate, output. A layer's state is h, then c.
"""

from collections.abc import Callable, Mapping
from typing import Any

from statecast_models.core.activations import activation_function
from statecast_models.device.backends import Backend
from statecast_models.device.batching import PAD, RESTART

Tensor = Any
Variables = Mapping[str, Tensor]
Cell = Callable[[Tensor, Tensor], Tensor]  # the state and one step's drive give the next state


def variables_of(weights: Variables, layer: str) -> Variables:
    return {name.removeprefix(f"{layer}/"): value for name, value in weights.items() if name.startswith(f"{layer}/")}


def lstm(
    backend: Backend, variables: Variables, activation: str = "tanh", recurrent_activation: str = "sigmoid"
) -> Cell:
    """The drive is `inputs @ kernel + bias`, which is cheaper to compute for all steps at once.

    There are peepholes if there are variables `peephole_input`, `peephole_forget` and `peephole_output`, each
    `[units]`. As in TensorFlow 1's `LSTMCell`, the first two see the old c, and the last sees the new one.
    """
    ops = backend.ops
    shape, gate = (activation_function(backend.activations, name) for name in (activation, recurrent_activation))
    peepholes = "peephole_input" in variables

    def cell(state: Tensor, drive: Tensor) -> Tensor:
        h, c = ops.split(state, 2, axis=-1)
        i, f, g, o = ops.split(drive + ops.matmul(h, variables["recurrent_kernel"]), 4, axis=-1)
        if peepholes:
            i, f = i + variables["peephole_input"] * c, f + variables["peephole_forget"] * c
        c = gate(f) * c + gate(i) * shape(g)
        if peepholes:
            o = o + variables["peephole_output"] * c
        return ops.concatenate([gate(o) * shape(c), c], axis=-1)

    return cell


def gru(
    backend: Backend, variables: Variables, activation: str = "tanh", recurrent_activation: str = "sigmoid"
) -> Cell:
    """The layout is that of `keras.layers.GRU`, with the gates in the order update, reset, candidate. The state is h.

    If there is a `recurrent_bias`, the reset gate acts after the product with h, as with Keras's `reset_after`.
    """
    ops = backend.ops
    shape, gate = (activation_function(backend.activations, name) for name in (activation, recurrent_activation))
    kernel = variables["recurrent_kernel"]
    gates = 2 * kernel.shape[0]

    def cell(h: Tensor, drive: Tensor) -> Tensor:
        if "recurrent_bias" in variables:
            inner = ops.matmul(h, kernel) + variables["recurrent_bias"]
            z, r = ops.split(gate(drive[..., :gates] + inner[..., :gates]), 2, axis=-1)
            recalled = r * inner[..., gates:]
        else:
            z, r = ops.split(gate(drive[..., :gates] + ops.matmul(h, kernel[:, :gates])), 2, axis=-1)
            recalled = ops.matmul(r * h, kernel[:, gates:])
        return z * h + (1 - z) * shape(drive[..., gates:] + recalled)

    return cell


def unroll(backend: Backend, cell: Cell, start: Tensor, drive: Tensor, moves: Tensor) -> Tensor:
    """Each step's state `[time, batch, width]`, for `drive [time, batch, ...]` and `moves [time, batch, 1]`."""
    ops = backend.ops

    def step(state: Tensor, now: tuple[Tensor, Tensor]) -> Tensor:
        drive, move = now
        # `where`, not a product, so that a NaN in a reused row cannot outlive a restart.
        return ops.where(move == PAD, state, cell(ops.where(move == RESTART, 0.0, state), drive))

    return step(start, (drive[0], moves[0]))[None] if drive.shape[0] == 1 else backend.scan(step, start, (drive, moves))
