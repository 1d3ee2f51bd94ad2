"""The counters that tell how good the published forecasts are. Their ratios are left to PromQL, so workers add up."""

from prometheus_client import CollectorRegistry, Counter, Gauge

from statecast_models.core.arrays import Floats
from statecast_models.series import anomaly
from statecast_models.serving.model import Model

_COUNTERS = {
    anomaly.SCORED: ("scored_readings", "Readings that had a warm forecast from the step before."),
    anomaly.ERROR: ("absolute_error", "Sum of their distances from that forecast, in the readings' own units."),
    anomaly.SCALED_ERROR: ("scaled_error", "The same, each over its series' usual change."),
    anomaly.LAST_VALUE_ERROR: ("last_value_scaled_error", "The same, had the last reading been the forecast."),
    anomaly.BAND_READINGS: ("band_readings", "Scored readings whose forecast had a band."),
    anomaly.BAND_HITS: ("band_hits", "Scored readings that lay within the band."),
    anomaly.FALLBACK: ("fallback", "Sum over scored readings of the share that forecasts take from the last value."),
    anomaly.ANOMALIES: ("anomalies", f"Readings with an anomaly score of {anomaly.THRESHOLD:g} or more."),
}


class LiveAccuracy:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._families = {
            place: Counter(f"statecast_{name}", text, ["model"], registry=registry)
            for place, (name, text) in _COUNTERS.items()
        }
        text = "The share of readings that the band should hold."
        self._target = Gauge("statecast_band_target_ratio", text, ["model"], registry=registry)
        self._counters: list[dict[int, Counter]] = []  # by model

    def watch(self, model: Model) -> None:
        self._counters.append({place: family.labels(model.fingerprint) for place, family in self._families.items()})
        levels = model.spec.levels
        self._target.labels(model.fingerprint).set(round(levels[-1] - levels[0], 12))

    def add(self, model: int, tally: Floats) -> None:
        for place, counter in self._counters[model].items():
            counter.inc(float(tally[place]))
