"""A network from a TensorFlow checkpoint, name-based or object-based, which holds variables but no layers."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.importers.checkpoint.dataflow import Dataflow
from statecast_models.importers.checkpoint.files import read_variables
from statecast_models.importers.checkpoint.graph import GraphReader
from statecast_models.importers.checkpoint.layers import Group, convert, dense_groups, recurrent_groups
from statecast_models.importers.settings import ImportSettings
from statecast_models.importers.stack import Stack, Unfit, listing

_NUMBERED_BY_KERAS = re.compile(r"layer_with_weights-\d|_operations/\d")
_NUMBERED = re.compile(rf"{_NUMBERED_BY_KERAS.pattern}|cells?[-_/]\d")


def read_checkpoint(prefix: Path, settings: ImportSettings) -> Stack:
    variables, by_object = read_variables(prefix, settings.ignore)
    stack = Stack("object-based checkpoint" if by_object else "TensorFlow 1 checkpoint")
    if not (cells := recurrent_groups(variables)):
        raise Unfit(f"it has no LSTM or GRU among its variables: {listing(variables, 10)}")
    spoken_for = {name for group in cells for name in group.names.values()} | {
        name for names in _final_states(cells, variables) for name in names
    }
    dense = dense_groups({name: array for name, array in variables.items() if name not in spoken_for})

    graph = Path(f"{prefix}.meta")
    if not by_object and graph.is_file() and all(group.kind.endswith("_v1") for group in cells):
        reader = GraphReader(Dataflow(graph), variables, settings.ignore)
        chain = reader.chain(cells, dense)
        stack.warnings += dict.fromkeys(reader.warnings)
    else:
        chain = _by_shape(cells, dense, list(variables))
        square = [group.label for group in chain if group.inputs == group.units and not _NUMBERED.search(group.label)]
        if len(square) > 1:
            stack.warnings.append(f"The shapes of {listing(square)} do not settle their order: check the list above.")
        if not by_object:
            _check_whole(chain)
    spoken_for |= {name for group in chain for name in group.names.values()}
    if left := [name for name in variables if name not in spoken_for]:
        raise Unfit(
            f"no layer uses its variable {listing(left)}: if the forecast does not need it, name it in --ignore"
        )
    if chain[-1].kind != "dense" and chain[-1].units > 1:
        raise Unfit(f"the dense layer after {chain[-1].label!r} is missing")

    _fill(stack, chain, variables, settings)
    states = _final_states([group for group in chain if group.kind != "dense"], variables)
    if len(states) > 1 and settings.state_for:
        raise Unfit(f"each of {listing([names[0] for names in states])} could be its final state: --ignore the others")
    for names, state in list(states.items())[:1]:
        stack.state, stack.stateful = state, True
        stack.notes.append(f"Final state: {listing(names)}, for a batch of {len(state)}")
    return stack


def _final_states(cells: list[Group], variables: dict[str, Any]) -> dict[tuple[str, ...], Any]:
    """Each set of variables that looks like one, and its content as `[batch, width]`, with h before c."""
    states: dict[tuple[str, ...], Any] = {}
    vectors = {2 if group.kind.startswith("lstm") else 1 for group in cells}
    units = {group.units for group in cells}
    for name, array in variables.items():
        if array.ndim in (3, 4) and len(vectors) == len(units) == 1 and array.size:
            leading = [size for size in (len(cells), *vectors) if size > 1]
            if [size for size in array.shape[:-2] if size > 1] == leading and {array.shape[-1]} == units:
                stacked = array.reshape(len(cells), *vectors, *array.shape[-2:])[:, ::-1]  # TensorFlow has c first
                states[name,] = stacked.transpose(2, 0, 1, 3).reshape(array.shape[-2], -1)
    # Keras 3 saves those of each stateful layer.
    layers = dict.fromkeys(group.label.rpartition("/cell")[0] for group in cells)
    names = tuple(name for layer in layers for name in variables if name.startswith(f"{layer}/states/"))
    widths = [group.units for group in cells for _ in range(2 if group.kind.startswith("lstm") else 1)]
    if names and [variables[name].shape[1:] for name in names] == [(width,) for width in widths]:
        states[names] = np.concatenate([variables[name] for name in names], axis=1)
    return states


def _by_shape(cells: list[Group], dense: list[Group], order: list[str]) -> list[Group]:
    """Where Keras has not numbered the layers, each is followed by the first that fits, recurrent ones first."""
    groups = cells + dense
    if all(_NUMBERED_BY_KERAS.search(group.label) for group in groups):
        return sorted(groups, key=lambda group: order.index(next(iter(group.names.values()))))
    chains = []
    for first in groups:
        chain, rest = [first], [group for group in groups if group is not first]
        while following := next((group for group in rest if group.inputs == chain[-1].units), None):
            chain.append(rest.pop(rest.index(following)))
        chains.append(chain)
    chain = max(chains, key=lambda chain: (all(group in chain for group in cells), chain[-1] in dense, len(chain)))
    return chain + [group for group in cells if group not in chain]  # which will be refused for their shapes


def _check_whole(chain: list[Group]) -> None:
    """With no graph, only the names can show that a part was left out."""
    for group in chain:
        if group.kind in ("dense", "lstm", "gru") and "bias" not in group.names:
            raise Unfit(
                f"the bias of {group.label!r} is missing; if it has none, keep the .meta file beside the others"
            )
    numbers = [int(found[1]) for group in chain if (found := re.search(r"multi_rnn_cell/cell_(\d{1,9})/", group.label))]
    for before, number in pairwise([-1, *numbers]):
        if number > before + 1:
            raise Unfit(f"the variables of 'multi_rnn_cell/cell_{before + 1}' are missing")


def _fill(stack: Stack, chain: list[Group], variables: dict[str, Any], settings: ImportSettings) -> None:
    """A flag goes before the graph, and the graph before the libraries' defaults."""
    cells, dense = ([group for group in chain if (group.kind == "dense") == which] for which in (False, True))
    if len(dense) > 1 and not settings.dense_activation and not dense[0].found:
        raise Unfit(
            f"it does not hold the activations of its dense layers {listing([group.label for group in dense])}:"
            f" give them, as in --dense-activation {'relu,' * (len(dense) - 1)}linear"
        )
    given = _by_layer("--activation", settings.activation, cells) | _by_layer(
        "--dense-activation", settings.dense_activation, dense, shared=False
    )
    gates = _by_layer("--recurrent-activation", settings.recurrent_activation, cells)
    assumed: dict[str, None] = {}

    def choose(group: Group, flag: str, chosen: Any, default: Any) -> Any:
        found = group.found.get(flag.removeprefix("dense-").replace("-", "_"))
        if chosen is None and found is None:
            assumed[f"--{flag} {default}"] = None
        return next(value for value in (chosen, found, default) if value is not None)

    for group in chain:
        flag, default = ("dense-activation", "linear") if group.kind == "dense" else ("activation", "tanh")
        activation, gate, forget_bias = choose(group, flag, given.get(group.label), default), "sigmoid", 0.0
        if group.kind in ("lstm", "gru") or group.label in gates:
            gate = choose(group, "recurrent-activation", gates.get(group.label), "sigmoid")
        if group.kind == "lstm_v1":
            forget_bias = choose(group, "forget-bias", settings.forget_bias, 1.0)
        stack.add(group.label, *convert(group, variables, activation, gate, forget_bias))
    if assumed:
        stack.warnings.append(f"The checkpoint holds only weights, so this is assumed: {' '.join(assumed)}")


def _by_layer(flag: str, names: tuple[str, ...], groups: list[Group], *, shared: bool = True) -> dict[str, str]:
    labels = [group.label for group in groups]
    if shared and len(names) == 1:
        names *= len(labels)
    if names and len(names) != len(labels):
        raise Unfit(f"{flag} has {len(names)} names, but needs one for each of {listing(labels) or 'no layers'}")
    return dict(zip(labels, names, strict=False))
