"""Forecasting one turn's readings, so that the device works while the loop decodes and encodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from statecast.runtime.admit import Accepted
from statecast_models.core.forecasts import Forecasts
from statecast_models.series.grid import OUTCOMES
from statecast_models.serving.forecaster import Flow, Forecaster

_FULL_BATCH = 4_096  # readings, which are worth a call of the device


class Forecasting:
    """Readings go in by `add`. Their forecasts come out of a later `add`, or of `finish`, in the same order.

    Neither does anything until it is iterated, which must be to its end.
    A forecast's `source` counts the readings from the first that went in.
    """

    def __init__(self, forecaster: Forecaster, every: int) -> None:
        self.outcomes = np.zeros(len(OUTCOMES), np.int64)
        self.returns = 0  # of series, after their clock had jumped
        self._forecaster, self._flow = forecaster, Flow(forecaster, every)
        self._gathered: list[Accepted] = []
        self._count = self._sent = 0  # readings

    def add(self, accepted: Accepted) -> Iterator[Forecasts]:
        self._gathered.append(accepted)
        self._count += len(accepted.row)
        if self._count >= _FULL_BATCH:
            yield from self._send()

    def finish(self) -> Iterator[Forecasts]:
        if self._count:
            yield from self._send()
        yield from self._flow.finish()

    def _send(self) -> Iterator[Forecasts]:
        row, time, value, fold, lane = map(np.concatenate, zip(*self._gathered, strict=True))
        placed, outcomes = self._forecaster.place(row, time, value, fold, lane)
        self.outcomes += outcomes
        self.returns += placed.returns
        placed = replace(placed, source=placed.source + self._sent)
        self._gathered, self._count, self._sent = [], 0, self._sent + self._count
        return self._flow.push(placed)
