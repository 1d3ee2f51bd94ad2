"""The JAX back end."""

from typing import Any

import jax
import jax.numpy as jnp
import keras

from statecast_models.device.batching import Shape
from statecast_models.device.network import Function, Network
from statecast_models.device.padded import Padded


class Jax:
    name = "jax"
    ops, activations = keras.ops, keras.activations

    def __init__(self, use_gpu: bool) -> None:
        jax.config.update("jax_default_matmul_precision", "highest")  # TF32 products are off by 3e-4
        self.device = "gpu" if use_gpu and jax.default_backend() == "gpu" else "cpu"
        self._place = jax.devices(self.device)[0]

    def put(self, arrays: Any) -> Any:
        return jax.device_put(arrays, self._place)

    def compile(self, function: Function) -> Function:
        compiled: Function = jax.jit(function)
        return compiled

    def gradient(self, function: Function) -> Function:
        differentiated: Function = jax.value_and_grad(function, has_aux=True)
        return differentiated

    def scan(self, function: Function, state: Any, sequence: Any) -> Any:
        return jax.lax.scan(lambda state, item: (function(state, item),) * 2, state, sequence)[1]

    def runner(self, network: Network, rows: int, shapes: tuple[Shape, ...]) -> Padded:
        return Padded(network, self, rows, shapes)

    def table(self, rows: int, width: int) -> "_Table":
        return _Table(jnp.zeros((rows, width), jnp.float32, device=self._place))

    def gpu_memory(self) -> int:
        return int((self._place.memory_stats() or {}).get("bytes_in_use", 0))


class _Table:
    def __init__(self, array: Any) -> None:
        self._array = array

    def compile(self, function: Function) -> Function:
        def update(array: Any, rows: Any, *arguments: Any) -> Any:
            state, result = function(array[rows], *arguments)
            return array.at[rows].set(state), result

        compiled = jax.jit(update, donate_argnums=0)  # donated, so that it is updated in place

        def call(*arguments: Any) -> Any:
            self._array, result = compiled(self._array, *arguments)
            return result

        return call

    def grow(self, rows: int) -> None:
        self._array = jnp.pad(self._array, [(0, rows - len(self._array)), (0, 0)])
