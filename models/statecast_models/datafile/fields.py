"""Which columns hold numbers, and which of those are readings."""

from collections.abc import Mapping, Sequence

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.datafile import names
from statecast_models.datafile.labels import read_labels
from statecast_models.datafile.numbers import BLANKS, Numbers, is_numeric, marks_of, read_numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report
from statecast_models.datafile.table import Table
from statecast_models.datafile.units import without_unit

_CONSTANT = "constant within each sensor"
COUNTER, FIRST_ROW = "counts rows", "in the first row alone"
_SENTINELS = frozenset([-99.9, -999, -999.9, -999.99, -7999, -9999, -9999.9, -99999, 999.9, 9999, 9999.9, 99999])


def numeric_columns(
    table: Table, columns: Sequence[str], asked: set[str], options: DataOptions
) -> tuple[dict[str, Numbers], dict[str, str]]:
    """The columns that hold mostly numbers, and for each other column the reason why not."""
    numbers, unused = {}, {}
    for name in columns:
        cells = table.frame[name]
        wanted = name in asked or names.is_named(name, names.VALUE)
        if not (is_numeric(cells) or wanted or names.fold(name) == "state"):
            filled = cells.dropna()
            sample = [str(cell) for cell in filled.iloc[:: 1 + len(filled) // 500]]
            if not any(marks_of(without_unit(cell)) for cell in sample) and not BLANKS.issuperset(sample):
                unused[name] = "text"
                continue
        column = read_numbers(table, name, options)
        if column.count and (wanted or column.count >= column.bad.sum() or _suits_a_sensor(table, name, column)):
            numbers[name] = column
        else:
            unused[name] = "text" if column.bad.any() else "empty"
    return numbers, unused


def _suits_a_sensor(table: Table, name: str, column: Numbers) -> bool:
    """Whether some sensor has numbers in a column where others have words, such as a switch's on and off."""
    keys = [key for key in table.columns if names.is_named(key, *names.KEY, names.FIELD)]
    for key in keys[:5] if name not in keys else ():
        codes = read_labels(table.frame, [key]).codes + 1
        good, bad = np.bincount(codes, np.isfinite(column.values)), np.bincount(codes, column.bad)
        if ((good > 1) & (good > bad)).any():
            return True
    return False


def describing_the_file(table: Table, numbers: Mapping[str, Numbers], time: Ints) -> dict[str, str]:
    """A logger's row counter and serial number, with the reason. Their headers may say anything."""
    starts = np.array([span.start for span in table.spans()])
    inner = np.ones(len(time), bool)
    inner[starts] = False
    found = {}
    for name, column in numbers.items() if inner.any() else ():
        is_first = name == table.columns[0]
        if names.is_named(name, names.VALUE) and not is_first:
            continue
        known = np.isfinite(column.values)
        is_whole = not np.any(column.values[known] % 1)
        if not known[inner].any() and inner.sum() >= (2 if is_whole else 20) * len(starts):
            found[name] = FIRST_ROW
        elif is_whole and (is_first or names.is_named(name, names.COUNTER)):
            rows = inner[1:] & known[1:] & known[:-1]
            steps, moves = np.diff(column.values)[rows], (time[1:] != time[:-1])[rows]
            # Numbered sensors rise by one too, but at one time, or over and over.
            is_long = len(steps) > 1 or (len(steps) and column.values[0] == 1 and not names.is_named(name, *names.KEY))
            counts = is_long and max(np.mean((steps == step) & moves) for step in (1, -1)) > 0.75
            # An export may hold every tenth row, or round several rows to one minute.
            is_even = len(steps) >= 10 and np.all(steps == steps[0]) and moves.sum() > 1 and column.values[0] == 1
            # Or somebody deleted some rows.
            has_gaps = is_first and len(steps) >= 10 and np.all(steps > 0) and np.mean((steps == 1) & moves) > 0.4
            if (counts or is_even or (has_gaps and column.values[0] == 1)) and _mostly_distinct(column.values, table):
                found[name] = COUNTER
    return found if len(found) < len(numbers) else {}


def _mostly_distinct(values: Floats, table: Table) -> bool:
    return 2 * sum(len(np.unique(values[span])) for span in table.spans()) > len(values)


def warn_of_sentinels(name: str, values: Floats, report: Report) -> None:
    """Of a code for no reading, where it lies far from all readings."""
    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    for code in {low, high} & _SENTINELS:
        if not (values[values != code] / code > 0.5).any():
            report.note(f"Read as a number, though {code:g} may stand for no reading", name, flag=f"--missing {code:g}")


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
    for tolerated in None, _CONSTANT, COUNTER:
        chosen = chosen or [name for name, reason in reasons.items() if reason == tolerated]
    chosen = chosen or list(reasons)
    for name in chosen:
        del reasons[name]
    for name, reason in reasons.items():
        report.note(f"Left out, {reason}", name, flag="--fields")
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
            return COUNTER
    return None
