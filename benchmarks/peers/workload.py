"""The model and the readings that every pipeline gets, and the forecasts that must come of them."""

from collections.abc import Iterator

import numpy as np

from statecast.formats.output.json import JsonEncoder, series_prefix
from statecast_models.core.arrays import Floats
from statecast_models.core.clock import format_time
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.model import Model
from statecast_models.serving.offline import OfflineRun

SAMPLED = 8  # the first sensors, whose forecasts are compared with the forecaster's own
_START = 1_772_323_200_000_000  # 2026-03-01T00:00:00Z
_STEP = 3_600_000_000


class Workload:
    """A round is one reading of each sensor, in order, an hour after the last."""

    def __init__(self, model: Model, series: int) -> None:
        self.model, self.series = model, series
        self.keys = [b"sensor-%d" % number for number in range(series)]
        self.state_size = sum(layout.itemsize for layout in model.kind.layouts)
        random = np.random.default_rng(1)
        self._level, self._swing, self._phase = random.uniform((20, 1, 0), (50, 5, 1), (series, 3)).T

    def messages(self, rounds: range) -> Iterator[list[bytes]]:
        for number in rounds:
            template = b'{"sensor":"%%b","time":"%b","value":%%.2f}' % format_time(self._time(number)).encode()
            yield list(map(template.__mod__, zip(self.keys, self._values(number).tolist(), strict=True)))

    def expected(self, rounds: int) -> dict[bytes, list[bytes]]:
        """The messages for the sampled sensors, computed without Kafka."""
        keys = self.keys[:SAMPLED]
        series = [Series(key.decode(), "value") for key in keys]
        times = np.repeat([self._time(number) for number in range(rounds)], len(keys))
        values = np.concatenate([self._values(number)[: len(keys)] for number in range(rounds)])
        readings = Readings(series, np.tile(np.arange(len(keys)), rounds), times, values)
        encoder = JsonEncoder(self.model)
        messages: dict[bytes, list[bytes]] = {key: [] for key in keys}
        for indices, forecasts in OfflineRun(self.model, open_backend("cpu"), readings):
            encoded = encoder.encode([series_prefix(series[index]) for index in indices], forecasts)
            for index, message in zip(indices, encoded, strict=True):
                messages[keys[index]].append(message)
        return messages

    def _time(self, number: int) -> int:
        return _START + number * _STEP

    def _values(self, number: int) -> Floats:
        noise = np.random.default_rng([2, number]).normal(0, 0.3, self.series)
        values: Floats = self._level + self._swing * (np.sin(2 * np.pi * (number / 24 + self._phase)) + noise)
        return values.round(2)
