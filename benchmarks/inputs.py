"""The figures of docs/inputs.md: `python -m benchmarks.inputs DATA_FOLDER`, or with no folder for the CPU's."""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import statecast
from benchmarks.forecaster import ROUNDS, cpu_per_reading
from benchmarks.untrained import untrained_model
from statecast_models.core.known import Known
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.serving import shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import TrainingSeries

ZONE, HOT = "Australia/Melbourne", 35
_HOUR, _HOURS, _HISTORY, _SERIES = 3_600_000_000, 5000, 1200, 4096


def day_ahead(frame, **told):
    """Each half hour's absolute error, forecast from the local midnight before it."""
    model = statecast.pretrained("30min", 48, timezone=ZONE, **told)
    made = model.forecast(frame[["Time", "Demand", *told.get("inputs", ())]], origins="all")
    start = made["origin"] + pd.Timedelta("30min")
    made = made[(start.dt.hour == 0) & (start.dt.minute == 0)].assign(day=start.dt.strftime("%Y-%m-%d"))
    truth = frame.set_index("Time")["Demand"].reindex(made["time"]).to_numpy()
    return made.assign(error=np.abs(made["forecast"] - truth), inside=(made["q0.1"] <= truth) & (truth <= made["q0.9"]))


def accuracy(data):
    frame = pd.read_csv(data / "victoria/vic_electricity.csv", parse_dates=["Time"])
    random, days = np.random.default_rng(0), frame.groupby("Date")
    frame["Noise"], frame["Constant"] = random.normal(size=len(frame)), 7.0
    frame["Wandering"] = pd.Series(random.normal(size=len(frame))).ewm(span=200).mean()
    # As a forecast of the weather would be: off by 1.5 degrees, which changes over about a day.
    off = pd.Series(random.normal(size=len(frame))).ewm(span=48).mean()
    frame["Rough temperature"] = frame["Temperature"] + 1.5 * off / off.std()
    runs = {
        "Nothing": {},
        "holidays: AU-VIC": {"holidays": "AU-VIC"},
        "Temperature": {"inputs": ["Temperature"]},
        "Temperature and holidays": {"inputs": ["Temperature"], "holidays": "AU-VIC"},
        "Temperature and the file's flag": {"inputs": ["Temperature", "Holiday"]},
        "Rough temperature and holidays": {"inputs": ["Rough temperature"], "holidays": "AU-VIC"},
        **{name: {"inputs": [name]} for name in ("Noise", "Wandering", "Constant")},
    }
    holiday, hot = days["Holiday"].any(), days["Temperature"].max() >= HOT
    print(f"Victoria, 2014, MAE in MW\n{'known ahead':<32} {'all':>6} {'holidays':>9} {'hot':>6} {'in band':>8}")
    for name, told in runs.items():
        made = day_ahead(frame, **told).query("day >= '2014' and day < '2015'")
        errors = [
            made["error"][chosen].mean() for chosen in (slice(None), made["day"].map(holiday), made["day"].map(hot))
        ]
        print(f"{name:<32} {errors[0]:6.1f} {errors[1]:9.0f} {errors[2]:6.0f} {made['inside'].mean():8.0%}")


def feeder(model):
    """As in `benchmarks.forecaster`, for series that have learned that they depend on two inputs."""
    random, forecaster = np.random.default_rng(0), Forecaster(model, open_backend(), _SERIES + 1)
    inputs = pd.DataFrame(random.normal(0, 5, (_HOURS, 2))).ewm(span=30).mean().to_numpy().T
    values, times = 9 * np.abs(inputs[0]) + 6 * inputs[1], np.arange(_HOURS) * _HOUR
    starts = np.tile([0, _HOURS], (_SERIES, 1))
    known = Known(starts, starts + _HOURS, np.tile(times, 2), inputs.ravel())

    def advance(rows, hours):
        told = known[: len(rows)] if model.inputs else None
        placed, _ = forecaster.place(rows, times[hours], values[hours] + random.normal(size=len(rows)), known=told)
        return sum(map(len, forecaster.advance(placed)))

    first = forecaster.create([Series("", "load")], times[:1]).repeat(_HISTORY)
    advance(first, np.arange(_HISTORY))
    series = [Series(str(number), "load") for number in range(_SERIES)]
    rows, hours = forecaster.restore(series, forecaster.export(first[:1].repeat(_SERIES))), count(_HISTORY)
    return lambda: advance(rows, np.full(_SERIES, next(hours)))


def cost():
    small, names = untrained_model(), ("a", "b")
    spec = small.spec.model_copy(update={"inputs": names})
    told = replace(small, spec=spec, probe=None, trained=TrainingSeries.none(spec))
    feeders = list(map(feeder, (shipped.pretrained(), shipped.pretrained(inputs=names), small, told)))
    costs = np.median([list(map(cpu_per_reading, feeders)) for _ in range(ROUNDS + 1)][1:], axis=0).reshape(2, 2) * 1e6
    print(f"{_SERIES:,} hourly series a batch, CPU µs a reading\n{'':<10} {'no inputs':>10} {'two':>6} {'ratio':>6}")
    for name, (plain, informed) in zip(("pretrained", "64 units"), costs, strict=True):
        print(f"{name:<10} {plain:10.1f} {informed:6.1f} {informed / plain:6.1f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        accuracy(Path(sys.argv[1]))
    else:
        cost()
