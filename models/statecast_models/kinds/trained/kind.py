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
from statecast_models.device.engine import Network, Stepper
from statecast_models.kinds import calibrated
from statecast_models.kinds.informed.responses import Responses
from statecast_models.kinds.layers import Layer
from statecast_models.kinds.trained import network
from statecast_models.kinds.trained.layout import layouts
from statecast_models.kinds.trained.statistics import LEVEL, Statistics, input_count, profile_count
from statecast_models.kinds.trained.weights import layers_of, state_width, weight_shapes
from statecast_models.series import bands, grid
from statecast_models.series.states import States, StateTable


class Trained:
    """A `Kind`."""

    shapes: tuple[Shape, ...] = SHAPES

    def __init__(self, spec: Spec) -> None:
        self._spec, self.responses = spec, Responses(spec, spec.grid)
        self.layouts = self.responses.added_to(layouts(spec))
        self.values_per_step = (len(spec.levels) + len(self.responses.names)) * spec.horizon + spec.units
        self.statistics_key = self.responses.statistics_key
        self.rate = min(0.06, 1.2 / spec.horizon)  # of the bands' calibration, whose tests come up to a horizon late

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._spec)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return weight_shapes(self._spec)

    def layers(self, weights: Weights) -> list[Layer]:
        return layers_of(self._spec, weights)

    def network(self, weights: Weights, backend: Backend) -> Network:
        spec = self._spec
        inputs = (input_count(spec),), (profile_count(spec), spec.horizon)
        forward = partial(network.forward, backend, spec)
        return Network(forward, weights, state_width(spec), inputs, (len(spec.levels), spec.horizon))

    def tracing_network(self, weights: Weights, backend: Backend) -> Network:
        """The head is left out, because it never feeds back into the LSTM."""
        spec, width = self._spec, state_width(self._spec)
        return Network(partial(network.every_state, backend, spec), weights, width, ((input_count(spec),),), (width,))

    def describe(self, table: StateTable, rows: Ints, fields: list[str]) -> None:
        calibrated.describe(table, rows, fields, self._spec.grid.counters, self._spec.bounds)

    def place(
        self, table: StateTable, row: Ints, lane: Ints | int, time: Ints, value: Floats, fold: Ints | None
    ) -> tuple[grid.Placed, Ints]:
        return grid.place(self._spec.grid, table.columns["position"], table.columns["counter"], row, time, value, fold)

    def start(
        self, table: StateTable, engine: Stepper, placed: grid.Placed, every: int
    ) -> Callable[[], tuple[Forecasts, int]]:
        steps = placed.steps()
        rest, foreseen = self.responses.absorb(table.columns, placed, self._spec.horizon)
        features = self._statistics.absorb(table.columns, rest.steps() if foreseen else steps)
        quantiles = engine.start(steps.row, steps.restart, features.inputs, features.shapes)

        def finish() -> tuple[Forecasts, int]:
            raw = bands.Raw(features.level, features.scale, quantiles.result(), self.rate)
            forecasts, failed = calibrated.conclude(self._spec, table, placed, steps, raw, every, foreseen)
            return forecasts, calibrated.reset(table, engine, failed)

        return finish

    def trace(self, table: StateTable, engine: Stepper, steps: grid.Steps) -> Singles:
        inputs = self._statistics.absorb(table.columns, steps, horizon=0).inputs
        return engine.start(steps.row, steps.restart, inputs).result()

    def progress(self, states: States) -> tuple[Flags, Ints]:
        position = states.statistics["position"]
        return position["started"] > 0, self._spec.grid.time_of(position["step"])

    def facts(self, states: States) -> dict[str, Any]:
        averages = states.statistics["averages"]
        return {
            "readings": averages["count"].astype(np.int64),
            "last_value": averages["reading"],
            "level": averages["levels"][:, LEVEL],
            "scale": averages["scale"],
            **calibrated.network_facts(states, self._spec.layers),
        }
