"""From one table to readings: times, then sensors, then fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.durations import MICROSECOND, format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.datafile import names
from statecast_models.datafile.fields import choose_fields, numeric_columns
from statecast_models.datafile.instants import NO_TIME, Times
from statecast_models.datafile.keys import KeyFinder
from statecast_models.datafile.labels import Labels, read_labels
from statecast_models.datafile.localtime import to_utc
from statecast_models.datafile.numbers import Numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.paths import without_years
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.table import NotATable, Table
from statecast_models.datafile.timecolumns import find_time_columns
from statecast_models.datafile.times import TimeReader

_BLOCK = 500_000
_TRIPLES = ["time", "sensor", "field", "value"]


@dataclass(frozen=True)
class Extract:
    readings: Readings  # in the table's order
    sizes: list[int]  # readings from each source
    offered: list[str]  # the names that --fields may give


@dataclass(frozen=True)
class _Layout:
    time: list[str]
    sensor: list[str]
    field: str | None  # in a file of triples
    numbers: dict[str, Numbers]


def extract(table: Table, options: DataOptions, reader: TimeReader, report: Report) -> Extract:
    layout, times, sensors = _survey(table, options, reader, report)
    chosen, fields = _fields(table, layout, sensors, options, report)
    stream = sensors.codes if len(fields.names) == 1 else sensors.codes * len(fields.names) + fields.codes
    spans = table.spans()
    time = to_utc(times, options.timezone, stream, spans) if layout.time else _counted_times(stream, options)
    checks = [
        ("Rows with no usable time", layout.time, time != NO_TIME),
        ("Rows with no sensor", layout.sensor, sensors.codes >= 0),
        ("Rows with no field", [layout.field or ""], fields.codes >= 0),
    ]
    rows = np.ones(len(time), bool)
    if layout.field and options.fields:
        rows = np.isin(
            fields.codes, [at for at, name in enumerate(fields.names) if name in (*options.fields, *options.inputs)]
        )
    values = {name: layout.numbers[name] for name in chosen}
    rows = _usable_rows(table, rows, checks, values, report)
    readings, sizes = _flatten(table, rows, time, stream, values, sensors.names, fields.names)
    return Extract(readings, sizes, fields.names if layout.field else list(layout.numbers))


def _survey(table: Table, options: DataOptions, reader: TimeReader, report: Report) -> tuple[_Layout, Times, Labels]:
    """What each column is for, and each row's time and sensor."""
    asked = {*options.wanted, *table.declared}
    time_columns, other_times = find_time_columns(table, options)
    times = _times(table, time_columns, options, reader, report)
    # Under just this header, names are names even if they look like numbers or dates.
    labels = {"sensor", "field"} - asked if table.columns == _TRIPLES else set()
    unused = {name: "another time" for name in other_times if name not in asked | labels}
    columns = [name for name in table.columns if name not in time_columns and name not in unused]
    numbers, others = numeric_columns(table, [name for name in columns if name not in labels], asked, options)
    unused |= others

    files = _file_labels(table, times.time, options)
    spare = [name for name in columns if name not in asked and unused.get(name) != "empty"]
    sensor, field = KeyFinder(table, times.time, files.codes, numbers).find(spare, options)
    numbers = {name: column for name, column in numbers.items() if name not in sensor}
    if not numbers:
        raise NotATable(f"{table.label} has no column of numbers among {listing(table.columns)}")
    if sensor:
        report.note("Sensor column", *sensor)
    else:
        report.note("Sensor" if options.sensor else "Sensors named after their source", *files.names)
    for name, reason in unused.items():
        if name not in [*sensor, field]:
            report.note(f"Left out, {reason}", name)
    sensors = read_labels(table.frame, sensor) if sensor else files
    return _Layout(time_columns, sensor, field, numbers), times, sensors


def _fields(
    table: Table, layout: _Layout, sensors: Labels, options: DataOptions, report: Report
) -> tuple[list[str], Labels]:
    """The columns to take values from, and the field of each row's first such column."""
    if layout.field:
        chosen = [name for name in layout.numbers if names.is_named(name, names.VALUE)] or [*layout.numbers]
        report.note("Field column", layout.field)
        if others := [name for name in layout.numbers if name not in chosen]:
            report.note("Left out, not the value", *others)
        fields = read_labels(table.frame, [layout.field])
        return chosen, Labels(fields.codes, names.respell(fields.names, options.wanted))
    if options.fields:
        chosen = [name for name in layout.numbers if name in (*options.fields, *options.inputs)]
    else:
        targets = {name: column for name, column in layout.numbers.items() if name not in options.inputs}
        kept = set(choose_fields(targets, sensors.codes, options.known_fields | table.declared, report))
        chosen = [name for name in layout.numbers if name in kept or name in options.inputs]
    return chosen, Labels(np.broadcast_to(0, len(table.frame)), chosen)


def _times(table: Table, columns: list[str], options: DataOptions, reader: TimeReader, report: Report) -> Times:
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
            f"{_example(table, int(np.argmax(bad)), columns)} is not a time: "
            "write it as 2026-03-01T10:00:00Z, or see --time-column and --date-order"
        )
    zone = f" (in {options.timezone})" if times.local.any() else ""
    report.note(f"Time column{zone}", *columns)
    if options.start is not None:
        report.note("--start does not apply to a file with a time column")
    return times


def _counted_times(stream: Ints, options: DataOptions) -> Ints:
    """Each series' rows, one step apart. An empty row takes its step, so that later rows keep theirs."""
    start = clock.parse_time(options.start or "", options.timezone)
    step = options.step // MICROSECOND if options.step else 0
    count = pd.Series(stream).groupby(stream).cumcount().to_numpy()
    return np.where(start + count * float(step) > clock.LATEST, NO_TIME, start + count * step)


def _file_labels(table: Table, time: Ints, options: DataOptions) -> Labels:
    middles = [time[(span.start + span.stop) // 2] for span in table.spans()]
    years = np.array(middles, "datetime64[us]").astype("datetime64[Y]").astype(np.int64) + 1970
    own = without_years([source.sensor for source in table.sources], years.tolist())
    codes, sensors = pd.factorize(np.array([options.sensor or sensor for sensor in own], object))
    rows = np.repeat(codes, table.sizes) if len(sensors) > 1 else np.broadcast_to(0, len(time))
    return Labels(rows, sensors.tolist())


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
    series = [Series(sensors[code // len(fields)], fields[code % len(fields)]) for code in places]
    return Readings(series, index, times, value), [int(present[span].sum()) for span in table.spans()]
