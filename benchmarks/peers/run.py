"""One broker, and each pipeline on it in turn."""

import statistics
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.peers import measures
from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import WARM_ROUNDS, Pipeline
from benchmarks.peers.report import Result
from benchmarks.peers.trial import Trial, open_trial
from benchmarks.peers.workload import Workload
from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka
from statecast_models.serving import folder
from statecast_models.serving.shipped import pretrained

PARTS = ("speed", "latency", "idle", "state")
_CHECKED = WARM_ROUNDS + 30  # rounds: far enough for the bands to have learned something


@dataclass(frozen=True)
class Plan:
    pipelines: Sequence[Pipeline]
    parts: Collection[str]
    series: int
    seconds: float  # of the latency and idle windows
    commit_interval: float
    checkpoint_interval: float  # of the state part


def run(plan: Plan, scratch: Path) -> Iterator[tuple[str, Result]]:
    model = untrained_model()
    folder.save(model, scratch / "model")
    workloads = Workload(model, plan.series), Workload(pretrained(), plan.series)
    size = round(statistics.mean(len(one) for messages in workloads[0].expected(_CHECKED).values() for one in messages))

    with LocalKafka(scratch / "kafka", settings={"log.segment.delete.delay.ms": "1000"}) as kafka:
        job = partial(Job.create, kafka.bootstrap_servers, scratch, size, plan.commit_interval)
        # The state written does not depend on the client, so one worker stands for all.
        first_worker = next((each for each in plan.pipelines if each.is_worker), None)
        quix_rate = None
        for pipeline in plan.pipelines:
            result, workload = Result(pipeline.label), workloads[pipeline.is_pretrained]
            # Latency needs the top speed, and an idle worker its series, so both begin with `speed`.
            if {"speed", "latency"} & {*plan.parts} or ("idle" in plan.parts and pipeline.is_worker):
                # Sweeps come this often so that a whole one falls inside the latency window.
                with open_trial(pipeline, job(0.6 * plan.seconds), workload) as trial:
                    _measure(trial, plan, quix_rate, result)
            if pipeline.name == "quix" and result.latency:
                quix_rate = result.latency.readings_per_second
            if "state" in plan.parts and pipeline is first_worker:
                _announce(pipeline, "state")
                few = Workload(workload.model, min(measures.STATE_SERIES, plan.series))
                with open_trial(pipeline, job(plan.checkpoint_interval), few) as trial:
                    result.state = measures.state_writes(trial)
            yield pipeline.name, result


def _measure(trial: Trial, plan: Plan, quix_rate: float | None, result: Result) -> None:
    pipeline = trial.pipeline
    _announce(pipeline, "speed")
    result.speed = measures.speed(trial, trial.workload.expected(_CHECKED))
    if "latency" in plan.parts:
        _announce(pipeline, "latency")
        result.latency = measures.latency(trial, result.speed.readings_per_second / 2, plan.seconds)
        if pipeline.is_worker and quix_rate:
            _announce(pipeline, "latency at the rate of Quix Streams")
            result.latency_as_quix = measures.latency(trial, quix_rate, plan.seconds)
    if "idle" in plan.parts and pipeline.is_worker:
        _announce(pipeline, "idle")
        result.idle = measures.idle(trial, plan.seconds)


def _announce(pipeline: Pipeline, part: str) -> None:
    print(f"{pipeline.label}: {part}", file=sys.stderr)
