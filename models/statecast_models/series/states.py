"""The layout of a series' state, and the table that holds many on the host.

A state has two parts. Its statistics depend on the grid alone, so they outlive a retrained model. Its network
part belongs to one set of weights. In both, all zeros is a series that has seen nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from statecast_models.core.arrays import Flags, Ints, Records
from statecast_models.series.jumps import SETTLED

# Stored states hold each kind's layouts as they are. A change to one needs a new version and a migration.
STATISTICS_VERSION = 2
NETWORK_VERSION = 1

_FIRST_POSITION = np.dtype(
    [
        (name, "<f8" if name.endswith("value") else "<i8")
        for name in ("started", "step", "before", "time", "value", "skipped", "open_count", "open_time", "open_value")
    ]
)


def first_layout(statistics: np.dtype[np.void]) -> np.dtype[np.void]:
    """As version 1 of the statistics had it, whose positions kept no trail."""
    parts = [(name, statistics[name].base, statistics[name].shape) for name in statistics.names or ()]
    return np.dtype([(name, _FIRST_POSITION if name == "position" else base, shape) for name, base, shape in parts])


def upgraded(first: Records, statistics: np.dtype[np.void], length: int) -> Records:
    """Statistics of version 1 in today's layout, for steps of this length. All that they have taken is history."""
    result = np.zeros(len(first), statistics)
    for name in set(statistics.names or ()) - {"position"}:
        result[name] = first[name]
    old, new = first["position"], result["position"]
    for name in _FIRST_POSITION.names or ():
        new[name] = old[name]
    new["floor"] = new["next_floor"] = np.where(old["open_count"], old["open_time"] // length, old["step"])
    new["taken"] = np.where(old["started"] | old["open_count"], SETTLED, 0)
    return result


def as_bytes(column: NDArray[Any]) -> NDArray[Any]:
    """A view that NumPy copies whole. It would copy a record field by field."""
    return column.view(f"V{column.itemsize}") if column.dtype.names and column.itemsize else column


class Layouts(NamedTuple):
    statistics: np.dtype[np.void]
    network: np.dtype[np.void]


@dataclass(frozen=True)
class States:
    """Whole states, away from the table."""

    statistics: Records
    network: Records

    @staticmethod
    def blank(layouts: Layouts, count: int) -> "States":
        return States(*(np.zeros(count, layout) for layout in layouts))

    def __getitem__(self, which: slice | Flags | Ints) -> "States":
        return States(self.statistics[which], self.network[which])


class StateTable:
    """One row per series, as a column per part, so that a kernel is compiled once for every model.

    The LSTM's h and c are not here, but in the same row of the engine's table.
    """

    def __init__(self, layouts: Layouts, rows: int) -> None:
        self.layouts = layouts
        blank = States.blank(layouts, 0)
        self.columns: dict[str, Any] = {name: column.copy() for name, column in self._stored(blank)}
        self.columns["counter"] = np.zeros(self.columns["position"].shape, np.bool_)
        self.columns["bounds"] = np.zeros((0, 2))
        self.grow(rows)

    def __len__(self) -> int:
        return len(self.columns["counter"])

    def grow(self, rows: int) -> None:
        for name, old in self.columns.items():
            # Fresh zeros take no memory until they are written to.
            self.columns[name] = np.zeros((rows, *old.shape[1:]), old.dtype)
            as_bytes(self.columns[name])[: len(old)] = as_bytes(old)

    def read(self, rows: Ints) -> States:
        states = States.blank(self.layouts, len(rows))
        for name, column in self._stored(states):
            as_bytes(column)[:] = as_bytes(self.columns[name])[rows]
        return states

    def write(self, rows: Ints, states: States) -> None:
        for name, column in self._stored(states):
            as_bytes(self.columns[name])[rows] = as_bytes(column)

    @staticmethod
    def _stored(states: States) -> list[tuple[str, Any]]:
        parts = states.statistics, states.network
        return [(name, part[name]) for part in parts for name in part.dtype.names or () if name != "lstm"]
