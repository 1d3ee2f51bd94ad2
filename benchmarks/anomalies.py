"""The anomaly table of docs/monitoring.md: `python -m benchmarks.anomalies DATA_FOLDER`.

The files and their labelled windows are from the Numenta Anomaly Benchmark (github.com/numenta/NAB). No label is used
in training or in scoring a reading.
"""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import SECOND, parse_time
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from statecast_models.device.backends import open_backend
from statecast_models.series.anomaly import THRESHOLD
from statecast_models.serving.model import TrainingSeries
from statecast_models.serving.offline import OfflineRun
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.run import train

# The score's form and threshold were compared with others on these, and on no other file.
DEVELOPMENT = {"TravelTime_387", "occupancy_6005", "speed_6005", "ambient_temperature_system_failure"}
LEARNING = 0.15  # of each file: trained on, and not judged
QUIET = 3600 * SECOND  # false alarms that are no further apart count as one
WINDOWS = (100, 500, 2000)  # of the z-score, in readings


@dataclass(frozen=True)
class Scored:
    name: str
    time: Ints
    scores: dict[str, Floats]  # by detector
    windows: list[list[int]]


def scored(path: Path, windows: list[list[str]]) -> Scored:
    readings, backend = read_files([path], DataOptions()).readings, open_backend()
    learned = int(LEARNING * len(readings))
    model = train(make_plan(readings[:learned], Recipe(start="scratch"), None, None), backend).model
    run = OfflineRun(replace(model, trained=TrainingSeries.none(model.spec)), backend, readings)
    parts = [(made.origin, made.observed, made.anomaly) for _, made in run]
    time, value, anomaly = map(np.concatenate, zip(*parts, strict=True))
    scores, series = {"anomaly": anomaly}, pd.Series(value)
    for length in WINDOWS:
        before = series.shift().rolling(length, min_periods=24)
        scores[f"z-score of {length}"] = ((series - before.mean()).abs() / before.std()).to_numpy()
    judged = time >= readings.time[learned]
    spans = [[parse_time(end, "UTC") for end in window] for window in windows]
    return Scored(path.stem, time[judged], {name: own[judged] for name, own in scores.items()}, spans)


def outcome(files: list[Scored], detector: str, threshold: float) -> tuple[int, int, int]:
    """The windows found, the false alarms, and the readings that made up those alarms."""
    found = alarms = readings = 0
    for file in files:
        times = file.time[file.scores[detector] >= threshold]
        inside = np.array([(start <= times) & (times <= end) for start, end in file.windows])
        false = times[~inside.any(axis=0)]
        found += int(inside.any(axis=1).sum())
        alarms += int((np.diff(false) > QUIET).sum()) + bool(len(false))
        readings += len(false)
    return found, alarms, readings


def lowest_threshold(files: list[Scored], detector: str, alarms: int) -> float:
    """Chosen with the labels, which favours the detector: as low as it can go with no more false alarms than these."""
    threshold = 20.0
    while threshold > 1 and outcome(files, detector, threshold - 0.01)[1] <= alarms:
        threshold -= 0.01
    return threshold


def report(title: str, files: list[Scored]) -> None:
    windows, readings = sum(len(file.windows) for file in files), sum(len(file.time) for file in files)
    print(f"\n{title}: {len(files)} files, {windows} windows, {readings:,} readings")
    print(f"{'':<16} {'threshold':>9} {'found':>6} {'false alarms':>13} {'their readings':>15}")
    allowed = outcome(files, "anomaly", THRESHOLD)[1]
    for detector in files[0].scores:
        thresholds = (THRESHOLD, 3, 5) if detector == "anomaly" else (3, lowest_threshold(files, detector, allowed))
        for threshold in thresholds:
            found, alarms, false = outcome(files, detector, threshold)
            print(f"{detector:<16} {threshold:>9.2f} {found:>6} {alarms:>13} {false:>15}")


def main(data: Path) -> None:
    labels = json.loads((data / "nab/combined_windows.json").read_text())
    paths = sorted(data.glob("nab/*/*.csv"))
    files = [scored(path, labels[f"{path.parent.name}/{path.name}"]) for path in paths]
    report("Held out", [file for file in files if file.name not in DEVELOPMENT])
    report("Development", [file for file in files if file.name in DEVELOPMENT])
    report("All", files)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
