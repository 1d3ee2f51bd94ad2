"""What the stage tells Prometheus and the log."""

import logging
import time
from collections import Counter

import prometheus_client
from prometheus_client import CollectorRegistry, Gauge

from statecast.ordering.layout import FATES, MAX_DAYS_AHEAD

logger = logging.getLogger(__name__)

_QUIET_SECONDS, _SHOWN = 30.0, 10
_WORDING = {
    "late": "came later than input.lateness allows, and have no forecast of their own",
    "crowded": "found the ordering stage's buffer full, so a wait was cut short or an input's value was not kept",
    "too_far_ahead": f"are inputs for over {MAX_DAYS_AHEAD} days ahead, and were not kept (check their time's unit)",
}


class StageMetrics:
    def __init__(
        self, registry: CollectorRegistry, lost: prometheus_client.Counter, damaged: prometheus_client.Counter
    ) -> None:
        self.lost, self.damaged = lost, damaged  # which the worker counts too

        def counter(name: str, text: str, *labels: str) -> prometheus_client.Counter:
            return prometheus_client.Counter(f"statecast_ordering_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"statecast_ordering_{name}", text, registry=registry)

        self._readings = counter("readings", "Readings that the ordering stage took, without inputs.")
        self._inputs = counter("inputs", "Values of inputs that it took.")
        self._held = counter("held_steps", "Steps for which it repeated a value that still stood.")
        self._faults = counter("faults", "Readings that it could not put in order or keep, by reason.", "reason")
        self.active = gauge("active", "Whether this worker runs the ordering stage.")
        self.waiting = gauge("waiting_readings", "Readings that wait in it.")
        self.lag = gauge("lag_offsets", "Offsets of the source topics that it has yet to take.")
        self._untold: dict[str, Counter[str]] = {fate: Counter() for fate in FATES[1:]}
        self._quiet_until = dict.fromkeys(self._untold, 0.0)
        for fate in self._untold:
            self._faults.labels(fate)

    def committed(self, readings: int, inputs: int, held: int, fates: Counter[tuple[str, str]]) -> None:
        """`fates` counts by fate and sensor."""
        self._readings.inc(readings)
        self._inputs.inc(inputs)
        self._held.inc(held)
        for (fate, sensor), count in fates.items():
            self._faults.labels(fate).inc(count)
            self._untold[fate][sensor] += count
        self.tell()

    def tell(self, *, at_once: bool = False) -> None:
        """Logs the faults since they were last logged, by sensor."""
        for fate, sensors in self._untold.items():
            if sensors and (at_once or time.monotonic() >= self._quiet_until[fate]):
                worst = ", ".join(f"{count:,} of {sensor!r:.200}" for sensor, count in sensors.most_common(_SHOWN))
                others = f", and some of {len(sensors) - _SHOWN:,} other sensors" * (len(sensors) > _SHOWN)
                logger.warning("%s readings %s: %s%s", f"{sensors.total():,}", _WORDING[fate], worst, others)
                sensors.clear()
                self._quiet_until[fate] = time.monotonic() + _QUIET_SECONDS
