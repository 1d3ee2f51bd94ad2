"""The little that differs between Numba, TensorFlow and JAX, and the choice among them."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from statecast_models.core.errors import InputError
from statecast_models.device.backends.quiet import import_tensorflow

if TYPE_CHECKING:  # the command line reads `Device`, and its help must not wait for NumPy
    from statecast_models.device.batching import Shape
    from statecast_models.device.network import Network, Runner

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
    ops: Any  # as `keras.ops`
    activations: Any  # as `keras.activations`

    def scan(self, function: Function, state: Any, sequence: Any) -> Any:
        """The states that `function(state, item) -> state` passes through, stacked.

        `keras.ops.scan` will not do: on TensorFlow, XLA cannot compile its gradient.
        """

    def runner(self, network: "Network", rows: int, shapes: "tuple[Shape, ...]") -> "Runner": ...

    def gpu_memory(self) -> int:
        """The bytes in use, or zero on a CPU."""


@runtime_checkable
class Framework(Backend, Protocol):
    """A back end that XLA compiles for, and that can train."""

    def put(self, arrays: Any) -> Any:
        """Moves a tree of arrays to the device."""

    def compile(self, function: Function) -> Function: ...

    def gradient(self, function: Function) -> Function:
        """For `function(weights, ...) -> (loss, extra)`, a function giving `((loss, extra), gradients)`."""

    def table(self, rows: int, width: int) -> Table: ...


def open_backend(device: Device = "auto") -> Backend:
    """For serving. It is Numba, unless `KERAS_BACKEND` names a framework, or there is a GPU to use."""
    if _asked() or device == "gpu":
        return open_framework(device)
    if device == "auto" and _has_nvidia_gpu() and find_spec("tensorflow"):
        framework = open_framework(device)
        if framework.device == "gpu":
            return framework
    from statecast_models.device.backends.on_numba import Numba

    return Numba()


def open_framework(device: Device = "auto") -> Framework:
    """For gradients, or a GPU. It is TensorFlow, unless `KERAS_BACKEND` names JAX. This imports Keras."""
    name = _asked() or "tensorflow"
    backend: Framework
    with _keras_on(name):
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
            raise InputError(
                f"KERAS_BACKEND is {name!r}, but Statecast runs on tensorflow or jax: name one, or unset it"
            )
    if device == "gpu" and backend.device != "gpu":
        raise InputError(f"the device is set to gpu, but {name} finds none: install its CUDA build, or use auto")
    return backend


def framework_for(backend: Backend) -> Framework:
    """One that can train on the same device."""
    return backend if isinstance(backend, Framework) else open_framework("cpu")


def _asked() -> str:
    return os.environ.get("KERAS_BACKEND", "")


@contextlib.contextmanager
def _keras_on(name: str) -> Iterator[None]:
    """So that a choice in ~/.keras/keras.json cannot differ from ours, and ours is not later taken for the user's."""
    asked, os.environ["KERAS_BACKEND"] = _asked(), name
    try:
        yield
    finally:
        if not asked:
            os.environ.pop("KERAS_BACKEND", None)


def _has_nvidia_gpu() -> bool:
    """Asks the driver, which heeds CUDA_VISIBLE_DEVICES, and is absent from most machines without one."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return not driver.cuInit(0) and not driver.cuDeviceGetCount(ctypes.byref(count)) and count.value > 0
