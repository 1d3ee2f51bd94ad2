"""Running the network on padded batches, with each series' h and c in a table on the device."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statecast_models.arrays import Flags, Ints, Singles
from statecast_models.backends import Backend, Function
from statecast_models.features import input_count, profile_count
from statecast_models.grid import RESTART, STEP
from statecast_models.spec import Spec
from statecast_models.weights import Weights, state_width

SCRATCH = 0  # the row that padding points at; no series may have it
_COPY_ROWS = 256


class Shape(NamedTuple):
    batch: int
    time: int


# Many series go across the batch, and a few busy ones down the time axis.
SHAPES = (Shape(16, 1), Shape(256, 1), Shape(4096, 1), Shape(8, 64), Shape(1, 128))
_CALL_COST = 150  # of calling the compiled step at all, in padded steps

Observer = Callable[[int, float], None]  # the real steps in a call, and its seconds


def plan(lengths: Ints, shapes: tuple[Shape, ...]) -> Iterator[tuple[Shape, slice]]:
    """Cuts series, longest first, into groups, each with the shape that wastes least on it."""
    done = np.concatenate([[0], np.cumsum(lengths)])
    first = 0

    def cost_per_step(shape: Shape) -> float:
        calls = -(-lengths[first] // shape.time)
        steps = done[min(first + shape.batch, len(lengths))] - done[first]
        return float(calls * (_CALL_COST + (shape.batch + 2) * shape.time) / steps)

    while first < len(lengths):
        shape = min(shapes, key=cost_per_step)
        yield shape, slice(first, first + shape.batch)
        first += shape.batch


class Engine:
    def __init__(
        self, spec: Spec, weights: Weights, backend: Backend, rows: int, shapes: tuple[Shape, ...] = SHAPES
    ) -> None:
        self.compilations = 0
        self.observer: Observer | None = None
        self._backend, self._spec, self._shapes = backend, spec, shapes
        self._weights = backend.put(weights)
        self._table = backend.table(rows, state_width(spec))
        self._compile()

    def grow(self, rows: int) -> None:
        self._table.grow(rows)
        self._compile()

    def warm(self) -> None:
        """Compiles every shape now, rather than at its first use."""
        spec = self._spec
        for shape in self._shapes:
            inputs = np.zeros((*shape, input_count(spec)), np.float32)
            shapes = np.zeros((*shape, profile_count(spec), spec.horizon), np.float32)
            self._step(np.full(shape.batch, SCRATCH, np.int32), inputs, shapes, np.zeros(shape, np.int32))
        scratch = np.array([SCRATCH])
        self.write(scratch, self.read(scratch))

    def run(self, row: Ints, inputs: Singles, shapes: Singles, restart: Flags) -> Singles:
        """Advances rows by `n` steps, each row's in the order given. Returns `[n, levels, horizon]`."""
        quantiles = np.empty((len(row), len(self._spec.levels), self._spec.horizon), np.float32)
        moves = np.where(restart, RESTART, STEP).astype(np.int32)
        order = np.argsort(row, kind="stable")
        firsts = np.flatnonzero(np.diff(row[order], prepend=-1))
        lengths = np.diff(firsts, append=len(row))
        longest = np.argsort(-lengths, kind="stable")
        firsts, lengths = firsts[longest], lengths[longest]

        for shape, group in plan(lengths, self._shapes):
            first, length = _padded(firsts[group], shape.batch), _padded(lengths[group], shape.batch)
            rows = np.where(length > 0, row[order[first]], SCRATCH).astype(np.int32)
            for start in range(0, length[0], shape.time):
                began = time.perf_counter()
                times = start + np.arange(shape.time)
                real = times < length[:, None]
                at = order[np.where(real, first[:, None] + times, 0)]
                result = np.asarray(self._step(rows, inputs[at], shapes[at], moves[at] * real))
                quantiles[at[real]] = result[real]
                if self.observer:
                    self.observer(int(real.sum()), time.perf_counter() - began)
        return quantiles

    def read(self, rows: Ints) -> Singles:
        states = np.empty((len(rows), state_width(self._spec)), np.float32)
        for start in range(0, len(rows), _COPY_ROWS):
            part = slice(start, start + _COPY_ROWS)
            result = self._read(_padded(rows[part].astype(np.int32), _COPY_ROWS))
            states[part] = np.asarray(result)[: len(rows[part])]
        return states

    def write(self, rows: Ints, states: Singles) -> None:
        for start in range(0, len(rows), _COPY_ROWS):
            part = slice(start, start + _COPY_ROWS)
            self._write(_padded(rows[part].astype(np.int32), _COPY_ROWS), _padded(states[part], _COPY_ROWS))

    def _compile(self) -> None:
        from statecast_models import network  # imports Keras, which is slow and must follow `open_backend`

        def compiled(function: Function) -> Function:
            def counted(*arguments: Any) -> Any:
                self.compilations += 1  # Python runs this only while tracing
                return function(*arguments)

            return self._table.compile(counted)

        self._step = compiled(partial(network.forward, self._backend, self._spec, self._weights))
        self._read = compiled(lambda state: (state, state))
        self._write = compiled(lambda _, state: (state, ()))


def _padded(array: Any, length: int) -> Any:
    """With zeros at the end, which as row numbers mean the scratch row."""
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
