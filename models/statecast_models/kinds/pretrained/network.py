"""The pretrained LSTM and its head, as pure functions of weights, state and cues. A state is h, then c."""

from statecast_models.device import cells
from statecast_models.device.backends import Backend
from statecast_models.device.batching import PAD
from statecast_models.device.cells import Tensor, Variables
from statecast_models.kinds.pretrained.cues import GUESSES, SINE, TO_CEILING, TO_FLOOR, TOTAL


def squash(backend: Backend, distances: Tensor) -> Tensor:
    """Keeps far-off inputs from saturating the gates."""
    return 4 * distances / backend.ops.sqrt(16 + distances * distances)


def prepare(backend: Backend, inputs: Tensor) -> Tensor:
    ops = backend.ops
    terms, ratios, plain = ops.split(inputs, [TOTAL.terms, TOTAL.terms + TOTAL.ratios], axis=-1)
    return ops.concatenate([squash(backend, terms), ops.log(ratios + 0.01) * 0.7 + 0.3, plain], axis=-1)


def recur(
    backend: Backend, weights: Variables, state: Tensor, prepared: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The new state, and the one after each step, `[batch, time, 2 * units]`."""
    ops = backend.ops
    variables = cells.variables_of(weights, "lstm_0")
    drive = _dense(backend, weights, "lstm_0", ops.transpose(prepared, (1, 0, 2)))
    states = cells.unroll(backend, cells.lstm(backend, variables), state, drive, ops.transpose(moves)[..., None])
    return states[-1], ops.transpose(states, (1, 0, 2))


def head(
    backend: Backend,
    weights: Variables,
    h: Tensor,
    inputs: Tensor,
    ahead: Tensor,
    knot_shares: Tensor,
    width_shares: Tensor,
) -> Tensor:
    """Quantiles `[batch, time, distances, levels]`, as distances from the reading in the series' unit.

    The median is a gated sum of the terms and of the guesses for each distance. h sets the gates and widths at a few
    knots, and a small layer corrects them at each distance, by what the guesses there say. `knot_shares` is
    `[distances, knots]`, or has a batch axis in front where each lane has distances of its own.
    """
    ops = backend.ops
    context = ops.silu(_dense(backend, weights, "context", ops.concatenate([h, prepare(backend, inputs)], axis=-1)))

    def at_knots(name: str) -> Tensor:
        values = _dense(backend, weights, name, context)
        return ops.reshape(values, (*values.shape[:2], -1, weights[f"{name}/bias"].shape[0] // knot_shares.shape[-1]))

    def at_distances(values: Tensor) -> Tensor:
        return ops.einsum(f"{'b' * (len(knot_shares.shape) - 2)}dk,btkf->btdf", knot_shares, values)

    gates = at_knots("gates")
    plain = at_knots("linear") + ops.sum(gates[..., GUESSES:] * inputs[..., None, : TOTAL.terms], -1, keepdims=True)
    seen = ops.concatenate([squash(backend, ahead[..., :SINE]), ahead[..., SINE:]], axis=-1)
    hidden = ops.relu(at_distances(at_knots("outlook")) + ops.matmul(seen, weights["ahead/kernel"]))
    outputs = at_distances(ops.concatenate([gates[..., :GUESSES], at_knots("widths"), plain], axis=-1))
    outputs += _dense(backend, weights, "correction", hidden)

    median = outputs[..., -1:] + ops.sum(outputs[..., :GUESSES] * ahead[..., :GUESSES], -1, keepdims=True)
    quantiles = median + ops.matmul(ops.softplus(outputs[..., GUESSES:-1]), width_shares)
    # Many series never pass a floor or a ceiling, such as zero. h says how firm each is.
    firm = ops.clip(1.1 * ops.sigmoid(_dense(backend, weights, "limits", context)), 0, 1)[:, :, None]
    below, above = -inputs[..., TO_FLOOR, None, None] - quantiles, quantiles - inputs[..., TO_CEILING, None, None]
    return quantiles + firm[..., :1] * ops.relu(below) - firm[..., 1:] * ops.relu(above)


def forward(
    backend: Backend,
    knot_shares: Tensor,
    width_shares: Tensor,
    weights: Variables,
    state: Tensor,
    inputs: Tensor,
    ahead: Tensor,
    moves: Tensor,
) -> tuple[Tensor, Tensor]:
    """The new state, and quantiles `[batch, time, levels, horizon]`."""
    state, states = recur(backend, weights, state, prepare(backend, inputs), moves)
    h = states[..., : state.shape[-1] // 2]
    return state, backend.ops.swapaxes(head(backend, weights, h, inputs, ahead, knot_shares, width_shares), -1, -2)


def every_state(
    backend: Backend, weights: Variables, state: Tensor, inputs: Tensor, observed: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    return recur(backend, weights, state, prepare(backend, inputs), backend.ops.where(observed > 0, moves, PAD))


def _dense(backend: Backend, weights: Variables, name: str, inputs: Tensor) -> Tensor:
    return backend.ops.matmul(inputs, weights[f"{name}/kernel"]) + weights[f"{name}/bias"]
