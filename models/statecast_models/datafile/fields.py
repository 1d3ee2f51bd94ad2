"""Which columns hold numbers, and which of those are readings."""

from collections.abc import Mapping, Sequence

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.datafile import names
from statecast_models.datafile.numbers import BLANKS, Numbers, is_numeric, marks_of, read_numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report
from statecast_models.datafile.table import Table

_CONSTANT = "constant within each sensor"
_COUNTER = "counts rows"


def numeric_columns(
    table: Table, columns: Sequence[str], asked: set[str], options: DataOptions
) -> tuple[dict[str, Numbers], dict[str, str]]:
    """The columns that hold mostly numbers, and for each other column the reason why not."""
    numbers, unused = {}, {}
    for name in columns:
        cells = table.frame[name]
        wanted = name in asked or names.is_named(name, names.VALUE)
        if not (is_numeric(cells) or wanted):
            filled = cells.dropna()
            sample = [str(cell) for cell in filled.iloc[:: 1 + len(filled) // 500]]
            if not any(map(marks_of, sample)) and not BLANKS.issuperset(sample):
                unused[name] = "text"
                continue
        column = read_numbers(table, name, options)
        if column.count and (wanted or column.count >= column.bad.sum()):
            numbers[name] = column
        else:
            unused[name] = "text" if column.bad.any() else "empty"
    return numbers, unused


def choose_fields(numbers: Mapping[str, Numbers], sensor: Ints, keep: frozenset[str], report: Report) -> list[str]:
    """Columns that describe the sensor or the row are left out, but never all columns."""
    keep |= {name for name in numbers if names.is_named(name, names.VALUE)}
    if len(numbers) == 1 or keep.issuperset(numbers):
        return list(numbers)
    order = np.argsort(sensor, kind="stable")
    reasons = {
        name: None if name in keep else _reason(name, column.values, sensor, order) for name, column in numbers.items()
    }
    chosen: list[str] = []
    for tolerated in None, _CONSTANT, _COUNTER:
        chosen = chosen or [name for name, reason in reasons.items() if reason == tolerated]
    chosen = chosen or list(reasons)
    for name in chosen:
        del reasons[name]
    for name, reason in reasons.items():
        report.note(f"Left out, {reason}", name)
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
    if whole and names.is_named(name, names.CALENDAR):
        return "part of the date"
    if len(steps) and not steps.any():
        return _CONSTANT
    # A short run of 1, 2, 3 may be chance, unless the name says otherwise.
    called = names.is_named(name, names.COUNTER)
    if whole and len(steps) and (called or len(values) >= 20):
        counts = max(np.mean(steps == 1), np.mean(np.diff(values) == 1), np.mean(np.diff(values) == -1))
        if counts > 0.95 or (called and len(np.unique(values)) == len(values) == np.ptp(values) + 1):
            return _COUNTER
    return None
