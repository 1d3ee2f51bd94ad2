"""`statecast serve` beside a worker: CPU, memory, time to ready and queries. `python -m benchmarks.serve`."""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.peers.job import Job
from benchmarks.peers.pipelines import PIPELINES
from benchmarks.peers.trial import open_trial
from benchmarks.peers.workload import Workload
from benchmarks.untrained import untrained_model
from statecast.broker import LocalKafka, free_port
from statecast_models.core.errors import StatecastError
from statecast_models.serving import folder

_FEW = 100
_YOUNG = 3  # rounds
_WATCHES = [  # each on every series
    {"name": "high", "above": 52, "quantile": 0.9},
    {"name": "odd", "anomaly_above": 4},
    {"name": "silent", "silent_for": "30min"},
]
_QUERIES = {
    "a forecast": ("/api/v1/forecast?sensor=sensor-{}", 1000),
    "a history": ("/api/v1/history?sensor=sensor-{}&field=value", 300),
    "a page of the fleet": ("/api/v1/series", 30),
    "a search": ("/api/v1/series?search=-{}", 30),
    "the watches": ("/api/v1/watches", 30),
    "the metrics": ("/metrics", 5),
}


class Server:
    def __init__(self, child, port):
        self._child, self._process = child, psutil.Process(child.pid)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def get(self, path):
        if self._child.poll() is not None:
            raise StatecastError(f"serve ended with status {self._child.returncode}")
        with suppress(ConnectionError):  # it is starting, or has hung up on an idle connection
            self.connection.request("GET", path)
            response = self.connection.getresponse()
            return text if (text := response.read()) and response.status == 200 else None
        self.connection.close()
        return None

    def cpu(self):
        return sum(self._process.cpu_times()[:2])

    def peak_memory(self):
        return int(Path(f"/proc/{self._child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    def await_round(self, trial):
        """Until the first sensor has the worker's last forecast, and nothing is left to read."""
        last = trial.workload.expected(trial.feed.rounds)[b"sensor-0"][-1]
        while json.loads(last)["origin"].encode() not in (self.get("/api/v1/forecast?sensor=sensor-0") or b""):
            time.sleep(0.2)
        time.sleep(1)
        while json.loads(self.get("/api/v1/status"))["lag"]:
            time.sleep(0.2)

    def query_cpu(self, path, count, series):
        self.get("/healthz")
        self.get(path.format(0))
        before = self.cpu()
        if not all(self.get(path.format(number * 7919 % series)) for number in range(count)):
            raise StatecastError(f"{path} was refused")
        return (self.cpu() - before) / count


@contextmanager
def serving(job):
    """Yields it once it is ready, with the seconds that took."""
    port, path = free_port(), job.path("serve.yaml")
    config = yaml.safe_load(job.path("statecast.yaml").read_text())
    path.write_text(yaml.safe_dump(config | {"serve": {"port": port}, "watches": _WATCHES}))
    began = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-m", "statecast", "serve", "--config", path], stderr=subprocess.DEVNULL
    ) as child:
        try:
            with closing((server := Server(child, port)).connection):
                while not server.get("/readyz"):
                    time.sleep(0.05)
                yield server, time.monotonic() - began
        finally:
            child.kill()


def restart(trial):
    with serving(trial.job) as (server, seconds):
        if (held := json.loads(server.get("/api/v1/status"))["series"]) != trial.workload.series:
            raise StatecastError(f"serve was ready with {held:,} of {trial.workload.series:,} series")
        return f"{seconds:.1f} s, {server.cpu():.1f} of CPU"


def measure(trial, rounds):
    figures = {}
    trial.feed.backlog(_YOUNG)
    trial.start()
    trial.await_commit(trial.feed.readings)
    trial.stop()
    restart(trial)  # which fills the cache of compiled kernels
    figures[f"ready, after {_YOUNG} rounds"] = restart(trial)

    trial.feed.backlog(1)
    trial.start()
    with serving(trial.job) as (server, _):
        trial.await_commit(trial.feed.readings)
        server.await_round(trial)
        worker, own, readings = trial.cpu(), server.cpu(), trial.feed.readings
        trial.feed.backlog(rounds)
        worker = trial.await_commit(trial.feed.readings).cpu - worker
        server.await_round(trial)
        own, readings = server.cpu() - own, trial.feed.readings - readings
        if trial.workload.series > _FEW:  # or the time spent idle would count for more than the forecasts
            figures["CPU a forecast: the worker"] = f"{worker / readings * 1e6:.1f} µs"
            figures["CPU a forecast: serve"] = f"{own / readings * 1e6:.1f} µs"
        trial.stop()
        for name, (path, count) in _QUERIES.items():
            figures[f"CPU for {name}"] = f"{server.query_cpu(path, count, trial.workload.series) * 1e3:.2f} ms"
        figures["peak memory"] = f"{server.peak_memory() / 1e6:,.0f} MB"
    figures[f"ready, after {trial.feed.rounds} rounds"] = restart(trial)
    return figures


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.serve", description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=56, help="to measure, each of one reading for every series")
    parser.add_argument("--bootstrap-server", help="unless given, it starts a broker")
    options = parser.parse_args()
    model, worker, columns = untrained_model(), next(one for one in PIPELINES if one.is_worker), []
    with tempfile.TemporaryDirectory(prefix="statecast-serve-") as name, ExitStack() as stack:
        servers = options.bootstrap_server or stack.enter_context(LocalKafka(Path(name, "kafka"))).bootstrap_servers
        folder.save(model, Path(name, "model"))
        for series in (_FEW, options.series):
            job = Job.create(servers, Path(name), 0, commit=0.1, checkpoint=60)
            with open_trial(worker, job, Workload(model, series)) as trial:
                columns.append(measure(trial, options.rounds))
    print(f"{'series':28} {_FEW:>22,} {options.series:>22,}")
    for name, figure in columns[1].items():
        print(f"{name:28} {columns[0].get(name, ''):>22} {figure:>22}")


if __name__ == "__main__":
    main()
