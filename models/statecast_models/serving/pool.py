"""The forecasters of several models, behind one numbering of their rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, groups
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.known import Known
from statecast_models.device.engine import Engine
from statecast_models.kinds.pretrained.spec import explain_cut
from statecast_models.series import grid
from statecast_models.serving.forecaster import Forecaster, Piece


class Pool:
    """A model is named by its forecaster's place. Where there is only one, its rows keep their numbers."""

    def __init__(self, forecasters: Sequence[Forecaster]) -> None:
        self.forecasters = forecasters
        self.inputs = tuple(dict.fromkeys(name for one in forecasters for name in one.model.inputs))
        self._rows = [np.zeros(0, np.int64) for _ in forecasters]  # of the pool, by each forecaster's own
        self._steps: list[set[int]] = [set() for _ in forecasters]  # that have been seen, where each series has its own
        self._model, self._own = np.zeros((2, 0), np.int64)  # by row of the pool

    @property
    def engines(self) -> list[Engine]:
        return list(dict.fromkeys(engine for one in self.forecasters for engine in one.engines))

    def rows_of(self, model: int, own: Ints) -> Ints:
        """The pool's numbers for a forecaster's own rows."""
        if len(self.forecasters) == 1:
            return own
        if len(new := np.arange(len(self._rows[model]), self.forecasters[model].capacity)):
            self._rows[model] = np.append(self._rows[model], np.arange(len(new)) + len(self._model))
            self._model, self._own = np.append(self._model, np.full(len(new), model)), np.append(self._own, new)
        return self._rows[model][own]

    def models_of(self, rows: Ints) -> Ints:
        return self._model[rows] if len(self.forecasters) > 1 else np.zeros(len(rows), np.int64)

    def split(self, rows: Ints) -> Iterator[tuple[int, slice | Ints, Ints]]:
        """Each model among these rows, where its rows stand, and its own numbers for them."""
        if len(self.forecasters) == 1:
            yield 0, slice(None), rows
        else:
            for model, at in groups(self._model[rows]):
                yield model, at, self._own[rows[at]]

    def horizon_shares(self, rows: Ints) -> Floats:
        """Each row's horizon over the longest that its model has."""
        shares = np.empty(len(rows))
        for model, at, own in self.split(rows):
            shares[at] = self.forecasters[model].horizons(own) / self.forecasters[model].model.spec.horizon
        return shares

    def place(
        self, row: Ints, time: Ints, value: Floats, fold: Ints, lane: Ints, held: Flags | None, known: Known | None
    ) -> Iterator[tuple[int, grid.Placed, Ints]]:
        """As `Forecaster.place`, for each model that has readings. The columns of `known` are `inputs`."""
        for model, at, own in self.split(row):
            forecaster, told = self.forecasters[model], None
            if known and (columns := [self.inputs.index(name) for name in forecaster.model.inputs]):
                told = replace(known, start=known.start[at].take(columns, 1), end=known.end[at].take(columns, 1))
            stands = None if held is None else held[at]
            placed, outcomes = forecaster.place(own, time[at], value[at], fold[at], lane[at], stands, told)
            yield model, placed if isinstance(at, slice) else replace(placed, source=at[placed.source]), outcomes

    def warnings(self, model: int, placed: grid.Placed) -> list[str]:
        """Of a horizon that is cut short, once for each step."""
        spec = self.forecasters[model].model.spec
        if isinstance(spec.asked, int):
            return []
        new = set(np.unique(placed.length).tolist()) - self._steps[model]
        self._steps[model] |= new
        return explain_cut(spec, new)

    def named(self, made: Iterable[tuple[Piece, Forecasts]]) -> Iterator[tuple[int, Forecasts]]:
        """What a `Flow` gives, with the pool's numbers for the models and rows."""
        for piece, forecasts in made:
            model = self.forecasters.index(piece.forecaster)
            yield model, replace(forecasts, row=self.rows_of(model, forecasts.row))
