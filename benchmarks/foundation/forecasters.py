"""Each takes a case, and gives quantiles `[origins, levels, horizon]` and the CPU seconds of one forecast."""

import hashlib
import subprocess
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from benchmarks.environment import python_with
from benchmarks.foundation.cases import HORIZON, LEVELS, Case
from statecast_models.core.errors import StatecastError
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.series.states import States
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.run import train

_CHRONOS = "chronos-forecasting==2.3.2"


@dataclass(frozen=True)
class Made:
    quantiles: np.ndarray
    seconds: float  # zero for a naive rule, whose cost would be that of this script
    # If it streams, over every origin in the last quarter: how many readings fell in the band, of how many.
    hits: tuple[int, int] = (0, 0)


def naive(case: Case, *, seasonal: bool) -> Made:
    """The last value, or that of a day before. The band is that of the same rule's errors in the last 2,048 steps."""
    day = pd.Timedelta(days=1) // case.table.index.freq if seasonal else 1
    forecasts = []
    for past in case.pasts():
        past = pd.Series(past).ffill().bfill().to_numpy()
        period = day if 1 <= day <= len(past) // 4 else 1
        steps = np.arange(1, HORIZON + 1)
        lags = -(-steps // period) * period
        offsets = {lag: np.quantile((past[lag:] - past[:-lag])[-2048:], LEVELS) for lag in set(lags)}
        forecasts.append(past[steps - lags - 1] + np.transpose([offsets[lag] - offsets[lag][1] for lag in lags]))
    return Made(np.array(forecasts), 0.0)


def chronos(case: Case) -> Made:
    """Its forecasts are kept in the user's cache, since they take minutes and do not change."""
    pasts = case.pasts()
    digest = hashlib.sha256(_CHRONOS.encode() + np.concatenate(pasts).tobytes()).hexdigest()[:16]
    given = user_cache_path("statecast", ensure_exists=True) / f"chronos-{digest}.pasts.npz"
    result = given.with_name(f"chronos-{digest}.npz")
    if not result.exists():
        np.savez(given, *pasts, horizon=HORIZON, levels=LEVELS)
        program = Path(__file__).with_name("with_chronos.py")
        failed = subprocess.run([python_with("chronos", [_CHRONOS]), "-I", program, given, result]).returncode
        given.unlink()
        if failed:
            raise StatecastError("Chronos-2 did not run: mend the above, or leave it out with --only")
    with np.load(result) as arrays:
        return Made(arrays["quantiles"], float(arrays["seconds"]))


def pretrained(case: Case) -> Made:
    return _stream(case, _pretrained_forecaster())


def trained(case: Case, **recipe: object) -> Made:
    """`train` sees the first three quarters, less a horizon, and so no origin's future."""
    seen = _readings(case.table.iloc[: 3 * len(case.table) // 4 - HORIZON])
    began = time.process_time()
    model = train(make_plan(seen, Recipe.model_validate(recipe), None, None), open_backend()).model
    print(f"  trained on {case.source} in {time.process_time() - began:.0f} s of CPU {recipe or ''}", flush=True)
    forecaster = Forecaster(model, open_backend(), case.table.shape[1])
    forecaster.warm()
    return _stream(case, forecaster)


FORECASTERS = {
    "last-value": ("Last value", partial(naive, seasonal=False)),
    "seasonal": ("Seasonal naive", partial(naive, seasonal=True)),
    "chronos": ("Chronos-2", chronos),
    "pretrained": ("Statecast, pretrained", pretrained),
    "trained": ("Statecast, after train", trained),
    "scratch": ("Statecast, start: scratch", partial(trained, start="scratch")),
}


@cache
def _pretrained_forecaster() -> Forecaster:
    forecaster = Forecaster(shipped.pretrained(), open_backend(), 16)
    forecaster.warm()
    return forecaster


def _readings(table: pd.DataFrame) -> Readings:
    rows, columns = np.nonzero(np.isfinite(values := table.to_numpy()))
    times = table.index.to_numpy("datetime64[us]").astype(np.int64)
    return Readings(
        [Series("", str(name)) for name in table.columns], columns.copy(), times[rows], values[rows, columns]
    )


def _stream(case: Case, forecaster: Forecaster) -> Made:
    """Every series starts with no state, and is forecast at every reading."""
    readings, values = _readings(case.table), case.table.to_numpy()
    rows = forecaster.restore(readings.series, States.blank(forecaster.model.kind.layouts, len(readings.series)))
    made, places = np.full((*values.shape, len(LEVELS), HORIZON), np.nan), np.nonzero(np.isfinite(values))
    began = time.process_time()
    for forecasts in forecaster.advance(forecaster.place(rows[readings.index], readings.time, readings.value)[0]):
        made[places[0][forecasts.source], places[1][forecasts.source]] = forecasts.values
    seconds = (time.process_time() - began) / len(readings)
    forecaster.release(rows)

    first = 3 * len(values) // 4
    moving = (np.abs(np.diff(values[first:], axis=0)) > 0).sum(0) > np.isfinite(values[first:]).sum(0) / 2
    actual = np.lib.stride_tricks.sliding_window_view(values[first + 1 :, moving], HORIZON, axis=0)
    low, high = (made[first:-HORIZON, moving, level] for level in (0, -1))
    hits = int(((low <= actual) & (actual <= high)).sum()), int(np.isfinite(low + actual).sum())
    return Made(made[case.rows, case.columns], seconds, hits)
