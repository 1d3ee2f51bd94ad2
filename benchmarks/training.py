"""Time and memory of `statecast train` as the rows grow: `python -m benchmarks.training`."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

SENSORS = 200
SIZES = (1_000_000, 10_000_000)


def write(path: Path, readings: int) -> None:
    """A long CSV of sensors with a daily rhythm, every five minutes."""
    random = np.random.default_rng(0)
    step, sensor = np.divmod(np.arange(readings), SENSORS)
    value = 50 + 10 * np.sin(2 * np.pi * (step / 288 + random.random(SENSORS)[sensor])) + random.normal(size=readings)
    names = pa.array([f"sensor-{i}" for i in range(SENSORS)]).take(sensor)
    times = np.datetime64("2026-01-01", "s") + 300 * step
    pyarrow.csv.write_csv(pa.table({"time": times, "sensor": names, "value": value.round(2)}), path)


def main() -> None:
    print(f"{'readings':>11} {'CPU s':>7} {'peak GB':>8}")
    for readings in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder) / "data.csv"
            write(data, readings)
            (recipe := Path(folder) / "recipe.yaml").write_text("start: scratch")
            options = str(data), "--out", f"{folder}/model", "--recipe", str(recipe)
            command = [sys.executable, "-m", "statecast", "train", *options]
            quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
            _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
        if status:
            sys.exit("training failed")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"{readings:>11,} {usage.ru_utime + usage.ru_stime:>7.0f} {peak / 1e9:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
