"""The measurements. Each fails unless the pipeline committed exactly one output for every reading."""

import time
from dataclasses import dataclass

import numpy as np

from benchmarks.peers.trial import Trial
from statecast.memory import without_collections
from statecast_models.core.errors import StatecastError

STATE_SERIES, STATE_RATE = 1_000, 10  # readings a second of each
_LEAD_SECONDS = 1.0  # of paced readings before the latency window


@dataclass(frozen=True)
class Speed:
    readings_per_second: float
    cpu_per_reading: float  # seconds
    memory: int  # resident bytes, with every series warm
    readings: int  # in the window


@dataclass(frozen=True)
class Latency:
    p50: float
    p99: float
    readings_per_second: float  # as the feed achieved it
    p99_in_sweep: float | None  # of the readings that left while a worker was writing states


@dataclass(frozen=True)
class StateWrites:
    written: float  # bytes
    every_commit: float  # had each changed state been written at each commit


def speed(trial: Trial, expected: dict[bytes, list[bytes]]) -> Speed:
    """On a backlog written beforehand and audited afterwards, so the pipeline shares the machine with Kafka alone."""
    pipeline, series = trial.pipeline, trial.workload.series
    trial.feed.backlog(pipeline.warm_rounds + pipeline.rounds)
    trial.start()
    # Partitions are read in turns of a megabyte or so, which lets one trail. The margin is for that one.
    first = trial.await_commit(pipeline.warm_rounds * series + min(40_000, pipeline.rounds * series // 4))
    last = trial.await_commit(trial.feed.readings)
    memory = trial.memory()
    if not (readings := last.readings - first.readings):
        raise StatecastError(f"{pipeline.label} took the whole backlog in one commit: raise --series")

    trial.audit.begin()
    trial.await_output()
    trial.audit.arrival_times(trial.feed.rounds)
    if pipeline.forecasts:
        trial.audit.check_forecasts(expected)
    return Speed(readings / (last.time - first.time), (last.cpu - first.cpu) / readings, memory, readings)


def latency(trial: Trial, rate: float, seconds: float) -> Latency:
    """From handing a reading to the producer until a consumer of committed messages has its output. After `speed`."""
    is_worker, to_monotonic = trial.pipeline.is_worker, time.monotonic() - time.time()
    if is_worker:
        trial.begin_watching_states()
    with without_collections():  # each would stop the consumer here for a quarter of a second
        left = trial.feed.paced(rate, _LEAD_SECONDS + seconds, trial.audit.poll)
        trial.await_output()
    delays = trial.audit.arrival_times(trial.feed.rounds)[-len(left) :] - left
    counted, in_sweep = left >= left[0] + _LEAD_SECONDS, None
    if is_worker:
        written = np.sort(trial.state_times()) + to_monotonic
        if np.count_nonzero(written <= left[-1]) < trial.workload.series:
            raise StatecastError(f"{trial.pipeline.label} did not sweep all its series in the window: raise --seconds")
        # A reading shares its commit, or the one before, with states that are written so soon after or before it left.
        near = 2 * trial.job.commit_interval
        shared = counted & (written.searchsorted(left + near) > written.searchsorted(left - near))
        in_sweep = float(np.quantile(delays[shared], 0.99))
    p50, p99 = np.quantile(delays[counted], [0.5, 0.99])
    return Latency(float(p50), float(p99), len(left) / float(left[-1] - left[0]), in_sweep)


def idle(trial: Trial, seconds: float) -> float:
    """The share of a core that a worker uses once it has swept all that it absorbed. After `speed`."""
    trial.await_count(lambda: not trial.metrics()["statecast_checkpoint_age_seconds"], 1, lambda: time.sleep(0.2))
    began, cpu = time.monotonic(), trial.cpu()
    time.sleep(seconds)
    return (trial.cpu() - cpu) / (time.monotonic() - began)


def state_writes(trial: Trial) -> StateWrites:
    """Over one checkpoint interval, placed so that it holds one whole sweep and none of the first states."""
    series, interval = trial.workload.series, trial.job.checkpoint_interval
    trial.start()
    trial.feed.backlog(1)
    trial.await_commit(trial.feed.readings)
    trial.audit.begin()
    # The first sweep begins an interval from now, and ends within half of another.
    trial.feed.paced(series * STATE_RATE, interval / 2 + 1, trial.audit.poll)
    before = trial.metrics()
    trial.feed.paced(series * STATE_RATE, interval, trial.audit.poll)
    after = trial.metrics()
    trial.await_output()
    trial.audit.arrival_times(trial.feed.rounds)

    written, readings, commits = (
        after[name] - before[name]
        for name in ("statecast_state_written_bytes_total", "statecast_readings_total", "statecast_commits_total")
    )
    if written < series * trial.workload.state_size:
        raise StatecastError(f"{trial.pipeline.label} did not sweep all its series in one checkpoint interval")
    # Sensors take turns, so a commit changes a state for each of its readings, until it has changed them all.
    return StateWrites(written, min(readings, commits * series) * trial.workload.state_size)
