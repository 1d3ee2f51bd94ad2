"""The one path from readings to forecasts, shared by the worker and every offline command."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from statecast_models import bands, grid
from statecast_models.arrays import Flags, Floats, Ints, Singles
from statecast_models.backends import Backend
from statecast_models.batching import SCRATCH, SHAPES, Shape
from statecast_models.engine import Engine, Network
from statecast_models.errors import InputError
from statecast_models.features import Features, Statistics, input_count, profile_count
from statecast_models.model import Model
from statecast_models.readings import Readings, Series
from statecast_models.states import States, StateTable
from statecast_models.weights import state_width

_CHUNK_VALUES = 1_500_000  # forecast values computed at once, which bounds the memory of any input


@dataclass(frozen=True)
class Forecasts:
    source: Ints  # [n] the reading that each one answers
    row: Ints  # [n]
    origin: Ints  # [n] the grid step just absorbed, in microseconds
    observed: Floats  # [n] the value at that step
    values: Floats  # [n, levels, horizon]
    scale: Floats  # [n] how much the series usually moves
    warm: Flags  # [n]

    def __len__(self) -> int:
        return len(self.source)


class _Started(NamedTuple):
    placed: grid.Placed
    steps: grid.Steps
    features: Features
    quantiles: Future[Singles]


def own_network(model: Model, backend: Backend) -> Network:
    from statecast_models import network  # imports Keras, which is slow and must follow `open_backend`

    spec = model.spec
    inputs = (input_count(spec),), (profile_count(spec), spec.horizon)
    forward = partial(network.forward, backend, spec)
    return Network(forward, model.weights, state_width(spec), inputs, (len(spec.levels), spec.horizon))


class Forecaster:
    """Holds a state per row. Which series has which row is the caller's to remember."""

    def __init__(self, model: Model, backend: Backend, rows: int, shapes: tuple[Shape, ...] = SHAPES) -> None:
        self.model = model
        self.engine = Engine(own_network(model, backend), backend, rows + 1, shapes)
        self.resets = 0  # of series whose forecast was not finite
        self._table = StateTable(model.spec, rows + 1)
        self._statistics = Statistics(model.spec)
        self._free = list(range(rows, SCRATCH, -1))
        self._stay_warm = False
        if model.probe and not np.allclose(self.probe(model.probe.readings), model.probe.expected, 1e-3, 1e-3):
            raise InputError(f"the model {model.fingerprint} does not give its saved test forecast on {backend.name}")

    def __len__(self) -> int:
        return len(self._table) - 1 - len(self._free)

    @property
    def capacity(self) -> int:
        """Every row's number is below this."""
        return len(self._table)

    def warm(self) -> None:
        """Compiles everything now, and again whenever the table grows."""
        self._stay_warm = True
        self.engine.warm()

    def probe(self, readings: Floats) -> Floats:
        """The last forecast for a new series with these readings, on consecutive steps."""
        rows = self.restore([Series("", "")], States.blank(self.model.spec, 1))
        times = np.arange(len(readings)) * self.model.spec.grid.step_us
        placed, _ = self.place(rows.repeat(len(readings)), times, readings)
        values = np.concatenate([forecasts.values for forecasts in self.advance(placed)])
        self.release(rows)
        return values[-1] if len(values) else np.array(np.nan)

    def create(self, series: Sequence[Series], first_times: Ints) -> Ints:
        """Rows for series with no checkpoint.

        One that the model was trained on continues from its final state, if its first reading comes after it.
        """
        trained = self.model.trained
        states = States.blank(self.model.spec, len(series))
        saved = np.array([trained.index.get(one, -1) for one in series], np.int64)
        known = np.flatnonzero(saved >= 0)
        position = trained.states.statistics["position"][saved[known]]
        later = known[first_times[known] > np.where(position["open_count"], position["open_time"], position["time"])]
        states.statistics[later] = trained.states.statistics[saved[later]]
        states.network[later] = trained.states.network[saved[later]]
        return self.restore(series, states)

    def restore(self, series: Sequence[Series], states: States) -> Ints:
        """Rows that hold these states."""
        if len(series) > len(self._free):
            self._grow(len(self) + len(series))
        rows = np.array([self._free.pop() for _ in series], np.int64)
        self._table.describe(rows, [one.field for one in series])
        self._write(rows, states)
        return rows

    def export(self, rows: Ints) -> States:
        states = self._table.read(rows)
        states.network["lstm"] = self.engine.read(rows)
        return states

    def release(self, rows: Ints) -> None:
        self._free.extend(rows.tolist())

    def place(self, row: Ints, time: Ints, value: Floats, fold: Ints | None = None) -> tuple[grid.Placed, Ints]:
        """Puts readings on the grid. The result must go through `advance`, to its end."""
        columns = self._table.columns
        return grid.place(self.model.spec.grid, columns["position"], columns["counter"], row, time, value, fold)

    def advance(self, placed: grid.Placed, every: int = 1) -> Iterator[Forecasts]:
        """Absorbs the steps, and yields a forecast for the first observed one in each `every`, in their order."""
        return self.stream([placed], every)

    def stream(self, placements: Iterable[grid.Placed], every: int = 1) -> Iterator[Forecasts]:
        """As `advance`. While the device has one chunk, the caller uses the one before and makes the one after."""
        away = None
        for placed in placements:
            for chunk in self._chunks(placed):
                back, away = away, self._start(chunk)
                if back:
                    yield self._finish(back, every)
        if away:
            yield self._finish(away, every)

    def _chunks(self, placed: grid.Placed) -> Iterator[grid.Placed]:
        spec, widest = self.model.spec, max(self.engine.shapes).batch
        size = max(_CHUNK_VALUES // (len(spec.levels) * spec.horizon + spec.units), 4 * grid.MAX_GAP)
        size = size // widest * widest or size
        start = 0
        while start < len(placed):
            end = int(np.searchsorted(placed.position, placed.position[start] + size))
            yield placed[start:end]
            start = end

    def _start(self, placed: grid.Placed) -> _Started:
        steps = placed.steps()
        features = self._statistics.absorb(self._table.columns, steps)
        quantiles = self.engine.start(steps.row, steps.restart, features.inputs, features.shapes)
        return _Started(placed, steps, features, quantiles)

    def _finish(self, started: _Started, every: int) -> Forecasts:
        spec, (placed, steps, features, quantiles) = self.model.spec, started
        finished = bands.finish(spec, self._table.columns, steps, features, quantiles.result())

        good = finished.finite[placed.position]
        if not good.all():
            self._reset(np.unique(placed.row[~good]))
        good &= placed.restart | (placed.step % every <= placed.gap)
        at = slice(None) if good.all() and len(placed) == len(steps.row) else placed.position[good]
        origin = placed.step[good] * spec.grid.step_us
        return Forecasts(
            placed.source[good],
            placed.row[good],
            origin,
            placed.value[good],
            finished.values[at],
            features.scale[at],
            finished.warm[at],
        )

    def _reset(self, rows: Ints) -> None:
        """Forgets all but the place on the grid, so that no step is forecast twice."""
        states = States.blank(self.model.spec, len(rows))
        states.statistics["position"] = self._table.columns["position"][rows]
        self._write(rows, states)
        self.resets += len(rows)

    def _write(self, rows: Ints, states: States) -> None:
        self._table.write(rows, states)
        self.engine.write(rows, states.network["lstm"])

    def _grow(self, needed: int) -> None:
        old = len(self._table)
        new = max(4 * old, needed + 1)  # in big strides, because each one recompiles
        self._table.grow(new)
        self.engine.grow(new)
        self._free[:0] = range(new - 1, old - 1, -1)
        if self._stay_warm:
            self.engine.warm()


class OfflineRun:
    """Forecasts for a finite set of readings, as a worker with no checkpoint would publish them."""

    _CHUNK = 1 << 18

    def __init__(
        self, model: Model, backend: Backend, readings: Readings, shapes: tuple[Shape, ...] = SHAPES, every: int = 1
    ) -> None:
        self.forecaster = Forecaster(model, backend, len(readings.series), shapes)
        self.outcomes = np.zeros(len(grid.OUTCOMES), np.int64)
        self._readings, self._every = readings, every
        first = np.zeros(len(readings.series), np.int64)
        first[readings.index[::-1]] = readings.time[::-1]
        self.rows = self.forecaster.create(readings.series, first)

    def __iter__(self) -> Iterator[tuple[Ints, Forecasts]]:
        """Forecasts in the order of the readings, with the index of each one's series."""
        for start in range(0, len(self._readings), self._CHUNK):
            part = self._readings[start : start + self._CHUNK]
            placed, outcomes = self.forecaster.place(self.rows[part.index], part.time, part.value)
            self.outcomes += outcomes
            for forecasts in self.forecaster.advance(placed, self._every):
                yield part.index[forecasts.source], forecasts
