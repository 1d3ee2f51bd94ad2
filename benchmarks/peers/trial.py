"""One pipeline's process, with topics of its own, and what can be seen of it from outside."""

import os
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.peers.audit import Audit
from benchmarks.peers.feed import Feed
from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import Pipeline
from benchmarks.peers.workload import Workload
from statecast.kafka.client import TopicPartition as Source
from statecast.recovery.codec import parse_key
from statecast_models.core.errors import StatecastError

PARTITIONS = 4
_ROOT = Path(__file__).parents[2]
_PATIENCE = 600.0  # seconds without progress

_NO_COORDINATOR_YET = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


class Sample(NamedTuple):
    time: float
    cpu: float  # seconds, of all threads
    readings: int  # whose offsets are committed


class Trial:
    def __init__(self, stack: ExitStack, pipeline: Pipeline, job: Job, workload: Workload) -> None:
        self.pipeline, self.job, self.workload = pipeline, job, workload
        self._stack = stack
        self.feed = stack.enter_context(closing(Feed(job.servers, job.input, workload)))
        self.audit = stack.enter_context(closing(Audit(job.servers, job.output, PARTITIONS, workload)))
        # Uncommitted, or asking for the offsets would wait for the transaction that is open.
        watcher = {"bootstrap.servers": job.servers, "group.id": job.group, "isolation.level": "read_uncommitted"}
        self._watcher = stack.enter_context(closing(Consumer(watcher | {"enable.auto.commit": False})))

    def start(self) -> None:
        command = self.pipeline.command(self.job)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STATECAST_")}
        with self.job.path("log").open("wb") as log:
            self._child = subprocess.Popen(command, cwd=_ROOT, env=inherited, stdout=log, stderr=log)
        self._stack.callback(self.kill)
        self._process = psutil.Process(self._child.pid)

    def stop(self) -> None:
        """As an operator would, so that a worker sweeps."""
        self._child.terminate()
        self._child.wait()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def cpu(self) -> float:
        self._check_alive()
        times = self._process.cpu_times()
        return float(times.user + times.system)

    def memory(self) -> int:
        return int(self._process.memory_info().rss)

    def metrics(self) -> dict[str, float]:
        """Of a Statecast worker, those without labels."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.job.metrics_port}/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        return {sample.name: sample.value for family in families for sample in family.samples if not sample.labels}

    def begin_watching_states(self) -> None:
        self._states = [TopicPartition(f"{self.job.group}-state", number) for number in range(PARTITIONS)]
        for partition in self._states:
            partition.offset = self._watcher.get_watermark_offsets(partition, 30)[1]

    def state_times(self) -> list[float]:
        """When a worker wrote each series' state since then, in seconds since the epoch."""
        settings = {"bootstrap.servers": self.job.servers, "group.id": "states", "enable.auto.commit": False}
        times, unfinished = [], {partition.partition for partition in self._states}
        with closing(Consumer(settings | {"enable.partition.eof": True})) as consumer:
            consumer.assign(self._states)
            while unfinished:
                message: Any = consumer.poll(_PATIENCE)
                if message is None:
                    raise self._failure("left a state topic that cannot be read")
                if message.error():
                    unfinished.discard(message.partition())
                elif not isinstance(parse_key(message.key()), Source):  # a marker
                    times.append(message.timestamp()[1] / 1000)
        return times

    def await_commit(self, readings: int) -> Sample:
        """Taken just after the first commit that reaches so many readings."""
        partitions = [TopicPartition(self.job.input, number) for number in range(PARTITIONS)]

        def committed() -> int:
            try:
                return sum(max(each.offset, 0) for each in self._watcher.committed(partitions, 30))
            except KafkaException as error:
                if error.args[0].code() not in _NO_COORDINATOR_YET:
                    raise
                return 0

        self.await_count(committed, 1, lambda: time.sleep(0.1))  # start-up needs no close watch
        reached = self.await_count(committed, readings, lambda: time.sleep(0.01))
        return Sample(time.monotonic(), self.cpu(), reached)

    def await_output(self) -> None:
        """Until the audit has seen as many messages as there were readings, and has waited for any surplus."""
        self.await_count(lambda: self.audit.count, self.feed.readings, self.audit.poll)
        self.await_commit(self.feed.readings)
        self.audit.poll(0.3)

    def await_count(self, count: Callable[[], int], target: int, pause: Callable[[], None]) -> int:
        last, moved = -1, 0.0
        while (now := count()) < target:
            self._check_alive()
            if now != last:
                last, moved = now, time.monotonic()
            elif time.monotonic() - moved > _PATIENCE:
                raise self._failure(f"is stuck at {now:,} of {target:,}")
            pause()
        return now

    def _check_alive(self) -> None:
        if self._child.poll() is not None:
            raise self._failure(f"ended with status {self._child.returncode}")

    def _failure(self, what: str) -> StatecastError:
        log = self.job.path("log").read_text(errors="replace")
        return StatecastError(f"{self.pipeline.label} {what}. Its log ends:\n{log[-3000:]}")


@contextmanager
def open_trial(pipeline: Pipeline, job: Job, workload: Workload) -> Iterator[Trial]:
    """The topics go with it, as each pipeline writes about a gigabyte."""
    admin = AdminClient({"bootstrap.servers": job.servers})
    for created in admin.create_topics([NewTopic(name, PARTITIONS) for name in (job.input, job.output)]).values():
        created.result(60)
    with ExitStack() as stack:
        yield Trial(stack, pipeline, job, workload)
    topics = [name for name in admin.list_topics(timeout=60).topics if job.group in name]
    for deleted in admin.delete_topics(topics).values():
        deleted.result(60)
