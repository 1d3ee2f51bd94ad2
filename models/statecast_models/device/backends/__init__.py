"""The little that differs between TensorFlow and JAX. `KERAS_BACKEND` chooses; TensorFlow is the default."""

import os
from collections.abc import Callable
from typing import Any, Literal, Protocol

from statecast_models.core.errors import InputError
from statecast_models.device.backends.quiet import import_tensorflow

Device = Literal["auto", "cpu", "gpu"]
Function = Callable[..., Any]


class Table(Protocol):
    """Rows of float32 on the device."""

    def compile(self, function: Function) -> Function:
        """Turns `function(state, *arguments) -> (state, result)` into `call(rows, *arguments) -> result`.

        The rows are gathered and scattered inside the compiled call, so the table is never copied.
        """

    def grow(self, rows: int) -> None:
        """Keeps the content. What was compiled before must be compiled again."""


class Backend(Protocol):
    name: str
    device: str  # "cpu" or "gpu"

    def put(self, arrays: Any) -> Any:
        """Moves a tree of arrays to the device."""

    def compile(self, function: Function) -> Function: ...

    def gradient(self, function: Function) -> Function:
        """For `function(weights, ...) -> (loss, extra)`, a function giving `((loss, extra), gradients)`."""

    def scan(self, function: Function, state: Any, sequence: Any) -> Any:
        """The states that `function(state, item) -> state` passes through, stacked.

        `keras.ops.scan` will not do: on TensorFlow, XLA cannot compile its gradient.
        """

    def table(self, rows: int, width: int) -> Table: ...

    def gpu_memory(self) -> int:
        """The bytes in use, or zero on a CPU."""


def open_backend(device: Device = "auto") -> Backend:
    # Set here, so that a choice in ~/.keras/keras.json cannot differ from ours.
    name = os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    backend: Backend
    if name == "tensorflow":
        import_tensorflow()
        from statecast_models.device.backends.on_tensorflow import TensorFlow

        backend = TensorFlow(use_gpu=device != "cpu")
    elif name == "jax":
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        try:
            from statecast_models.device.backends.on_jax import Jax
        except ModuleNotFoundError as error:
            raise InputError(f'KERAS_BACKEND=jax needs {error.name}: pip install ".[jax]"') from None
        backend = Jax(use_gpu=device != "cpu")
    else:
        raise InputError(f"KERAS_BACKEND is {name!r}, but Statecast runs on tensorflow or jax")
    if device == "gpu" and backend.device != "gpu":
        raise InputError(f"the device is set to gpu, but {name} finds none: install its CUDA build, or use auto")
    return backend
