"""One series' past, beside what had been forecast for it."""

import csv
import io
import math
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from statecast.formats.output.message import InputEffect
from statecast.serve.columns import Columns, Curves
from statecast.serve.shapes import Earlier, InputSummary
from statecast_models.core.arrays import Floats, Records
from statecast_models.core.clock import SECOND, format_times

_CSV_COLUMNS = "sensor", "field", "time", "reading", "held", "anomaly", "forecast", "low", "high"


class _Inputs(msgspec.Struct):
    inputs: dict[str, InputEffect] | None = None


@dataclass(frozen=True)
class Hindsight:
    """`kept` is the series' last messages. The points know the forecast one step ahead, and may reach further back."""

    points: Records
    kept: Columns
    ahead: int

    @property
    def latest(self) -> Curves:
        return self.kept.curves(-1)

    @property
    def anomaly(self) -> Floats:
        scores: Floats = self.points["anomaly"].astype(float).round(4)
        return scores

    @cached_property
    def table(self) -> Floats:
        """[4, points]: the median, the band's edges, and the reading that they followed."""
        points, facts = self.points, self.kept.facts
        if self.ahead == 1:
            origins, steps = points["time"], points["step"].astype(float)
            made = np.array([points[name] for name in ("next", "low", "high", "reading")])
        else:
            places = np.flatnonzero(facts["horizon"] >= self.ahead)
            origins, steps, at = facts["origin"][places], facts["step"][places], self.ahead - 1
            curves = map(self.kept.curves, places.tolist())
            edges = np.array([(one.values[0, at], *one.band[:, at]) for one in curves]).reshape(-1, 3)
            made = np.vstack([edges.T, facts["reading"][places]])
        targets = origins + self.ahead * steps
        found = np.searchsorted(points["time"], targets - steps / 4).clip(max=len(points) - 1)
        is_there = abs(points["time"][found] - targets) <= steps / 4
        table = np.full((4, len(points)), math.nan)
        table[:, found[is_there]] = made[:, is_there]
        return table

    def earlier(self) -> Earlier:
        readings, levels = self.points["reading"], self.latest.levels
        is_scored = np.isfinite(readings) & np.isfinite(self.table[0]) & ~self.points["held"]
        true, (median, low, high, last) = readings[is_scored], self.table[:, is_scored]
        band = [float(levels.min()), float(levels.max())] if len(levels) > 1 else None
        with np.errstate(over="ignore"):
            return {
                "ahead": self.ahead,
                "levels": band,
                "forecast": self.table[0].tolist(),
                "low": self.table[1].tolist(),
                "high": self.table[2].tolist(),
                "count": len(true),
                "mae": _mean(abs(true - median)),
                "last_value_mae": _mean(abs(true - last)),
                "coverage": _mean(((low <= true) & (true <= high))[np.isfinite(low)].astype(float)),
                "expected_coverage": round(band[1] - band[0], 9) if band else None,
            }

    def csv(self, sensor: str, field: str) -> str:
        """The past, and then the latest forecast."""
        points, latest, last = self.points, self.latest, self.kept.facts[-1]
        coming = last["origin"] + last["step"] * np.arange(1, last["horizon"] + 1)
        times = format_times((np.concatenate([points["time"], coming]) * SECOND).round().astype(np.int64))
        numbers = np.full((5, len(times)), math.nan)
        numbers[:, : len(points)] = points["reading"], self.anomaly, *self.table[:3]
        numbers[2:, len(points) :] = latest.values[0], *latest.band
        held = [str(one).lower() for one in points["held"].tolist()] + [""] * len(coming)
        names, text = (_as_text(sensor), _as_text(field)), io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # also for a spreadsheet that splits at semicolons
        writer.writerow(_CSV_COLUMNS)
        for time, is_held, row in zip(times, held, numbers.T.tolist(), strict=True):
            reading, *rest = (value if math.isfinite(value) else "" for value in row)
            writer.writerow((*names, time, reading, is_held, *rest))
        return text.getvalue()


def inputs_of(message: str) -> list[InputSummary]:
    inputs = msgspec.json.decode(message, type=_Inputs).inputs or {}
    return [
        {
            "name": name,
            "mean_effect": sum(map(abs, one.effect)) / max(len(one.effect), 1),
            "largest_effect": max(one.effect, key=abs, default=0.0),
            "known_steps": one.known,
        }
        for name, one in inputs.items()
    ]


def _mean(values: Floats) -> float | None:
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else None


def _as_text(name: str) -> str:
    """A spreadsheet takes a cell that begins so for a formula, unless an apostrophe comes first."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@'")) or name[:1] in ("\t", "\r", "\n") else name
