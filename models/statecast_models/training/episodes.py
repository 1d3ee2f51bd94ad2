"""Which stretches of the history each batch of truncated backpropagation reads.

An episode is a stretch of one series, read a window at a time with the state carried along. It starts with the
statistics that the series really had there and a fresh LSTM, as after a long gap or a change of model; or with
nothing at all, as for a new sensor. Positions count steps through the whole history, gaps written out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.series.grid import Steps
from statecast_models.series.history import History
from statecast_models.series.states import Layouts, States, StateTable

LANES, WINDOW = 32, 48
MEAN_WINDOWS = 6  # in an episode
_COLD_SHARE, _GAPPY_SHARE, _MIRRORED_SHARE = 0.15, 0.1, 0.5
_VALIDATION_ROUNDS, _VALIDATION_WINDOWS = 4, 4

Batch_co = TypeVar("Batch_co", covariant=True)


@dataclass(frozen=True)
class Window:
    """What the lanes read at one update."""

    steps: Steps  # [lanes * window] to absorb, lane by lane. A row is a lane
    ahead: Steps  # [lanes, window + horizon] as they really were, with no value past the end of the range
    inside: Flags  # [lanes, window] before the end of the range
    scored: Flags  # [lanes, window] an origin that counts
    usual: Floats  # [lanes, 1] the series' usual scale
    fresh: Flags  # [lanes] an episode begins
    mirrored: Flags  # [lanes] the series may be turned upside down

    def targets(self, distances: Ints) -> Floats:
        """The readings `[lanes, window, distances]` after each origin, or NaN where none counts."""
        at = np.arange(WINDOW)[:, None] + distances
        stretch = np.cumsum(self.ahead.restart, axis=1)  # a target beyond a long gap is not where its position says
        counts = (stretch[:, at] == stretch[:, :WINDOW, None]) & self.scored[..., None]
        return np.where(counts, self.ahead.value[:, at], np.nan)


class Batcher(Protocol[Batch_co]):
    """Computes a network's inputs, by the code that serves it. Both methods move the statistics in `columns` on."""

    layouts: Layouts
    carried: tuple[str, ...]  # the columns that absorbing changes
    horizon: int

    def scales(self, columns: dict[str, Any], steps: Steps) -> Floats:
        """The running scale after each step, or NaN at one that the network passes over."""

    def batch(self, columns: dict[str, Any], window: Window) -> Batch_co: ...


@dataclass(frozen=True)
class Schedule:
    """What each lane reads at each update. All are `[updates, lanes]`."""

    start: Ints  # the window's first position
    scored: Ints  # origins count from this position on
    end: Ints  # nothing at or after this position is read
    fresh: Flags  # an episode begins
    cold: Flags  # with no statistics
    gappy: Flags  # some readings are hidden
    mirrored: Flags  # the series is turned upside down


class Episodes(Generic[Batch_co]):
    def __init__(
        self, batcher: Batcher[Batch_co], history: History, training: Flags, updates: int, random: np.random.Generator
    ) -> None:
        """`training` marks the steps to learn from, which must come first in each series. The rest validate."""
        self._batcher, self._layouts, self._placed, self._random = batcher, batcher.layouts, history.placed, random
        self._edges = edges = np.append(self._placed.position - self._placed.gap, self._placed.position[-1] + 1)
        self._begin, self._end = edges[history.starts[:-1]], edges[history.starts[1:]]
        self._split = edges[history.starts[:-1] + history.count(training)]

        self._training = self._draw(np.flatnonzero(training), updates)
        self._validation = self._tile(np.flatnonzero(~training))
        schedules = self._training, self._validation
        self._starts = np.unique(np.concatenate([schedule.start[schedule.fresh] for schedule in schedules]))
        self._snapshots, self._usual_scale = self._survey(len(history))
        self._lanes = StateTable(self._layouts, LANES)

    @property
    def carried(self) -> dict[str, Any]:
        """The statistics that the lanes take from one training batch to the next. To go on later, write them back."""
        return {name: self._lanes.columns[name] for name in self._batcher.carried}

    def training(self, done: int = 0) -> Iterator[Batch_co]:
        """The batches after the first `done`."""
        return self._read(Schedule(*(column[done:] for column in vars(self._training).values())), self._lanes)

    def sample(self, batches: int) -> Iterator[Batch_co]:
        """Batches whose every window starts an episode, so that they spread over the training range."""
        whole = self._training
        picks = np.resize(np.flatnonzero(whole.fresh), (batches, LANES))
        return self._read(Schedule(*(column.ravel()[picks] for column in vars(whole).values())))

    def validation(self) -> Iterator[Batch_co]:
        return self._read(self._validation)

    @property
    def validation_positions(self) -> Ints:
        """`[batches, lanes, window]`: where each origin of the validation batches lies."""
        return self._validation.start[..., None] + np.arange(WINDOW)

    def _draw(self, steps: Ints, updates: int) -> Schedule:
        random, shape = self._random, (updates, LANES)
        picks = random.choice(steps, shape)
        series = self._placed.row[picks]
        # Starts before the beginning are moved to it, so that the first steps are drawn as often as the others.
        start = np.maximum(self._placed.position[picks] - WINDOW, self._begin[series])
        end, fresh = self._split[series], random.random(shape) < 1 / MEAN_WINDOWS
        cold, gappy = random.random(shape) < _COLD_SHARE, random.random(shape) < _GAPPY_SHARE
        mirrored = random.random(shape) < _MIRRORED_SHARE
        fresh[0] = True
        for update in range(1, updates):
            fresh[update] |= start[update - 1] + WINDOW + 1 >= end[update - 1]
            goes_on = ~fresh[update]
            start[update, goes_on] = start[update - 1, goes_on] + WINDOW
            for kept in (end, gappy, mirrored):
                kept[update, goes_on] = kept[update - 1, goes_on]
        return Schedule(start, start, end, fresh, cold, gappy, mirrored)

    def _tile(self, steps: Ints) -> Schedule:
        """Episodes spread evenly over the validation range, each after a window that only warms the LSTM."""
        rounds = min(-(-len(steps) // (LANES * WINDOW * _VALIDATION_WINDOWS)), _VALIDATION_ROUNDS)
        picks = steps[np.arange(rounds * LANES) * len(steps) // max(rounds * LANES, 1)].reshape(rounds, LANES)
        picks = picks.repeat(_VALIDATION_WINDOWS + 1, axis=0)
        window = np.arange(len(picks))[:, None] % (_VALIDATION_WINDOWS + 1) + np.zeros_like(picks)
        series, scored = self._placed.row[picks], self._placed.position[picks] - 1
        start = np.maximum(scored - WINDOW, self._begin[series]) + window * WINDOW
        never = np.zeros(picks.shape, np.bool_)
        return Schedule(start, scored, self._end[series], window == 0, never, never, never)

    def _survey(self, count: int) -> tuple[States, Floats]:
        """One pass through the history, for the statistics at each episode's start and each series' usual scale."""
        table, snapshots = StateTable(self._layouts, count), States.blank(self._layouts, len(self._starts))
        total, steps_seen = np.zeros(count), np.zeros(count)
        cuts = np.union1d(self._starts, np.arange(0, self._edges[-1], 1 << 16))
        for low, high in zip(cuts, [*cuts[1:], self._edges[-1]], strict=True):
            positions = np.arange(low, high)
            steps = self._placed.steps(positions)
            at = np.searchsorted(self._starts, low)
            if at < len(self._starts) and self._starts[at] == low:
                snapshots.statistics[at] = table.read(steps.row[:1]).statistics[0]
            scale = self._batcher.scales(table.columns, steps)
            # A series with nothing in the training range is only validated on, and has to supply its own.
            counts = (positions < self._split[steps.row]) | (self._split == self._begin)[steps.row]
            counts &= ~np.isnan(scale)
            np.add.at(total, steps.row, np.where(counts, scale, 0))
            np.add.at(steps_seen, steps.row, counts)
        return snapshots, np.where(total > 0, total / np.maximum(steps_seen, 1), np.inf)

    def _read(self, schedule: Schedule, table: StateTable | None = None) -> Iterator[Batch_co]:
        table = table or StateTable(self._layouts, LANES)
        for update, fresh in enumerate(schedule.fresh):
            lanes = np.flatnonzero(fresh)
            states = self._snapshots[np.searchsorted(self._starts, schedule.start[update, lanes])]
            states.statistics[schedule.cold[update, lanes]] = States.blank(self._layouts, 1).statistics
            table.write(lanes, states)
            yield self._batcher.batch(table.columns, self._window(schedule, update))

    def _window(self, schedule: Schedule, update: int) -> Window:
        positions = schedule.start[update, :, None] + np.arange(WINDOW + self._batcher.horizon)
        inside = positions < schedule.end[update, :, None]
        ahead = self._placed.steps(np.minimum(positions, schedule.end[update, :, None] - 1))
        ahead = replace(ahead, value=np.where(inside, ahead.value, np.nan))

        value = np.where(self._hidden(schedule.gappy[update]), np.nan, ahead.value[:, :WINDOW])
        restart = ahead.restart[:, :WINDOW].copy()
        restart[:, 0] |= schedule.fresh[update]
        now = self._placed.steps(np.minimum(positions[:, :WINDOW], schedule.end[update, :, None] - 1).ravel())
        steps = replace(now, row=np.arange(LANES).repeat(WINDOW), value=value.ravel(), restart=restart.ravel())
        scored = ~np.isnan(value) & (positions[:, :WINDOW] >= schedule.scored[update, :, None])
        usual = self._usual_scale[ahead.row[:, :1]]
        return Window(
            steps, ahead, inside[:, :WINDOW], scored, usual, schedule.fresh[update], schedule.mirrored[update]
        )

    def _hidden(self, gappy: Flags) -> Flags:
        """Lone readings and one outage a window, so that the network meets gaps even in perfect data."""
        random, times = self._random, np.arange(WINDOW)
        first, length = random.integers(1, WINDOW, (2, LANES, 1))
        hidden: Flags = (random.random((LANES, WINDOW)) < 0.1) | ((first <= times) & (times < first + length // 2))
        hidden &= gappy[:, None] & (times > 0)
        return hidden
