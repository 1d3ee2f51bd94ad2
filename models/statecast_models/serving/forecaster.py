"""The one path from readings to forecasts, shared by the worker and every offline command."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.known import Known
from statecast_models.core.readings import Series
from statecast_models.core.spec import trial_times
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SCRATCH, Shape, within
from statecast_models.device.engine import Engine
from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series import grid
from statecast_models.series.cadence import WAITING
from statecast_models.series.states import States, StateTable
from statecast_models.series.suitability import PaceWatch
from statecast_models.serving.model import Model

_CHUNK_VALUES = 1_500_000  # computed at once and in one call, which bounds the memory of any input and any model


class Forecaster:
    """Holds a state per row. Which series has which row is the caller's to remember."""

    def __init__(self, model: Model, backend: Backend, rows: int, shapes: tuple[Shape, ...] = ()) -> None:
        self.model, self._kind = model, model.kind
        self._chunk_steps = max(_CHUNK_VALUES // model.kind.values_per_step, 1)
        shapes = within(shapes or model.kind.shapes, self._chunk_steps)
        self.engine = Engine(model.kind.network(model.weights, backend), backend, rows + 1, shapes)
        self.paces = PaceWatch(model.spec.grid, rows + 1)
        self.resets = 0  # of series whose forecast was not finite
        self._table = StateTable(model.kind.layouts, rows + 1)
        self._free = list(range(rows, SCRATCH, -1))
        self._stay_warm = False
        if model.probe and not model.probe.matches(self.probe(model.probe.readings)):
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
        spec = self.model.spec
        if isinstance(spec, PretrainedSpec):  # whose probe leaves out the kernels of the grid and the bands
            steps = np.arange(2 * WAITING)
            self._last_forecast(trial_times(spec.grid, steps), np.sin(steps), 0)

    def probe(self, readings: Floats) -> Floats:
        """The last forecast for a new series with these readings, on consecutive steps."""
        spec = self.model.spec
        if isinstance(spec, PretrainedSpec):
            rows = self._blank_row()
            forecast = Pretrained(spec).probe(self.engine, int(rows[0]), readings)
            self.release(rows)
            return forecast
        step, lane = np.divmod(np.arange(readings.size), spec.wiring.width)
        return self._last_forecast(spec.grid.time_of(step), readings.ravel(), lane)

    def create(self, series: Sequence[Series], first_times: Ints) -> Ints:
        """Rows for series with no checkpoint.

        One that the model was trained on continues from its final state, if its first reading comes after it.
        """
        states = States.blank(self.model.kind.layouts, len(series))
        saved = self.model.trained.find(series)
        later = np.flatnonzero((saved >= 0) & (first_times > self.saved_times(series)))
        states.statistics[later] = self.model.trained.states.statistics[saved[later]]
        states.network[later] = self.model.trained.states.network[saved[later]]
        return self.restore(series, states)

    def take_saved(self, rows: Ints, series: Sequence[Series], next_times: Ints) -> None:
        """Gives rows their series' final state, where that is as recent as theirs, and before their next reading."""
        saved, times = self.model.trained.find(series), self.saved_times(series)
        better = (
            (saved >= 0) & (grid.latest_times(self._table.columns["position"][rows]) <= times) & (times < next_times)
        )
        self._write(rows[better], self.model.trained.states[saved[better]])

    def saved_times(self, series: Sequence[Series]) -> Ints:
        """The time of the last reading in each one's final state, or the lowest number where it has none."""
        saved, times = self.model.trained.find(series), np.full(len(series), np.iinfo(np.int64).min)
        times[saved >= 0] = grid.latest_times(self.model.trained.states.statistics["position"][saved[saved >= 0]])
        return times

    def is_blank(self, rows: Ints) -> Flags:
        """Whether each has yet to see a reading."""
        positions = self._table.columns["position"]
        blank: Flags = grid.latest_times(positions[rows]) == grid.latest_times(np.zeros_like(positions[:1]))
        return blank

    def restore(self, series: Sequence[Series], states: States) -> Ints:
        """Rows that hold these states."""
        if len(series) > len(self._free):
            self._grow(len(self) + len(series))
        rows = np.array([self._free.pop() for _ in series], np.int64)
        self._kind.describe(self._table, rows, [one.field for one in series])
        self._write(rows, states)
        return rows

    def export(self, rows: Ints) -> States:
        states = self._table.read(rows)
        states.network["lstm"] = self.engine.read(rows)
        return states

    def waiting(self, rows: Ints) -> Flags:
        """Whether each has had readings, but too few to show its step."""
        cadences = self._table.columns.get("cadence")
        return np.zeros(len(rows), np.bool_) if cadences is None else cadences["waiting"][rows] > 0

    def release(self, rows: Ints) -> None:
        self._free.extend(rows.tolist())
        self.paces.forget(rows)

    def place(
        self,
        row: Ints,
        time: Ints,
        value: Floats,
        fold: Ints | None = None,
        lane: Ints | int = 0,
        held: Flags | None = None,
        known: Known | None = None,
    ) -> tuple[grid.Placed, Ints]:
        """Puts readings on the grid. The result must go through `advance`, to its end. For `lane`, see `Wiring`."""
        first = slice(None) if isinstance(lane, int) or self.model.spec.wiring.width == 1 else lane == 0
        self.paces.add(row[first], time[first])
        placed, outcomes = self._kind.place(self._table, row, lane, time, value, fold)
        return placed.told(held, known), outcomes

    def advance(self, placed: grid.Placed, every: int = 1) -> Iterator[Forecasts]:
        """Absorbs the steps, and yields a forecast for the first observed one in each `every`, in their order."""
        flow = Flow(self, every)
        yield from flow.push(placed)
        yield from flow.finish()

    def start(self, placed: grid.Placed, every: int) -> Iterator[Callable[[], tuple[Forecasts, int]]]:
        """Hands the steps to the device a chunk at a time, as `Kind.start` does. `Flow` collects the results."""
        return (self._kind.start(self._table, self.engine, chunk, every) for chunk in self._chunks(placed))

    def _blank_row(self) -> Ints:
        return self.restore([Series("", "")], States.blank(self._kind.layouts, 1))

    def _last_forecast(self, time: Ints, value: Floats, lane: Ints | int) -> Floats:
        spec, rows = self.model.spec, self._blank_row()
        placed, _ = self.place(rows.repeat(len(time)), time, value, lane=lane)
        values = np.concatenate([forecasts.values for forecasts in self.advance(placed)])
        self.release(rows)
        return values[-spec.wiring.target_count :].reshape(-1, spec.horizon) if len(values) else np.array(np.nan)

    def _chunks(self, placed: grid.Placed) -> Iterator[grid.Placed]:
        widest = max(self.engine.shapes).batch
        size = self._chunk_steps // widest * widest
        start = 0
        while start < len(placed):
            end = int(np.searchsorted(placed.position, placed.position[start] + size))
            yield placed[start:end]
            start = end

    def _write(self, rows: Ints, states: States) -> None:
        self._table.write(rows, states)
        self.engine.write(rows, states.network["lstm"])

    def _grow(self, needed: int) -> None:
        old = len(self._table)
        new = max(4 * old, needed + 1)  # in big strides, because each one recompiles
        self._table.grow(new)
        self.paces.grow(new)
        self.engine.grow(new)
        self._free[:0] = range(new - 1, old - 1, -1)
        if self._stay_warm:
            self.engine.warm()


class Flow:
    """Keeps one chunk on the device, while the caller uses the one before and makes the one after."""

    def __init__(self, forecaster: Forecaster, every: int = 1) -> None:
        self._forecaster, self._every = forecaster, every
        self._away: Callable[[], tuple[Forecasts, int]] | None = None

    def push(self, placed: grid.Placed) -> Iterator[Forecasts]:
        """Starts on these steps, and yields what comes back meanwhile. It must be iterated to its end."""
        for started in self._forecaster.start(placed, self._every):
            back, self._away = self._away, started
            if back:
                resets = self._forecaster.resets
                yield self._collect(back)
                if self._forecaster.resets > resets:
                    # The chunk that is away began from the bad state too. Its reset must not wipe a third one.
                    yield from self.finish()

    def finish(self) -> Iterator[Forecasts]:
        """Yields what is still on the device."""
        back, self._away = self._away, None
        if back:
            yield self._collect(back)

    def _collect(self, back: Callable[[], tuple[Forecasts, int]]) -> Forecasts:
        forecasts, resets = back()
        self._forecaster.resets += resets
        return forecasts
