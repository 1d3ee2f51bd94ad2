"""Forecasting one turn's readings, so that the device works while the loop decodes and encodes."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from statecast.runtime.admit import Accepted
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.known import Known
from statecast_models.series.grid import OUTCOMES
from statecast_models.serving.forecaster import Flow, Piece
from statecast_models.serving.pool import Pool

logger = logging.getLogger(__name__)

_FULL_BATCH = 4_096  # readings, which are worth a call of the device


class Forecasting:
    """Readings go in by `add`. Their forecasts come out of a later `add`, or of `finish`, with the model's place.

    Neither does anything until it is iterated, which must be to its end. Each series' forecasts keep their order.
    A forecast's `source` counts the readings from the first that went in.
    """

    def __init__(self, pool: Pool, every: int) -> None:
        self.outcomes = np.zeros(len(OUTCOMES), np.int64)
        self.returns = 0  # of series, after their clock had jumped
        self._pool, self._flow = pool, Flow(every)
        self._gathered: list[Accepted] = []
        self._count = self._sent = 0  # readings

    def add(self, accepted: Accepted) -> Iterator[tuple[int, Forecasts]]:
        self._gathered.append(accepted)
        self._count += len(accepted.row)
        if self._count >= _FULL_BATCH:
            yield from self._send()

    def finish(self) -> Iterator[tuple[int, Forecasts]]:
        if self._count:
            yield from self._send()
        yield from self._pool.named(self._flow.finish())

    def _send(self) -> Iterator[tuple[int, Forecasts]]:
        pieces: list[Piece] = []
        for model, placed, outcomes in self._pool.place(*_joined(self._gathered)):
            self.outcomes += outcomes
            self.returns += placed.returns
            for warning in self._pool.warnings(model, placed):
                logger.warning("%s", warning)
            pieces += self._pool.forecasters[model].pieces(replace(placed, source=placed.source + self._sent))
        self._gathered, self._count, self._sent = [], 0, self._sent + self._count
        return self._pool.named(self._flow.push(pieces))


def _joined(parts: list[Accepted]) -> Accepted:
    row, time, value, fold, lane = map(np.concatenate, list(zip(*parts, strict=True))[:5])
    held = known = None
    if any(part.held is not None for part in parts):
        held = np.concatenate([np.zeros(len(part.row), np.bool_) if part.held is None else part.held for part in parts])
    if width := max(part.known.start.shape[1] if part.known else 0 for part in parts):
        known = _joined_known([part.known or Known.nothing(len(part.row), width) for part in parts])
    return Accepted(row, time, value, fold, lane, held, known)


def _joined_known(parts: list[Known]) -> Known:
    shifted = list(zip(parts, np.cumsum([0, *(len(part.time) for part in parts)]), strict=False))
    return Known(
        np.concatenate([part.start + shift for part, shift in shifted]),
        np.concatenate([part.end + shift for part, shift in shifted]),
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.value for part in parts]),
    )
