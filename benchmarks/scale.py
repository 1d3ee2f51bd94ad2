"""A worker's CPU, memory and restore time as its series grow: `python -m benchmarks.scale`."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.checkout import within
from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import PIPELINES
from benchmarks.peers.trial import PARTITIONS, open_trial
from benchmarks.peers.workload import Workload
from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka
from statecast_models.core.errors import StatecastError
from statecast_models.series.cadence import WAITING
from statecast_models.serving import folder
from statecast_models.serving.shipped import pretrained

_ROUNDS = 2  # after the one that creates the series; a restore replays them
# A checkout makes its own folder of the same weights, since an older one may not read ours.
_SAVE = (
    "import sys, pathlib, importlib, benchmarks.untrained as made;"
    "package = sys.modules[made.Model.__module__].__package__;"
    "importlib.import_module(f'{package}.folder').save(made.untrained_model(), pathlib.Path(sys.argv[1]))"
)


class Figures(NamedTuple):
    cpu_per_reading: float
    memory: int
    restore_seconds: float  # after SIGKILL, from getting the partitions until all are live
    restore_cpu: float
    memory_after: int


def await_metric(trial, name, target):
    """When it got there, and the CPU spent by then."""

    def value():
        with suppress(OSError):  # the worker is starting
            return trial.metrics()[f"statecast_{name}"]
        return 0

    trial.await_count(value, target, lambda: time.sleep(0.2))
    return time.monotonic(), trial.cpu()


def measure(trial):
    trial.feed.backlog(1)
    trial.start()
    first = trial.await_commit(trial.feed.readings)
    trial.feed.backlog(WAITING if trial.pipeline.is_pretrained else _ROUNDS)  # until it knows each series' step
    last = trial.await_commit(trial.feed.readings)
    memory = trial.memory()

    trial.kill()
    trial.start()
    began, cpu = await_metric(trial, "rebalances_total", 1)
    ended, later_cpu = await_metric(trial, "restores_total", PARTITIONS)
    if (held := trial.metrics()["statecast_series"]) != trial.workload.series:
        raise StatecastError(f"the restore gave {held:,.0f} of {trial.workload.series:,} series")
    per_reading = (last.cpu - first.cpu) / (last.readings - first.readings)
    return Figures(per_reading, memory, ended - began, later_cpu - cpu, trial.memory())


def from_checkout(pipeline, checkout, scratch):
    """The same worker with that checkout's code, in this environment."""
    prefix = within(checkout)
    subprocess.run([*prefix, sys.executable, "-c", _SAVE, scratch / "other"], cwd=checkout, check=True)
    return replace(pipeline, command=lambda job: prefix + pipeline.command(replace(job, model=str(scratch / "other"))))


def show(name, workload, figures):
    raw = workload.series * workload.state_size
    print(
        f"{name:8} {workload.series:9,} {figures.cpu_per_reading * 1e6:17.1f} {raw / 1e6:13,.0f}"
        f" {figures.memory / 1e6:10,.0f} {figures.restore_seconds:10.1f} {figures.restore_cpu:10.1f}"
        f" {figures.memory_after / 1e6:16,.0f}",
        flush=True,
    )


def main():
    workers = {pipeline.name: pipeline for pipeline in PIPELINES if pipeline.is_worker}
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=(100_000, 1_000_000))
    parser.add_argument(
        "--pipeline", "--client", choices=workers, default="kafka-python", help="as in benchmarks.peers"
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, to compare the restore with")
    options = parser.parse_args()
    pipeline = workers[options.pipeline]
    model = pretrained() if pipeline.is_pretrained else untrained_model()
    with tempfile.TemporaryDirectory(prefix="statecast-scale-") as name:
        scratch, versions = Path(name), {"this": pipeline}
        if not pipeline.is_pretrained:
            folder.save(model, scratch / "model")
        if options.against:
            versions["other"] = from_checkout(pipeline, options.against.resolve(), scratch)
        with LocalKafka(scratch / "kafka", settings={"log.segment.delete.delay.ms": "1000"}) as kafka:
            print(
                "version     series  CPU µs a reading  raw state MB  memory MB  restore s  its CPU s  memory after it"
            )
            for series in options.series:
                workload, seconds = Workload(model, series), []
                for version, worker in versions.items():
                    job = Job.create(kafka.bootstrap_servers, scratch, 0, commit=0.1, checkpoint=3600)
                    with open_trial(worker, job, workload) as trial:
                        show(version, workload, figures := measure(trial))
                    seconds.append(figures.restore_seconds)
                if options.against:
                    print(f"The restore took {seconds[0] / seconds[1]:.2f} of the other version's time.")


if __name__ == "__main__":
    main()
