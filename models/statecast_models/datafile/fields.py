"""Which numeric columns are readings."""

from collections.abc import Mapping

import numpy as np

from statecast_models.arrays import Floats, Ints
from statecast_models.datafile import names
from statecast_models.datafile.numbers import Numbers
from statecast_models.datafile.report import Report

_CONSTANT = "constant within each sensor"
_COUNTER = "counts rows"


def choose_fields(
    numbers: Mapping[str, Numbers], sensor: Ints, keep: frozenset[str], report: Report
) -> list[str]:
    """Columns that describe the sensor or the row are left out, but never all columns."""
    order = np.argsort(sensor, kind="stable")
    reasons = {
        name: None
        if name in keep or names.is_named(name, names.VALUE)
        else _reason(name, column.values, sensor, order)
        for name, column in numbers.items()
    }
    chosen: list[str] = []
    for tolerated in None, _CONSTANT, _COUNTER:
        chosen = chosen or [name for name, reason in reasons.items() if reason == tolerated]
    chosen = chosen or list(reasons)
    for name in [name for name, reason in reasons.items() if reason and reason != reasons[chosen[0]]]:
        if name not in chosen:
            report.note(f"Left out, {reasons[name]}", name)
    return chosen


def _reason(name: str, values: Floats, sensor: Ints, order: Ints) -> str | None:
    if names.is_named(name, names.POSITION):
        return "a position"
    known = order[np.isfinite(values[order])]
    steps = np.diff(values[known])[np.diff(sensor[known]) == 0]
    whole = not np.any(values[known] % 1)
    # A sensor that is moved changes its place once; a column of readings called `meter` changes often.
    labels = names.is_named(name, names.DEVICE, names.PLACE) and np.count_nonzero(steps) < len(steps) / 20
    if whole and (labels or names.is_named(name, names.IDENTIFIER)):
        return "an id"
    if whole and names.is_named(name, names.CALENDAR, *list(names.TIME_PARTS.values())[:4]) and len(name) > 2:
        return "part of the date"
    if not steps.any():
        return _CONSTANT
    # A short run of 1, 2, 3 may be chance, unless the name says otherwise.
    called = names.is_named(name, names.COUNTER)
    if whole and (called or len(values) >= 20):
        counts = max(np.mean(steps == 1), np.mean(np.diff(values) == 1), np.mean(np.diff(values) == -1))
        if counts > 0.95 or (called and len(np.unique(values)) == len(values) == np.ptp(values) + 1):
            return _COUNTER
    return None
