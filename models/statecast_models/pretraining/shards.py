"""Training data, computed by the code that serves. A shard follows from its number and the seed alone.

Each lane of a shard is a row of episodes. An episode is a stretch of one series. Its first part may only warm the
statistics up, as if the LSTM had restarted there. A lane has a few distances of its own.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY
from statecast_models.core.spec import USUAL_PERIODS
from statecast_models.device.batching import RESTART, STEP
from statecast_models.kinds.pretrained.cues import AHEAD, GUESSES, TOTAL, Cues
from statecast_models.kinds.pretrained.statistics import COLUMNS, Observed, Statistics
from statecast_models.kinds.pretrained.weights import KNOTS, between_knots
from statecast_models.pretraining.corpus import Corpus
from statecast_models.pretraining.simulate import simulated
from statecast_models.pretraining.stretch import Stretch, between
from statecast_models.series.grid import MAX_GAP

# A lane draws one distance from each range, which counts for so much in the loss.
_RANGES = ((1, 3), (3, 8), (8, 15), (15, 25), (25, 100), (100, KNOTS[-1] + 1))
_IMPORTANCE = np.array([1.0, 1.0, 1.0, 1.2, 0.4, 0.15])
_NEAR = 4  # of the ranges, by which an episode's usual error is judged
_MAX_WEIGHT, _MAX_TARGET = 8.0, 2000.0


class Shard(NamedTuple):
    inputs: np.ndarray  # [lanes, steps, inputs]
    ahead: np.ndarray  # [lanes, steps, distances, AHEAD]
    targets: np.ndarray  # [lanes, steps, distances] from the reading, in the series' unit of the moment
    weights: np.ndarray  # [lanes, steps, distances] that unit over the episode's usual error; zero with no target
    moves: np.ndarray  # [lanes, steps]
    knot_shares: np.ndarray  # [lanes, distances, knots]


def make_shard(corpus: Corpus, random: Generator, lanes: int, steps: int, real_share: float) -> Shard:
    distances = np.array([[int(between(random, *ends)) for ends in _RANGES] for _ in range(lanes)])
    each = (sum(TOTAL),), (len(_RANGES), AHEAD), (len(_RANGES),), (len(_RANGES),)
    inputs, ahead, targets, weights = (np.zeros((lanes, steps, *one), np.float16) for one in each)
    shard = Shard(inputs, ahead, targets, weights, np.zeros((lanes, steps), np.int32), between_knots(distances))
    for lane in range(lanes):
        done = 0
        while done < steps:
            warm_up = 0 if random.random() < 0.3 else int(between(random, 200, 5000))
            wanted = min(int(between(random, 400, 4000)), steps - done)
            draw = corpus.draw if random.random() < real_share else simulated
            stretch = _with_gaps(random, draw(random, warm_up + wanted + KNOTS[-1]))
            if episode := _episode(random, stretch, warm_up, wanted, distances[lane]):
                for column, values in zip(shard, episode, strict=False):
                    column[lane, done : done + len(values)] = values
                done += len(episode[0])
    return shard


def _with_gaps(random: Generator, stretch: Stretch) -> Stretch:
    values, n = stretch.values.copy(), len(stretch.values)
    if random.random() < 0.07:
        values[random.random(n) < between(random, 0.005, 0.5)] = np.nan
    for first in random.integers(n, size=random.integers(1, 8) * (random.random() < 0.1)):
        values[first : first + int(between(random, 2, 600))] = np.nan
    return Stretch(stretch.start, stretch.length, values)


def _episode(
    random: Generator, stretch: Stretch, warm_up: int, wanted: int, distances: Ints
) -> tuple[np.ndarray, ...] | None:
    """The first five columns of a shard, or nothing if the stretch is all but empty."""
    step = np.flatnonzero(np.isfinite(stretch.values))
    if len(step) < 50:
        return None
    restart = np.diff(step, prepend=step[0]) - 1 > MAX_GAP
    lengths = np.full(len(step), stretch.length)
    columns: list[Any] = [np.zeros_like(step), step, lengths, stretch.times[step], stretch.values[step]]
    first = max(min(warm_up, len(step) - wanted - 24), min(warm_up, len(step) // 3))
    part = slice(first, first + wanted)

    state = np.zeros(1, np.dtype(COLUMNS))
    table = {name: state[name].copy() for name, *_ in COLUMNS}
    statistics = Statistics(periods=_seasons(random, stretch.length))
    statistics.absorb(table, Observed(*(column[:first] for column in columns)), distances[:0])
    if random.random() < 0.04:  # as after a move from a trained model, whose statistics have no ring
        table["recall"], table["residuals"] = state["recall"].copy(), state["residuals"].copy()
    cues = statistics.absorb(table, Observed(*(column[part] for column in columns)), distances)

    future = np.append(stretch.values, np.full(KNOTS[-1], np.nan))[step[part, None] + distances]
    changes = future - stretch.values[step[part], None]
    known, unit = np.isfinite(changes) & (cues.unit[:, None] > 1e-30), np.maximum(cues.unit, 1e-30)[:, None]
    weights = known * np.minimum(unit / _usual_error(cues, changes), _MAX_WEIGHT) * _IMPORTANCE
    moves = np.where(restart[part], RESTART, STEP)
    moves[0] = RESTART
    return cues.inputs, cues.ahead, np.where(known, changes / unit, 0).clip(-_MAX_TARGET, _MAX_TARGET), weights, moves


def _seasons(random: Generator, length: int) -> tuple[int, ...]:
    """A few users name seasons of their own, or none."""
    if random.random() < 0.97:
        return USUAL_PERIODS
    return ((), (DAY,), (7 * DAY,), (DAY // 3, DAY), (length * int(between(random, 4, 400)),))[random.integers(5)]


def _usual_error(cues: Cues, changes: Floats) -> float:
    """That of the best single guess, so that a tenth less counts alike for an easy series and for a hard one."""
    near = changes[:, :_NEAR]
    known = np.isfinite(near)
    if not (held := np.abs(near[known]).sum()):
        return np.inf
    levels = cues.inputs[:, None, :4].repeat(_NEAR, axis=1)
    guesses = np.concatenate([cues.ahead[:, :_NEAR, :GUESSES], levels], axis=-1) * cues.unit[:, None, None]
    errors = np.abs(near[..., None] - guesses)[known].sum(axis=0)
    return float(np.clip(errors.min(), held / 6, held) / known.sum())
