"""Whether live accuracy tells a good model from a stale one: `python -m benchmarks.staleness DATA_FOLDER [SET...]`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy import CASES, Case, read
from statecast_models.core.forecasts import TALLY
from statecast_models.core.readings import Readings
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.series import anomaly
from statecast_models.serving.model import Model, TrainingSeries
from statecast_models.serving.offline import OfflineRun
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.run import train
from tests.support.stale import stale

WINDOW, FEWEST = 2_000, 500  # readings, and the scored ones that a window needs


def report(label: str, case: Case, model: Model, readings: Readings) -> None:
    """Over the windows after the validation range, of a stream that starts cold."""
    run = OfflineRun(replace(model, trained=TrainingSeries.none(model.spec)), open_backend(), readings, (Shape(8, 64),))
    tallies = []
    for start in range(0, len(readings), WINDOW):
        parts = run.forecaster.advance(run.place(readings[start : start + WINDOW]))
        tally = sum((made.tally for made in parts), np.zeros(len(TALLY)))
        if readings.time[start] >= (case.time(case.validate_until) or 0) and tally[anomaly.SCORED] > FEWEST:
            tallies.append(tally)
    sums = np.array(tallies).T
    skill = 1 - sums[anomaly.SCALED_ERROR] / sums[anomaly.LAST_VALUE_ERROR]
    fallback = sums[anomaly.FALLBACK] / sums[anomaly.SCORED]
    print(
        f"{label:<14} skill {skill.min():.2f} to {skill.max():.2f}, fallback {fallback.min():.2f} to"
        f" {fallback.max():.2f}, stale in {((skill < -0.1) | (fallback > 0.5)).sum()} of {len(tallies)} windows",
        flush=True,
    )


def main(data: Path, names: list[str]) -> None:
    for name in names or ("ett", "metro"):
        case, readings = CASES[name], read(data, CASES[name])
        ends = case.time(case.train_until), case.time(case.validate_until)
        model = train(
            make_plan(readings, Recipe(start="scratch", timezone=case.timezone, updates=300), *ends), open_backend()
        ).model
        report(name, case, model, readings)
        report(f"{name}, stale", case, stale(model), readings)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
