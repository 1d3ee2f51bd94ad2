"""Running a network under XLA on padded batches, with each series' state in a table on the device."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Singles
from statecast_models.device.backends import Framework
from statecast_models.device.batching import CALL_COST, RESTART, SCRATCH, STEP, Shape, padded, plan
from statecast_models.device.network import Function, Network, Observer

_COPY_ROWS = 256


class Padded:
    """A `Runner`. One thread talks to the device, in the order of the calls, so the caller can work meanwhile."""

    def __init__(self, network: Network, backend: Framework, rows: int, shapes: tuple[Shape, ...]) -> None:
        self.compilations = 0
        self._shapes = shapes
        self._network, self._call_cost = network, CALL_COST[backend.device]
        self._weights = backend.put(network.weights)
        self._table = backend.table(rows, network.state_width)
        self._device = ThreadPoolExecutor(1, "statecast-device")
        self._compile()

    def grow(self, rows: int) -> None:
        self._device.submit(self._table.grow, rows).result()
        self._compile()

    def warm(self) -> None:
        for shape in self._shapes:
            inputs = (np.zeros((*shape, *one), np.float32) for one in self._network.inputs)
            self._call(self._step, np.full(shape.batch, SCRATCH, np.int32), *inputs, np.zeros(shape, np.int32))
        scratch = np.array([SCRATCH])
        self.write(scratch, self.read(scratch))

    def start(self, row: Ints, restart: Flags, inputs: tuple[Singles, ...], observer: Observer) -> Future[Singles]:
        return self._device.submit(self._run, row, restart, inputs, observer)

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

    def _run(self, row: Ints, restart: Flags, inputs: tuple[Singles, ...], observer: Observer) -> Singles:
        output = np.empty((len(row), *self._network.output), np.float32)
        moves = np.where(restart, RESTART, STEP).astype(np.int32)
        for call in plan(row, self._shapes, self._call_cost):
            began = time.perf_counter()
            result = call.unpad(np.asarray(self._step(call.rows, *map(call.pad, inputs), call.pad(moves))))
            observer(len(result), call.real.size - len(result), time.perf_counter() - began)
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
