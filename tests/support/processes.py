"""The command line in real processes, forked from one that has only imported, which is most of a start's cost."""

import contextlib
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid

import psutil

from tests.support import probes
from tests.support.pipeline import eventually
from tests.support.threads import Endpoints

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["keras", "statecast.cli", "statecast.runtime.start", "statecast.kafka.kafka_python.cluster"]
)


class Process:
    """Calls `function(*arguments)`, with its output in files. It cannot outlive its parent."""

    def __init__(self, directory, function, *arguments):
        name = uuid.uuid4().hex[:8]
        self.stdout, self.stderr = directory / f"{name}.out", directory / f"{name}.log"
        self._process = _CONTEXT.Process(
            target=_child, args=(self.stdout, self.stderr, function, arguments), daemon=True
        )
        self._process.start()

    @property
    def exit_code(self):
        return self._process.exitcode

    def signal(self, number):
        if self.exit_code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def wait(self, seconds=120):
        self._process.join(seconds)
        assert self.exit_code is not None, f"the process hangs: see {self.stderr}"
        return self.exit_code

    def output(self):
        assert self.wait(600) == 0, self.stderr.read_text()
        return self.stdout.read_text()


class WorkerProcess(Endpoints, Process):
    """`statecast run`, after each of `patches` has been called in the new process."""

    def __init__(self, pipeline, *patches, **settings):
        Endpoints.__init__(self)
        self.probe = _CONTEXT.RawValue(probes.Probe)
        self._told_to_end = False
        config = pipeline.config_file(**{"metrics": {"port": self.port}} | settings)
        Process.__init__(self, pipeline.directory, _run_worker, config, self.probe, patches)
        pipeline.workers.append(self)

    def check(self):
        assert self._told_to_end or self.exit_code is None, f"the worker ended by itself: {self.stderr.read_text()}"

    def terminate(self):
        self._told_to_end = True
        self.signal(signal.SIGTERM)

    def crash(self):
        self._told_to_end = True
        self.signal(signal.SIGKILL)
        self.wait()

    def freeze_before_commit(self):
        """The worker stops itself with SIGSTOP, once it has forecasts that it has not begun to send."""
        self.probe.freeze_wanted = True

    @property
    def is_frozen(self):
        return psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED

    def await_frozen(self):
        eventually(lambda: self.is_frozen)

    def thaw(self):
        self.probe.freeze_wanted = False
        self.signal(signal.SIGCONT)

    def describe(self):
        """The end of its log, what it holds, and where its threads are."""
        self.signal(signal.SIGUSR1)
        time.sleep(1)
        return f"frozen: {self.is_frozen}\n{self.stderr.read_text()[-20_000:]}"


def fresh_environment():
    """For a new interpreter: with oneDNN on, as on recent Xeons, and TensorFlow's log left to the product."""
    kept = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    return kept | {"TF_ENABLE_ONEDNN_OPTS": "1"}


def run_fresh(*arguments, python=(), **environment):
    """The command line in a new interpreter, which must not let TensorFlow's start-up notices through."""
    command = [sys.executable, *python, "-m", "statecast", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=fresh_environment() | environment)
    assert not re.search(r"oneDNN|absl::|\.cc:\d+\]", done.stderr), done.stderr
    return done


def statecast_forecast(pipeline):
    """What `statecast forecast` prints for the messages that were sent."""
    readings = pipeline.directory / "readings.jsonl"
    readings.write_bytes(b"\n".join(message.encode() for message in pipeline.sent))
    process = Process(pipeline.directory, _statecast, "forecast", pipeline.config.model.path or "pretrained", readings)
    return [json.loads(line) for line in process.output().splitlines()]


def _child(stdout, stderr, function, arguments):
    os.setsid()  # a service of its own, to the terminal and to the scheduler
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)

    def follow_parent():
        multiprocessing.parent_process().join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    function(*arguments)


def _statecast(*arguments):
    from statecast.cli import main

    sys.argv = ["statecast", *map(str, arguments)]
    main()


def _run_worker(config, probe, patches):
    from statecast.runtime import start
    from statecast_models.device.batching import Shape
    from statecast_models.serving.forecaster import Forecaster

    # One shape compiles in a fifth of the time.
    start.Forecaster = lambda model, backend, _, seat: Forecaster(model, backend, 1024, (Shape(16, 4),), seat)
    for patch in patches:
        patch()
    probes.attach(probe)
    _statecast("run", "--config", config)
