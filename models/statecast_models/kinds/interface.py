"""What every kind of model does for the forecaster."""

from collections.abc import Callable
from typing import Any, Protocol

from statecast_models.core.arrays import Flags, Floats, Ints, Singles, Weights
from statecast_models.core.forecasts import Forecasts
from statecast_models.device.backends import Backend
from statecast_models.device.batching import Shape
from statecast_models.device.engine import Network, Stepper
from statecast_models.kinds.informed.responses import Responses
from statecast_models.kinds.layers import Layer
from statecast_models.series.grid import Placed, Steps
from statecast_models.series.states import Layouts, States, StateTable


class Kind(Protocol):
    """All that differs on the way from a reading to a forecast. It holds no state of its own."""

    layouts: Layouts  # of a series' state
    shapes: tuple[Shape, ...]  # that the step is compiled for
    values_per_step: int  # about how many numbers a step holds on the host
    responses: Responses  # to what is known ahead
    statistics_key: str  # equal for models that can use each other's statistics

    def weight_shapes(self) -> dict[str, tuple[int, ...]]: ...

    def layers(self, weights: Weights) -> list[Layer]: ...

    def network(self, weights: Weights, backend: Backend) -> Network: ...

    def tracing_network(self, weights: Weights, backend: Backend) -> Network:
        """Its output is the state of every layer."""

    def describe(self, table: StateTable, rows: Ints, fields: list[str]) -> None:
        """Applies what the model says about each new row's field."""

    def place(
        self, table: StateTable, row: Ints, lane: Ints | int, time: Ints, value: Floats, fold: Ints | None
    ) -> tuple[Placed, Ints]:
        """As `grid.place`."""

    def start(
        self, table: StateTable, engine: Stepper, placed: Placed, every: int
    ) -> Callable[[], tuple[Forecasts, int]]:
        """Hands the steps to the device. The result waits for it, and gives the forecasts and a count of resets."""

    def trace(self, table: StateTable, engine: Stepper, steps: Steps) -> Singles:
        """Absorbs the steps with an engine on the tracing network, and gives the state after each."""

    def progress(self, states: States) -> tuple[Flags, Ints]:
        """Whether each has absorbed a step, and the time of the last one."""

    def facts(self, states: States) -> dict[str, Any]:
        """What a person may want to know of each state. `readings` and `warm` are always among them."""
