"""A worker's CPU up to its first forecast, and its peak memory: `python -m benchmarks.start`.

No cache can be written to, as on a read-only root.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

import statecast
import statecast_models
from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka
from statecast_models.core.kernel_cache import FOLDER
from statecast_models.serving import folder
from tests.support.pipeline import Pipeline, eventually

_STEPS, _SHOW_A_STEP = 200, 5
_READ_ONLY = os.environ | {"NUMBA_CACHE_DIR": os.devnull}


def importing_tensorflow():
    """CPU seconds and peak bytes, the second time, when Python has its bytecode."""
    for _ in range(2):
        child = subprocess.Popen([sys.executable, "-c", "import tensorflow"], stderr=subprocess.DEVNULL)
        usage = os.wait4(child.pid, 0)[2]
        child.wait()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def worker(servers, directory, model, series, environment):
    """CPU seconds when the first forecast is committed, and peak bytes after all series have had many."""
    pipeline = Pipeline(servers, directory, model=model, checkpoint={"interval": "1s"}).create_input()
    sensors = [f"s{number}" for number in range(series)]
    pipeline.feed(_SHOW_A_STEP, sensors[:1])
    command = [sys.executable, "-m", "statecast", "run", "--config", pipeline.config_file()]
    with closing(pipeline), psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            pipeline.drain(600)
            seconds = sum(process.cpu_times()[:4])
            pipeline.feed(_STEPS, sensors)
            pipeline.drain(600)
            eventually(lambda: not pipeline.to_replay())  # so a sweep is part of it
            return seconds, 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        finally:
            process.kill()


def without_kernels(directory):
    """The environment for a copy of the packages that nothing was compiled for."""
    for package in (statecast, statecast_models):
        shutil.copytree(package.__path__[0], directory / package.__name__, ignore=shutil.ignore_patterns(FOLDER))
    return _READ_ONLY | {"PYTHONPATH": str(directory)}


def measure(servers, directory, series, cold):
    folder.save(untrained_model(), directory / "model")
    models = {"64 units": {}, "pretrained": {"path": None}}
    installs = {"": _READ_ONLY} | ({", not precompiled": without_kernels(directory / "cold")} if cold else {})
    theirs = importing_tensorflow()
    print(f"{'':28} {'CPU s':>6} {'ratio':>6} {'peak MB':>8}")
    print(f"{'import tensorflow':28} {theirs[0]:6.1f} {1:6.2f} {theirs[1] / 1e6:8.0f}", flush=True)
    for note, environment in installs.items():
        for name, model in models.items():
            seconds, peak = worker(servers, directory, model, series, environment)
            print(f"{name + note:28} {seconds:6.1f} {seconds / theirs[0]:6.2f} {peak / 1e6:8.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.start", description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--cold", action="store_true", help="also where the kernels were not precompiled")
    options = parser.parse_args()
    subprocess.run([sys.executable, "-m", "statecast", "precompile"], check=True)  # as an install does
    with tempfile.TemporaryDirectory(prefix="statecast-start-") as name, LocalKafka(Path(name, "kafka")) as kafka:
        measure(kafka.bootstrap_servers, Path(name), options.series, options.cold)


if __name__ == "__main__":
    main()
