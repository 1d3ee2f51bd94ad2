"""The histogram of end-to-end latency. It takes a whole commit at once, where the library's takes one value a call."""

from collections.abc import Iterator

import numpy as np
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from statecast_models.core.arrays import Ints

_EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, np.inf)


class Latency(Collector):
    def __init__(self) -> None:
        self._totals = np.zeros(len(_EDGES), np.int64), 0.0  # replaced whole, because another thread scrapes

    def observe(self, timestamps: Ints, now: float) -> None:
        """`timestamps` are in milliseconds, and below zero where a record has none. A future one counts as now."""
        seconds = np.sort((now - timestamps[timestamps >= 0] / 1000).clip(min=0))
        counts, total = self._totals
        self._totals = counts + np.searchsorted(seconds, _EDGES, side="right"), total + float(seconds.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, _EDGES), counts.tolist(), strict=True))
        text = "Time from an input message's timestamp to the end of its commit."
        yield HistogramMetricFamily("statecast_latency_seconds", text, buckets, total)
