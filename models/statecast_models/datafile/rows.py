"""From a table's chosen columns to readings, with a count of what is lost on the way."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.readings import Readings, Series
from statecast_models.datafile.instants import NO_TIME
from statecast_models.datafile.numbers import Numbers
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.table import Table

_BLOCK = 500_000


def example_in(table: Table, row: int, columns: Sequence[str]) -> str:
    cells = " ".join(str(cell) for name in columns if not pd.isna(cell := table.frame[name].iloc[row]))
    return f"{table.where(row)}, column {listing(columns)}: {quote(cells)}"


def usable_rows(
    table: Table,
    rows: Flags,
    checks: Sequence[tuple[str, list[str], Flags]],
    values: Mapping[str, Numbers],
    report: Report,
) -> Flags:
    """Those of `rows` that pass every check. The values in the others, and bad cells, are counted as lost."""
    held = np.zeros(len(rows), np.int32)
    for column in values.values():
        held += np.isfinite(column.values) | column.bad
    for what, columns, passes in checks:
        if (lost := rows & ~passes & (held > 0)).any():
            example = example_in(table, int(np.argmax(lost)), columns)
            report.lose(what, int(lost.sum()), example, values=int(held[lost].sum()))
        rows = rows & passes
    for name, column in values.items():
        if count := int((lost := rows & column.bad).sum()):
            example = example_in(table, int(np.argmax(lost)), [name])
            report.lose("Cells that are no finite number", count, example, values=count)
    return rows


def count_blanks(
    table: Table, rows: Flags, time: Ints, values: Mapping[str, Numbers], inputs: Sequence[str], report: Report
) -> None:
    """Where there are inputs, the rows after a field's last reading are its future, and lack nothing."""
    for name, column in values.items():
        blank = rows & np.isnan(column.values) & ~column.bad
        if inputs and name not in inputs:
            blank &= time <= time[rows & np.isfinite(column.values)].max(initial=NO_TIME)
        if blank.any():
            example = example_in(table, int(np.argmax(blank)), [name])
            report.lose("Cells that are blank or --missing", int(blank.sum()), example, values=0)


def series_of(code: int, sensors: Sequence[str], fields: Sequence[str]) -> Series:
    return Series(sensors[code // len(fields)], fields[code % len(fields)])


def flatten(
    table: Table,
    rows: Flags,
    time: Ints,
    stream: Ints,
    values: Mapping[str, Numbers],
    sensors: Sequence[str],
    fields: Sequence[str],
) -> tuple[Readings, list[int]]:
    """Readings row by row, and how many each source gave. A series' code is its stream plus its column."""
    if not values:
        return Readings([], time[:0], time[:0], np.empty(0)), [0] * len(table.sizes)
    present = np.stack([np.isfinite(column.values) & rows for column in values.values()], axis=1)
    size = int(present.sum())
    index, times, value = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    places: dict[int, int] = {}
    filled = 0
    # Block by block, since whole temporaries would double the memory.
    for start in range(0, len(rows), height := 1 + _BLOCK // len(values)):
        block = slice(start, start + height)
        row, column = np.nonzero(present[block])
        into = slice(filled, filled := filled + len(row))
        local, codes = pd.factorize(stream[block][row] + column)
        index[into] = np.array([places.setdefault(code, len(places)) for code in codes.tolist()])[local]
        times[into] = time[block][row]
        value[into] = np.stack([own.values[block] for own in values.values()], axis=1)[row, column]
    series = [series_of(code, sensors, fields) for code in places]
    return Readings(series, index, times, value), [int(present[span].sum()) for span in table.spans()]
