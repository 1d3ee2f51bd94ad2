"""The stacked LSTM and its quantile head, as pure functions of weights, state and input.

The LSTM's weights have the layout of `keras.layers.LSTM`. A state is `[batch, layers * 2 * units]`: h, then c,
for each layer in turn.
"""

from functools import partial
from typing import Any

from keras import ops

from statecast_models.backends import Backend
from statecast_models.features import gated_inputs
from statecast_models.grid import PAD, RESTART
from statecast_models.spec import Spec

Tensor = Any


def recur(
    backend: Backend, spec: Spec, weights: dict[str, Tensor], state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """`inputs [batch, time, width]` and `moves [batch, time]` give the new state and the top layer's h."""
    moves = ops.expand_dims(ops.transpose(moves), -1)
    sequence = ops.transpose(inputs, (1, 0, 2))
    states = []
    for layer, start in enumerate(ops.split(state, spec.layers, axis=-1)):
        drive = ops.matmul(sequence, weights[f"lstm_{layer}/kernel"]) + weights[f"lstm_{layer}/bias"]
        cell = partial(_cell, weights[f"lstm_{layer}/recurrent_kernel"])
        single = drive.shape[0] == 1
        history = cell(start, (drive[0], moves[0]))[None] if single else backend.scan(cell, start, (drive, moves))
        states.append(history[-1])
        sequence = history[..., : spec.units]
    return ops.concatenate(states, axis=-1), ops.transpose(sequence, (1, 0, 2))


def _cell(recurrent_kernel: Tensor, state: Tensor, now: tuple[Tensor, Tensor]) -> Tensor:
    drive, move = now
    # `where`, not a product, so that a NaN in a reused row cannot outlive a restart.
    h, c = ops.split(ops.where(move == RESTART, 0.0, state), 2, axis=-1)
    i, f, g, o = ops.split(drive + ops.matmul(h, recurrent_kernel), 4, axis=-1)
    c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
    return ops.where(move == PAD, state, ops.concatenate([ops.sigmoid(o) * ops.tanh(c), c], axis=-1))


def squash(inputs: Tensor) -> Tensor:
    """Keeps far-off inputs from saturating the gates."""
    return 3 * ops.tanh(inputs / 3)


def head(spec: Spec, weights: dict[str, Tensor], h: Tensor, inputs: Tensor, shapes: Tensor) -> Tensor:
    """Quantiles `[..., levels, horizon]`, as distances from the level over the scale.

    The median mixes the running averages and `shapes [..., profiles, horizon]`, by gates that h sets for each
    step of the horizon. The other quantiles are positive distances from it, added up, so they cannot cross.
    """

    def outputs(name: str, count: int) -> Tensor:
        return ops.split(ops.matmul(h, weights[f"{name}/kernel"]) + weights[f"{name}/bias"], count, axis=-1)

    terms = [1.0, *(inputs[..., column, None] for column in gated_inputs(spec))]
    terms += [shapes[..., j, :] for j in range(shapes.shape[-2])]
    median = ops.matmul(squash(inputs), weights["linear/kernel"])
    for gate, term in zip(outputs("gates", len(terms)), terms, strict=True):
        median += gate * term

    levels = [median]
    widths = [ops.softplus(width) for width in outputs("widths", len(spec.quantiles))] if spec.quantiles else []
    for width in reversed(widths[: spec.median]):
        levels.insert(0, levels[0] - width)
    for width in widths[spec.median :]:
        levels.append(levels[-1] + width)
    return ops.stack(levels, axis=-2)


def forward(
    backend: Backend,
    spec: Spec,
    weights: dict[str, Tensor],
    state: Tensor,
    inputs: Tensor,
    shapes: Tensor,
    moves: Tensor,
) -> tuple[Tensor, Tensor]:
    """The new state, and quantiles `[batch, time, levels, horizon]`."""
    state, h = recur(backend, spec, weights, state, squash(inputs), moves)
    return state, head(spec, weights, h, inputs, shapes)
