"""Other makers' programs: from PATH, or from where .ci/tools puts them."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.pipeline import eventually

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/statecast"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "statecast/tools"


def tool(name):
    path = os.pathsep.join([str(_CACHE / "conda/bin"), str(_CACHE / "debian/usr/bin"), os.environ["PATH"]])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}, which .ci/tools installs")


def attempt(name, *arguments, **options):
    return subprocess.run([tool(name), *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def run(name, *arguments, **options):
    done = attempt(name, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(values, *arguments, release="statecast"):
    """The chart's objects by kind, which for those of `serve` is as in "serve Service"."""
    text = run("helm", "template", release, CHART, *arguments, "-f", "-", input=yaml.safe_dump(values))
    objects = filter(None, yaml.safe_load_all(text))
    return {"serve " * one["metadata"]["name"].endswith("-serve") + one["kind"]: one for one in objects}


class Server:
    def __init__(self, command, log):
        self.log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file)

    def wait_until(self, probe, seconds=600):  # for a cold worker on a machine that is very busy
        def checked():
            assert self.process.poll() is None, self.log.read_text()
            return probe()

        checked.__qualname__ = f"{probe.__qualname__} (see {self.log})"
        return eventually(checked, seconds, 0.2)

    def succeeds(self):
        assert self.process.wait(280) == 0, self.log.read_text()

    @property
    def inner(self):
        """The process in a sandbox."""
        return psutil.Process(self.process.pid).children()[0]

    def kill(self):
        """Its children too: a sandbox that dies has no right to signal another user's process."""
        if self.process.poll() is None:
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(command, log):
    server = Server(command, log)
    try:
        yield server
    finally:
        server.kill()
