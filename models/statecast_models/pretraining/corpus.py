"""Real series, and the many stretches that each can stand for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from statecast_models.core.clock import DAY
from statecast_models.core.errors import InputError
from statecast_models.pretraining import signals
from statecast_models.pretraining.stretch import HOUR, MINUTE, Stretch, any_step, between

_COLUMNS = ["sensor", "field", "time", "value"]
_SHORTEST, _MOST_STEPS = 200, 1 << 22
_COARSER = (5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, DAY, 7 * DAY)


class Corpus:
    """A folder with a Parquet file for each source, of the columns sensor, field, time (local) and value."""

    def __init__(self, folder: Path) -> None:
        self._sources = [series for file in sorted(folder.glob("*.parquet")) if (series := _read(file))]
        if not self._sources:
            raise InputError(f"{folder} holds no Parquet file with a series of {_SHORTEST} readings that move")
        self._sizes = [np.array([np.isfinite(one.values).sum() for one in series]) for series in self._sources]
        self._shares = np.array([sizes.sum() for sizes in self._sizes]) ** 0.5  # so that no large source dominates

    def draw(self, random: Generator, n: int) -> Stretch:
        """Up to `n` steps. The corpus is small for a long run, so most stretches are altered in some way."""
        source = random.choice(len(self._sources), p=self._shares / self._shares.sum())
        whole = self._series(random, source)
        factor = _coarsening(random, whole)
        stretch = _cut(random, whole, factor, n)
        values, chance = stretch.values, random.random(7)
        if chance[0] < 0.25:  # with another series, at the same times of the week
            other = self._series(random, source if chance[1] < 0.6 else int(random.integers(len(self._sources))))
            if stretch.length % other.length == 0:
                added = _cut(random, other, stretch.length // other.length, len(values), like=stretch).values
                if len(added) == len(values) and np.isfinite(added + values).mean() > 0.5:
                    values = _scaled(values) + _scaled(added) * between(random, 0.2, 2)
        if chance[2] < 0.15:
            made = signals.drift if chance[3] < 0.5 else signals.shocks
            values = _scaled(values) + made(random, len(values)) * between(random, 0.02, 0.7)
        stretch = replace(stretch, values=values * random.choice([1, -1], p=[0.85, 0.15]))
        if chance[4] < 0.12:  # at another step, where its day is a cycle of its own
            return replace(stretch, length=any_step(random))
        if chance[5] < 0.35:  # in another time zone
            return replace(stretch, start=stretch.start + int(random.integers(-12, 13)) * HOUR)
        return stretch

    def _series(self, random: Generator, source: int) -> Stretch:
        shares = self._sizes[source] ** 0.5
        return self._sources[source][random.choice(len(shares), p=shares / shares.sum())]


def _read(file: Path) -> list[Stretch]:
    try:
        table = pd.read_parquet(file, columns=_COLUMNS).dropna()
    except (ValueError, OSError):
        raise InputError(f"{file} is not a Parquet file with the columns {', '.join(_COLUMNS)}") from None
    found = []
    for _, series in table.groupby(["sensor", "field"], observed=True):
        time, first = np.unique(series["time"].to_numpy("datetime64[us]").astype(np.int64), return_index=True)
        if len(time) >= _SHORTEST and series["value"].nunique() > 1:
            length = int(np.median(np.diff(time)))
            step = (time - time[0] + length // 2) // length
            values = np.full(min(step[-1] + 1, _MOST_STEPS), np.nan)
            values[step[step < _MOST_STEPS]] = series["value"].to_numpy(float)[first][step < _MOST_STEPS]
            found.append(Stretch(int(time[0]), length, values))
    return found


def _coarsening(random: Generator, series: Stretch) -> int:
    factors = [2, 3, *(step // series.length for step in _COARSER if step > series.length)]
    factors = [factor for factor in factors if len(series.values) >= 500 * factor]
    return int(random.choice(factors)) if factors and random.random() < 0.45 else 1


def _cut(random: Generator, series: Stretch, factor: int, n: int, like: Stretch | None = None) -> Stretch:
    """At `factor` times the step: each step's mean, or its first reading."""
    n = min(n, len(series.values) // factor)
    first = int(random.integers(len(series.values) - n * factor + 1))
    if like:
        first -= (series.start + first * series.length - like.start) % (7 * DAY) // series.length
        first += (first < 0) * (7 * DAY // series.length)
        n = max(min(n, (len(series.values) - first) // factor), 0)
    blocks = series.values[first : first + n * factor].reshape(n, factor)
    values = blocks[:, 0]
    if factor > 1 and random.random() < 0.7:
        with np.errstate(invalid="ignore"):
            values = np.nansum(blocks, axis=1) / np.isfinite(blocks).sum(axis=1)
    return Stretch(series.start + first * series.length, series.length * factor, values)


def _scaled(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    return values / (known.std() + 1e-12) if len(known) else values
