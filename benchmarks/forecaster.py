"""CPU per reading of the forecaster, by how many series share a batch: `python -m benchmarks.forecaster`."""

import time

import numpy as np

from benchmarks.untrained import untrained_model
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Forecaster

# How many readings each series has in a batch.
BATCHES = {f"{size:,}": [1] * size for size in (1, 16, 256, 4096)} | {"4,096, one with 1,000": [1000] + [1] * 4095}
ROUNDS, SECONDS = 5, 0.5


def feeder(forecaster, counts):
    """A function that takes the next batch of new series through the forecaster, and says how many readings it had."""
    counts, random = np.array(counts), np.random.default_rng(0)
    series = [Series(str(number), "value") for number in range(len(counts))]
    row = forecaster.create(series, np.zeros(len(counts), np.int64)).repeat(counts)
    step, stride = np.concatenate([np.arange(count) for count in counts]), counts.repeat(counts)

    def advance():
        step[:] += stride
        placed, _ = forecaster.place(row, step * forecaster.model.spec.grid.step_us, random.random(len(row)))
        if sum(map(len, forecaster.advance(placed))) != len(row):
            raise RuntimeError("a reading gave no forecast")
        return len(row)

    return advance


def cpu_per_reading(advance):
    began, readings = time.process_time(), 0
    while time.process_time() - began < SECONDS:
        readings += advance()
    return (time.process_time() - began) / readings


def main():
    backend, model = open_backend(), untrained_model()
    forecaster = Forecaster(model, backend, sum(map(len, BATCHES.values())))
    forecaster.warm()
    feeders = [feeder(forecaster, counts) for counts in BATCHES.values()]
    # The sizes take turns, so that a busy spell on the machine falls on all of them. The first turn warms up.
    costs = np.median([list(map(cpu_per_reading, feeders)) for _ in range(ROUNDS + 1)][1:], axis=0)
    spec = model.spec
    print(f"{backend.name} on {backend.device}, {spec.layers} x {spec.units} units, horizon {spec.horizon}")
    print(f"{'series a batch':>22} {'CPU µs a reading':>17} {'against one':>12}")
    for name, cost in zip(BATCHES, costs, strict=True):
        print(f"{name:>22} {cost * 1e6:>17.1f} {f'1/{costs[0] / cost:.0f}':>12}")


if __name__ == "__main__":
    main()
