"""A virtual environment for Quix Streams, which wants an older confluent-kafka than ours. It is made once."""

import hashlib
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

import statecast_models
from benchmarks.peers.job import Job
from statecast_models.core.errors import StatecastError

_QUIX = "quixstreams==3.28.1"
_AS_OURS = ("numba", "numpy", "orjson", "pyyaml")


def quix_command(job: Job) -> list[str]:
    models = Path(statecast_models.__file__).parents[1]
    # For one vector at a time, more BLAS threads only spin.
    variables = [f"PYTHONPATH={models}", "OPENBLAS_NUM_THREADS=1"]
    return ["env", *variables, str(_python()), "-m", "benchmarks.peers.quix.app", job.to_json()]


def _python() -> Path:
    # Numba takes its matrix products from SciPy.
    packages = [_QUIX, "scipy", "tzdata", *(f"{name}=={version(name)}" for name in _AS_OURS)]
    digest = hashlib.sha256(repr((sys.base_prefix, sys.version, packages)).encode()).hexdigest()[:8]
    home = user_cache_path("statecast", ensure_exists=True) / f"quix-{digest}"
    python, finished = home / "bin" / "python", home / "finished"
    with FileLock(home.with_suffix(".lock")):
        if not finished.exists():
            print(f"Installing Quix Streams into {home}", file=sys.stderr)
            install = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages]
            for command in ([sys.executable, "-m", "venv", "--clear", str(home)], install):
                if subprocess.run(command, stdout=sys.stderr).returncode:
                    raise StatecastError("could not install Quix Streams: mend the above, or leave out its pipeline")
            finished.touch()
    return python
