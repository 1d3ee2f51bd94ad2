"""The parts that simulated series are made of. Each function draws one, of about unit size."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY
from statecast_models.pretraining.stretch import between


def standard(values: Floats) -> Floats:
    scaled: Floats = (values - values.mean()) / (values.std() + 1e-12)
    return scaled


def lagged(values: Floats, steps: float) -> Floats:
    """As a slow sensor or a thermal mass follows its input."""
    keep = np.exp(-1 / steps)
    followed: Floats = lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]
    return followed


def wander(random: Generator, n: int, steps: float) -> Floats:
    """Noise that forgets in about so many steps, with a variance of one."""
    keep, kicks = np.exp(-1 / steps), random.standard_normal(n)
    kicks[1:] *= np.sqrt(1 - keep**2)
    values: Floats = lfilter([1], [1, -keep], kicks)
    return values


def shocks(random: Generator, n: int) -> Floats:
    """White noise, at times with heavy or lopsided tails, or in calm and rough spells."""
    values = random.standard_t(between(random, 2.2, 10), n) if random.random() < 0.4 else random.standard_normal(n)
    if random.random() < 0.15:
        values = standard(np.exp(random.uniform(0.3, 1.2) * random.standard_normal(n)))
    if random.random() < 0.4:
        values *= np.exp(random.uniform(0.1, 0.8) * wander(random, n, between(random, 5, 500)))
    return values


def drift(random: Generator, n: int) -> Floats:
    """Anything from noise to a random walk, rough or smooth."""
    values = standard(lagged(np.append(0, shocks(random, n + 200)), between(random, 1, 3000))[-n:])
    for _ in range(random.choice(3, p=[0.5, 0.35, 0.15])):
        values = lagged(values, between(random, 0.5, 40))
    return standard(values)


def ringing(random: Generator, n: int) -> Floats:
    """A resonance that noise keeps going, as in a badly tuned control loop."""
    period = between(random, 2.5, 200)
    keep = np.exp(-1 / (period * between(random, 0.3, 10)))
    return standard(lfilter([1], [1, -2 * keep * np.cos(2 * np.pi / period), keep**2], shocks(random, n + 300))[-n:])


def shape(random: Generator, turn: Floats) -> Floats:
    """One cycle's course, at the phases `turn` from 0 to 1."""
    grid, kind = np.linspace(0, 1, 721), random.integers(6)
    if kind == 0:
        waves = np.arange(1, random.integers(2, 10))[:, None]
        sizes = random.standard_normal(waves.shape) / waves ** random.uniform(0.7, 2.5)
        course = (sizes * np.sin(2 * np.pi * (waves * grid + random.random(waves.shape)))).sum(0)
    elif kind == 1:  # rush hours
        peaks = random.random((random.integers(1, 5), 1))
        widths, away = random.uniform(0.015, 0.15, peaks.shape), (grid - peaks + 0.5) % 1 - 0.5
        course = (random.uniform(0.3, 1, peaks.shape) * np.exp(-((away / widths) ** 2))).sum(0)
    elif kind == 2:  # filling and emptying
        course = np.interp(grid, [0, random.choice([random.uniform(0.05, 0.95), 0.999, 0.001, 0.5]), 1], [0, 1, 0])
    elif kind == 3:  # on and off, through a lag
        course = lagged(np.tile(grid[1:] < random.uniform(0.05, 0.8), 4).astype(float), between(random, 0.1, 300))[
            -721:
        ]
    elif kind == 4:  # the stages of a batch
        edges = np.sort(random.random(random.integers(2, 9)))
        heights = random.standard_normal(len(edges))
        ramps = np.interp(grid, edges, heights, period=1)
        course = ramps if random.random() < 0.5 else heights[np.searchsorted(edges, grid) - 1]
    else:  # daylight
        course = np.maximum(np.sin(2 * np.pi * grid) + random.uniform(-0.4, 0.5), 0) ** random.uniform(1, 2)
    values: Floats = np.interp((turn + random.random()) % 1, grid, (course - course.min()) / (course.std() + 1e-12))
    return values


def cycle(random: Generator, n: int) -> Floats:
    """A machine's, which follows no calendar: exact, or with a pace and a size that wander."""
    period = between(random, 3, 450)
    pace = np.ones(n) / (round(period) if random.random() < 0.4 else period)
    if random.random() < 0.55:
        pace *= np.exp(between(random, 0.005, 0.3) * wander(random, n, period * between(random, 0.3, 20)))
    values = shape(random, np.cumsum(pace))
    if random.random() < 0.4:
        values *= np.exp(between(random, 0.03, 0.5) * wander(random, n, period * between(random, 0.5, 20)))
    return values


def beats(random: Generator, n: int) -> Floats:
    """Waves of nearly one period, or of its multiples, as tides are."""
    count, base = random.integers(2, 6), between(random, 6, 150)
    periods = base * random.choice([0.5, 1, 1, 2], (count, 1)) * random.uniform(0.9, 1.1, (count, 1))
    waves = np.sin(2 * np.pi * (np.arange(n) / periods + random.random((count, 1))))
    return standard((waves * random.exponential(1, (count, 1))).sum(0))


def calendar(random: Generator, times: Ints) -> Floats:
    """A daily course, often with other weekends, holidays, and days that differ in size and timing."""
    day, length = times // DAY - times[0] // DAY, times[1] - times[0]
    if length >= DAY:
        week = random.standard_normal(7) * 0.3 + (np.arange(7) >= 5) * random.normal(-1, 1)
        year = shape(random, times / (365.25 * DAY)) * between(random, 0.1, 3)
        return np.asarray(year + week[(times // DAY + 3) % 7] * random.integers(2))
    days, n, steps = day[-1] + 1, len(times), DAY / length
    turn = times % DAY / DAY + random.integers(2) * between(random, 0.001, 0.03) * wander(random, n, steps / 2)
    values = shape(random, turn)
    if random.random() < 0.65:
        weekday = (times[0] // DAY + np.arange(days) + 3 + random.choice(7, p=[0.88, *[0.02] * 6])) % 7
        free = (weekday >= random.choice([5, 5, 5, 6])) | (random.random(days) < 0.02)
        other = values * random.uniform(0, 1) + shape(random, turn) * random.uniform(0, 0.5) * random.integers(2)
        sizes = 1 + random.normal(0, between(random, 0.01, 0.3), 7)
        values = np.where(free[day], other, values) * sizes[weekday][day]
        if random.random() < 0.3:  # something that happens once a week
            values += shape(random, times / (7 * DAY)) * between(random, 0.05, 0.7)
    values *= np.exp(between(random, 0.01, 0.5) * wander(random, days, between(random, 0.3, 20)))[day]
    if random.random() < 0.25:  # clouds, or congestion
        values *= 1 / (1 + np.exp(random.uniform(1, 3) * wander(random, n, steps * between(random, 0.02, 1)) - 1.5))
    return values


def switching(random: Generator, n: int) -> Floats:
    """Set points, or a machine's few states, held for a while each."""
    count, hold = random.choice([2, 2, 3, 5, 50]), between(random, 5, 800)
    state = np.arange(int(3 * n / hold) + 8) % count
    holds = random.gamma(regular := between(random, 0.5, 30), hold / regular, len(state))
    holds *= np.exp(random.normal(0, 0.7, count))[state]
    values = random.standard_normal(count)[state][np.searchsorted(np.cumsum(holds), np.arange(n)) % len(state)]
    for _ in range(random.integers(3)):
        values = lagged(values, between(random, 0.3, 30))
    return standard(values)


def events(random: Generator, n: int) -> Floats:
    """Rare bursts that die away, as rain does in a river."""
    rate = between(random, 0.001, 0.1) * np.exp(random.uniform(0, 2) * wander(random, n, between(random, 3, 100)))
    values: Floats = (random.random(n) < rate) * random.lognormal(0, random.uniform(0.05, 1.2), n)
    for _ in range(random.integers(3)):
        values = lagged(values, between(random, 0.3, 80))
    return values / float(values.std() + 1e-12)


def trend(random: Generator, n: int) -> Floats:
    """Straight lines with a few corners."""
    corners = np.sort(random.integers(n, size=random.choice([0, 0, 1, 3, 10])))
    return standard(np.cumsum(random.normal(0.5, 1, len(corners) + 1)[np.searchsorted(corners, np.arange(n))]))
