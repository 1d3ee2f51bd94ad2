"""The contestants, and the command that starts each."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import yaml

from benchmarks.peers.job import Job
from benchmarks.peers.quix.environment import quix_command
from statecast_models.series.grid import WARM_AFTER

WARM_ROUNDS = WARM_AFTER + 2


@dataclass(frozen=True)
class Pipeline:
    name: str  # on the command line
    label: str
    command: Callable[[Job], list[str]]
    rounds: int  # timed at top speed: more for a quicker pipeline, so that each window lasts some seconds
    forecasts: bool = True
    is_worker: bool = False
    is_pretrained: bool = False  # or it has the 64 units

    @property
    def warm_rounds(self) -> int:
        return WARM_ROUNDS if self.forecasts else 10


def _worker(name: str, label: str, rounds: int, client: str = "kafka-python", is_pretrained: bool = False) -> Pipeline:
    command = partial(_statecast, client, is_pretrained)
    return Pipeline(name, label, command, rounds, is_worker=True, is_pretrained=is_pretrained)


def _statecast(client: str, is_pretrained: bool, job: Job) -> list[str]:
    config = {
        "model": {"device": "cpu"} | ({} if is_pretrained else {"path": job.model}),
        "kafka": {"bootstrap_servers": job.servers, "group_id": job.group, "client": client},
        "input": {"topic": job.input},
        "output": {"topic": job.output, "commit_interval": f"{round(job.commit_interval * 1000)}ms"},
        "checkpoint": {"interval": f"{round(job.checkpoint_interval * 1000)}ms"},
        "metrics": {"port": job.metrics_port},
    }
    path = job.path("statecast.yaml")
    path.write_text(yaml.safe_dump(config))
    return [sys.executable, "-m", "statecast", "run", "--config", str(path)]


def _relay(module: str, job: Job) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.peers.relays.{module}", job.to_json()]


# Quix Streams comes first, because the workers' latency is also measured at its rate.
PIPELINES = (
    Pipeline("quix", "Quix Streams", quix_command, 15),
    _worker("kafka-python", "Statecast, kafka-python", 120),
    _worker("librdkafka", "Statecast, librdkafka", 120, "librdkafka"),
    _worker("pretrained", "Statecast, pretrained", 60, is_pretrained=True),
    Pipeline("relay-kafka-python", "Bare relay, kafka-python", partial(_relay, "on_kafka_python"), 40, False),
    Pipeline("relay-librdkafka", "Bare relay, librdkafka", partial(_relay, "on_librdkafka"), 120, False),
)
