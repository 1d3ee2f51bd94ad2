"""Telling a checkpoint's layers by the names and shapes of its variables."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statecast_models.importers.stack import Unfit, keras_cell
from statecast_models.kinds.imported.spec import PEEPHOLES, LayerSpec

_SPELLINGS = {"weights": "kernel", "biases": "bias", "_kernel": "kernel", "_bias": "bias"}
_DIAGONALS = ("w_i_diag", "w_f_diag", "w_o_diag")
_UNSUPPORTED = {
    "a bidirectional layer": r"(.*/)?(bidirectional_rnn|bw|_?backward_layer)/.*",
    "a plain RNN": r"(.*/)?(basic_rnn_cell|simple_rnn(_cell)?)(_\d+)?/.*",
    "a normalising layer": r".*/(gamma|moving_mean)",
    "an embedding": r"(.*/)?_?embeddings?",
}


@dataclass
class Group:
    """One layer's variables. A kind with `_v1` has the layout of TensorFlow 1's cells, and the others Keras's."""

    label: str
    kind: str  # lstm, gru, lstm_v1, gru_v1 or dense
    names: dict[str, str]  # in the checkpoint, by their part in the layer
    inputs: int
    units: int
    found: dict[str, Any] = field(default_factory=dict)  # `activation` and `forget_bias`, as the graph has them


def recurrent_groups(variables: dict[str, Any]) -> list[Group]:
    for what, pattern in _UNSUPPORTED.items():
        if name := next((name for name in variables if re.fullmatch(pattern, name)), None):
            raise Unfit(f"its variable {name!r} belongs to {what}, which is not supported in a checkpoint")
    scopes: dict[str, dict[str, str]] = {}
    for name in variables:
        scope, part, short = re.fullmatch(r"(.*?)/?((?:gates|candidate)/)?([^/]*)", name, re.DOTALL).groups("")  # type: ignore[union-attr]
        scopes.setdefault(scope, {})[part + _SPELLINGS.get(short, short)] = name
    cells = [scope for scope, names in scopes.items() if _is_cell(scope, names)] or _shaped_as_cells(scopes, variables)
    for scope in cells:
        if names := scopes.get(f"{scope}/projection"):
            raise Unfit(f"its variable {min(names.values())!r} belongs to an LSTM with a projection: not supported")
    return [_recurrent(scope, scopes[scope], variables) for scope in cells]


def dense_groups(variables: dict[str, Any]) -> list[Group]:
    """Any matrix may be a kernel, for people name them as they like. Its bias is the nearest vector that fits."""
    vectors = [name for name, array in variables.items() if array.ndim == 1]
    matrices = {name: array for name, array in variables.items() if array.ndim == 2 and array.size}
    groups = [Group(name, "dense", {"kernel": name}, *array.shape) for name, array in matrices.items()]
    for same_scope in (True, False):
        for group in groups:
            scope, _, short = group.names["kernel"].rpartition("/")
            is_usual = bool(scope) and _SPELLINGS.get(short, short) == "kernel"
            group.label = scope if is_usual else group.label
            fitting = [name for name in vectors if len(variables[name]) == group.units]
            if same_scope or is_usual:
                fitting = [name for name in fitting if name.rpartition("/")[0] == scope]
            if fitting and "bias" not in group.names:
                group.names["bias"] = fitting[0]
                vectors.remove(fitting[0])
    return groups


def convert(
    group: Group, variables: dict[str, Any], activation: str, gate: str, forget_bias: float
) -> tuple[LayerSpec, dict[str, Any]]:
    """To Keras's layout, in which the kernel is apart from the recurrent one."""
    own = {part: variables[name] for part, name in group.names.items()}
    if group.kind == "dense":
        return LayerSpec(kind="dense", units=group.units, activation=activation), {"bias": np.zeros(group.units)} | own
    if group.kind in ("lstm", "gru"):
        return keras_cell(group.kind, activation, gate, own)

    def reordered(part: str) -> Any:
        if group.kind == "gru_v1":
            reset, update = np.split(own[f"gates/{part}"], 2, axis=-1)
            return np.concatenate([update, reset, own[f"candidate/{part}"]], axis=-1)
        i, j, f, o = np.split(own[part], 4, axis=-1)
        return np.concatenate([i, f + forget_bias if part == "bias" else f, j, o], axis=-1)

    kernel, recurrent_kernel = np.split(reordered("kernel"), [group.inputs])
    converted = {"kernel": kernel, "recurrent_kernel": recurrent_kernel, "bias": reordered("bias")}
    layer, converted = keras_cell(group.kind.removesuffix("_v1"), activation, gate, converted, reset_after=False)
    peepholes = {ours: own[theirs] for ours, theirs in zip(PEEPHOLES, _DIAGONALS, strict=True) if theirs in own}
    return layer.model_copy(update={"peepholes": bool(peepholes)}), converted | peepholes


def _is_cell(scope: str, parts: Collection[str]) -> bool:
    if any(part in ("recurrent_kernel", *_DIAGONALS) or "/" in part for part in parts):
        return True
    return ("kernel" in parts or "bias" in parts) and bool(re.search(r"(?i)cell[^/]*(/\d+)?$", scope))


def _shaped_as_cells(scopes: dict[str, dict[str, str]], variables: dict[str, Any]) -> list[str]:
    """For LSTM cells with names of their own. A kernel whose rows another layer's output fills is a dense one."""
    shapes = {scope: variables[names["kernel"]].shape for scope, names in scopes.items() if "kernel" in names}
    shapes = {scope: shape for scope, shape in shapes.items() if len(shape) == 2}
    widths = {width for _, columns in shapes.values() for width in (columns, columns / 4)}
    return [scope for scope, (rows, columns) in shapes.items() if columns % 4 == 0 and rows not in widths]


def _recurrent(scope: str, names: dict[str, str], variables: dict[str, Any]) -> Group:
    def shape(part: str, ndim: int = 2) -> tuple[int, ...]:
        if part not in names:
            raise Unfit(f"its variable {f'{scope}/{part}'!r} is missing")
        if variables[names[part]].ndim != ndim or not variables[names[part]].size:
            raise Unfit(f"its variable {names[part]!r} has the shape {variables[names[part]].shape}")
        return tuple(variables[names[part]].shape)

    def group(kind: str, parts: list[str], inputs: int, units: int) -> Group:
        return Group(scope, kind, {part: names[part] for part in parts if part in names}, inputs, units)

    peepholes = list(_DIAGONALS) if names.keys() & _DIAGONALS else []
    if "recurrent_kernel" in names:
        units, drive = shape("recurrent_kernel")
        if drive not in (3 * units, 4 * units):
            raise Unfit(f"the layer {scope!r} is neither an LSTM nor a GRU")
        kind = "lstm" if drive == 4 * units else "gru"
        return group(kind, ["kernel", "recurrent_kernel", "bias"], shape("kernel")[0], units)
    if any(part.startswith(("gates/", "candidate/")) for part in names):
        rows, units = shape("candidate/kernel")
        kind, parts = "gru_v1", {"candidate/kernel": (rows, units), "candidate/bias": (units,)}
        parts |= {"gates/kernel": (rows, 2 * units), "gates/bias": (2 * units,)}
    else:
        rows, units = shape("kernel")[0], shape("kernel")[1] // 4
        kind, parts = (
            "lstm_v1",
            {"kernel": (rows, 4 * units), "bias": (4 * units,)} | dict.fromkeys(peepholes, (units,)),
        )
    for part, needed in parts.items():
        if shape(part, len(needed)) != needed or rows <= units:
            raise Unfit(
                f"its variable {names[part]!r} has the shape {shape(part, len(needed))}, which fits no such cell"
            )
    return group(kind, list(parts), rows - units, units)
