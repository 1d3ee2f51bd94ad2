"""Quix Streams runs in an environment of its own, because it wants an older confluent-kafka than ours."""

from importlib.metadata import version
from pathlib import Path

import statecast_models
from benchmarks.environment import python_with
from benchmarks.peers.job import Job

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
    return python_with("quix", packages)
