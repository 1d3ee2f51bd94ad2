"""What the ordering stage costs, and the rate that one stage holds: `python -m benchmarks.ordering`."""

import argparse
import math
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import yaml

from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import PIPELINES
from benchmarks.peers.trial import open_trial
from benchmarks.peers.workload import Workload
from statecast.broker import LocalKafka
from statecast.config import load_config
from statecast.kafka import connect
from statecast.kafka.client import ORDERED, Offset, Outgoing
from statecast.monitoring.metrics import Metrics
from statecast.ordering.orderer import compile_kernels
from statecast.ordering.rules import Rules
from statecast.ordering.stage import Stage
from statecast.recovery.topics import Topics
from statecast.runtime.budget import MAX_BYTES
from statecast_models.serving import shipped

WORKER = next(pipeline for pipeline in PIPELINES if pipeline.is_pretrained)
STAGE = {"input": {"rekey": True, "lateness": 3}}
WEATHER = [{"sensor": "weather", "field": field} for field in ("temp", "wind")]
CASES = {"clean": {}, "stage": STAGE, "stage, two inputs": STAGE | {"model": {"inputs": WEATHER}}}
_FIRST_ROUNDS = 8  # which create the series and show their step


class Late(Workload):
    """Some sensors send three readings backwards, so that the first of them is two steps late."""

    def messages(self, rounds):
        sent = list(super().messages(rounds))
        for first in range(0, len(sent) - 2, 3):
            some = slice(first % 17, None, 17)  # of the sensors, which makes one reading in fifty
            sent[first][some], sent[first + 2][some] = sent[first + 2][some], sent[first][some]
        return iter(sent)


def command(settings, job):
    arguments, path = WORKER.command(job), job.path("statecast.yaml")
    config = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump({name: section | settings.get(name, {}) for name, section in config.items()}))
    return arguments


def await_forecasts(trial):
    def count():
        with suppress(OSError):  # the worker is starting
            return trial.metrics()["statecast_forecasts_total"]
        return 0

    trial.await_count(count, trial.feed.readings, lambda: time.sleep(0.3))


def send_weather(trial, hours):
    config = load_config(trial.job.path("statecast.yaml"))
    message = b'{"sensor":"weather","time":%d,"values":{"temp":%.1f,"wind":%d}}'
    values = [message % (trial.workload._time(n) // 10**6, 15 + 9 * math.sin(n / 5), n % 7) for n in range(hours)]
    with closing(connect(config.kafka)) as cluster, closing(cluster.writer()) as writer:
        writer.write([Outgoing(trial.job.input, 0, [b"weather"] * hours, values)])


def cpu_of_worker(trial, rounds, rate, has_inputs):
    """Seconds a reading: on a backlog, and at a steady rate."""
    trial.start()
    if has_inputs:
        send_weather(trial, _FIRST_ROUNDS + 2 * rounds + 100)
    trial.feed.backlog(_FIRST_ROUNDS)
    await_forecasts(trial)
    figures = []
    seconds = rounds * trial.workload.series / rate / 4
    for feed in (partial(backlog, trial, rounds), partial(trial.feed.paced, rate, seconds, lambda: time.sleep(0.005))):
        cpu, readings = trial.cpu(), trial.feed.readings
        feed()
        await_forecasts(trial)
        figures.append((trial.cpu() - cpu) / (trial.feed.readings - readings))
    return figures


def backlog(trial, rounds):
    """Whole, before the worker sees any of it."""
    trial._process.suspend()
    trial.feed.backlog(rounds)
    trial._process.resume()


def rate_of_stage(trial, rounds):
    """Readings a second of a stage with its worker to itself, and its CPU seconds for each."""
    trial.pipeline.command(trial.job)
    config = load_config(trial.job.path("statecast.yaml"))
    rules = Rules(config, [trial.workload.model])
    compile_kernels(rules)
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(connect(config.kafka)))
        topics = Topics(config, cluster, [cluster.topic(trial.job.input)], is_ordered=True)
        member = stack.enter_context(closing(cluster.member([topics.stage.topic], ORDERED)))
        stage = stack.enter_context(closing(Stage(rules, cluster, topics, Metrics().ordering)))
        transactor, taken = stack.enter_context(closing(cluster.transactor())), 0
        for count in (_FIRST_ROUNDS, rounds):
            trial.feed.backlog(count)
            began, cpu, first = time.monotonic(), time.process_time(), taken
            while taken < trial.feed.readings:
                transactor.prepare()
                if (assignment := member.poll()) and (turn := stage.turn(MAX_BYTES)):
                    offsets = {source: Offset(position, "") for source, position in turn.positions.items()}
                    transactor.commit(turn.output.messages, offsets, assignment)
                    taken += turn.output.readings
        return (taken - first) / (time.monotonic() - began), (time.process_time() - cpu) / (taken - first)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.ordering", description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=60, help="readings of each series in the backlog")
    parser.add_argument("--rate", type=int, default=10_000, help="readings a second, for a quarter as many")
    parser.add_argument("--bootstrap-server", help="in place of a broker of its own")
    options = parser.parse_args()
    model = shipped.pretrained()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="statecast-ordering-")))
        servers = options.bootstrap_server or stack.enter_context(LocalKafka(scratch / "kafka")).bootstrap_servers

        def trial_of(settings):
            pipeline = replace(WORKER, command=partial(command, settings))
            job = Job.create(servers, scratch, 0, commit=0.1, checkpoint=3600)
            return open_trial(pipeline, job, (Late if settings else Workload)(model, options.series))

        print(f"{'CPU µs a reading':20} {'on a backlog':>16} {f'at {options.rate:,} a second':>22}")
        clean = None
        for name, settings in CASES.items():
            with trial_of(settings) as trial:
                figures = cpu_of_worker(trial, options.rounds, options.rate, "model" in settings)
            clean = clean or figures
            cells = [f"{one * 1e6:.1f} ({one / usual:.2f}x)" for one, usual in zip(figures, clean, strict=True)]
            print(f"{name:20} {cells[0]:>16} {cells[1]:>22}", flush=True)
        with trial_of(STAGE) as trial:
            rate, cpu = rate_of_stage(trial, options.rounds)
        print(f"A stage alone takes {rate:,.0f} readings a second, with {cpu * 1e6:.1f} µs of CPU for each.")


if __name__ == "__main__":
    main()
