"""A step of an imported model: gather the fields, scale them, run the network as it was trained, and scale back."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Singles, Weights
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import kernel
from statecast_models.core.spec import Foresight
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SCRATCH, SHAPES, Shape
from statecast_models.device.engine import Network, Stepper
from statecast_models.device.network import Result
from statecast_models.kinds.imported import gathering, network
from statecast_models.kinds.imported.layout import layouts
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec
from statecast_models.kinds.informed.responses import Responses
from statecast_models.kinds.layers import Layer, split_states
from statecast_models.series import anomaly
from statecast_models.series.grid import WARM_AFTER, Placed, Steps
from statecast_models.series.states import States, StateTable

_CALL_VALUES = 1 << 22  # of one layer's outputs in a call on windows, which bounds its memory
_STATES = {"lstm": ("h", "c"), "gru": ("h",)}
_PRINTED = 1e-3  # of a forecast's size: five digits of this keep all that float32 has
_FLOOR = 1e-4  # of the same: a smaller error is too near to rounding to be a unit of surprise


class Imported:
    """A `Kind`."""

    def __init__(self, spec: ImportedSpec) -> None:
        self._spec, wiring, length = spec, spec.wiring, spec.window or 1
        self.layouts, self.responses = layouts(spec), Responses(Foresight(), spec.grid)
        self._input, self._output = (length, wiring.width), (wiring.target_count, len(spec.levels), spec.horizon)
        self.values_per_step = int(np.prod(self._input) + np.prod(self._output))
        key = spec.grid.fingerprint, spec.fields, length
        self.statistics_key = hashlib.sha256(repr(key).encode()).hexdigest()[:8]
        self.shapes: tuple[Shape, ...] = SHAPES
        if spec.window:
            # Windows do not depend on each other, so those of all series go down one time axis, with little padding.
            most = _CALL_VALUES // (length * max(wiring.width, *(layer.state_width for layer in spec.layers)))
            self.shapes = tuple(sorted({Shape(1, max(min(count, most), 1)) for count in (8, 64, 512)}))

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return self._spec.weight_shapes()

    def layers(self, weights: Weights) -> list[Layer]:
        layers = [
            Layer(name, layer.kind, layer.units, _STATES.get(layer.kind, ()), layer.settings)
            for name, layer in self._spec.named_layers.items()
        ]
        return layers + [Layer("bands", "offsets", self._spec.horizon)] * (BAND_OFFSETS in weights)

    def network(self, weights: Weights, backend: Backend) -> Network:
        forward = partial(network.forward, backend, self._spec)
        return Network(forward, weights, self._spec.state_width, (self._input,), self._output)

    def tracing_network(self, weights: Weights, backend: Backend) -> Network:
        spec = self._spec
        width = sum(layer.state_width for layer in spec.layers)
        return Network(partial(network.every_state, backend, spec), weights, spec.state_width, (self._input,), (width,))

    def describe(self, table: StateTable, rows: Ints, fields: list[str]) -> None:
        counter = np.array([field in self._spec.grid.counters for field in self._spec.fields or fields], np.bool_)
        table.columns["counter"][rows] = counter.reshape(-1, self._spec.wiring.width)

    def place(
        self, table: StateTable, row: Ints, lane: Ints | int, time: Ints, value: Floats, fold: Ints | None
    ) -> tuple[Placed, Ints]:
        return gathering.place(self._spec, table.columns, row, lane, time, value, fold)

    def start(
        self, table: StateTable, engine: Stepper, placed: Placed, every: int
    ) -> Callable[[], tuple[Forecasts, int]]:
        # Whatever `every` is, each step goes through the network: the next reading is scored against its forecast.
        outputs, restart, filled = self._submit(table, engine, placed)
        window = self._spec.window

        def finish() -> tuple[Forecasts, int]:
            made = outputs.result() if window else outputs.result()[placed.position]
            finite = np.asarray(np.isfinite(made).all(axis=(1, 2, 3)))
            warm = filled >= window if window else _warm_up(table.columns["warmth"], placed.row, restart, finite)
            return self._forecasts(table, placed, made, warm, finite, every), int((~finite).sum())

        return finish

    def trace(self, table: StateTable, engine: Stepper, steps: Steps) -> Singles:
        none = np.zeros(len(steps.row), np.int64)
        placed = Placed(steps.row, steps.step, steps.value, none, steps.restart, none)
        return self._submit(table, engine, placed)[0].result()

    def progress(self, states: States) -> tuple[Flags, Ints]:
        cursor = states.statistics["cursor"]
        return cursor["taken"] > 0, self._spec.grid.time_of(cursor["last"])

    def facts(self, states: States) -> dict[str, Any]:
        spec, statistics, length = self._spec, states.statistics, self._input[0]
        oldest_first = (statistics["filled"][:, None] + np.arange(length)) % length
        window = np.take_along_axis(statistics["window"], oldest_first[..., None], axis=1)
        facts = {
            "readings": statistics["cursor"]["taken"],
            "warm": statistics["filled"] >= length if spec.window else states.network["warmth"] > WARM_AFTER,
            "last_value": window[:, -1] if spec.wiring.width > 1 else window[:, -1, 0],
        }
        if spec.window:
            return facts | {"window": window}
        layers = [layer for layer in self.layers({}) if layer.state]
        parts, widest = split_states(layers, states.network["lstm"]), max(layer.units for layer in layers)
        for vector in "hc":
            # NaN stays where a layer is narrower than the widest, and for the c that a GRU does not have.
            facts[vector] = np.full((len(window), len(layers), widest), np.nan, np.float32)
            for j, layer in enumerate(layers):
                facts[vector][:, j, : layer.units] = parts.get(f"{layer.name}/{vector}", np.nan)
        return facts

    def _submit(self, table: StateTable, engine: Stepper, placed: Placed) -> tuple[Result, Flags, Ints]:
        """The network's outputs, as `gathering.feed` has its inputs; and each placed step's restart and `filled`."""
        restart = _restarts(table, placed)
        inputs, filled = gathering.feed(self._spec, table.columns, placed)
        rows, restarts = np.full(len(inputs), SCRATCH), np.zeros(len(inputs), np.bool_)
        if not self._spec.window:
            rows, restarts[placed.position] = placed.row.repeat(placed.gap + 1), restart
        return engine.start(rows, restarts, inputs), restart, filled

    def _forecasts(
        self, table: StateTable, placed: Placed, outputs: Singles, warm: Flags, finite: Flags, every: int
    ) -> Forecasts:
        """Scores every step, and gives one for each due step and target. `outputs` is `[n, *self._output]`."""
        spec, count, n = self._spec, self._output[0], len(placed)
        offset, scale = np.array(spec.target_scaler.offset), np.array(spec.target_scaler.scale)
        values = outputs * scale[:, None, None] + offset[:, None, None]
        size = np.abs(outputs[:, :, spec.median]).max(axis=-1).clip(min=_PRINTED) * scale
        lanes = spec.wiring.lanes([("", target) for target in spec.targets or ("",)])
        observed = np.where(lanes >= 0, placed.value.take(lanes, axis=1), np.nan)
        held = np.zeros((n, count), np.bool_) if placed.held is None else placed.held.take(lanes, axis=1)
        if placed.stands is not None:
            held = held | placed.stands[:, None]
        steps = placed.row, placed.step, placed.restart
        made = anomaly.Made(*steps, warm, finite, np.zeros(n), observed, held, _FLOOR * size, values)
        scores, tally = anomaly.judge(table.columns, spec.median, made, np.arange(n))

        wanted = placed.due(every) & finite
        at = slice(None) if wanted.all() else wanted
        return Forecasts(
            placed.source[at].repeat(count),
            placed.row[at].repeat(count),
            spec.grid.time_of(placed.step[at].repeat(count)),
            observed[at].ravel(),
            values[at].reshape(-1, *self._output[1:]),
            _PRINTED * size[at].ravel(),
            warm[at].repeat(count),
            scores[at].ravel(),
            np.tile(np.arange(count), np.count_nonzero(wanted)),
            tally,
            step=spec.grid.step_us,
            held=placed.stands is not None and placed.stands[at].repeat(count),
        )


def _restarts(table: StateTable, placed: Placed) -> Flags:
    """Where h and c go back to zero. Not at a series' first step: it may have been given a state to go on from."""
    restart = placed.restart.copy()
    new = np.flatnonzero(table.columns["filled"][placed.row] == 0)
    restart[new[np.unique(placed.row[new], return_index=True)[1]]] = False
    return restart


@kernel
def _warm_up(warmth: Ints, rows: Ints, restart: Flags, finite: Flags) -> Flags:
    warm = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        warmth[rows[i]] = min((0 if restart[i] else warmth[rows[i]]) + 1, WARM_AFTER + 1) if finite[i] else 0
        warm[i] = warmth[rows[i]] > WARM_AFTER
    return warm
