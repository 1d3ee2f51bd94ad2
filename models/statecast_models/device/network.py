"""A network as a back end is given it, and what a back end makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from statecast_models.core.arrays import Flags, Ints, Singles

Function = Callable[..., Any]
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


class Result(Protocol):
    def result(self) -> Singles:
        """Waits for the device, if it must."""


class Runner(Protocol):
    """A network and a table of its states, on a device. `Engine` says what each method does."""

    compilations: int

    def grow(self, rows: int) -> None: ...

    def warm(self) -> None: ...

    def start(self, row: Ints, restart: Flags, inputs: tuple[Singles, ...], observer: Observer) -> Result: ...

    def read(self, rows: Ints) -> Singles: ...

    def write(self, rows: Ints, states: Singles) -> None: ...
