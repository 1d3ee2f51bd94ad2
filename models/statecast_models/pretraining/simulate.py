"""Simulated sensor series: a few signals added or multiplied, then measured as an instrument would."""

import numpy as np
from numpy.random import Generator

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY
from statecast_models.pretraining import signals
from statecast_models.pretraining.stretch import MINUTE, Stretch, any_step, between

_PARTS = {
    signals.drift: 0.4,
    signals.cycle: 0.2,
    signals.switching: 0.12,
    signals.events: 0.1,
    signals.ringing: 0.08,
    signals.trend: 0.06,
    signals.beats: 0.04,
}


def simulated(random: Generator, n: int) -> Stretch:
    length = any_step(random)
    start = int(random.integers(10_000 * DAY, 20_000 * DAY)) // length * length
    values = _signal(random, start + np.arange(n) * length)
    return Stretch(start, length, _measured(random, values) * random.choice([1, -1], p=[0.8, 0.2]))


def _signal(random: Generator, times: Ints) -> Floats:
    def part() -> Floats:
        return list(_PARTS)[random.choice(len(_PARTS), p=list(_PARTS.values()))](random, n)

    n, length = len(times), times[1] - times[0]
    daily = random.random() < (0.6 if length >= 5 * MINUTE else 0.3 if length >= MINUTE else 0.05)
    values = signals.calendar(random, times) if daily else part()
    for _ in range(random.choice(4, p=[0.2, 0.4, 0.3, 0.1])):
        size = between(random, 0.03, 1.5)
        if random.random() < 0.2:
            values = values * np.exp(min(size, 0.5) * signals.standard(part()).clip(-4, 4))
        else:
            values = values + size * (signals.drift(random, n) if random.random() < 0.4 else part())
    if random.random() < 0.06:  # from here on, the series is another
        values = np.where(np.arange(n) < random.integers(n), values, part() * between(random, 0.1, 5))
    if random.random() < 0.85:
        noise = signals.shocks(random, n) * between(random, 0.003, 1 if daily else 3)
        if random.random() < 0.4:  # noisier where it is higher
            noise *= np.sqrt((values - values.min()) / (values.mean() - values.min() + 1e-12))
        values = values + (signals.lagged(noise, between(random, 0.3, 3)) if random.random() < 0.3 else noise)
    return values


def _measured(random: Generator, values: Floats) -> Floats:
    n, chance = len(values), random.random(9)
    values = signals.standard(values)
    if chance[0] < 0.12:
        values = signals.standard(np.exp(random.uniform(0.2, 1.2) * values.clip(-5, 5)))
    if chance[1] < 0.15:
        values = np.maximum(values, np.quantile(values, random.uniform(0.02, 0.97)))
    if chance[2] < 0.05:
        values = np.minimum(values, np.quantile(values, random.uniform(0.5, 0.98)))
    if chance[3] < 0.05:  # counts
        values = random.poisson((values - values.min()) * between(random, 0.1, 100)).astype(float)
    if chance[4] < 0.03:  # a meter that only rises
        values = np.cumsum(values - values.min())
    elif chance[4] < 0.25:
        resolution = (values.std() + 1e-12) * between(random, 0.01, 1.5)
        values = np.round(values / resolution) * resolution
    if chance[5] < 0.03:  # read more often than it is updated
        values = values[np.arange(n) // (hold := random.integers(2, 13)) * hold]
    if chance[6] < 0.08:
        wild = random.random(n) < between(random, 0.0005, 0.02)
        values = values + wild * random.normal(random.normal(), 1, n) * values.std() * between(random, 1, 100)
    if chance[7] < 0.04:  # stuck, or switched off
        first = random.integers(n)
        values[first : first + int(between(random, 10, 1500))] = values[first] if chance[8] < 0.5 else values.min()
    return values
