"""Series that depend on what is known ahead."""

from dataclasses import dataclass

import numpy as np

from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.offline import OfflineRun

HOUR = 3_600_000_000
MONDAY = 19_730 * 24 * HOUR  # 8 January 2024


def wandering(random, count, span=30):
    """Smooth noise with a deviation of about 1."""
    return np.convolve(random.normal(size=count + 199), np.exp(-np.arange(200) / span), "valid") * np.sqrt(2 / span)


def building(count=1500, seed=0):
    """Hourly: the temperature, and a load that rises on either side of 18 degrees."""
    random, day = np.random.default_rng(seed), np.sin(np.arange(count) * np.pi / 12)
    temp = 17 + 3 * day + 5 * wandering(random, count, 15)
    return temp, 100 + 20 * day + 4 * np.abs(temp - 18) + random.normal(0, 1, count)


def readings_of(step=HOUR, start=MONDAY, **fields):
    """Of the sensor `site`. A field is its values at each step, with NaN for none, or its times and values."""
    parts = [one if isinstance(one, tuple) else (start + step * np.arange(len(one)), one) for one in fields.values()]
    index = np.repeat(np.arange(len(parts)), [len(time) for time, _ in parts])
    time, value = (np.concatenate(column) for column in zip(*parts, strict=True))
    readings = Readings([Series("site", name) for name in fields], index, time, value.astype(float))
    return readings[np.argsort(time, kind="stable")][~np.isnan(value[np.argsort(time, kind="stable")].astype(float))]


@dataclass
class Made:
    values: np.ndarray  # [origins, levels, horizon]
    effects: np.ndarray  # [origins, names, horizon]
    known: np.ndarray  # [origins, names]

    def error(self, truth, since):
        windows = np.lib.stride_tricks.sliding_window_view(truth[1:], self.values.shape[2])
        return np.abs(self.values[: len(windows), 1] - windows[: len(self.values)])[since:].mean()


def forecast(model, readings):
    made = [forecasts for _, forecasts in OfflineRun(model, open_backend(), readings)]
    effects = [one.effects for one in made if one.effects]
    parts = [one.values for one in made], [one.values for one in effects], [one.known for one in effects]
    return Made(*(np.concatenate(part) if part else None for part in parts))
