"""The layout of a series' state, and the table that holds many on the host.

A state has two parts. Its statistics depend on the grid alone, so they outlive a retrained model. Its network
part belongs to one set of weights. In both, all zeros is a series that has seen nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Records
from statecast_models.core.spec import Grid, Spec
from statecast_models.kinds.imported import layout as imported
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.kinds.trained.bands import DUE, TRUST
from statecast_models.kinds.trained.statistics import AVERAGES, profile_layout
from statecast_models.kinds.trained.weights import state_width
from statecast_models.series import anomaly
from statecast_models.series.grid import POSITION

# Stored states hold these layouts as they are. A change to one needs a new version and a migration.
STATISTICS_VERSION = 1
NETWORK_VERSION = 1


def statistics_layout(grid: Grid) -> np.dtype[np.void]:
    _, bins = profile_layout(grid)
    return np.dtype(
        [
            ("position", POSITION),
            ("averages", AVERAGES),
            ("profiles", "<f4", (bins,)),
            ("visits", "<u2", (bins,)),
        ]
    )


def network_layout(spec: Spec) -> np.dtype[np.void]:
    quantiles = len(spec.quantiles)
    return np.dtype(
        [
            ("trust", TRUST),
            ("stretch", "<f8", (quantiles,)),  # the logarithm of each quantile's calibration
            ("due", DUE, (spec.horizon,)),
            ("due_widths", "<f4", (spec.horizon, quantiles)),
            *anomaly.layout(1, spec.horizon),
            ("lstm", "<f4", (state_width(spec),)),
        ]
    )


def layouts(spec: Spec | ImportedSpec) -> tuple[np.dtype[np.void], np.dtype[np.void]]:
    return (statistics_layout(spec.grid), network_layout(spec)) if isinstance(spec, Spec) else imported.layouts(spec)


@dataclass(frozen=True)
class States:
    """Whole states, away from the table."""

    statistics: Records
    network: Records

    @staticmethod
    def blank(spec: Spec | ImportedSpec, count: int) -> "States":
        return States(*(np.zeros(count, layout) for layout in layouts(spec)))

    def __getitem__(self, which: slice | Flags | Ints) -> "States":
        return States(self.statistics[which], self.network[which])


class StateTable:
    """One row per series, as a column per part, so that a kernel is compiled once for every model.

    The LSTM's h and c are not here, but in the same row of the engine's table.
    """

    def __init__(self, spec: Spec | ImportedSpec, rows: int) -> None:
        self._spec = spec
        blank = States.blank(spec, 0)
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
            self.columns[name][: len(old)] = old

    def read(self, rows: Ints) -> States:
        states = States.blank(self._spec, len(rows))
        for name, column in self._stored(states):
            column[:] = self.columns[name].take(rows, axis=0)  # indexing would copy a record field by field
        return states

    def write(self, rows: Ints, states: States) -> None:
        for name, column in self._stored(states):
            self.columns[name][rows] = column

    @staticmethod
    def _stored(states: States) -> list[tuple[str, Any]]:
        parts = states.statistics, states.network
        return [(name, part[name]) for part in parts for name in part.dtype.names or () if name != "lstm"]
