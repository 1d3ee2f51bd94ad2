"""All the running statistics of a series, advanced together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.clock import zone
from statecast_models.core.spec import USUAL_PERIODS
from statecast_models.kinds.pretrained import averages, recall, residuals, seasons
from statecast_models.kinds.pretrained.cues import REFERENCES, Cues
from statecast_models.series.grid import Steps

COLUMNS: list[Any] = [
    ("running", averages.AVERAGES),
    ("seasons", seasons.SEASONS),
    ("recall", recall.RECALL),
    ("residuals", residuals.RESIDUALS, (REFERENCES,)),
]


@dataclass(frozen=True)
class Observed:
    """Steps that have a reading. The network does not walk through a gap, but is told its length."""

    row: Ints
    step: Ints
    length: Ints  # of a step, in microseconds
    time: Ints
    value: Floats

    @staticmethod
    def of(steps: Steps, which: slice | Flags = slice(None)) -> "Observed":
        length = np.zeros_like(steps.row) + steps.length
        return Observed(steps.row[which], steps.step[which], length[which], steps.time[which], steps.value[which])


class Statistics:
    def __init__(self, timezone: str = "UTC", periods: tuple[int, ...] = USUAL_PERIODS) -> None:
        """`periods` are the seasons to choose from, in microseconds and shortest first."""
        self._calendar = np.array(periods, np.int64), zone(timezone).changes, zone(timezone).offsets

    def absorb(self, columns: dict[str, Any], steps: Observed, distances: Ints) -> Cues:
        """`distances` are the steps ahead to be forecast, in rising order. With none, only the state is of use."""
        row, value, n = steps.row, steps.value, len(steps.row)
        cues, expected = Cues.blank(n, len(distances)), np.full((n, REFERENCES), np.nan)
        tamed, level = averages.absorb(columns["running"], row, steps.step, value, cues)
        timed = row, steps.time, steps.length, value, tamed
        lags = seasons.absorb(columns["seasons"], self._calendar, timed, distances, cues, expected)
        recall.absorb(columns["recall"], (row, steps.step, steps.length, value, level, lags), distances, cues, expected)
        residuals.absorb(columns["residuals"], row, expected, cues)
        return cues
