"""Running a network, with each series' state in a row of a table on the device."""

from typing import Protocol

from statecast_models.core.arrays import Flags, Ints, Singles
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SHAPES, Shape
from statecast_models.device.network import Network as Network
from statecast_models.device.network import Observer, Result


class Stepper(Protocol):
    """What a kind of model needs of an `Engine`, which may be shared with other models."""

    def start(self, row: Ints, restart: Flags, *inputs: Singles) -> Result: ...

    def write(self, rows: Ints, states: Singles) -> None: ...


class Engine:
    """Calls take effect in their order. `shapes` are those of the padded batches, for a back end that pads."""

    def __init__(self, network: Network, backend: Backend, rows: int, shapes: tuple[Shape, ...] = SHAPES) -> None:
        self.observer: Observer | None = None
        self.shapes = shapes
        self._runner = backend.runner(network, rows, shapes)

    @property
    def compilations(self) -> int:
        return self._runner.compilations

    def grow(self, rows: int) -> None:
        self._runner.grow(rows)

    def warm(self) -> None:
        """Compiles everything now, rather than at its first use."""
        self._runner.warm()

    def start(self, row: Ints, restart: Flags, *inputs: Singles) -> Result:
        """Advances rows by `n` steps, each row's in the order given. The result is `[n, *output]`."""
        return self._runner.start(row, restart, inputs, self.observer or _ignore)

    def read(self, rows: Ints) -> Singles:
        return self._runner.read(rows)

    def write(self, rows: Ints, states: Singles) -> None:
        self._runner.write(rows, states)


def _ignore(steps: int, padding: int, seconds: float) -> None:
    pass
