"""From one table to readings: times, then sensors, then fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statecast_models import clock
from statecast_models.arrays import Flags, Ints
from statecast_models.datafile import names
from statecast_models.datafile.fields import choose_fields
from statecast_models.datafile.keys import KeyFinder, Labels, read_labels
from statecast_models.datafile.localtime import to_utc
from statecast_models.datafile.numbers import Numbers, is_numeric, marks_of, read_numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.table import NotATable, Table
from statecast_models.datafile.timecolumns import find_time_columns
from statecast_models.datafile.times import NO_TIME, TimeReader, Times
from statecast_models.durations import MICROSECOND, format_duration
from statecast_models.errors import InputError
from statecast_models.readings import Readings, Series


@dataclass(frozen=True)
class Extract:
    readings: Readings  # in the table's order
    sizes: list[int]  # readings from each source
    offered: list[str]  # the names that --fields may give


def extract(table: Table, options: DataOptions, reader: TimeReader, report: Report) -> Extract:
    time_columns, other_times = find_time_columns(table, options)
    times = _times(table, time_columns, options, reader, report)
    wanted = {names.fold(name) for name in options.fields}
    other_times = [
        name for name in other_times if names.fold(name) not in wanted and name not in options.known_fields
    ]
    columns = [name for name in table.columns if name not in {*time_columns, *other_times}]
    numbers, unused = _numeric_columns(table, columns, options)

    files = _file_labels(table, options)
    finder = KeyFinder(
        table, times.time, files.codes, [name for name in columns if unused.get(name) != "empty"], numbers
    )
    sensor_columns, field_column = finder.find(options)
    sensors = read_labels(table.frame, sensor_columns) if sensor_columns else files
    if sensor_columns:
        report.note("Sensor column", *sensor_columns)
    else:
        report.note("Sensor" if options.sensor else "Sensors named after their source", *files.names)
    numbers = {name: column for name, column in numbers.items() if name not in sensor_columns}
    if not numbers:
        raise NotATable(f"{table.label} has no column of numbers among {listing(table.columns)}")

    keep = options.known_fields | table.declared
    if field_column:
        chosen = [name for name in numbers if names.is_named(name, names.VALUE)] or list(numbers)
        fields = read_labels(table.frame, [field_column])
        fields = Labels(fields.codes, names.respell(fields.names, [*options.fields, *options.known_fields]))
        report.note("Field column", field_column)
        unused |= {name: "not the value" for name in numbers if name not in chosen}
        offered = fields.names
    else:
        offered = list(numbers)
        if options.fields:
            chosen = [name for name in numbers if name in options.fields]
        else:
            chosen = choose_fields(numbers, sensors.codes, keep, report)
        fields = Labels(np.zeros(len(table.frame), np.int64), chosen)
    for name, reason in (dict.fromkeys(other_times, "another time") | unused).items():
        if name not in [*sensor_columns, field_column]:
            report.note(f"Left out, {reason}", name)

    stream = sensors.codes * len(fields.names) + fields.codes
    if time_columns:
        time = to_utc(times, options.timezone, stream * len(table.sizes) + table.source_of_rows())
    else:
        time = _counted_times(table, stream, options)
    checks = [
        ("Rows with no usable time", time_columns, time != NO_TIME),
        ("Rows with no sensor", sensor_columns, sensors.codes >= 0),
        ("Rows with no field", [field_column or ""], fields.codes >= 0),
    ]
    rows = np.ones(len(time), bool)
    if field_column and options.fields:
        rows = np.isin(fields.codes, [at for at, name in enumerate(fields.names) if name in options.fields])
    values = {name: numbers[name] for name in chosen}
    rows = _usable_rows(table, rows, checks, values, report)
    return Extract(*_flatten(table, rows, time, stream, values, sensors.names, fields.names), offered)


def _times(
    table: Table, columns: list[str], options: DataOptions, reader: TimeReader, report: Report
) -> Times:
    size = len(table.frame)
    if not columns:
        if options.start is None or options.step is None:
            raise NotATable(
                f"{table.label} has no column of times among {listing(table.columns)}: "
                "name one with --time-column, or give --start and --step"
            )
        report.note(f"Times counted from {quote(options.start)} in steps of {format_duration(options.step)}")
        return Times(np.arange(size), np.zeros(size, bool))
    times = reader.read(table, columns)
    filled = table.frame[columns[0]].notna().to_numpy()
    bad = filled & (times.time == NO_TIME)
    if 2 * bad.sum() > filled.sum() or not filled.any():
        raise InputError(
            f"{_example(table, int(np.argmax(bad)), columns)} is not a time: write it as 2026-03-01T10:00:00Z, "
            "or see --time-column and --date-order"
        )
    zone = f" (in {options.timezone})" if times.local.any() else ""
    report.note(f"Time column{zone}", *columns)
    if options.start is not None:
        report.note("--start does not apply to a file with a time column")
    return times


def _counted_times(table: Table, stream: Ints, options: DataOptions) -> Ints:
    """Each series' rows, one step apart. An empty row takes its step, so that later rows keep theirs."""
    start = clock.parse_time(options.start or "", options.timezone)
    step = options.step // MICROSECOND if options.step else 0
    count = pd.Series(stream).groupby(stream).cumcount().to_numpy()
    return np.where(start + count * float(step) > clock.LATEST, NO_TIME, start + count * step)


def _numeric_columns(
    table: Table, columns: Sequence[str], options: DataOptions
) -> tuple[dict[str, Numbers], dict[str, str]]:
    """The columns that hold mostly numbers, and for each other column the reason why not."""
    numbers, unused = {}, {}
    asked = {*options.fields, *options.known_fields, *table.declared}
    for name in columns:
        cells = table.frame[name]
        wanted = name in asked or names.is_named(name, names.VALUE)
        if not (is_numeric(cells) or wanted):
            filled = cells.dropna()
            sample = filled.iloc[:: 1 + len(filled) // 500].tolist()
            if sample and not any(marks_of(str(cell)) for cell in sample):
                unused[name] = "text"
                continue
        column = read_numbers(table, name, options)
        if column.count and (wanted or column.count >= column.bad.sum()):
            numbers[name] = column
        else:
            unused[name] = "text" if column.bad.any() else "empty"
    return numbers, unused


def _file_labels(table: Table, options: DataOptions) -> Labels:
    codes, sensors = pd.factorize(
        np.array([options.sensor or source.sensor for source in table.sources], object)
    )
    return Labels(np.repeat(codes, table.sizes), sensors.tolist())


def _example(table: Table, row: int, columns: Sequence[str]) -> str:
    cells = " ".join(str(cell) for name in columns if not pd.isna(cell := table.frame[name].iloc[row]))
    return f"{table.where(row)}, column {listing(columns)}: {quote(cells)}"


def _usable_rows(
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
            example = _example(table, int(np.argmax(lost)), columns)
            report.lose(what, int(lost.sum()), example, values=int(held[lost].sum()))
        rows = rows & passes
    for name, column in values.items():
        if count := int((lost := rows & column.bad).sum()):
            example = _example(table, int(np.argmax(lost)), [name])
            report.lose("Cells that are no finite number", count, example, values=count)
    return rows


def _flatten(
    table: Table,
    rows: Flags,
    time: Ints,
    stream: Ints,
    values: Mapping[str, Numbers],
    sensors: Sequence[str],
    fields: Sequence[str],
) -> tuple[Readings, list[int]]:
    """Readings row by row, and how many each source gave. A series' code is its row's stream plus its column."""
    if not values:
        return Readings([], time[:0], time[:0], np.empty(0)), [0] * len(table.sizes)
    cells = np.stack([column.values for column in values.values()], axis=1)  # [rows, columns]
    present = np.isfinite(cells) & rows[:, None]
    per_row = present.sum(axis=1)
    index, codes = pd.factorize((stream[:, None] + np.arange(len(values)))[present])
    series = [Series(sensors[code // len(fields)], fields[code % len(fields)]) for code in codes.tolist()]
    sizes = [int(per_row[span].sum()) for span in table.spans()]
    return Readings(series, index, np.repeat(time, per_row), cells[present]), sizes
