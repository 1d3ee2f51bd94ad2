"""The watches and the reader, as Prometheus metrics."""

import math
import time
from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from statecast.serve.fleet import Fleet
from statecast.serve.reading import Follower

MAX_GAUGES = 5_000  # series of one watch


class Gauges(Collector):
    def __init__(self, fleet: Fleet, follower: Follower) -> None:
        self._fleet, self._follower = fleet, follower

    def collect(self) -> Iterator[Metric]:
        fleet, follower = self._fleet, self._follower
        for name, text, value in (
            ("ready", "Whether it has loaded the forecasts.", follower.is_ready),
            ("connected", "Whether it can read Kafka and the schema registry.", follower.problem is None),
            ("latest_topic_loaded", "Whether it found the topic of latest forecasts.", follower.has_latest),
            ("lag", "Offsets of the output topic that it has yet to read.", follower.lag),
            ("series", "Series that it holds.", len(fleet)),
            ("history_steps", "Steps of the past that it has room for, of each series.", fleet.history.depth),
        ):
            yield GaugeMetricFamily(f"statecast_serve_{name}", text, value)
        yield CounterMetricFamily("statecast_serve_forecasts", "Forecasts that it has taken in.", fleet.forecasts)
        passed = CounterMetricFamily("statecast_serve_passed_over", "Messages that it did not take.", labels=["reason"])
        for reason in ("not_a_forecast", "series_limit"):
            passed.add_metric([reason], fleet.passed_over[reason])
        yield passed
        if follower.is_ready:  # or a watch would show what was true a while ago
            with fleet.lock:
                families = self._watches(time.time())
            yield from families

    def _watches(self, now: float) -> list[GaugeMetricFamily]:
        def family(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"statecast_watch_{name}", text, labels=("watch", *labels))

        firing = family("firing", "Whether a watch fires for a series.", "sensor", "field")
        left = family("seconds_to_limit", "Until the forecast crosses a watch's limit, if it does.", "sensor", "field")
        covered, total = family("series", "Series that a watch covers."), family("series_firing", "Those that fire.")
        latest = self._fleet.latest
        for watching in self._fleet.watches:
            name, is_firing = watching.watch.name, watching.firing(latest, now)
            rows = np.flatnonzero(watching.states["is_covered"])
            covered.add_metric([name], len(rows))
            total.add_metric([name], int(is_firing.sum()))
            if len(rows) > MAX_GAUGES:
                rows = np.flatnonzero(is_firing)[:MAX_GAUGES]
            for row, seconds in zip(rows.tolist(), watching.seconds_left(latest, now, rows).tolist(), strict=True):
                labels = name, *self._fleet.series[row]
                firing.add_metric(labels, int(is_firing[row]))
                if not math.isnan(seconds):
                    left.add_metric(labels, round(seconds, 3))
        return [firing, left, covered, total]
