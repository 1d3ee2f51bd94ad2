"""The worker's Prometheus metrics. docs/monitoring.md lists them."""

import time
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import get_args

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from statecast.config import Config
from statecast.formats.input.decoded import REASONS
from statecast.monitoring.accuracy import LiveAccuracy
from statecast.monitoring.health import Health, Stall
from statecast.monitoring.latency import Latency
from statecast.monitoring.reports import Committed, Holding
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.monitoring.stages import Stopwatch
from statecast.ordering.metrics import StageMetrics
from statecast_models.device.backends import Backend
from statecast_models.series.grid import APPLIED, OUTCOMES
from statecast_models.serving.model import Model
from statecast_models.serving.pool import Pool

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_RESTORE_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._accuracy, self._latency, self.watchlist = LiveAccuracy(registry), Latency(), Watchlist()
        registry.register(self._latency)
        registry.register(self.watchlist)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"statecast_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"statecast_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"statecast_{name}", text, labels, registry=registry, buckets=buckets)

        labels = "version", "model", "backend", "device"
        self._info = Info("statecast_worker", "The version, model, back end and device.", labels, registry=registry)
        self._entries = gauge("model_entry", "1 for each entry of the config, with its model.", "entry", "model")
        self._own_series = gauge("model_series", "Series held in memory, by model.", "model")
        self._own_forecasts = counter("model_forecasts", "Forecasts committed, by model.", "model")
        text = "Forecasts for which an input was missing, or ran out before the horizon did."
        self._short = counter("forecasts_short_of_input", text, "model", "input")
        self._readings = counter("readings", "Readings in committed input, applied or not.")
        self._skipped = counter("readings_skipped", "Readings that were not applied, by reason.", "reason")
        self._forecasts = counter("forecasts", "Forecasts committed.")
        self._filtered = counter("readings_filtered", "Values left out by the input's filters, or for being text.")
        self._empty = counter("messages_empty", "Messages that could be read, but held no value.")
        self._withheld = counter("forecasts_withheld", "Forecasts not sent, because their topic would refuse them.")
        self._dead_letters = counter("dead_letters", "Dead letters committed, by reason.", "reason")
        self._commits = counter("commits", "Transactions committed.")
        self._state_bytes = counter("state_written_bytes", "Bytes of states and markers committed.")
        self._expired = counter("series_expired", "Series forgotten after being idle.")
        self._spread = counter("series_spread", "Series begun on one partition while another held them too.")
        self._returns = counter("clock_jumps_undone", "Times that a series went back after its clock had jumped ahead.")
        self._resets = counter("series_resets", "Series restarted because a forecast was not finite.")
        self._compilations = counter("compilations", "Shapes of the step that XLA compiled.")
        self._padding = counter("inference_padding", "Steps computed only to fill a batch's shape.")
        self.stopwatch = Stopwatch(counter("stage_seconds", "Time of the worker's loop, by stage.", "stage"))
        self.aborts = counter("aborts", "Transactions that failed, or whose outcome was unknown.")
        self.rebalances = counter("rebalances", "Assignments received from the group.")
        self._restores = counter("restores", "Partitions restored from the state topic.")
        self._restored_series = counter("restored_series", "Series that those partitions held.")
        self.replayed = counter("replayed_messages", "Input messages replayed in silence.")
        self.lost = counter("lost_offsets", "Input offsets that retention removed before they were needed.")
        self.damaged_records = counter("damaged_records", "State records that could not be read in a restore.")
        self.ordering = StageMetrics(registry, self.lost, self.damaged_records)

        self._series = gauge("series", "Series held in memory.")
        self._series_limit = gauge("series_limit", "The setting limits.max_series.")
        self._state_size = gauge("state_bytes", "The size of the held series' state records.")
        self._ready = gauge("ready", "Whether /readyz answers 200.")
        self._stalled = gauge("stalled", "Whether the worker or a partition stands still, by reason.", "reason")
        self._last_commit = gauge("last_commit_timestamp_seconds", "When the last commit ended, or zero.")
        self._partitions = gauge("partitions", "Input partitions held, by phase.", "phase")
        self._lag = gauge("lag_offsets", "Offsets not yet absorbed in the live partitions, as of the last fetch.")
        self._to_restore = gauge("restore_remaining_offsets", "Offsets left in the current phase of each restore.")
        self._to_replay = gauge("replay_remaining_offsets", "Offsets left in the restores that are replaying.")
        self._unswept = gauge("checkpoint_behind_offsets", "Offsets that a crash now would leave to replay.")
        self._interval = gauge("checkpoint_interval_seconds", "The setting checkpoint.interval.")
        self._gpu_memory = gauge("gpu_memory_bytes", "GPU memory in use, or zero on a CPU.")
        age = gauge("checkpoint_age_seconds", "How long the oldest absorbed input has waited for a sweep.")
        self._behind_since: float | None = None
        age.set_function(lambda: 0 if (since := self._behind_since) is None else time.monotonic() - since)

        sizes = tuple(4**power for power in range(9))
        self._batch_size = histogram("inference_batch_size", "Steps in a call of the network, less padding.", sizes)
        self._inference = histogram("inference_seconds", "Time of a call of the network.", _SECONDS, "device")
        self.commit_seconds = histogram("commit_seconds", "Time to send and commit a transaction.", _SECONDS[3:])
        self._restore_seconds = histogram("restore_seconds", "Time to load and replay a partition.", _RESTORE_SECONDS)

        for reason in OUTCOMES[APPLIED + 1 :]:
            self._skipped.labels(reason)
        for reason in REASONS:
            self._dead_letters.labels(reason)
        for phase in ("restoring", "live"):
            self._partitions.labels(phase)
        self._names: list[str] = []  # of the models
        self._pool: Pool | None = None
        self._counted = (0, 0)  # its resets and compilations so far

    def configure(self, config: Config, models: Sequence[Model], of_entry: Sequence[Model], health: Health) -> None:
        self._series_limit.set(config.limits.max_series)
        self._interval.set(config.checkpoint.interval.total_seconds())
        self._ready.set_function(lambda: not (health.not_alive or health.not_ready))
        for reason in get_args(Stall):
            self._stalled.labels(reason).set_function(partial(health.is_stalled, reason))
        self._names = [model.fingerprint for model in models]
        for model in models:
            self._accuracy.watch(model)
            self._own_forecasts.labels(model.fingerprint)
            for name in model.inputs or ("",):  # so that a sum over them is zero, not absent
                self._short.labels(model.fingerprint, name)
        for place, model in enumerate(of_entry):
            self._entries.labels(config.entry_name(place), model.fingerprint).set(1)
        self.watchlist.choose(config.metrics, [model.spec for model in models])

    def watch(self, pool: Pool, backend: Backend) -> None:
        self._pool = pool
        for name in self._names:
            self._info.labels(version("statecast"), name, backend.name, backend.device).info({})
        self._gpu_memory.set_function(backend.gpu_memory)
        seconds = self._inference.labels(backend.device)

        def observe(steps: int, padding: int, elapsed: float) -> None:
            self._batch_size.observe(steps)
            self._padding.inc(padding)
            seconds.observe(elapsed)

        for engine in pool.engines:
            engine.observer = observe

    def committed(self, transaction: Committed) -> None:
        now = time.time()
        self._last_commit.set(now)
        self._latency.observe(np.fromiter(transaction.timestamps, np.int64), now)
        for model, made in transaction.made.items():
            self._accuracy.add(model, made.tally)
            self._own_forecasts.labels(self._names[model]).inc(made.forecasts)
            for name, count in (+made.short).items():
                self._short.labels(self._names[model], name).inc(count)
        self.watchlist.committed(transaction.watched)
        self._commits.inc()
        self._readings.inc(int(transaction.outcomes.sum()))
        self._forecasts.inc(transaction.forecasts)
        self._withheld.inc(transaction.withheld)
        self._filtered.inc(transaction.filtered)
        self._empty.inc(transaction.empty)
        self._state_bytes.inc(transaction.state_bytes)
        self._expired.inc(transaction.expired)
        self._spread.inc(transaction.spread)
        self._returns.inc(transaction.returns)
        for reason, count in zip(OUTCOMES[APPLIED + 1 :], transaction.outcomes[APPLIED + 1 :].tolist(), strict=True):
            if count:
                self._skipped.labels(reason).inc(count)
        for reason, count in transaction.dead_letters.items():
            self._dead_letters.labels(reason).inc(count)

    def restored(self, series: int, seconds: float) -> None:
        self._restores.inc()
        self._restored_series.inc(series)
        self._restore_seconds.observe(seconds)

    def holding(self, held: Holding) -> None:
        self._series.set(int(held.series.sum()))
        counts = dict.fromkeys(self._names, 0)  # two folders may have one fingerprint
        for name, count in zip(self._names, held.series.tolist(), strict=True):
            counts[name] += count
        for name, count in counts.items():
            self._own_series.labels(name).set(count)
        self._state_size.set(held.state_bytes)
        self._partitions.labels("live").set(held.live)
        self._partitions.labels("restoring").set(held.restoring)
        self._lag.set(held.lag)
        self._to_restore.set(held.to_restore)
        self._to_replay.set(held.to_replay)
        self._unswept.set(held.unswept)
        self._behind_since = held.behind_since
        if pool := self._pool:
            counted = sum(one.resets for one in pool.forecasters), sum(one.compilations for one in pool.engines)
            self._resets.inc(counted[0] - self._counted[0])
            self._compilations.inc(counted[1] - self._counted[1])
            self._counted = counted
