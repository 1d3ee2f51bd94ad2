"""What each Keras layer does at inference, in the terms of `imported.spec`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statecast_models.importers.keras.config import ACTIVATION_LAYERS, Entry, activation_name, layer_activation
from statecast_models.importers.stack import Stack, Unfit, keras_cell, listing
from statecast_models.kinds.imported.spec import LayerSpec

Take = Callable[[Entry, list[str]], dict[str, Any]]  # a layer's next weights, under these names

_IDLE = {"ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D"}
_EPSILON = 1e-7  # Keras's floor under a deviation


class Translator:
    def __init__(self, stack: Stack, version: int, take: Take) -> None:
        self._stack, self._version, self._take = stack, version, take
        self._sequence = True  # whether the values still have a time axis
        self._shaped = False  # whether a last Reshape has given the outputs more axes
        self._stateful: set[bool] = set()
        self._skipped: list[str] = []
        self._handlers: dict[str, Callable[[Entry], None]] = {
            **dict.fromkeys(("LSTM", "GRU", "RNN"), self._recurrent),
            **dict.fromkeys(ACTIVATION_LAYERS, self._activation),
            **dict.fromkeys(_IDLE, lambda entry: self._skipped.append(entry.name)),
            **dict.fromkeys(("InputLayer", "Identity"), lambda _: None),
            "Dense": self._dense,
            "TimeDistributed": lambda entry: self._translate(entry.inner(entry.config["layer"], "layer")),
            "Flatten": self._flatten,
            "Reshape": self._reshape,
            "BatchNormalization": self._batch_normalization,
            "Normalization": self._normalization,
            "Rescaling": lambda entry: self._affine(entry, 0, entry.config["scale"], entry.config["offset"]),
        }

    def translate(self, entries: list[Entry]) -> Stack:
        stack = self._stack
        for entry in entries:
            self._check(entry)
        if detached := [entry.name for entry in entries if entry.detached]:
            raise Unfit(
                f"the layer {detached[0]!r} does not take just the layer before it: only a plain stack is served"
            )
        if entries:
            self._input(entries[0].config.get("batch_shape") or entries[0].config.get("batch_input_shape") or [])
        for entry in entries:
            try:
                self._translate(entry)
            except Unfit:
                raise
            except ValueError as error:
                raise Unfit(f"in the layer {entry.name!r}, {str(error).splitlines()[0]}") from None
        stack.stateful = self._stateful.pop() if len(self._stateful) == 1 else None
        if self._skipped:
            stack.notes.append(f"Skipped, because they do nothing at inference: {listing(self._skipped)}")
        if self._sequence:
            stack.notes.append("The network has outputs for each step of a sequence. Those of the last are forecast.")
        return stack

    def _check(self, entry: Entry) -> None:
        if entry.kind not in self._handlers:
            code = "; its code is never run" * (entry.kind == "Lambda")
            raise Unfit(
                f"the layer {entry.name!r} ({entry.kind[:80]}) is not supported{code}: a network must be a stack of"
                " LSTM or GRU layers, with Dense layers on top"
            )

    def _translate(self, entry: Entry) -> None:
        self._check(entry)
        self._handlers[entry.kind](entry)

    def _input(self, shape: list[int | None]) -> None:
        if len(shape) == 3:
            self._stack.window, self._stack.inputs = (size if size and size > 0 else None for size in shape[1:])

    def _add(self, entry: Entry, layer: LayerSpec, variables: dict[str, Any] | None = None) -> None:
        if self._shaped and layer.kind != "activation":
            raise ValueError("the values come from a Reshape, which is supported only as the first or last layer")
        self._stack.add(entry.name, layer, variables)

    def _recurrent(self, entry: Entry) -> None:
        if option := next((name for name in ("go_backwards", "time_major") if entry.config.get(name)), None):
            raise ValueError(f"{option}=True is not supported")
        for cell in entry.cells() if entry.kind == "RNN" else [entry]:
            kind, config = cell.kind.removesuffix("Cell").lower(), cell.config
            if kind not in ("lstm", "gru"):
                raise ValueError(f"the cell {cell.kind[:80]} is not supported")
            owner = cell if entry.kind == "RNN" else entry.inner({"class_name": entry.kind, "config": config}, "cell")
            variables = self._take(owner, ["kernel", "recurrent_kernel", *["bias"] * bool(config["use_bias"])])
            functions = (activation_name(config[key], self._version) for key in ("activation", "recurrent_activation"))
            self._add(
                entry, *keras_cell(kind, next(functions), next(functions), variables, bool(config.get("reset_after")))
            )
        self._stateful.add(bool(entry.config["stateful"]))
        self._sequence = entry.config["return_sequences"]

    def _dense(self, entry: Entry) -> None:
        config = entry.config
        variables = self._take(entry, ["kernel", *["bias"] * bool(config["use_bias"])])
        activation = activation_name(config["activation"], self._version)
        layer = LayerSpec(kind="dense", units=config["units"], activation=activation)
        self._add(entry, layer, {"bias": np.zeros(np.shape(variables["kernel"])[1:])} | variables)

    def _activation(self, entry: Entry) -> None:
        activation = layer_activation(entry.kind, entry.config, self._version)
        if activation != "linear":
            self._add(entry, LayerSpec(kind="activation", units=self._stack.width, activation=activation))

    def _flatten(self, entry: Entry) -> None:
        stack = self._stack
        if self._sequence and stack.window != 1:
            if not (self._stateful and stack.window):
                raise ValueError("steps are joined, which is supported only after the last LSTM, with a fixed window")
            self._add(entry, LayerSpec(kind="flatten", units=stack.window * stack.width))
        self._sequence, self._shaped, stack.columns = False, False, None

    def _reshape(self, entry: Entry) -> None:
        shape = list(entry.config["target_shape"])
        if not self._stack.layers and len(shape) == 2 and self._stack.inputs in (None, shape[1]):
            self._input([None, *shape])
            return
        self._flatten(entry)
        if len(shape) > 1:
            self._shaped = True
            self._stack.columns = shape[1] if len(shape) == 2 and min(shape) > 1 else None

    def _batch_normalization(self, entry: Entry) -> None:
        config = entry.config
        self._check_axis(config["axis"])
        names = [
            *["gamma"] * bool(config["scale"]),
            *["beta"] * bool(config["center"]),
            "moving_mean",
            "moving_variance",
        ]
        own = self._take(entry, names)
        scale = own.get("gamma", 1) / np.sqrt(own["moving_variance"].astype(np.float64) + config["epsilon"])
        self._affine(entry, own["moving_mean"], scale, own.get("beta", 0))

    def _normalization(self, entry: Entry) -> None:
        config = entry.config
        self._check_axis(config["axis"])
        own = config if config.get("mean") is not None else self._take(entry, ["mean", "variance", "count"])
        deviation = np.maximum(np.sqrt(np.asarray(own["variance"], np.float64)), _EPSILON)
        if config.get("invert"):
            self._affine(entry, 0, deviation, own["mean"])
        else:
            self._affine(entry, own["mean"], 1 / deviation, 0)

    def _check_axis(self, axis: int | list[int] | None) -> None:
        if axis not in (None, []) and np.ravel(axis or 0).tolist() not in ([-1], [2 if self._sequence else 1]):
            raise ValueError(f"the axis is {axis}, but only the last is supported")

    def _affine(self, entry: Entry, center: Any, scale: Any, offset: Any) -> None:
        width = self._stack.width
        variables = {"center": center, "scale": scale, "offset": offset}
        variables = {name: np.broadcast_to(np.ravel(value).astype(float), width) for name, value in variables.items()}
        self._add(entry, LayerSpec(kind="affine", units=width), variables)
