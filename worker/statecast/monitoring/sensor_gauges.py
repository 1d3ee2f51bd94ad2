"""The latest committed forecasts of a few chosen sensors, as gauges."""

import fnmatch
import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from statecast.config import MetricsConfig
from statecast.formats.output.decimals import rounded
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import SECOND
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.core.spec import Outlook


@dataclass(frozen=True)
class Latest:
    row: int
    series: Series
    origin: int
    warm: bool
    anomaly: float
    values: Floats  # [levels, horizon]
    median: int  # among the levels


class Watchlist(Collector):
    """Chooses nothing until `choose`. Beyond the cap, rows wait in the order that they came for a place."""

    def __init__(self) -> None:
        self._names: re.Pattern[str] | None = None
        self._specs: Sequence[Outlook] = ()  # by model
        self._room = self._omitted = 0  # series
        self._shown: dict[int, list[Series]] = {}  # what each row is published as
        self._waiting: dict[int, list[Series]] = {}
        self._latest: dict[tuple[int, Series], Latest] = {}
        self._lock = threading.Lock()  # a commit may end while the loop removes one of its rows

    def choose(self, config: MetricsConfig, specs: Sequence[Outlook]) -> None:
        # Only `*` is special, because `?` and `[` occur in sensors' names.
        patterns = [fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", name)) for name in config.sensors]
        self._names = re.compile("|".join(patterns)) if patterns else None
        self._specs, self._room = specs, config.max_series

    def enter(self, model: int, rows: Ints, series: Sequence[Series]) -> None:
        if self._names:
            outputs = self._specs[model].wiring.outputs
            for row, one in zip(rows.tolist(), series, strict=True):
                if self._names.match(one.sensor):
                    self._waiting[row] = outputs(one)
                    self._omitted += len(self._waiting[row])
            self._admit()

    def remove(self, rows: Ints) -> None:
        if self._names:
            for row in rows.tolist():
                self._omitted -= len(self._waiting.pop(row, ()))
                with self._lock:
                    shown = self._shown.pop(row, ())
                for series in shown:
                    self._latest.pop((row, series), None)
                    self._room += 1
            self._admit()

    def pick(self, model: int, forecasts: Forecasts) -> list[Latest]:
        """The last of each shown series, to hand to `committed` once they are."""
        if not self._shown:
            return []
        backwards = np.flatnonzero(np.isin(forecasts.row, list(self._shown)))[::-1]
        rows, targets = forecasts.row, np.broadcast_to(forecasts.target, len(forecasts))
        spec = self._specs[model]
        last = backwards[
            np.unique(rows[backwards] * spec.wiring.target_count + targets[backwards], return_index=True)[1]
        ]
        columns = (
            column[last].tolist() for column in (rows, targets, forecasts.origin, forecasts.warm, forecasts.anomaly)
        )
        values = rounded(forecasts.values[last], forecasts.scale[last])
        return [
            Latest(row, self._shown[row][target], origin, warm, anomaly, own, spec.median)
            for row, target, origin, warm, anomaly, own in zip(*columns, values, strict=True)
        ]

    def committed(self, picked: list[Latest]) -> None:
        with self._lock:
            for one in picked:
                if one.series in self._shown.get(one.row, ()):
                    self._latest[one.row, one.series] = one

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def family(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"statecast_sensor_{name}", text, labels=(*Series._fields, *labels))

        following = family("forecast_next", "A chosen sensor's forecast for the next step.", "band")
        lowest = family("forecast_lowest", "The lowest value of a chosen sensor's forecast.", "band")
        highest = family("forecast_highest", "The highest value of a chosen sensor's forecast.", "band")
        anomaly = family("anomaly", "The anomaly score of a chosen sensor's reading at the origin.")
        warm = family("warm", "Whether a chosen sensor's forecast is warm.")
        origin = family("origin_timestamp_seconds", "The step that a chosen sensor's forecast was made at.")
        # A copy, because the worker's thread goes on. Two partitions may hold one series, and the later forecast wins.
        by_age = sorted(self._latest.copy().values(), key=lambda one: one.origin)
        for series, one in {one.series: one for one in by_age}.items():
            edges = {"low": 0, "high": len(one.values) - 1}
            for band, level in [("median", one.median), *(edge for edge in edges.items() if edge[1] != one.median)]:
                values = one.values[level]
                for gauge, value in ((following, values[0]), (lowest, values.min()), (highest, values.max())):
                    gauge.add_metric((*series, band), float(value))
            if not math.isnan(one.anomaly):
                anomaly.add_metric(series, round(one.anomaly, 2))
            warm.add_metric(series, one.warm)
            origin.add_metric(series, one.origin / SECOND)
        yield from (following, lowest, highest, anomaly, warm, origin)
        text = "Series of chosen sensors that have no gauges, because of metrics.max_series."
        yield GaugeMetricFamily("statecast_sensor_series_omitted", text, self._omitted)

    def _admit(self) -> None:
        for row, outputs in list(islice(self._waiting.items(), self._room)):
            if len(outputs) <= self._room:
                self._shown[row] = self._waiting.pop(row)
                self._room, self._omitted = self._room - len(outputs), self._omitted - len(outputs)
