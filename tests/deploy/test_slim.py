"""The slim image, as a container on a read-only root that has only the packages which the Dockerfile installs."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import closing
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from statecast_models.serving import folder
from tests.deploy import container
from tests.deploy.tools import ROOT
from tests.support.models import random_model
from tests.support.pipeline import Pipeline

pytestmark = pytest.mark.slow

PACKAGES = Path(sysconfig.get_path("purelib"))


def needed(requirements, found):
    """The installed distributions that meet these, and those that they need."""
    for one in requirements:
        if (key := (metadata.distribution(one.name).name, *sorted(one.extras))) not in found:
            found.add(key)
            inner = map(Requirement, metadata.requires(one.name) or ())
            extras = [{"extra": extra} for extra in ("", *one.extras)]
            needed([each for each in inner if not each.marker or any(map(each.marker.evaluate, extras))], found)
    return {key[0] for key in found}


@pytest.fixture(scope="module")
def slim(tmp_path_factory):
    """Gives the command line of a container, whose /data and /tmp are in a folder."""
    place, steps = tmp_path_factory.mktemp("slim"), container.instructions("slim-packages")
    shutil.copy(ROOT / "pyproject.toml", place)
    listing = next(text for name, text in steps if name == "RUN")
    subprocess.run(re.sub("^python", sys.executable, listing), shell=True, cwd=place, check=True)
    names = needed(map(Requirement, (place / "slim.txt").read_text().splitlines()), set())
    assert "numba" in names
    assert not names & {"tensorflow", "keras", "jax", "scipy"}

    packages = container.folder(place / "packages")
    tops = {file.parts[0] for name in names for file in metadata.files(name)} - {"..", "__pycache__"}
    for top in tops | {one.name for one in PACKAGES.glob("statecast-*.dist-info")}:
        (packages / top).symlink_to(Path("/installed", top))
    assert "statecast precompile" in dict(container.instructions("slim"))["RUN"]
    subprocess.run([sys.executable, "-m", "statecast", "precompile"], check=True)

    def command(data, *arguments):
        mounts = {"/data": (data, False), "/tmp": (data, False), "/installed": (PACKAGES, True)}
        return container.command(mounts | {str(PACKAGES): (packages, True)}, {}, arguments=list(arguments))

    return command


@pytest.mark.parametrize("path", [None, "/data/model"], ids=["pretrained", "trained"])
def test_a_worker_forecasts_and_compiles_nothing(slim, kafka, tmp_path, path):
    data = container.folder(tmp_path / "data")
    folder.save(random_model(), data / "model")
    subprocess.run(["chmod", "-R", "a+rX", data], check=True)
    with closing(Pipeline(kafka.bootstrap_servers, data, model={"path": path, "device": "auto"})) as pipeline:
        pipeline.create_input().feed(40)
        line = slim(data, "run", "--config", pipeline.config_file().name)
        with (tmp_path / "log").open("w") as log, subprocess.Popen(line, stderr=log, process_group=0) as worker:
            try:
                ends = pipeline.ends()
                pipeline.wait(lambda: worker.poll() is not None or not pipeline.behind(ends), 200)
                assert worker.poll() is None, (tmp_path / "log").read_text()
            finally:
                os.killpg(worker.pid, signal.SIGKILL)  # the sandbox's own death does not end a child of another user
        assert len(pipeline.published()) == len(pipeline.sent)
    assert "is ready on numba, cpu" in (tmp_path / "log").read_text()
    assert not list(data.glob(".cache/**/*-*")), "cli/rehearsal.py must rehearse these kernels"


def test_a_backtest_runs_and_training_says_what_it_lacks(slim, tmp_path):
    data = container.folder(tmp_path / "data")
    rows = (f"{1_772_323_200 + 3600 * hour},{hour % 24 + hour % 7}\n" for hour in range(600))
    (data / "tank.csv").write_text("time,level\n" + "".join(rows))
    scored = subprocess.run(slim(data, "backtest", "pretrained", "tank.csv"), capture_output=True, text=True)
    assert scored.returncode == 0, scored.stderr
    refused = subprocess.run(slim(data, "train", "tank.csv", "--out", "model"), capture_output=True, text=True)
    assert refused.returncode == 2
    assert refused.stderr.splitlines()[-1].startswith("error: this needs TensorFlow")
    assert "Traceback" not in refused.stderr
    assert not list(data.glob(".cache/**/*-*"))
