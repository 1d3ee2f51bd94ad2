"""Running a network on padded batches, with each series' state in a table on the device."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Singles
from statecast_models.device.backends import Backend, Function
from statecast_models.device.batching import CALL_COST, RESTART, SCRATCH, SHAPES, STEP, Shape, padded, plan

_COPY_ROWS = 256

Observer = Callable[[int, int, float], None]  # the real steps in a call, its padding, and its seconds


@dataclass(frozen=True)
class Network:
    """`forward(weights, state, *inputs, moves) -> (state, output)`, and the shapes of its arrays for one step.

    A state is `[batch, state_width]`. The others have `[batch, time]` in front of the shapes given here.
    """

    forward: Function
    weights: Any
    state_width: int
    inputs: tuple[tuple[int, ...], ...]
    output: tuple[int, ...]


class Engine:
    """One thread talks to the device, in the order of the calls, so the caller can work while a batch is away."""

    def __init__(self, network: Network, backend: Backend, rows: int, shapes: tuple[Shape, ...] = SHAPES) -> None:
        self.compilations = 0
        self.observer: Observer | None = None
        self.shapes = shapes
        self._network, self._call_cost = network, CALL_COST[backend.device]
        self._weights = backend.put(network.weights)
        self._table = backend.table(rows, network.state_width)
        self._device = ThreadPoolExecutor(1, "statecast-device")
        self._compile()

    def grow(self, rows: int) -> None:
        self._device.submit(self._table.grow, rows).result()
        self._compile()

    def warm(self) -> None:
        """Compiles every shape now, rather than at its first use."""
        for shape in self.shapes:
            inputs = (np.zeros((*shape, *one), np.float32) for one in self._network.inputs)
            self._call(self._step, np.full(shape.batch, SCRATCH, np.int32), *inputs, np.zeros(shape, np.int32))
        scratch = np.array([SCRATCH])
        self.write(scratch, self.read(scratch))

    def start(self, row: Ints, restart: Flags, *inputs: Singles) -> Future[Singles]:
        """Advances rows by `n` steps, each row's in the order given. The result is `[n, *output]`."""
        return self._device.submit(self._run, row, restart, inputs)

    def read(self, rows: Ints) -> Singles:
        states = np.empty((len(rows), self._network.state_width), np.float32)
        for start in range(0, len(rows), _COPY_ROWS):
            part = slice(start, start + _COPY_ROWS)
            result = self._call(self._read, padded(rows[part].astype(np.int32), _COPY_ROWS))
            states[part] = np.asarray(result)[: len(rows[part])]
        return states

    def write(self, rows: Ints, states: Singles) -> None:
        for start in range(0, len(rows), _COPY_ROWS):
            part = slice(start, start + _COPY_ROWS)
            self._call(self._write, padded(rows[part].astype(np.int32), _COPY_ROWS), padded(states[part], _COPY_ROWS))

    def _call(self, function: Function, *arguments: Any) -> Any:
        return self._device.submit(function, *arguments).result()

    def _run(self, row: Ints, restart: Flags, inputs: tuple[Singles, ...]) -> Singles:
        output = np.empty((len(row), *self._network.output), np.float32)
        moves = np.where(restart, RESTART, STEP).astype(np.int32)
        for call in plan(row, self.shapes, self._call_cost):
            began = time.perf_counter()
            result = call.unpad(np.asarray(self._step(call.rows, *map(call.pad, inputs), call.pad(moves))))
            if self.observer:
                self.observer(len(result), call.real.size - len(result), time.perf_counter() - began)
            if len(result) == len(row) and isinstance(call.steps, slice):
                return result  # type: ignore[no-any-return]
            output[call.steps] = result
        return output

    def _compile(self) -> None:
        def compiled(function: Function) -> Function:
            def counted(*arguments: Any) -> Any:
                self.compilations += 1  # Python runs this only while tracing
                return function(*arguments)

            return self._table.compile(counted)

        self._step = compiled(partial(self._network.forward, self._weights))
        self._read = compiled(lambda state: (state, state))
        self._write = compiled(lambda _, state: (state, ()))
