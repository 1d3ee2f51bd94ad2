"""The back end for a CPU, which needs no framework."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Singles
from statecast_models.device.batching import Shape
from statecast_models.device.cpu import activations, machine, ops
from statecast_models.device.cpu.program import Program
from statecast_models.device.network import Function, Network, Observer


class Numba:
    name, device = "numba", "cpu"
    ops: Any = ops
    activations: Any = activations

    def scan(self, function: Function, state: Any, sequence: Any) -> Any:
        states = [state]
        for at in range(sequence[0].shape[0]):
            states.append(function(states[-1], tuple(one[at] for one in sequence)))
        return ops.stack(states[1:])

    def runner(self, network: Network, rows: int, shapes: tuple[Shape, ...]) -> "_Runner":
        return _Runner(network, rows)

    def gpu_memory(self) -> int:
        return 0


class _Done(NamedTuple):
    output: Singles

    def result(self) -> Singles:
        return self.output


class _Runner:
    """It computes on the caller's thread, while the inputs are still in that core's cache."""

    compilations = 1

    def __init__(self, network: Network, rows: int) -> None:
        self._network, self._program = network, Program(network)
        self._table = np.zeros((rows, network.state_width), np.float32)
        self._sizes = [math.prod(shape) for shape in network.inputs]
        # One kernel serves every network, so those with one input are given an empty second.
        self._filler = (np.zeros((0, 0), np.float32),) * (2 - len(network.inputs))

    def grow(self, rows: int) -> None:
        old, self._table = self._table, np.zeros((rows, self._network.state_width), np.float32)
        self._table[: len(old)] = old

    def warm(self) -> None:
        inputs = tuple(np.zeros((0, size), np.float32) for size in self._sizes)
        self.start(np.zeros(0, np.int64), np.zeros(0, np.bool_), inputs, lambda *_: None)

    def start(self, row: Ints, restart: Flags, inputs: tuple[Singles, ...], observer: Observer) -> _Done:
        began, n, program, shape = time.perf_counter(), len(row), self._program, self._network.output
        output = np.empty((n, math.prod(shape)), np.float32)
        flat = [_plain(one, np.float32).reshape(n, size) for one, size in zip(inputs, self._sizes, strict=True)]
        steps = row.astype(np.int32), _plain(restart, np.bool_), (*flat, *self._filler)
        machine.run(program.arrays, program.wide, program.narrow, self._table, *steps, output)
        if n:
            observer(n, 0, time.perf_counter() - began)
        return _Done(output.reshape(n, *shape))

    def read(self, rows: Ints) -> Singles:
        return self._table[rows]

    def write(self, rows: Ints, states: Singles) -> None:
        self._table[rows] = states


def _plain(array: Any, dtype: Any) -> Any:
    """Contiguous and writable, since Numba would compile anew for any other kind of array."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
