"""The stacked LSTM and its quantile head, as pure functions of weights, state and input.

The LSTM's weights have the layout of `keras.layers.LSTM`. A state is `[batch, layers * 2 * units]`: h, then c,
for each layer in turn.
"""

from statecast_models.core.spec import Spec
from statecast_models.device import cells
from statecast_models.device.backends import Backend
from statecast_models.device.cells import Tensor
from statecast_models.kinds.trained.statistics import gated_inputs


def histories(
    backend: Backend, spec: Spec, weights: dict[str, Tensor], state: Tensor, inputs: Tensor, moves: Tensor
) -> list[Tensor]:
    """`inputs [batch, time, width]` and `moves [batch, time]` give each layer's h and c, `[time, batch, 2 * units]`."""
    ops = backend.ops
    moves = ops.expand_dims(ops.transpose(moves), -1)
    sequence = ops.transpose(inputs, (1, 0, 2))
    layers = []
    for layer, start in enumerate(ops.split(state, spec.layers, axis=-1)):
        variables = cells.variables_of(weights, f"lstm_{layer}")
        drive = ops.matmul(sequence, variables["kernel"]) + variables["bias"]
        cell = cells.lstm(backend, variables, spec.activation, spec.recurrent_activation)
        layers.append(cells.unroll(backend, cell, start, drive, moves))
        sequence = layers[-1][..., : spec.units]
    return layers


def recur(
    backend: Backend, spec: Spec, weights: dict[str, Tensor], state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The new state, and the top layer's h `[batch, time, units]`."""
    ops = backend.ops
    layers = histories(backend, spec, weights, state, inputs, moves)
    state = ops.concatenate([history[-1] for history in layers], axis=-1)
    return state, ops.transpose(layers[-1][..., : spec.units], (1, 0, 2))


def every_state(
    backend: Backend, spec: Spec, weights: dict[str, Tensor], state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The new state, and the one after each step, `[batch, time, width]`."""
    ops = backend.ops
    states = ops.concatenate(histories(backend, spec, weights, state, squash(backend, inputs), moves), axis=-1)
    return states[-1], ops.transpose(states, (1, 0, 2))


def squash(backend: Backend, inputs: Tensor) -> Tensor:
    """Keeps far-off inputs from saturating the gates."""
    return 3 * backend.ops.tanh(inputs / 3)


def head(backend: Backend, spec: Spec, weights: dict[str, Tensor], h: Tensor, inputs: Tensor, shapes: Tensor) -> Tensor:
    """Quantiles `[..., levels, horizon]`, as distances from the level over the scale.

    The median mixes the running averages and `shapes [..., profiles, horizon]`, by gates that h sets for each
    step of the horizon. The other quantiles are positive distances from it, added up, so they cannot cross.
    """
    ops = backend.ops

    def outputs(name: str, count: int) -> Tensor:
        return ops.split(ops.matmul(h, weights[f"{name}/kernel"]) + weights[f"{name}/bias"], count, axis=-1)

    terms = [1.0, *(inputs[..., column, None] for column in gated_inputs(spec))]
    terms += [shapes[..., j, :] for j in range(shapes.shape[-2])]
    median = ops.matmul(squash(backend, inputs), weights["linear/kernel"])
    for gate, term in zip(outputs("gates", len(terms)), terms, strict=True):
        median += gate * term

    if not spec.quantiles:
        return median[..., None, :]
    widths = ops.softplus(ops.matmul(h, weights["widths/kernel"]) + weights["widths/bias"])
    widths = ops.reshape(widths, (*widths.shape[:-1], len(spec.quantiles), spec.horizon))
    below = ops.flip(ops.cumsum(ops.flip(widths[..., : spec.median, :], -2), -2), -2)
    median = median[..., None, :]
    return ops.concatenate([median - below, median, median + ops.cumsum(widths[..., spec.median :, :], -2)], -2)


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
    state, h = recur(backend, spec, weights, state, squash(backend, inputs), moves)
    return state, head(backend, spec, weights, h, inputs, shapes)
