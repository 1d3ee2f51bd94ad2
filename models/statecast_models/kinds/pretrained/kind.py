"""A step of the pretrained network: each series on its own grid, its statistics, the network, then the bands."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Singles, Weights
from statecast_models.core.clock import SECOND
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.spec import periods_of
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SHAPES, Shape, within
from statecast_models.device.engine import Network, Stepper
from statecast_models.kinds import calibrated
from statecast_models.kinds.informed.responses import Responses
from statecast_models.kinds.layers import Layer
from statecast_models.kinds.pretrained import network
from statecast_models.kinds.pretrained.averages import LEVEL
from statecast_models.kinds.pretrained.cues import AHEAD, TOTAL
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.kinds.pretrained.statistics import COLUMNS, Observed, Statistics
from statecast_models.kinds.pretrained.weights import between_knots, between_levels, layers_of, up_to, weight_shapes
from statecast_models.series import bands, cadence, grid
from statecast_models.series.states import Layouts, States, StateTable

_SLOTS = 8  # forecasts that wait to be tested, whatever the horizon
_RATE = 0.014  # of the bands' calibration, which has little to mend

# Stored states hold this layout as it is. It is the same at every step, so that all steps share a table and a batch.
STATISTICS = np.dtype([("position", grid.POSITION), ("cadence", cadence.CADENCE), *COLUMNS])


class Pretrained:
    """A `Kind`."""

    shapes: tuple[Shape, ...] = within(SHAPES, 1024)  # a larger call allocates fresh pages, which costs a sixth more

    def __init__(self, spec: PretrainedSpec) -> None:
        self._spec, self._distances = spec, np.arange(1, spec.horizon + 1)
        self.responses = Responses(spec, spec.grid)
        own = Layouts(STATISTICS, calibrated.network_layout(spec, min(spec.horizon, _SLOTS), 2 * spec.units))
        self.layouts = self.responses.added_to(own)
        self.values_per_step = (len(spec.levels) + AHEAD + len(self.responses.names)) * spec.horizon + sum(TOTAL)
        self.statistics_key = self.responses.statistics_key

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self._spec.grid.timezone, periods_of(self._spec.grid))

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return weight_shapes(self._spec.units, self._spec.context, self._spec.hidden)

    def layers(self, weights: Weights) -> list[Layer]:
        return layers_of(weights)

    def network(self, weights: Weights, backend: Backend) -> Network:
        spec, knot_shares = self._spec, between_knots(self._distances)
        knots = int(np.count_nonzero(knot_shares.any(axis=0)))
        forward = partial(network.forward, backend, knot_shares[:, :knots], between_levels(spec.levels))
        inputs, output = ((sum(TOTAL),), (spec.horizon, AHEAD)), (len(spec.levels), spec.horizon)
        return Network(forward, up_to(knots, weights), 2 * spec.units, inputs, output)

    def tracing_network(self, weights: Weights, backend: Backend) -> Network:
        width = 2 * self._spec.units
        return Network(partial(network.every_state, backend), weights, width, ((sum(TOTAL),), ()), (width,))

    def describe(self, table: StateTable, rows: Ints, fields: list[str]) -> None:
        calibrated.describe(table, rows, fields, self._spec.grid.counters, self._spec.bounds)

    def place(
        self, table: StateTable, row: Ints, lane: Ints | int, time: Ints, value: Floats, fold: Ints | None
    ) -> tuple[grid.Placed, Ints]:
        on, state = self._spec.grid, (table.columns[name] for name in ("cadence", "position", "counter"))
        cadences, positions, counter = state
        return cadence.place(
            cadences, positions, counter, row, time, value, fold, step=on.step_us, aggregate=on.aggregate
        )

    def start(
        self, table: StateTable, engine: Stepper, placed: grid.Placed, every: int
    ) -> Callable[[], tuple[Forecasts, int]]:
        steps = grid.Steps(
            placed.row, placed.step, placed.value, placed.restart, length=placed.length, phase=placed.phase
        )
        rest, foreseen = self.responses.absorb(table.columns, placed, self._spec.horizon)
        observed = Observed.of(replace(steps, value=rest.value) if foreseen else steps)
        cues = self.statistics.absorb(table.columns, observed, self._distances)
        quantiles = engine.start(steps.row, steps.restart, cues.inputs, cues.ahead)

        def finish() -> tuple[Forecasts, int]:
            raw = bands.Raw(rest.value, cues.unit, quantiles.result(), _RATE)
            forecasts, failed = calibrated.conclude(self._spec, table, placed, steps, raw, every, foreseen)
            return forecasts, calibrated.reset(table, engine, failed)

        return finish

    def trace(self, table: StateTable, engine: Stepper, steps: grid.Steps) -> Singles:
        """The state stands still through a gap."""
        observed, inputs = ~np.isnan(steps.value), np.zeros((len(steps.row), sum(TOTAL)), np.float32)
        inputs[observed] = self.statistics.absorb(
            table.columns, Observed.of(steps, observed), self._distances[:1]
        ).inputs
        return engine.start(steps.row, steps.restart, inputs, observed.astype(np.float32)).result()

    def probe(self, engine: Stepper, row: int, readings: Floats) -> Floats:
        """The network's last forecast for a new hourly series in UTC, before any calibration.

        So it depends on the weights alone, and the horizon and quantiles only choose a part of it.
        """
        hours, length = np.arange(len(readings)), np.full(len(readings), 3600 * SECOND)
        columns = StateTable(self.layouts, 1).columns
        cues = Statistics().absorb(
            columns, Observed(0 * hours, hours, length, hours * length, readings), self._distances
        )
        quantiles = engine.start(0 * hours + row, hours == 0, cues.inputs, cues.ahead).result()
        forecast: Floats = readings[-1] + cues.unit[-1] * quantiles[-1].astype(np.float64)
        return forecast

    def progress(self, states: States) -> tuple[Flags, Ints]:
        position, own = states.statistics["position"], states.statistics["cadence"]
        return position["started"] > 0, position["step"] * own["length"] + own["phase"]

    def facts(self, states: States) -> dict[str, Any]:
        running = states.statistics["running"]
        length = states.statistics["cadence"]["length"]
        return {
            "step_seconds": np.where(length > 0, length / SECOND, np.nan),
            "readings": running["count"].astype(np.int64),
            "last_value": running["reading"],
            "level": running["levels"][:, LEVEL],
            "scale": running["scale"],
            **calibrated.network_facts(states, 1),
        }
