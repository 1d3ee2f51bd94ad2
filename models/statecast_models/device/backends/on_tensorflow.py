"""The TensorFlow back end."""

import contextlib
from typing import Any

import keras
import tensorflow as tf

from statecast_models.device.batching import Shape
from statecast_models.device.network import Function, Network
from statecast_models.device.padded import Padded


class TensorFlow:
    name = "tensorflow"
    ops, activations = keras.ops, keras.activations

    def __init__(self, use_gpu: bool) -> None:
        tf.get_logger().setLevel("ERROR")  # it warns of retracing, which is how the padded shapes are compiled
        tf.config.experimental.enable_tensor_float_32_execution(False)
        gpus = tf.config.list_physical_devices("GPU") if use_gpu else []
        for gpu in gpus:
            with contextlib.suppress(RuntimeError):  # the host program has set the GPU up already
                tf.config.experimental.set_memory_growth(gpu, True)
        self.device = "gpu" if gpus else "cpu"
        self._place = f"/{self.device}:0"

    def put(self, arrays: Any) -> Any:
        with tf.device(self._place):
            return tf.nest.map_structure(tf.identity, arrays)

    def compile(self, function: Function) -> Function:
        compiled = tf.function(function, jit_compile=True, autograph=False)

        def call(*arguments: Any) -> Any:
            with tf.device(self._place):
                return compiled(*arguments)

        return call

    def gradient(self, function: Function) -> Function:
        def call(weights: Any, *arguments: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(weights)
                loss, extra = function(weights, *arguments)
            return (loss, extra), tape.gradient(loss, weights, unconnected_gradients="zero")

        return call

    def scan(self, function: Function, state: Any, sequence: Any) -> Any:
        return tf.scan(function, sequence, state)

    def runner(self, network: Network, rows: int, shapes: tuple[Shape, ...]) -> Padded:
        return Padded(network, self, rows, shapes)

    def table(self, rows: int, width: int) -> "_Table":
        with tf.device(self._place):
            return _Table(tf.Variable(tf.zeros((rows, width)), trainable=False))

    def gpu_memory(self) -> int:
        return int(tf.config.experimental.get_memory_info("GPU:0")["current"]) if self.device == "gpu" else 0


class _Table:
    def __init__(self, variable: Any) -> None:
        self._variable = variable

    def compile(self, function: Function) -> Function:
        variable = self._variable

        def call(rows: Any, *arguments: Any) -> Any:
            state, result = function(variable.sparse_read(rows), *arguments)
            if variable.shape[
                1
            ]:  # a network that reads windows carries nothing, and TensorFlow refuses to scatter that
                variable.scatter_nd_update(rows[:, None], state)
            return result

        compiled = tf.function(call, jit_compile=True, autograph=False)
        by_shapes: dict[tuple[Any, ...], Function] = {}  # TensorFlow's own look-up costs more than a small step

        def dispatch(*arrays: Any) -> Any:
            shapes = tuple(array.shape for array in arrays)
            with tf.device(variable.device):
                if shapes not in by_shapes:
                    by_shapes[shapes] = compiled.get_concrete_function(*arrays)
                return by_shapes[shapes](*map(tf.constant, arrays))

        return dispatch

    def grow(self, rows: int) -> None:
        with tf.device(self._variable.device):
            padded = tf.pad(self._variable, [(0, rows - self._variable.shape[0]), (0, 0)])
            self._variable = tf.Variable(padded, trainable=False)
