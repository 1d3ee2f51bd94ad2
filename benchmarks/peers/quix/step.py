"""One reading through the project's own kernels, with the state as bytes.

The kernels' public wrappers serve batches, and allocate for each call. So this binds the kernels to buffers of
one row, once, and a reading costs a few calls with no array among their arguments.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from numba.experimental import jitclass

from statecast_models.device.backends.on_numba import Numba
from statecast_models.device.cpu.machine import run
from statecast_models.device.cpu.program import Program
from statecast_models.kinds import calibrated
from statecast_models.kinds.calibrated import FLOOR
from statecast_models.kinds.trained import statistics
from statecast_models.kinds.trained.statistics import _absorb
from statecast_models.series import anomaly, bands, grid
from statecast_models.series.anomaly import _judge
from statecast_models.series.bands import _finish
from statecast_models.series.grid import MAX_GAP, _place
from statecast_models.series.states import StateTable
from statecast_models.serving.model import Model

_DIGITS = 4  # after the first digit of the series' scale, as in the worker's messages


class Step:
    def __init__(self, model: Model) -> None:
        spec = model.spec
        layouts = model.kind.layouts
        state = np.zeros(1, np.dtype([(name, part[name]) for part in layouts for name in part.names or ()], align=True))
        columns = StateTable(layouts, 1).columns | {name: state[name] for name in state.dtype.names or ()}
        columns["bounds"][:] = -np.inf, np.inf
        self._bytes, self._blank, self._lstm = state.view(np.uint8).data, state.tobytes(), state["lstm"][0]

        # One reading through the public wrappers shows what each gives its kernel, and those buffers are kept.
        row, quantiles = np.zeros(1, np.int64), np.zeros((1, len(spec.levels), spec.horizon), np.float32)
        with _arguments_of(grid, "_place") as place:
            placed, _ = grid.place(spec.grid, columns["position"], columns["counter"], row, row, np.zeros(1))
        steps = placed.steps()
        with _arguments_of(statistics, "_absorb") as absorb:
            made = statistics.Statistics(spec).absorb(columns, steps)
        with _arguments_of(bands, "_finish") as finish:
            finished = bands.finish(spec, columns, steps, bands.Raw(made.level, made.scale, quantiles, model.kind.rate))
        judged = calibrated.made(steps, made.scale, finished)
        with _arguments_of(anomaly, "_judge") as judge:
            scores, _ = anomaly.judge(columns, spec.median, judged, placed.position)

        self.values = finished.values[0]  # [levels, horizon], of the last forecast
        self._length, self._phase = spec.grid.step_us, spec.grid.phase_us
        program = Program(model.kind.network(model.weights, Numba()))
        inputs = made.inputs, made.shapes.reshape(1, -1)
        flags, lstm = np.zeros(1, np.bool_), np.frombuffer(self._lstm.data, np.float32).reshape(1, -1)
        network = program.arrays, program.wide, program.narrow, lstm, row, flags, inputs, quantiles.reshape(1, -1)
        buffers = steps.step, steps.value, steps.restart, made.shapes, made.scale, self.values, finished.warm
        scoring = tuple(judge), (judged.floor, scores)
        bound = tuple(place), tuple(absorb), tuple(finish), buffers, *scoring, network
        self._kernels = _compile(bound)

    def __call__(self, saved: bytes | None, time: int, value: float) -> tuple[bytes, tuple[int, bool, float] | None]:
        """The new state, and the origin, warmth and anomaly score (or NaN) of the forecast if there is one."""
        kernels = self._kernels
        self._bytes[:] = saved or self._blank
        step, gap = kernels.place(time, value)
        if gap < 0:
            return self._bytes.tobytes(), None
        if restart := gap > MAX_GAP:
            self._lstm[:], gap = 0, 0
        for unobserved in range(step - gap, step):
            kernels.absorb(unobserved, math.nan, False)
        kernels.absorb(step, value, restart)
        warm, anomaly = kernels.finish()
        return self._bytes.tobytes(), (step * self._length + self._phase, warm, anomaly)


@contextmanager
def _arguments_of(module: Any, kernel: str) -> Iterator[list[Any]]:
    arguments: list[Any] = []
    with patch.object(module, kernel, wraps=getattr(module, kernel)) as spy:
        yield arguments
    arguments.extend(spy.call_args.args)


def _compile(bound: tuple[Any, ...]) -> Any:
    compiled: Any = jitclass([("bound", numba.typeof(bound))])
    return compiled(_Kernels)(bound)


class _Kernels:
    def __init__(self, bound: tuple[Any, ...]) -> None:
        self.bound = bound

    def place(self, time: int, value: float) -> tuple[int, int]:
        """The reading's step and the gap before it, which is -1 if the reading is not applied."""
        arguments = self.bound[0]
        (_, times, values, _), (steps, _, gaps) = arguments[4], arguments[5]
        times[0], values[0] = time, value
        applied = len(_place(*arguments))
        return steps[0], gaps[0] if applied else -1

    def absorb(self, step: int, value: float, restart: bool) -> None:
        steps, values, restarts, shapes, _, _, _ = self.bound[3]
        steps[0], values[0], restarts[0] = step, value, restart
        shapes[:] = 0
        _absorb(*self.bound[1])
        run(*self.bound[6])

    def finish(self) -> tuple[bool, float]:
        _, _, _, _, scale, values, warm = self.bound[3]
        floor, scores = self.bound[5]
        _finish(*self.bound[2])
        floor[0, 0] = FLOOR * scale[0]
        _judge(*self.bound[4])
        if scale[0] > 0:
            factor = 10.0 ** max(_DIGITS - math.floor(math.log10(scale[0])), 0)
            values[:] = np.rint(values * factor) / factor
        return bool(warm[0]), np.rint(scores[0, 0] * 100) / 100
