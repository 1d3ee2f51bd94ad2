"""`python -m statecast_models.serving.ship WEIGHTS.npz VERSION` puts weights into the package, with their probe."""

import argparse
from pathlib import Path

import numpy as np

from statecast_models.core import arrayfile
from statecast_models.device.backends import Backend, open_backend
from statecast_models.device.batching import Shape
from statecast_models.kinds.pretrained.weights import KNOTS
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.shipped import PROBE, file_of, model_of, read

_LEVELS = tuple(percent / 100 for percent in (1, 2, 2.5, *range(5, 100, 5), 97.5, 98, 99))
_DISTANCES = np.array(sorted({*KNOTS, 3, 6, 12, 24, 48, 96}))
_STEPS = 192  # hours, so that the series has seen a week


def ship(source: Path, version: int, destination: Path, backend: Backend) -> None:
    weights, _ = read(source)
    hours = np.arange(_STEPS)
    readings = np.sin(hours * np.pi / 12) + np.sin(hours / 3) / 2 + np.random.default_rng(0).normal(0, 0.2, _STEPS)
    model = model_of(weights, version, horizon=int(_DISTANCES[-1]), quantiles=_LEVELS)
    expected = Forecaster(model, backend, 1, (Shape(1, 16),)).probe(readings)[:, _DISTANCES - 1]
    probe = {"readings": readings, "levels": np.array(_LEVELS), "distances": _DISTANCES, "expected": expected}
    arrayfile.write(destination, weights | {PROBE + name: array for name, array in probe.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("version", type=int)
    arguments = parser.parse_args()
    destination = file_of(arguments.version)
    if destination.exists():
        parser.error(f"version {arguments.version} is shipped, and never changes: give these weights the next one")
    ship(arguments.weights, arguments.version, destination, open_backend("cpu"))
    print(f"Wrote {destination}, {destination.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
