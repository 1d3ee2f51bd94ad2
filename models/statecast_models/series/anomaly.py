"""How each reading compares with what was forecast for it: its anomaly score, and the sums behind live accuracy.

Both are measured in units that each series learns from its own readings, so they can be compared and added across
series. Neither feeds back into a forecast. docs/monitoring.md defines them for users.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.forecasts import TALLY
from statecast_models.core.kernels import bare_kernel, part

THRESHOLD = 4.0  # suggested
MAX_SCORE = 100.0

SCORED, ERROR, SCALED_ERROR, LAST_VALUE_ERROR, BAND_READINGS, BAND_HITS, FALLBACK, ANOMALIES = range(len(TALLY))

_KEPT = 12  # steps of a forecast, for a reading that follows a gap
_MEMORY = 1000  # readings
_FEWEST = 8  # errors, before the units mean anything
_REACH = 10.0  # units. One wild reading counts for no more, in the units themselves or in the sums
_MAX_ERROR = 1e31  # more than two readings can differ by, and its fourth power is finite

# All zeros is a series that has had no forecast.
_TRACK = np.dtype(
    [
        ("waiting", "<i4"),  # whether the forecast below is set
        ("warm", "<i4"),
        ("origin", "<i8"),  # in steps
        ("reading", "<f8"),  # at the origin
        ("low", "<f8"),  # these three are for the step after the origin
        ("median", "<f8"),
        ("high", "<f8"),
        ("floor", "<f8"),  # under every unit, so that rounding is never a surprise
        ("count", "<f8"),  # of the errors so far, up to the memory
        ("errors", "<f8"),  # the average of their fourth powers
        ("mean", "<f8"),  # of the readings
        ("distances", "<f8"),  # the same average, of the readings' distances from that
        ("change", "<f8"),  # the average distance from the reading before
    ]
)


def layout(targets: int, horizon: int) -> list[tuple[Any, ...]]:
    """What a state holds for this. `course` is the first medians of the last forecast, less the very first."""
    return [("track", _TRACK, (targets,)), ("course", "<f4", (targets, min(horizon, _KEPT)))]


@dataclass(frozen=True)
class Made:
    """A forecast for each target of each step. Unless noted, the columns are `[n, targets]`."""

    row: Ints  # [n]
    step: Ints  # [n]
    restart: Flags  # [n]
    warm: Flags  # [n]
    finite: Flags  # [n]
    fallback: Floats  # [n] the share of the way to the last reading that the forecast was moved
    reading: Floats  # NaN for a target that is not among the inputs
    held: Flags  # the reading is an earlier one, given again
    floor: Floats
    values: Floats  # [n, targets, levels, horizon]


def judge(columns: dict[str, Any], median: int, made: Made, observed: Ints) -> tuple[Floats, Floats]:
    """Of the `observed` ones among the steps: the scores `[len(observed), targets]`, NaN for none, and the `TALLY`."""
    out = np.empty((len(observed), made.reading.shape[1])), np.zeros(len(TALLY))
    _judge(columns["track"], columns["course"], median, observed, tuple(vars(made).values()), out)
    return out


@bare_kernel
def _judge(tracks: Any, courses: Any, median: int, observed: Ints, made: Any, out: Any) -> None:
    rows, steps, restart, warm, finite, fallback, readings, held, floors, values = made
    scores, tally = out
    banded, kept = values.shape[2] > 1, min(courses.shape[2], values.shape[3])
    for n in range(len(observed)):
        i = np.uint64(observed[n])  # unsigned, because then an index needs no check for a count from the end
        row = np.uint64(rows[i])
        for target in range(tracks.shape[1]):
            track, reading = tracks[row, target], readings[i, target]
            ahead = steps[i] - track["origin"]
            scores[n, target] = np.nan
            # A cold forecast must not set the first units, which nothing bounds.
            usable = track["waiting"] and (track["warm"] or track["count"] >= _FEWEST)
            if usable and 1 <= ahead <= kept and not (restart[i] or held[i, target]):
                error = min(abs(reading - track["median"] - courses[row, target, ahead - 1]), _MAX_ERROR)
                change = abs(reading - track["reading"])
                # Errors grow with the distance, at most as those of a random walk do.
                discount = 1.0 if ahead == 1 else 1 / math.sqrt(ahead)
                scores[n, target] = _score(track, reading, error * discount, change * discount)
                tally[ANOMALIES] += scores[n, target] >= THRESHOLD
                if track["warm"]:
                    # Of the band, only the first step is kept.
                    _add(tally, track, reading, error * discount, change * discount, banded and ahead == 1)
                    tally[ERROR] += error
                    tally[FALLBACK] += fallback[i]

            track["waiting"], track["warm"], track["origin"] = finite[i] and not np.isnan(reading), warm[i], steps[i]
            if track["waiting"]:
                first = values[i, target, median, 0]
                track["low"], track["median"], track["high"] = values[i, target, 0, 0], first, values[i, target, -1, 0]
                track["reading"], track["floor"] = reading, floors[i, target]
                for k in range(kept):
                    courses[row, target, k] = values[i, target, median, k] - first


@part
def _usual(fourth_power: float, floor: float) -> float:
    """The standard deviation, for normal noise. Unlike that, it gives a series credit for its rare spikes."""
    return max(math.sqrt(math.sqrt(fourth_power * (1 / 3))), floor)


@part
def _ratio(size: float, unit: float, most: float) -> float:
    """The unit is zero only while a series has been constant, and its forecasts exact."""
    return size / unit if size < most * unit else most if size else 0.0


@part
def _score(track: Any, reading: float, error: float, change: float) -> float:
    """Against the units as they were. Then they learn from the reading."""
    if track["count"] == 0:
        track["mean"] = track["reading"]
    score, distance = np.nan, reading - track["mean"]
    if track["count"] >= _FEWEST:
        usual_error, usual_distance = (
            _usual(track["errors"], track["floor"]),
            _usual(track["distances"], track["floor"]),
        )
        score = max(_ratio(error, usual_error, MAX_SCORE), _ratio(abs(distance), usual_distance, MAX_SCORE))
        error, change = min(error, _REACH * usual_error), min(change, _REACH * max(usual_error, track["change"]))
        distance = min(max(distance, -_REACH * usual_distance), _REACH * usual_distance)
    track["count"] = min(track["count"] + 1, _MEMORY)
    rate = 1 / track["count"]
    track["errors"] += rate * (error**4 - track["errors"])
    track["distances"] += rate * (distance**4 - track["distances"])
    track["mean"] += rate * distance
    track["change"] += rate * (change - track["change"])
    return score


@part
def _add(tally: Floats, track: Any, reading: float, error: float, change: float, banded: bool) -> None:
    # The second term keeps a series that hardly moves from outweighing all the others.
    unit = max(track["change"], _usual(track["errors"], track["floor"]) / 2)
    tally[SCORED] += 1
    tally[SCALED_ERROR] += _ratio(error, unit, _REACH)
    tally[LAST_VALUE_ERROR] += _ratio(change, unit, _REACH)
    tally[BAND_READINGS] += banded
    tally[BAND_HITS] += banded and track["low"] <= reading <= track["high"]
