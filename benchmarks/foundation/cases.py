"""The tables and origins that every forecaster is scored on, and the score."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

HORIZON, LEVELS = 24, (0.1, 0.5, 0.9)

# Each public set's file, step, time column, separator and fields (all of them if none are named).
_PUBLIC = {
    "ETTh1": ("ett/ETTh1.csv", "h", 0, ",", None),
    "Metro": ("metro/Metro_Interstate_Traffic_Volume.csv", "h", "date_time", ",", ["traffic_volume", "temp"]),
    "SKAB": ("skab/anomaly-free.csv", "s", 0, ";", None),
    "NAB": ("nab/realKnownCause/machine_temperature_system_failure.csv", "5min", 0, ",", None),
    "Victoria": ("victoria/vic_electricity.csv", "30min", 0, ",", ["Demand", "Temperature"]),
}
_ETT_ROWS = 14_400  # where the usual test range ends
_PER_SOURCE = 4


@dataclass(frozen=True)
class Case:
    source: str
    table: pd.DataFrame  # regular in time, with NaN in the gaps
    columns: np.ndarray  # [origins]
    rows: np.ndarray  # [origins]

    @staticmethod
    def of(source: str, table: pd.DataFrame, count: int) -> "Case":
        """The fields take turns at origins spread over the last quarter. One with little to compare is dropped."""
        rows = np.linspace(3 * len(table) // 4, len(table) - 1 - HORIZON, count).astype(int)
        rows -= np.random.default_rng(0).integers(0, 24, count)
        every = Case(source, table, np.arange(count) % table.shape[1], rows)
        usable = np.isfinite(every.at(0)[:, 0]) & (np.isfinite(every.actual).mean(axis=1) > 0.5)
        return Case(source, table, every.columns[usable], rows[usable])

    @property
    def actual(self) -> np.ndarray:
        return self.at(np.arange(1, HORIZON + 1))

    def at(self, offsets: np.ndarray | int) -> np.ndarray:
        """`[origins, offsets]`"""
        return self.table.to_numpy()[self.rows[:, None] + offsets, self.columns[:, None]]

    def pasts(self) -> list[np.ndarray]:
        return [
            self.table.iloc[: row + 1, column].to_numpy() for column, row in zip(self.columns, self.rows, strict=True)
        ]

    def loss(self, quantiles: np.ndarray) -> float:
        """The pinball loss of `[origins, levels, horizon]`, over each series' mean change in half a horizon."""
        units = self.table.diff(HORIZON // 2).abs().mean().to_numpy()[self.columns]
        errors = (self.actual[:, None] - quantiles) / units[:, None, None]
        return float(np.nanmean(errors * (np.array(LEVELS)[:, None] - (errors < 0))))


def public_cases(folder: Path) -> Iterator[Case]:
    for name, (file, step, time, separator, fields) in _PUBLIC.items():
        table = pd.read_csv(folder / file, sep=separator, index_col=time, parse_dates=True).tz_localize(None)
        table = table.head(_ETT_ROWS) if name == "ETTh1" else table[fields or table.columns]
        yield Case.of(name, table.resample(step).mean().tail(9000).astype(float), 120)


def corpus_cases(folder: Path) -> Iterator[Case]:
    """A few series from each Parquet file, among those that are long, mostly present and still moving at the end."""
    for file in sorted(folder.glob("*.parquet")):
        groups, found = list(pd.read_parquet(file).groupby(["sensor", "field"], observed=True)), 0
        for place in np.random.default_rng(0).permutation(len(groups)):
            series = groups[place][1]
            step = series["time"].diff().median()
            table = series.set_index("time")[["value"]].resample(step).mean().tail(6000).astype(float)
            values = table["value"]
            if len(values) < 1000 or values.isna().mean() >= 0.4 or values.iloc[-len(values) // 4 :].nunique() <= 5:
                continue
            if len((case := Case.of(file.stem, table, 20)).rows) >= 10:
                yield case
                if (found := found + 1) == _PER_SOURCE:
                    break
