"""The tables of docs/accuracy.md: `python -m benchmarks.accuracy DATA_FOLDER [PART...]`.

Everything is at its default but for the horizon, the split and the time zone. All parts but the first
train from scratch.
"""

import sys
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from statecast_models.core.clock import DAY, parse_time
from statecast_models.core.readings import Readings
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files
from statecast_models.device.backends import open_backend
from statecast_models.evaluation.backtest import Backtest, backtest
from statecast_models.series.history import History
from statecast_models.series.states import States
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.run import train


@dataclass(frozen=True)
class Case:
    path: str
    train_until: str
    validate_until: str
    test_until: str | None = None
    timezone: str = "UTC"
    horizon: int = 24

    def time(self, text: str | None) -> int | None:
        return parse_time(text, self.timezone) if text else None


CASES = {
    "ett": Case("ett/ETTh1.csv", "2017-06-26", "2017-10-24", "2018-02-21", horizon=96),
    "parking": Case("parking/dataset.csv", "2016-11-25", "2016-12-05", timezone="Europe/London"),
    "dust": Case("dust", "2019-05-12T14:00", "2019-05-13T04:00"),
    "metro": Case("metro", "2017-06-01", "2017-12-01", timezone="America/Chicago"),
    "skab": Case("skab/anomaly-free.csv", "2020-02-08T15:20", "2020-02-08T15:44"),
    "nab": Case("nab/realKnownCause/machine_temperature_system_failure.csv", "2014-01-23", "2014-02-04"),
}


@cache
def read(data: Path, case: Case) -> Readings:
    return read_files([data / case.path], DataOptions(timezone=case.timezone)).readings


def fit(case: Case, readings: Readings, seed: int = 0, **settings: str) -> Model:
    recipe = Recipe(horizon=case.horizon, timezone=case.timezone, seed=seed, **settings)
    plan = make_plan(readings, recipe, case.time(case.train_until), case.time(case.validate_until))
    return train(plan, open_backend()).model


@cache
def trained(data: Path, case: Case, seed: int) -> tuple[Model, float]:
    began = time.monotonic()
    return fit(case, read(data, case), seed, start="scratch"), time.monotonic() - began


def score(case: Case, model: Model, readings: Readings) -> Backtest:
    return backtest(model, open_backend(), readings, case.time(case.validate_until), case.time(case.test_until))


def pretrained(data: Path) -> None:
    """ETTh1, 96 steps ahead, on the split that papers use: with no training, and after `train`."""
    case = CASES["ett"]
    readings = read(data, case)
    tuned = fit(case, readings)
    # The deviations of the training range, by which errors are divided, come with a trained model's series.
    untrained = replace(shipped.pretrained(horizon=case.horizon), trained=tuned.trained)
    for name, model in (("pretrained", untrained), ("after train", tuned)):
        figures = score(case, model, readings).scores.figures()["model"]
        print("{}: MSE {scaled_mse:.4f}, MAE {scaled_mae:.4f}, coverage {coverage:.1%}".format(name, **figures))


def published(data: Path) -> None:
    """The same, from scratch."""
    case, rows = CASES["ett"], []
    for seed in range(3):
        model, seconds = trained(data, case, seed)
        figures = score(case, model, read(data, case)).scores.figures()
        rows.append([figures["model"][name] for name in ("scaled_mse", "scaled_mae", "coverage")])
        print(
            "seed {}: MSE {:.4f}, MAE {:.4f}, coverage {:.1%},".format(seed, *rows[-1]), f"trained in {seconds:.0f} s"
        )
    print("mean:   MSE {:.4f}, MAE {:.4f}, coverage {:.1%}".format(*np.mean(np.array(rows), axis=0)))
    for method in ("last_value", "seasonal_naive"):
        print(f"{method}: MSE {figures[method]['scaled_mse']:.3f}, MAE {figures[method]['scaled_mae']:.3f}")


def sets(data: Path) -> None:
    """Each set's final range, over the series that change on most steps."""
    print("| Set | Series | MAE | Last value | Seasonal naive | Scaled MAE | Better naive | In the 80% band |")
    for name, case in CASES.items():
        result = score(case, trained(data, case, 0)[0], read(data, case))
        placed = result.history.placed
        moving = result.history.count(np.diff(placed.value, prepend=np.nan) != 0) > result.history.lengths / 2
        model, *naive = result.scores.figures(result.scores.by_series[moving]).values()
        errors = " | ".join(f"{figures['mae']:.4g}" for figures in (model, *naive))
        scaled = f"{model['scaled_mae']:.3f} | {min(figures['scaled_mae'] or 0 for figures in naive):.3f}"
        print(f"| {name} | {moving.sum()} of {len(moving)} | {errors} | {scaled} | {model['coverage']:.1%} |")


def unseen(data: Path) -> None:
    """Car parks left out of training, a third at a time, that start cold a week before the test range."""
    case = CASES["parking"]
    readings, full = read(data, case), trained(data, case, 0)[0]
    week = readings.time >= parse_time(case.validate_until, case.timezone) - 7 * DAY
    errors: dict[str, list[float]] = {}
    for fold in range(3):
        held = readings.index % 3 == fold
        without = fit(case, readings[~held], start="scratch")
        for name, model, chosen in (
            ("trained on them, all history", full, held),
            ("trained on them, a week's history", full, held & week),
            ("left out, all history", without, held),
            ("left out, a week's history", without, held & week),
        ):
            sums = score(case, model, readings[chosen]).scores.by_horizon
            errors.setdefault(name, []).append(sums["absolute"][:, 0].sum() / sums["count"].sum())
    for name, folds in errors.items():
        print(f"{name}: MAE {np.mean(folds):.1f} ({', '.join(f'{error:.1f}' for error in folds)})")


def swap(data: Path) -> None:
    """Pinball loss after a new model takes over a series' statistics, against that model run from the start."""
    case = CASES["ett"]
    readings, (old, new) = read(data, case), (trained(data, case, seed)[0] for seed in (1, 0))
    history, count = History.of(readings, new.spec.grid), len(readings.series)
    values = history.placed.value.reshape(count, -1)
    times = history.placed.time[: values.shape[1]]
    levels, horizon = np.array(new.spec.levels)[:, None], new.spec.horizon

    def loss(forecaster: Forecaster, rows: np.ndarray, start: int, end: int) -> np.ndarray:
        """Feeds those steps, and returns the scaled loss of the forecast after each."""
        placed, _ = forecaster.place(
            np.tile(rows, end - start), times[start:end].repeat(count), values[:, start:end].T.ravel()
        )
        made = np.concatenate([forecasts.values for forecasts in forecaster.advance(placed)])
        actual = np.lib.stride_tricks.sliding_window_view(values, horizon, axis=1)[:, start + 1 : end + 1]
        error = actual.transpose(1, 0, 2)[:, :, None] - made.reshape(end - start, count, len(levels), horizon)
        return (np.maximum(levels * error, (levels - 1) * error).mean(axis=(2, 3)) / new.trained.deviations).mean(
            axis=1
        )

    before, after = Forecaster(old, open_backend(), count), Forecaster(new, open_backend(), 2 * count)
    old_rows, new_rows = (
        one.restore(readings.series, States.blank(new.kind.layouts, count)) for one in (before, after)
    )
    first, last = np.searchsorted(times, [case.time(case.validate_until), case.time(case.test_until)])
    swapped, steady, done = [], [], 0
    for at in range(first, last - horizon - 48, 53):  # 53 steps apart, so at every hour of the day
        loss(before, old_rows, done, at)
        loss(after, new_rows, done + 48 * bool(done), at)
        rows = after.restore(
            readings.series, States(before.export(old_rows).statistics, States.blank(new.kind.layouts, count).network)
        )
        swapped.append(loss(after, rows, at, at + 48))
        steady.append(loss(after, new_rows, at, at + 48))
        after.release(rows)
        done = at
    for low, high in ((0, 1), (0, 24), (24, 48)):
        change = np.mean(swapped, axis=0)[low:high].sum() / np.mean(steady, axis=0)[low:high].sum() - 1
        print(f"steps {low + 1} to {high} after a swap: {change:+.1%}, over {len(swapped)} swaps")


PARTS = {part.__name__: part for part in (pretrained, published, sets, unseen, swap)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= PARTS.keys():
        sys.exit(f"usage: python -m benchmarks.accuracy DATA_FOLDER [{'|'.join(PARTS)}]...")
    for part in sys.argv[2:] or PARTS:
        print(f"\n{PARTS[part].__doc__}", flush=True)
        PARTS[part](Path(sys.argv[1]))
