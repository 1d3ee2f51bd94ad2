"""Batches for truncated backpropagation, computed by the code that serves.

An episode is a stretch of one series, read a window at a time with the state carried along. It starts with the
statistics that the series really had there and a fresh LSTM, as after a long gap or a change of model; or with
nothing at all, as for a new sensor. Positions count steps through the whole history, gaps written out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from statecast_models.core.arrays import Flags, Floats, Ints, Singles
from statecast_models.core.spec import Spec
from statecast_models.device.batching import PAD, RESTART, STEP
from statecast_models.kinds.trained.layout import layouts
from statecast_models.kinds.trained.statistics import Statistics, signed_inputs
from statecast_models.series.grid import Steps
from statecast_models.series.history import History
from statecast_models.series.states import States, StateTable

LANES, WINDOW = 32, 48
MEAN_WINDOWS = 6  # in an episode
_COLD_SHARE, _GAPPY_SHARE, _MIRRORED_SHARE = 0.15, 0.1, 0.5
_VALIDATION_ROUNDS, _VALIDATION_WINDOWS = 4, 4


class Batch(NamedTuple):
    inputs: Singles  # [lanes, window, inputs]
    shapes: Singles  # [lanes, window, profiles, horizon]
    moves: Ints  # [lanes, window]
    scale: Singles  # [lanes, window] the running scale, over the series' usual one
    targets: Singles  # [lanes, window, horizon] distances from the level, over the series' usual scale
    known: Singles  # [lanes, window, horizon] 1 where a target counts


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


class Episodes:
    def __init__(
        self, spec: Spec, history: History, training: Flags, updates: int, random: np.random.Generator
    ) -> None:
        """`training` marks the steps to learn from, which must come first in each series. The rest validate."""
        self._spec, self._placed, self._random = spec, history.placed, random
        self._statistics, self._layouts = Statistics(spec), layouts(spec)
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
        return {name: self._lanes.columns[name] for name in ("averages", "profiles", "visits")}

    def training(self, done: int = 0) -> Iterator[Batch]:
        """The batches after the first `done`."""
        return self._read(Schedule(*(column[done:] for column in vars(self._training).values())), self._lanes)

    def sample(self, batches: int) -> Iterator[Batch]:
        """Batches whose every window starts an episode, so that they spread over the training range."""
        whole = self._training
        picks = np.resize(np.flatnonzero(whole.fresh), (batches, LANES))
        return self._read(Schedule(*(column.ravel()[picks] for column in vars(whole).values())))

    def validation(self) -> Iterator[Batch]:
        return self._read(self._validation)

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
            scale = self._statistics.absorb(table.columns, steps, horizon=0).scale
            # A series with nothing in the training range is only validated on, and has to supply its own.
            counts = (positions < self._split[steps.row]) | (self._split == self._begin)[steps.row]
            np.add.at(total, steps.row, scale * counts)
            np.add.at(steps_seen, steps.row, counts)
        return snapshots, np.where(total > 0, total / np.maximum(steps_seen, 1), np.inf)

    def _read(self, schedule: Schedule, table: StateTable | None = None) -> Iterator[Batch]:
        table = table or StateTable(self._layouts, LANES)
        for update, fresh in enumerate(schedule.fresh):
            lanes = np.flatnonzero(fresh)
            states = self._snapshots[np.searchsorted(self._starts, schedule.start[update, lanes])]
            states.statistics[schedule.cold[update, lanes]] = States.blank(self._layouts, 1).statistics
            table.write(lanes, states)
            yield self._batch(table, schedule, update)

    def _batch(self, table: StateTable, schedule: Schedule, update: int) -> Batch:
        horizon, shape = self._spec.horizon, (LANES, WINDOW)
        positions = schedule.start[update, :, None] + np.arange(WINDOW + horizon)
        inside = positions < schedule.end[update, :, None]
        ahead = self._placed.steps(np.minimum(positions, schedule.end[update, :, None] - 1))
        ahead = replace(ahead, value=np.where(inside, ahead.value, np.nan))

        value = np.where(self._hidden(schedule.gappy[update]), np.nan, ahead.value[:, :WINDOW])
        restart = ahead.restart[:, :WINDOW].copy()
        restart[:, 0] |= schedule.fresh[update]
        steps = Steps(np.arange(LANES).repeat(WINDOW), ahead.step[:, :WINDOW].ravel(), value.ravel(), restart.ravel())
        features = self._statistics.absorb(table.columns, steps)

        usual = self._usual_scale[ahead.row[:, :1]]
        targets = sliding_window_view(ahead.value[:, 1:], horizon, axis=1) - features.level.reshape(*shape, 1)
        stretch = np.cumsum(ahead.restart, axis=1)  # a target beyond a long gap is not where its position says
        known = ~np.isnan(targets) & (sliding_window_view(stretch[:, 1:], horizon, axis=1) == stretch[:, :WINDOW, None])
        known &= (~np.isnan(value) & (positions[:, :WINDOW] >= schedule.scored[update, :, None]))[..., None]
        inputs, shapes = (
            features.inputs.reshape(*shape, -1),
            features.shapes.reshape(*shape, *features.shapes.shape[1:]),
        )
        sign = np.where(schedule.mirrored[update], -1, 1).astype(np.float32)[:, None, None]
        inputs[..., signed_inputs(self._spec)] *= sign
        shapes *= sign[..., None]
        targets *= sign
        return Batch(
            inputs,
            shapes,
            np.where(inside[:, :WINDOW], np.where(restart, RESTART, STEP), PAD).astype(np.int32),
            (features.scale.reshape(shape) / usual).clip(max=1e6).astype(np.float32),
            np.where(known, targets / usual[..., None], 0).clip(-1e6, 1e6).astype(np.float32),
            known.astype(np.float32),
        )

    def _hidden(self, gappy: Flags) -> Flags:
        """Lone readings and one outage a window, so that the network meets gaps even in perfect data."""
        random, times = self._random, np.arange(WINDOW)
        first, length = random.integers(1, WINDOW, (2, LANES, 1))
        hidden: Flags = (random.random((LANES, WINDOW)) < 0.1) | ((first <= times) & (times < first + length // 2))
        hidden &= gappy[:, None] & (times > 0)
        return hidden
