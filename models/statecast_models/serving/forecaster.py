"""The one path from readings to forecasts, shared by the worker and every offline command."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, groups
from statecast_models.core.errors import InputError
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.known import Known
from statecast_models.core.readings import Series
from statecast_models.core.spec import MAX_HORIZON, trial_times
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SCRATCH, Shape, within
from statecast_models.device.engine import Engine
from statecast_models.kinds import kind_of
from statecast_models.kinds.interface import Kind
from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series import grid
from statecast_models.series.cadence import WAITING
from statecast_models.series.states import States, StateTable
from statecast_models.series.suitability import PaceWatch
from statecast_models.serving.model import Model
from statecast_models.serving.sharing import CHUNK_VALUES, Seat, chunk_steps, seats_for, shapes_for

Started = Callable[[], tuple[Forecasts, int]]  # as `Kind.start` gives it


class Piece(NamedTuple):
    """Steps of one model and one horizon, few enough to be computed at once."""

    forecaster: "Forecaster"
    kind: Kind
    placed: grid.Placed


class Forecaster:
    """Holds a state per row. Which series has which row is the caller's to remember."""

    def __init__(
        self, model: Model, backend: Backend, rows: int, shapes: tuple[Shape, ...] = (), seat: Seat | None = None
    ) -> None:
        """With a `seat`, it shares an engine with other models."""
        self.model, self._kind, self._shapes = model, model.kind, shapes
        self._kinds = {model.spec.horizon: model.kind}  # by horizon
        self._seat = seat or seats_for([model], backend, rows, shapes)[0]
        self.engine: Engine | Seat
        if self._seat:
            self._seat.grow(rows + 1)
            self.engine, self.engines = self._seat, self._seat.engines
        else:
            network = model.kind.network(model.weights, backend)
            self.engine = Engine(network, backend, rows + 1, shapes_for(model.kind, shapes))
            self.engines = [self.engine]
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

    def horizons(self, rows: Ints) -> Ints | int:
        """How many steps each is forecast for, or the most there may be while its step is not known."""
        cadences = self._table.columns.get("cadence")
        return self.model.spec.horizon_at(0 if cadences is None else cadences["length"][rows])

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
        """Absorbs the steps, and yields a forecast for the first observed one in each `every`.

        They come in their order, but for series with different horizons.
        """
        flow = Flow(every)
        yield from (forecasts for _, forecasts in flow.push(self.pieces(placed)))
        yield from (forecasts for _, forecasts in flow.finish())

    def pieces(self, placed: grid.Placed) -> Iterator[Piece]:
        """For a `Flow`, which must be given all of them, in this order."""
        spec = self.model.spec
        for horizon, part in _by_horizon(placed, spec.horizon_at(placed.length)):
            if horizon not in self._kinds:
                self._kinds[horizon] = kind_of(spec.model_copy(update={"horizon": horizon}))
            kind = self._kinds[horizon]
            size, start = _piece_size(chunk_steps(kind), self._shapes or kind.shapes), 0
            if 0 < part.span <= size:
                yield Piece(self, kind, part)
                continue
            while start < len(part):
                end = int(np.searchsorted(part.position, part.position[start] + size))
                yield Piece(self, kind, part[start:end])
                start = end

    def start(self, piece: Piece, every: int) -> Started:
        """As `Kind.start`, but on a shared engine the steps wait for `flush`."""
        return piece.kind.start(self._table, self.engine, piece.placed, every)

    def flush(self) -> None:
        if self._seat:
            self._seat.flush()

    def _blank_row(self) -> Ints:
        return self.restore([Series("", "")], States.blank(self._kind.layouts, 1))

    def _last_forecast(self, time: Ints, value: Floats, lane: Ints | int) -> Floats:
        spec, rows = self.model.spec, self._blank_row()
        placed, _ = self.place(rows.repeat(len(time)), time, value, lane=lane)
        values = np.concatenate([forecasts.values for forecasts in self.advance(placed)])
        self.release(rows)
        return values[-spec.wiring.target_count :].reshape(-1, values.shape[2]) if len(values) else np.array(np.nan)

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


@cache
def _piece_size(most: int, shapes: tuple[Shape, ...]) -> int:
    """In whole batches of the widest shape."""
    widest = max(within(shapes, most)).batch
    return most // widest * widest


def _by_horizon(placed: grid.Placed, horizon: Ints | int) -> list[tuple[int, grid.Placed]]:
    """Parts with one horizon each. Where a series' horizon changes, its later steps are in a later part."""
    if isinstance(horizon, int):
        return [(horizon, placed)]
    order, changes = np.argsort(placed.row, kind="stable"), np.empty(len(placed), np.int64)
    is_first = np.diff(placed.row[order], prepend=-1) > 0
    count = np.cumsum(np.diff(horizon[order], prepend=0) != 0)
    changes[order] = count - np.maximum.accumulate(count * is_first)
    return [(int(horizon[at[0]]), placed[at]) for _, at in groups(changes * MAX_HORIZON + horizon)]


class Flow:
    """Keeps one round of pieces on the device, while the caller uses the one before and makes the one after.

    A round's pieces that share an engine go to it in one call.
    """

    def __init__(self, every: int = 1) -> None:
        self._every = every
        self._away: list[tuple[Piece, Started]] = []

    def push(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Forecasts]]:
        """Starts on these, and yields what comes back meanwhile. It must be iterated to its end."""
        for together in _rounds(pieces):
            back, self._away = self._away, [(piece, piece.forecaster.start(piece, self._every)) for piece in together]
            for piece in together:
                piece.forecaster.flush()
            if not back:
                continue
            resets = sum(piece.forecaster.resets for piece, _ in back)
            yield from _collect(back)
            if sum(piece.forecaster.resets for piece, _ in back) > resets:
                # The round that is away began from the bad state too. Its reset must not wipe a third one.
                yield from self.finish()

    def finish(self) -> Iterator[tuple[Piece, Forecasts]]:
        """Yields what is still on the device."""
        back, self._away = self._away, []
        yield from _collect(back)


def _rounds(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    together: list[Piece] = []
    values = 0
    for piece in pieces:
        own = piece.placed.span * piece.kind.values_per_step
        if together and (values + own > CHUNK_VALUES or piece.kind is together[-1].kind):
            yield together
            together, values = [], 0
        together.append(piece)
        values += own
    if together:
        yield together


def _collect(back: list[tuple[Piece, Started]]) -> Iterator[tuple[Piece, Forecasts]]:
    for piece, started in back:
        forecasts, resets = started()
        piece.forecaster.resets += resets
        yield piece, forecasts
