"""The figures of docs/inputs.md: `python -m benchmarks.inputs DATA_FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import statecast

ZONE, HOT = "Australia/Melbourne", 35


def day_ahead(frame, **told):
    """Each half hour's absolute error, forecast from the local midnight before it."""
    model = statecast.pretrained("30min", 48, timezone=ZONE, **told)
    made = model.forecast(frame[["Time", "Demand", *told.get("inputs", ())]], origins="all")
    start = made["origin"] + pd.Timedelta("30min")
    made = made[(start.dt.hour == 0) & (start.dt.minute == 0)].assign(day=start.dt.strftime("%Y-%m-%d"))
    truth = frame.set_index("Time")["Demand"].reindex(made["time"]).to_numpy()
    return made.assign(error=np.abs(made["forecast"] - truth), inside=(made["q0.1"] <= truth) & (truth <= made["q0.9"]))


def main(data):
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


if __name__ == "__main__":
    main(Path(sys.argv[1]))
