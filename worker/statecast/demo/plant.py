"""A simulated plant that works two shifts on weekdays and a short one on Saturdays, and the weather around it."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.readings import Readings, Series

STEP = timedelta(hours=1)
PAST_STEPS = 4 * 7 * 24  # that a worker is sent first, so that it knows the plant's week
_PERSISTENCE = 0.7  # of the noise, from one hour to the next
_SPELL_HOURS = (41.3, 67.9, 131.7)
_KNOCK_HOURS = 83  # no season of the model, so each knock is an anomaly


class _Gauge(NamedTuple):
    series: Series
    idle: float
    at_full_load: float  # added to `idle`
    in_the_sun: float  # added in the afternoon, and taken off before dawn
    lag: float  # hours behind the load
    noise: float
    knock: float = 0  # added for an hour, every few days
    per_degree: float = 0  # added for each that the weather is warmer than usual


SILENT = Series("well-2", "level")  # its readings are not sent after the past
WEATHER = Series("weather", "temp")  # known ahead, and not forecast
CHILLER = Series("chiller", "kw")  # takes the weather as an input
WATCHES = (
    {"name": "running-low", "sensors": "tank-*", "fields": ["level"], "below": 55, "within": "8h", "quantile": 0.1},
    {"name": "overheating", "sensors": "boiler-*", "fields": ["temp"], "above": 95},
    {"name": "silent", "sensors": "*", "silent_for": "3h"},
)

_GAUGES = (
    _Gauge(Series("main-meter", "kw"), 180, 540, 25, 0, 14),
    _Gauge(Series("boiler-1", "temp"), 71, 16, 0, -1.5, 0.6),
    _Gauge(Series("boiler-1", "bar"), 4.2, 2.1, 0, -0.5, 0.09),
    _Gauge(Series("pump-7", "flow"), 12, 46, 2, 0.5, 1.8),
    _Gauge(Series("pump-7", "vibration"), 0.9, 2.3, 0, 0.5, 0.15, knock=1.6),
    _Gauge(Series("tank-3", "level"), 86, -38, 0, 4, 1.4),
    _Gauge(CHILLER, 52, 18, 11, 2, 1.2, per_degree=2),
    _Gauge(Series("roof", "temp"), 17, 0, 5.5, 0, 0.6),
    _Gauge(SILENT, 31, -2.5, 0, 6, 0.2),
)
_LOAD_BY_WEEKDAY = np.array([0.95, 1, 1, 1, 0.9, 0.45, 0.1])


class Plant:
    series = tuple(gauge.series for gauge in _GAUGES)

    def __init__(self, first_step: int, seed: int = 0) -> None:
        """`first_step` counts hours from the epoch."""
        self._step = first_step
        self._random = np.random.default_rng(seed)
        self._drift = np.zeros(len(_GAUGES))

    def advance(self, steps: int) -> Readings:
        """The next `steps` readings of every series, in time order."""
        hours = self._step + np.arange(steps)
        self._step += steps
        noise = self._random.normal(0, np.sqrt(1 - _PERSISTENCE**2), (steps, len(_GAUGES)))
        for row in noise:
            row += _PERSISTENCE * self._drift
            self._drift = row
        values = np.stack([_expected(gauge, hours) for gauge in _GAUGES], axis=1)
        values += noise * [gauge.noise for gauge in _GAUGES]
        index, time = np.tile(np.arange(len(_GAUGES)), steps), hours.repeat(len(_GAUGES)) * (STEP // MICROSECOND)
        return Readings(self.series, index, time, values.round(2).ravel())


def weather(first_step: int, steps: int) -> Readings:
    """The temperature at those hours, which a weather service gives before they come."""
    hours = first_step + np.arange(steps)
    degrees = 17 + 5.5 * _sun(hours) + _warm_spell(hours)
    return Readings([WEATHER], np.zeros(steps, np.int64), hours * (STEP // MICROSECOND), degrees.round(1))


def _sun(hours: Ints) -> Floats:
    return np.cos(2 * np.pi * (hours % 24 - 15) / 24)


def _warm_spell(hours: Ints) -> Floats:
    """Degrees above the usual. It follows no calendar, so a series' own past does not foretell it."""
    spell: Floats = 2.2 * np.sin(2 * np.pi * hours[:, None] / _SPELL_HOURS).sum(axis=1)
    return spell


def _expected(gauge: _Gauge, hours: Ints) -> Floats:
    day, hour = np.divmod(hours - float(gauge.lag), 24)
    shifts = (np.tanh((hour - 6.5) / 2) - np.tanh((hour - 19.5) / 2)) / 2
    load = shifts * _LOAD_BY_WEEKDAY[(day.astype(np.int64) + 3) % 7]  # the epoch was a Thursday
    expected: Floats = gauge.idle + gauge.at_full_load * load + gauge.in_the_sun * _sun(hours)
    expected += gauge.per_degree * _warm_spell(hours)
    expected[hours % _KNOCK_HOURS == 0] += gauge.knock
    return expected
