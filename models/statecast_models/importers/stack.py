"""What every reader finds in its file: layers in their order, each with all of its weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statecast_models.core.arrays import Singles, Weights
from statecast_models.core.errors import InputError
from statecast_models.kinds.imported.spec import MAX_LAYERS, LayerSpec, layer_names

MAX_WEIGHT_BYTES = 1 << 30


class Unfit(InputError):
    """The source cannot be imported. The message does not name the file."""


@dataclass
class Stack:
    format: str  # for a person
    inputs: int | None = None  # the width of one step's input
    window: int | None = None  # the length of the sequences that it was built for
    stateful: bool | None = None  # None where the file does not say
    columns: int | None = None  # the last axis of its outputs, where they have two
    state: Singles | None = None  # `[batch, width]`, if the file holds a final state
    labels: list[str] = field(default_factory=list)  # the layers' names in the file
    layers: list[LayerSpec] = field(default_factory=list)
    variables: list[Weights] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        """Of what the next layer is given."""
        if self.layers:
            return self.layers[-1].units
        if self.inputs is None:
            raise Unfit("it does not say how wide its input is: give the model an Input layer, and save it again")
        return self.inputs

    def add(self, label: str, layer: LayerSpec, variables: Mapping[str, Any] | None = None) -> None:
        variables = variables or {}
        if len(self.layers) == MAX_LAYERS:
            raise Unfit(f"it has more than {MAX_LAYERS} layers")
        if 16 * layer.units > MAX_WEIGHT_BYTES:
            raise Unfit(f"its layer {label!r} is {layer.units:,} values wide, which is too large")
        if self.inputs is None and "kernel" in variables and np.ndim(variables["kernel"]) == 2:
            self.inputs = len(variables["kernel"])
        checked = {}
        for name, shape in layer.weight_shapes(self.width).items():
            if name not in variables:
                raise Unfit(f"the {name} of {label!r} is missing")
            array = np.asarray(variables[name])
            if array.shape != shape:
                raise Unfit(f"the {name} of {label!r} has the shape {array.shape}, but its place needs {shape}")
            if array.dtype.kind in "iubSUO":
                raise Unfit(f"the {name} of {label!r} holds {array.dtype}: save the model without quantising it")
            with np.errstate(over="ignore"):
                checked[name] = array.astype(np.float32)
            if not np.isfinite(checked[name]).all():
                raise Unfit(f"the {name} of {label!r} holds NaN or infinity: its training has diverged")
        self.labels.append(label)
        self.layers.append(layer)
        self.variables.append(checked)

    def weights(self) -> Weights:
        named = zip(layer_names(tuple(self.layers)), self.variables, strict=True)
        return {f"{layer}/{name}": array for layer, variables in named for name, array in variables.items()}


def keras_cell(
    kind: str, activation: str, recurrent_activation: str, variables: Mapping[str, Any], reset_after: bool | None = None
) -> tuple[LayerSpec, dict[str, Any]]:
    """From `kernel`, `recurrent_kernel` and, unless the cell has none, `bias`. That of a GRU may tell `reset_after`."""
    own = dict(variables)
    units = len(np.atleast_1d(own["recurrent_kernel"]))
    zeros = np.zeros(units * (4 if kind == "lstm" else 3))
    if reset_after is None:
        reset_after = "bias" not in own or np.ndim(own["bias"]) == 2
    reset_after = reset_after and kind == "gru"
    own.setdefault("bias", np.stack([zeros, zeros]) if reset_after else zeros)
    if reset_after and np.shape(own["bias"])[:1] == (2,):
        own["bias"], own["recurrent_bias"] = own["bias"]
    settings = {"activation": activation, "recurrent_activation": recurrent_activation, "reset_after": reset_after}
    return LayerSpec.model_validate({"kind": kind, "units": units, **settings}), own


def listing(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(repr(name[:200]) for name in list(names)[:most])
    return shown + f" and {len(names) - most:,} more" * (len(names) > most)
