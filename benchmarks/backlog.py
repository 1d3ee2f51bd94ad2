"""A worker's peak memory on a well-compressed backlog of 200 kB messages: `python -m benchmarks.backlog`.

The worker is held with SIGSTOP while each backlog is written. It fails if its peak is over 500 MB above its base,
or if a message has no forecast. It needs Linux, whose kernel keeps the peak.
"""

import argparse
import itertools
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka
from statecast_models.serving import folder
from tests.conftest import CLIENTS
from tests.support import wire
from tests.support.pipeline import Message, Pipeline
from tests.support.standalone import StandaloneWorker

MESSAGE_BYTES = 200_000
ALLOWED_MB = 500
PARTITIONS = 8


class Backlog(NamedTuple):
    codec: str
    messages: int
    per_batch: int


BACKLOGS = (
    Backlog("zstd", 16_000, 5),
    Backlog("zstd", 16_000, 2_000),
    Backlog("zstd", 10_000, 10_000),  # one batch, of 2 GB
    Backlog("gzip", 4_000, 4_000),
    Backlog("lz4", 8_000, 1_000),
    Backlog("xerial", 4_000, 100),
    Backlog("snappy", 4_000, 100),
    Backlog("none", 4_000, 5),
)


class _Padded:
    """Records as `wire.batch` takes them, each made only when it is needed."""

    def __init__(self, sensor: str, steps: range) -> None:
        self._sensor, self._steps = sensor, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, place: int) -> wire.Record:
        reading = Message.of(self._sensor, self._steps[place]).encode()
        return wire.Record(self._sensor.encode(), reading.ljust(MESSAGE_BYTES))


def write(pipeline: Pipeline, backlog: Backlog, name: str) -> int:
    """Returns its size on the broker."""
    sizes = []

    def batches() -> Iterator[tuple[object, bytes]]:
        for first, source in zip(range(0, backlog.messages, backlog.per_batch), itertools.cycle(pipeline.sources)):
            start = first // (backlog.per_batch * PARTITIONS) * backlog.per_batch
            records = _Padded(f"{name}-{source.partition}", range(start, start + backlog.per_batch))
            sizes.append(len(data := wire.batch(records, backlog.codec)))
            yield source, data

    wire.produce(pipeline.config.kafka, batches())
    return sum(sizes)


def megabytes(worker: StandaloneWorker, line: str) -> float:
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.findall(rf"{line}:\s+(\d+) kB", status)[0]) * 1024 / 1e6


def measure(pipeline: Pipeline, worker: StandaloneWorker) -> bool:
    pipeline.feed(50)
    pipeline.drain(600)
    base, due, passed = megabytes(worker, "VmRSS"), len(pipeline.sent), True
    print(f"\n{pipeline.config.kafka.client}, with a base of {base:,.0f} MB")
    print("codec   messages  in a batch  stored MB  inflated MB  peak over base MB")
    for number, backlog in enumerate(BACKLOGS):
        worker.process.send_signal(signal.SIGSTOP)
        stored = write(pipeline, backlog, f"backlog{number}")
        Path(f"/proc/{worker.process.pid}/clear_refs").write_text("5")  # the peak starts again from here
        worker.process.send_signal(signal.SIGCONT)
        pipeline.drain(1200)
        peak, due = megabytes(worker, "VmHWM") - base, due + backlog.messages
        print(
            f"{backlog.codec:6}  {backlog.messages:8,}  {backlog.per_batch:10,}  {stored / 1e6:9.1f}"
            f"  {backlog.messages * MESSAGE_BYTES / 1e6:11,.0f}  {peak:17.0f}",
            flush=True,
        )
        passed &= peak <= ALLOWED_MB
    forecasts = len(pipeline.published())
    print(f"{forecasts:,} forecasts for {due:,} messages")
    return passed and forecasts == due


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backlog", description=__doc__)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS)
    clients, passed = parser.parse_args().clients, True
    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name) / "kafka") as kafka:
        folder.save(untrained_model(), Path(name) / "model")
        for client in clients:
            settings = {"client": client, "session_timeout": "10min"}  # so that the pause costs it no partition
            with closing(Pipeline(kafka.bootstrap_servers, Path(name), PARTITIONS, kafka=settings)) as pipeline:
                worker = StandaloneWorker(pipeline.create_input(wire.LENIENT))
                try:
                    passed &= measure(pipeline, worker)
                finally:
                    worker.crash()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
