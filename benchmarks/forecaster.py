"""CPU per reading of the forecaster, by how many series share a batch: `python -m benchmarks.forecaster`."""

import time

import numpy as np

from benchmarks.untrained import untrained_model
from statecast_models.backends import open_backend
from statecast_models.forecaster import Forecaster
from statecast_models.readings import Series

BATCHES = (1, 16, 256, 4096)
ROUNDS, SECONDS = 5, 0.5


def main() -> None:
    random, backend, model = np.random.default_rng(0), open_backend(), untrained_model()
    spec = model.spec
    forecaster = Forecaster(model, backend, sum(BATCHES))
    forecaster.warm()
    rows = {
        batch: forecaster.create([Series(f"{batch}-{i}", "value") for i in range(batch)], np.zeros(batch, np.int64))
        for batch in BATCHES
    }
    steps = dict.fromkeys(BATCHES, 0)

    def measure(batch: int, seconds: float) -> float:
        began, first = time.process_time(), steps[batch]
        while time.process_time() - began < seconds:
            steps[batch] += 1
            times = np.full(batch, steps[batch] * spec.grid.step_us)
            placed, _ = forecaster.place(rows[batch], times, random.random(batch))
            if sum(map(len, forecaster.advance(placed))) != batch:
                raise RuntimeError("a reading gave no forecast")
        return (time.process_time() - began) / (steps[batch] - first) / batch

    for batch in BATCHES:
        measure(batch, SECONDS)  # until the series are warm, and the kernels loaded
    # The sizes take turns, so that a busy spell on the machine falls on all of them.
    costs = np.median([[measure(batch, SECONDS) for batch in BATCHES] for _ in range(ROUNDS)], axis=0)
    print(f"{backend.name} on {backend.device}, {spec.layers} x {spec.units} units, horizon {spec.horizon}")
    print(f"{'series a batch':>15} {'CPU µs a reading':>17} {'against one':>12}")
    for batch, cost in zip(BATCHES, costs, strict=True):
        print(f"{batch:>15,} {cost * 1e6:>17.1f} {f'1/{costs[0] / cost:.0f}':>12}")


if __name__ == "__main__":
    main()
