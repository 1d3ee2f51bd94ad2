"""A worker's CPU, memory and restore time as its series grow: `python -m benchmarks.scale`."""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import PIPELINES
from benchmarks.peers.trial import PARTITIONS, open_trial
from benchmarks.peers.workload import Workload
from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka
from statecast_models.core.errors import StatecastError
from statecast_models.serving import folder

_ROUNDS = 2  # after the one that creates the series; a restore replays them


def await_metric(trial, name, target):
    """When it got there."""

    def value():
        with suppress(OSError):  # the worker is starting
            return trial.metrics()[f"statecast_{name}"]
        return 0

    trial.await_count(value, target, lambda: time.sleep(0.2))
    return time.monotonic()


def measure(trial):
    """CPU seconds a reading, resident bytes, and the seconds and resident bytes of a restore after SIGKILL."""
    trial.feed.backlog(1)
    trial.start()
    first = trial.await_commit(trial.feed.readings)
    trial.feed.backlog(_ROUNDS)
    last = trial.await_commit(trial.feed.readings)
    await_metric(trial, "forecasts_total", trial.feed.readings)
    memory = trial.memory()

    trial.kill()
    trial.start()
    assigned = await_metric(trial, "rebalances_total", 1)
    restored = await_metric(trial, "restores_total", PARTITIONS)
    if (held := trial.metrics()["statecast_series"]) != trial.workload.series:
        raise StatecastError(f"the restore gave {held:,.0f} of {trial.workload.series:,} series")
    return (last.cpu - first.cpu) / (last.readings - first.readings), memory, restored - assigned, trial.memory()


def main():
    workers = {pipeline.name: pipeline for pipeline in PIPELINES if pipeline.is_worker}
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=(100_000, 1_000_000))
    parser.add_argument("--client", choices=workers, default="kafka-python")
    options = parser.parse_args()
    model = untrained_model()
    with tempfile.TemporaryDirectory(prefix="statecast-scale-") as name, LocalKafka(Path(name, "kafka")) as kafka:
        folder.save(model, Path(name, "model"))
        print("   series  CPU µs a reading  raw state MB  memory MB  restore s  memory after it")
        for series in options.series:
            workload = Workload(model, series)
            job = Job.create(kafka.bootstrap_servers, Path(name), 0, commit=0.1, checkpoint=3600)
            with open_trial(workers[options.client], job, workload) as trial:
                cpu, memory, seconds, after = measure(trial)
            raw = series * workload.state_size
            print(
                f"{series:9,} {cpu * 1e6:17.1f} {raw / 1e6:13,.0f} {memory / 1e6:10,.0f} {seconds:10.1f}"
                f" {after / 1e6:16,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
