"""A step of a model that `train` made: running statistics, the network, then calibrated bands."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Singles, Weights
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.spec import Spec
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SHAPES, Shape
from statecast_models.device.engine import Engine, Network
from statecast_models.kinds.layers import Layer
from statecast_models.kinds.trained import bands
from statecast_models.kinds.trained.layout import layouts
from statecast_models.kinds.trained.statistics import LEVEL, Features, Statistics, input_count, profile_count
from statecast_models.kinds.trained.weights import layers_of, state_width, weight_shapes
from statecast_models.series import anomaly, grid
from statecast_models.series.states import States, StateTable

_FLOOR = 1e-3  # of the scale: far above float32's rounding of a forecast, and below any real error


class Trained:
    """A `Kind`."""

    shapes: tuple[Shape, ...] = SHAPES

    def __init__(self, spec: Spec) -> None:
        self._spec, self.layouts = spec, layouts(spec)
        self.values_per_step = len(spec.levels) * spec.horizon + spec.units
        self.statistics_key = spec.grid.fingerprint

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._spec)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return weight_shapes(self._spec)

    def layers(self, weights: Weights) -> list[Layer]:
        return layers_of(self._spec, weights)

    def network(self, weights: Weights, backend: Backend) -> Network:
        from statecast_models.kinds.trained import (
            network,  # imports Keras, which is slow and must follow `open_backend`
        )

        spec = self._spec
        inputs = (input_count(spec),), (profile_count(spec), spec.horizon)
        forward = partial(network.forward, backend, spec)
        return Network(forward, weights, state_width(spec), inputs, (len(spec.levels), spec.horizon))

    def tracing_network(self, weights: Weights, backend: Backend) -> Network:
        """The head is left out, because it never feeds back into the LSTM."""
        from statecast_models.kinds.trained import network

        spec, width = self._spec, state_width(self._spec)
        return Network(partial(network.every_state, backend, spec), weights, width, ((input_count(spec),),), (width,))

    def describe(self, table: StateTable, rows: Ints, fields: list[str]) -> None:
        table.columns["counter"][rows] = [field in self._spec.grid.counters for field in fields]
        bounds = np.array([self._spec.bounds.get(field, (None, None)) for field in fields], float).reshape(-1, 2)
        table.columns["bounds"][rows] = np.where(np.isnan(bounds), [-np.inf, np.inf], bounds)

    def place(
        self, table: StateTable, row: Ints, lane: Ints | int, time: Ints, value: Floats, fold: Ints | None
    ) -> tuple[grid.Placed, Ints]:
        return grid.place(self._spec.grid, table.columns["position"], table.columns["counter"], row, time, value, fold)

    def start(
        self, table: StateTable, engine: Engine, placed: grid.Placed, every: int
    ) -> Callable[[], tuple[Forecasts, int]]:
        steps = placed.steps()
        features = self._statistics.absorb(table.columns, steps)
        quantiles = engine.start(steps.row, steps.restart, features.inputs, features.shapes)

        def finish() -> tuple[Forecasts, int]:
            finished = bands.finish(self._spec, table.columns, steps, features, quantiles.result())
            made = _made(steps, features, finished)
            scores, tally = anomaly.judge(table.columns, self._spec.median, made, placed.position)
            good = finished.finite[placed.position]
            resets = 0 if good.all() else self._reset(table, engine, np.unique(placed.row[~good]))
            good &= placed.due(every)
            at = slice(None) if good.all() and len(placed) == len(steps.row) else placed.position[good]
            given = placed.source[good], placed.row[good], placed.time[good], placed.value[good]
            results = finished.values[at], features.scale[at], finished.warm[at], scores[good, 0]
            return Forecasts(*given, *results, tally=tally, step=self._spec.grid.step_us), resets

        return finish

    def trace(self, table: StateTable, engine: Engine, steps: grid.Steps) -> Singles:
        inputs = self._statistics.absorb(table.columns, steps, horizon=0).inputs
        return engine.start(steps.row, steps.restart, inputs).result()

    def progress(self, states: States) -> tuple[Flags, Ints]:
        position = states.statistics["position"]
        return position["started"] > 0, position["step"]

    def facts(self, states: States) -> dict[str, Any]:
        averages = states.statistics["averages"]
        lstm = states.network["lstm"].reshape(len(averages), self._spec.layers, 2, self._spec.units)
        return {
            "readings": averages["count"].astype(np.int64),
            "warm": states.network["trust"]["warmth"] > grid.WARM_AFTER,
            "last_value": averages["reading"],
            "level": averages["levels"][:, LEVEL],
            "scale": averages["scale"],
            "h": lstm[:, :, 0],
            "c": lstm[:, :, 1],
        }

    def _reset(self, table: StateTable, engine: Engine, rows: Ints) -> int:
        """Forgets all but the place on the grid, so that no step is forecast twice."""
        states = States.blank(self.layouts, len(rows))
        states.statistics["position"] = table.columns["position"][rows]
        table.write(rows, states)
        engine.write(rows, states.network["lstm"])
        return len(rows)


def _made(steps: grid.Steps, features: Features, finished: bands.Finished) -> anomaly.Made:
    return anomaly.Made(
        row=steps.row,
        step=steps.step,
        restart=steps.restart,
        warm=finished.warm,
        finite=finished.finite,
        fallback=finished.doubt,
        reading=steps.value[:, None],
        held=np.zeros((len(steps.row), 1), np.bool_),
        floor=_FLOOR * features.scale[:, None],
        values=finished.values[:, None],
    )
