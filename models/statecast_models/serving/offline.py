"""The forecaster over a finite set of readings: what every command that reads a file runs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import Backend
from statecast_models.device.batching import Shape
from statecast_models.kinds.pretrained.spec import explain_cut
from statecast_models.series import grid
from statecast_models.series.ahead import with_inputs
from statecast_models.series.suitability import explain, explain_waiting, misfits
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model


class OfflineRun:
    """Forecasts for a finite set of readings, as a worker with no checkpoint would publish them."""

    _CHUNK = 1 << 18

    def __init__(
        self,
        model: Model,
        backend: Backend,
        readings: Readings,
        shapes: tuple[Shape, ...] = (),
        every: int = 1,
        forecaster: Forecaster | None = None,
    ) -> None:
        """A `forecaster` of this model saves compiling another. The caller then releases `rows`."""
        readings = with_inputs(readings, model.inputs)
        wiring, present = model.spec.wiring, {series.field for series in readings.series}
        if lacking := [field for field in wiring.fields if field not in present]:
            raise InputError(f"the model takes the field {lacking[0]!r}, but the data has only {sorted(present)[:20]}")
        self.outcomes = np.zeros(len(grid.OUTCOMES), np.int64)
        self._readings, self._every, self._lanes = readings, every, wiring.lanes(readings.series)
        holders: dict[Series, int] = {}
        self.owners = np.full(len(readings.series), -1)  # each series' place in `holders`, if the model takes it
        for i in np.flatnonzero(self._lanes >= 0).tolist():
            self.owners[i] = holders.setdefault(wiring.holder(*readings.series[i]), len(holders))
        self.holders = list(holders)

        places = {series: i for i, series in enumerate(readings.series)}
        outputs = [[places.setdefault(one, len(places)) for one in wiring.outputs(holder)] for holder in holders]
        self._outputs = np.array(outputs, np.int64)
        self.series = list(places)  # those of the readings, then any target that they lack

        first = np.zeros(len(holders) + 1, np.int64)  # the last place takes the unused fields
        first[self.owners[readings.index[::-1]]] = readings.time[::-1]
        self.forecaster = Forecaster(model, backend, len(holders), shapes) if forecaster is None else forecaster
        self.rows = self.forecaster.create(self.holders, first[:-1])  # by holder
        self.waiting = np.zeros(len(holders), np.bool_)  # for more readings to show its step
        self._steps: set[int] = set()  # that the series have had, where the horizon depends on them

    def __iter__(self) -> Iterator[tuple[Ints, Forecasts]]:
        """Forecasts in the order of `Forecaster.advance`, with each one's place in `series`."""
        for start in range(0, len(self._readings), self._CHUNK):
            part = self._readings[start : start + self._CHUNK]
            for forecasts in self.forecaster.advance(self.place(part), self._every):
                yield self._outputs[self.owners[part.index[forecasts.source]], forecasts.target], forecasts

    def warnings(self) -> list[str]:
        """Of series that the model's step does not suit, or that have not shown their own, and of absent counters."""
        taken, on = self._readings[self._lanes[self._readings.index] >= 0], self.forecaster.model.spec.grid
        cut = explain_cut(self.forecaster.model.spec, self._steps)
        fields = {series.field for series in self.series}
        absent = [
            f"No field is called {name!r}, which is named as a counter." for name in on.counters if name not in fields
        ]
        return (
            absent + explain(misfits(taken, on), on) + explain_waiting(list(compress(self.holders, self.waiting))) + cut
        )

    def place(self, part: Readings) -> grid.Placed:
        """Puts the next readings on the grid, and counts their outcomes."""
        taken = np.flatnonzero(self._lanes[part.index] >= 0)
        self.outcomes[grid.OTHER_FIELD] += len(part) - len(taken)
        part = part[taken]
        rows, lanes = self.rows[self.owners[part.index]], self._lanes[part.index]
        placed, outcomes = self.forecaster.place(rows, part.time, part.value, None, lanes, part.held, part.known)
        self.outcomes += outcomes
        if not isinstance(self.forecaster.model.spec.asked, int):
            self._steps.update(np.unique(placed.length).tolist())
        self.waiting = self.forecaster.waiting(self.rows)
        return replace(placed, source=taken[placed.source])
