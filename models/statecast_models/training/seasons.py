"""Which seasons the network is shown. One that it cannot learn from only helps it to memorise the training range."""

import numpy as np

from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.spec import Grid
from statecast_models.series.history import History

_REPEATS = 2  # of a season, that the training range must span
_MIN_AGREEMENT = 0.1
_SAMPLE = 200_000


def learnable_seasons(grid: Grid, horizon: int, history: History, training: Flags) -> int:
    """How many of the grid's seasons, shortest first: up to the longest that the training range shows."""
    counts, steps = history.count(training), history.placed.step
    first = history.starts[:-1][counts > 0]
    spans = steps[first + counts[counts > 0] - 1] - steps[first] + 1
    typical = np.quantile(spans, 0.5, weights=counts[counts > 0], method="inverted_cdf")
    periods = [round(season / grid.step) for season in grid.seasons]
    for count, period in reversed(list(enumerate(periods, 1))):
        reach = max(min(horizon, periods[0] // 4), 1)
        if typical >= _REPEATS * period and _agreement(history, training, period, reach) >= _MIN_AGREEMENT:
            return count
    return 0


def _agreement(history: History, training: Flags, period: int, reach: int) -> float:
    """How far a change over `reach` steps goes the way it went a period before: -1 to 1, for the best series."""
    placed = history.placed
    chosen = np.flatnonzero(training)
    row, step, value = placed.row[chosen], placed.step[chosen], placed.value[chosen]
    # Steps with long gaps closed up, which rise through all series, so that one search serves them all.
    jumps = np.where(np.diff(row, prepend=-1) == 0, np.diff(step, prepend=0), 0)
    place = np.cumsum(np.where((jumps > 0) & (jumps <= 2 * period), jumps, 2 * period))
    now = np.unique(np.random.default_rng(0).integers(len(place), size=_SAMPLE))

    def back(steps: int) -> Ints:
        at = np.searchsorted(place, place[now] - steps)
        return np.where(place[at] == place[now] - steps, at, -1)

    before, then, before_then = back(reach), back(period), back(period + reach)
    votes = np.sign(value[now] - value[before]) * np.sign(value[then] - value[before_then])
    votes[(before < 0) | (then < 0) | (before_then < 0)] = 0
    # A few extra abstentions keep a series with a handful of votes from deciding.
    return float(np.max(np.bincount(row[now], votes) / (np.bincount(row[now], np.abs(votes)) + 10)))
