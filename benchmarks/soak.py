"""A worker's memory while series come and go: `python -m benchmarks.soak`.

Each second some sensors send their first reading and as many send their last, so the number of series is steady
while their names never repeat. It fails if the second half of the run shows memory still growing.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from statecast.broker import LocalKafka
from statecast_models.serving import folder
from tests.support.models import random_model
from tests.support.pipeline import Message, Pipeline, eventually
from tests.support.threads import Endpoints

BORN_PER_SECOND = 20
LIFE_SECONDS = 20
EXPIRY_SECONDS = 30
FLAT = 0.01  # the most that memory may grow in the second half, as a share of it
_MB = 1 << 20


def soak(pipeline: Pipeline, worker: psutil.Process, endpoints: Endpoints, seconds: int) -> list[float]:
    """Resident megabytes at each second."""
    print("minute  series  expired  forecasts  resident MB  threads  files", flush=True)
    memory = []
    began = time.monotonic()
    for second in range(1, seconds + 1):
        alive = range(max(second - LIFE_SECONDS, 0) * BORN_PER_SECOND, second * BORN_PER_SECOND)
        pipeline.send([Message.of(f"sensor-{number}", second) for number in alive])
        pipeline.write([b"not a reading %d" % second])
        pipeline.sent.clear()
        time.sleep(max(began + second - time.monotonic(), 0))
        memory.append(worker.memory_info().rss / _MB)
        if second % max(seconds // 20, 1) == 0:
            series, expired, forecasts = map(endpoints.metric, ("series", "series_expired_total", "forecasts_total"))
            print(
                f"{second / 60:6.1f}  {series:6.0f}  {expired:7.0f}  {forecasts:9.0f}  {memory[-1]:11.1f}"
                f"  {worker.num_threads():7}  {worker.num_fds():5}",
                flush=True,
            )
    return memory


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = max(round(parser.parse_args().minutes * 60), 4)

    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name) / "kafka") as kafka:
        directory, endpoints = Path(name), Endpoints()
        folder.save(random_model(horizon=24, units=64), directory / "model")
        settings = {
            "output": {"commit_interval": "100ms"},
            "checkpoint": {"interval": "15s"},
            "limits": {"series_expiry": f"{EXPIRY_SECONDS}s"},
            "metrics": {"port": endpoints.port},
        }
        with closing(Pipeline(kafka.bootstrap_servers, directory, 4, **settings).create_input()) as pipeline:
            command = [sys.executable, "-m", "statecast", "run", "--config", str(pipeline.config_file())]
            with subprocess.Popen(command) as worker:
                try:
                    eventually(endpoints.is_ready, 300, 0.5)
                    memory = soak(pipeline, psutil.Process(worker.pid), endpoints, seconds)
                finally:
                    worker.terminate()

    half = memory[len(memory) // 2 :]
    growth = float(np.polyfit(np.arange(len(half)), half, 1)[0]) * len(half)
    print(f"In the second half memory went from {half[0]:.1f} to {half[-1]:.1f} MB, a trend of {growth:+.1f} MB.")
    return int(worker.returncode != 0 or growth > FLAT * half[0])


if __name__ == "__main__":
    sys.exit(main())
