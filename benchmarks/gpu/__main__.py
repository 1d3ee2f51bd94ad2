"""Checks and times the step on a GPU, host to host, and then the whole forecaster. Needs PyTorch."""

import argparse
import sys
import time
from itertools import product

import numpy as np

from benchmarks.forecaster import feeder
from benchmarks.gpu.on_cudnn import TorchStep
from benchmarks.untrained import untrained_model
from statecast_models.core.errors import StatecastError
from statecast_models.core.spec import Spec
from statecast_models.device.backends import open_framework
from statecast_models.device.backends.on_numba import Numba
from statecast_models.device.batching import Shape
from statecast_models.device.engine import Engine
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster

TOLERANCE = 1e-4
_CHECKED_STEPS, _ROUNDS = 5, 20


def medians(*functions):
    """Seconds of each. They take turns, so that a busy spell on the machine falls on all of them."""

    def seconds(function):
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    return np.median([[seconds(function) for function in functions] for _ in range(_ROUNDS + 1)][1:], axis=0)


def our_step(model, backend, rows, batch):
    engine = Engine(model.kind.network(model.weights, backend), backend, rows, (Shape(batch, 1),))
    return lambda row, *inputs: engine.start(row, np.zeros(batch, np.bool_), *inputs).result()


def compare_steps(model, backend, rows, batch):
    """The largest differences from the CPU's step and from PyTorch's, then the seconds of ours and of PyTorch's.

    The pretrained network has no twin in PyTorch, so those two are NaN for it.
    """
    random = np.random.default_rng(0)
    ours, on_cpu = (our_step(model, one, rows, batch) for one in (backend, Numba()))
    has_twin, device = isinstance(model.spec, Spec), "cuda" if backend.device == "gpu" else "cpu"
    theirs = TorchStep(model, rows, device) if has_twin else lambda *_: np.nan
    sizes = model.kind.network(model.weights, backend).inputs
    row, differences = random.permutation(rows - 1)[:batch] + 1, []
    for _ in range(_CHECKED_STEPS):  # on the same rows, so that carried state counts
        inputs = [random.random((batch, *one), np.float32) for one in sizes]  # some must be positive
        own = ours(row, *inputs)
        differences.append([np.abs(own - other(row, *inputs)).max() for other in (on_cpu, theirs)])
    seconds = medians(lambda: ours(row, *inputs), lambda: theirs(row, *inputs))
    return *np.max(differences, axis=0), seconds[0], seconds[1] if has_twin else np.nan


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=("gpu", "cpu"), default="gpu", help="cpu only tries this program out")
    parser.add_argument("--units", type=int, nargs="+", default=(64, 256))
    parser.add_argument("--batches", type=int, nargs="+", default=(4096, 65_536))
    parser.add_argument("--series", type=int, default=1_000_000, help="rows in the table of states")
    options = parser.parse_args()
    if options.series <= max(options.batches):
        parser.error("--series must be above every batch")
    backend, passed = open_framework(options.device), True
    backends = backend, Numba()
    print(f"{backend.name} on {backend.device}; milliseconds a call, host to host")
    print("   network   batch  off CPU  off PyTorch     step  PyTorch  ratio  forecaster  on the CPU")
    models = {f"{units} units": untrained_model(units) for units in options.units} | {
        "pretrained": shipped.pretrained()
    }
    for (name, model), batch in product(models.items(), options.batches):
        off_cpu, off_torch, ours, theirs = compare_steps(model, backend, options.series, batch)
        here, on_cpu = medians(*(feeder(Forecaster(model, one, batch), [1] * batch) for one in backends))
        print(
            f"{name:>10} {batch:7,} {off_cpu:8.1e} {off_torch:12.1e} {ours * 1e3:8.2f} {theirs * 1e3:8.2f}"
            f" {ours / theirs:6.2f} {here * 1e3:11.2f} {on_cpu * 1e3:11.2f}",
            flush=True,
        )
        passed &= off_cpu <= TOLERANCE and not off_torch > TOLERANCE
    if not passed:
        sys.exit(f"a step differs by more than {TOLERANCE}")


if __name__ == "__main__":
    try:
        main()
    except StatecastError as error:
        sys.exit(str(error))
