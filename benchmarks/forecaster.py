"""CPU per reading of the forecaster, by how many series share a batch: `python -m benchmarks.forecaster`."""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.checkout import within
from benchmarks.untrained import untrained_model
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster

# How many readings each series has in a batch.
BATCHES = {f"{size:,}": [1] * size for size in (1, 16, 256, 4096)}
BATCHES |= {"4,096, one with 1,000": [1000] + [1] * 4095, "1, with 4,096": [4096]}
ROUNDS, SECONDS = 5, 0.5
_HOUR, _HISTORY = 3_600_000_000, 600


def seasoned(forecaster):
    """The state of a series with a past, which costs the pretrained network more than a new one does."""
    row = forecaster.create([Series("", "value")], np.zeros(1, np.int64))
    values = np.random.default_rng(0).random(_HISTORY)
    for _ in forecaster.advance(forecaster.place(row.repeat(_HISTORY), np.arange(_HISTORY) * _HOUR, values)[0]):
        pass
    states = forecaster.export(row)
    forecaster.release(row)
    return states


def feeder(forecaster, counts):
    """A function that takes the next batch of its series through the forecaster, and says how many readings it had."""
    counts, random = np.array(counts), np.random.default_rng(0)
    series = [Series(str(number), "value") for number in range(len(counts))]
    row = forecaster.restore(series, seasoned(forecaster)[np.zeros(len(counts), np.int64)]).repeat(counts)
    step, stride = np.concatenate([np.arange(count) for count in counts]) + _HISTORY, counts.repeat(counts)

    def advance():
        placed, _ = forecaster.place(row, step * _HOUR, random.random(len(row)))
        step[:] += stride
        if sum(map(len, forecaster.advance(placed))) != len(row):
            raise RuntimeError("a reading gave no forecast")
        return len(row)

    return advance


def cpu_per_reading(advance):
    began, readings = time.process_time(), 0
    while time.process_time() - began < SECONDS:
        readings += advance()
    return (time.process_time() - began) / readings


def alone_in(checkout):
    """CPU µs for a batch of one with 64 units, as that checkout's own benchmark has it."""
    command = [*within(checkout), sys.executable, "-m", "benchmarks.forecaster"]
    table = subprocess.check_output(command, cwd=checkout, text=True)
    return float(re.search(r"^ +1 +([\d.]+)", table, re.MULTILINE)[1])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.forecaster", description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version, to compare a batch of one")
    options = parser.parse_args()
    other = options.against and alone_in(options.against.resolve())
    backend, feeders = open_backend(), []
    for model in (untrained_model(), shipped.pretrained()):
        forecaster = Forecaster(model, backend, sum(map(len, BATCHES.values())))
        forecaster.warm()
        feeders += [feeder(forecaster, counts) for counts in BATCHES.values()]
    # The sizes take turns, so that a busy spell on the machine falls on all of them. The first turn warms up.
    costs = np.median([list(map(cpu_per_reading, feeders)) for _ in range(ROUNDS + 1)][1:], axis=0).reshape(2, -1) * 1e6
    print(f"{backend.name} on {backend.device}, horizon 24; CPU µs a reading")
    print(f"{'series a batch':>22} {'64 units':>9} {'against one':>12} {'pretrained':>11} {'ratio':>6}")
    for name, (small, large) in zip(BATCHES, costs.T, strict=True):
        print(f"{name:>22} {small:9.1f} {f'1/{costs[0, 0] / small:.0f}':>12} {large:11.1f} {large / small:6.1f}")
    if other:
        print(f"A batch of one costs {costs[0, 0] / other:.2f} of the other version's {other:.0f} µs.")


if __name__ == "__main__":
    main()
