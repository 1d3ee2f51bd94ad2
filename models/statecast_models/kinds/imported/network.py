"""An imported stack of layers, as pure functions of weights, state and input."""

from statecast_models.core.activations import activation_function
from statecast_models.device import cells
from statecast_models.device.backends import Backend
from statecast_models.device.batching import STEP
from statecast_models.device.cells import Tensor, Variables
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec, LayerSpec


def forward(
    backend: Backend, spec: ImportedSpec, weights: Variables, state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The new state, and `[batch, time, targets, levels, horizon]` in the network's own units."""
    ops = backend.ops
    state, outputs, _ = _run(backend, spec, weights, state, inputs, moves)
    quantiles = len(spec.levels) if spec.outputs_quantiles else 1
    outputs = ops.reshape(outputs, (*moves.shape, spec.horizon, spec.wiring.target_count, quantiles))
    outputs = ops.transpose(outputs, (0, 1, 3, 4, 2))
    if BAND_OFFSETS in weights:
        return state, outputs + weights[BAND_OFFSETS]
    # Quantiles that cross give way, from the median outwards.
    levels = [outputs[..., j, :] for j in range(quantiles)]
    for j in range(spec.median - 1, -1, -1):
        levels[j] = ops.minimum(levels[j], levels[j + 1])
    for j in range(spec.median + 1, quantiles):
        levels[j] = ops.maximum(levels[j], levels[j - 1])
    return state, ops.stack(levels, axis=-2)


def every_state(
    backend: Backend, spec: ImportedSpec, weights: Variables, state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The new state, and every layer's after each step or at the end of its window, `[batch, time, width]`."""
    state, _, states = _run(backend, spec, weights, state, inputs, moves)
    return state, states


def _run(
    backend: Backend, spec: ImportedSpec, weights: Variables, state: Tensor, inputs: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For `inputs [batch, time, window or 1, width]`: the new state, and each step's outputs and layers' states."""
    ops = backend.ops
    batch, time, length, width = inputs.shape
    if spec.window:
        # Each step's window is a sequence of its own, which starts from zeros.
        sequence = ops.transpose(ops.reshape(inputs, (batch * time, length, width)), (1, 0, 2))
        zeros = ops.zeros((batch * time, sum(layer.state_width for layer in spec.layers)))
        outputs, states = _stack(backend, spec, weights, zeros, sequence, ops.full((length, 1, 1), STEP, "int32"))
        return state, ops.reshape(outputs, (batch, time, -1)), ops.reshape(states, (batch, time, -1))
    sequence, moves = ops.transpose(inputs[:, :, 0], (1, 0, 2)), ops.expand_dims(ops.transpose(moves), -1)
    outputs, states = _stack(backend, spec, weights, state, sequence, moves)
    return states[-1], ops.transpose(outputs, (1, 0, 2)), ops.transpose(states, (1, 0, 2))


def _stack(
    backend: Backend, spec: ImportedSpec, weights: Variables, state: Tensor, sequence: Tensor, moves: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs and states along `sequence [time, batch, width]`, or of a window at its end only."""
    ops = backend.ops
    kept = slice(-1, None) if spec.window else slice(None)
    needs_all_steps = [
        name for name, layer in spec.named_layers.items() if layer.state_width or layer.kind == "flatten"
    ]
    states, first = [], 0
    for name, layer in spec.named_layers.items():
        variables = cells.variables_of(weights, name)
        if layer.state_width:
            start, first = state[:, first : first + layer.state_width], first + layer.state_width
            drive = ops.matmul(sequence, variables["kernel"]) + variables["bias"]
            cell = _cell(backend, layer, variables)
            history = cells.unroll(
                backend, cell if spec.window else _recovering(backend, cell), start, drive, moves[: drive.shape[0]]
            )
            states.append(history[kept])
            # An overflow spreads upwards, even where a gate would hide it, so the forecast is withheld and counted.
            sequence = ops.where(_is_finite(backend, history), history[..., : layer.units], float("nan"))
        else:
            sequence = activation_function(backend.activations, layer.activation)(
                _plain(backend, layer, variables, sequence)
            )
        if name == needs_all_steps[-1]:
            sequence = sequence[kept]
    return sequence, ops.concatenate(states, axis=-1)


def _cell(backend: Backend, layer: LayerSpec, variables: Variables) -> cells.Cell:
    cell = cells.lstm if layer.kind == "lstm" else cells.gru
    return cell(backend, variables, layer.activation, layer.recurrent_activation or "sigmoid")


def _recovering(backend: Backend, cell: cells.Cell) -> cells.Cell:
    """With an unbounded activation, one spike can overflow a state. It restarts at the next step, in any batch."""
    return lambda state, drive: cell(backend.ops.where(_is_finite(backend, state), state, 0.0), drive)


def _is_finite(backend: Backend, state: Tensor) -> Tensor:
    ops = backend.ops
    return ops.all(ops.isfinite(state), axis=-1, keepdims=True)


def _plain(backend: Backend, layer: LayerSpec, variables: Variables, sequence: Tensor) -> Tensor:
    ops = backend.ops
    if layer.kind == "dense":
        return ops.matmul(sequence, variables["kernel"]) + variables["bias"]
    if layer.kind == "affine":
        return (sequence - variables["center"]) * variables["scale"] + variables["offset"]
    if layer.kind == "flatten":
        return ops.reshape(ops.transpose(sequence, (1, 0, 2)), (1, -1, layer.units))
    return sequence
