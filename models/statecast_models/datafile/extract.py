"""From one table to readings: times, then sensors, then fields."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Ints
from statecast_models.core.durations import MICROSECOND, format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.datafile import names
from statecast_models.datafile.downloads import file_labels, note_downloads
from statecast_models.datafile.fields import (
    COUNTER,
    FIRST_ROW,
    choose_fields,
    describing_the_file,
    numeric_columns,
    warn_of_sentinels,
)
from statecast_models.datafile.instants import NO_TIME, Times
from statecast_models.datafile.keys import KeyFinder
from statecast_models.datafile.labels import Labels, read_labels
from statecast_models.datafile.localtime import to_utc
from statecast_models.datafile.numbers import Numbers, holds_flags
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.periods import unfold
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.rows import count_blanks, example_in, flatten, series_of, usable_rows
from statecast_models.datafile.table import NotATable, Table
from statecast_models.datafile.timecolumns import find_time_columns, holds_days
from statecast_models.datafile.times import TimeReader
from statecast_models.datafile.units import Converter, are_scales, changing
from statecast_models.datafile.zones import find_clocks, zone_column

_TRIPLES = ["time", "sensor", "field", "value"]


@dataclass(frozen=True)
class Extract:
    readings: Readings  # in the table's order
    sizes: list[int]  # readings from each source
    offered: list[str]  # the names that --fields may give
    units: dict[Series, str]  # of those whose cells had one


@dataclass(frozen=True)
class _Layout:
    time: list[str]
    sensor: list[str]
    field: str | None  # in a file of triples
    units: dict[str, str]  # the column that has a column's units
    flags: list[str]  # which only an input may be
    numbers: dict[str, Numbers]


def extract(table: Table, options: DataOptions, reader: TimeReader, converter: Converter, report: Report) -> Extract:
    time_columns, other_times = find_time_columns(table, options)
    if time_columns and holds_days(table, time_columns):
        table, time_columns = unfold(table, time_columns, options, report)
    times = _times(table, time_columns, options, reader, report)
    clocks = find_clocks(table, time_columns, options, report) if times.local.any() else None
    layout, sensors = _survey(table, time_columns, other_times, times, options, report)
    chosen, fields = _fields(table, layout, sensors, options, report)
    stream = sensors.codes if len(fields.names) == 1 else sensors.codes * len(fields.names) + fields.codes
    time = times.time if layout.time else _counted_times(stream, options)
    if clocks:
        time = to_utc(times, clocks, stream, table.spans(), report)
    checks = [
        ("Rows with no usable time", layout.time, time != NO_TIME),
        ("Rows with no sensor", layout.sensor, sensors.codes >= 0),
        ("Rows with no field", [layout.field or ""], fields.codes >= 0),
    ]
    rows = np.ones(len(time), bool)
    if layout.field and options.fields:
        asked = np.array([name in (*options.fields, *options.inputs) for name in fields.names])
        rows = np.append(asked, False)[fields.codes]
        if not asked.all():
            report.note("Left out, not in --fields", *compress(fields.names, ~asked))
    values = {name: layout.numbers[name] for name in chosen}
    rows = usable_rows(table, rows, checks, values, report)
    count_blanks(table, rows, time, values, options.inputs, report)
    ends: dict[Series, str] = {}
    for at, (name, column) in enumerate(values.items()):
        units, shown = column.units, [name]
        if not units and (unit := layout.units.get(name)):
            units, shown = changing(read_labels(table.frame, [unit]), stream), [name, unit]
        if units:
            example = partial(example_in, table, columns=shown)
            converted, own = converter.convert(name, column.values, units, stream, rows, example)
            values[name] = replace(column, values=converted)
            ends |= {series_of(code + at, sensors.names, fields.names): unit for code, unit in own.items()}
        warn_of_sentinels(name, column.values, report)
    readings, sizes = flatten(table, rows, time, stream, values, sensors.names, fields.names)
    return Extract(readings, sizes, fields.names if layout.field else [*layout.numbers, *layout.flags], ends)


def _survey(
    table: Table, time_columns: list[str], other_times: list[str], times: Times, options: DataOptions, report: Report
) -> tuple[_Layout, Labels]:
    """What each column is for, and each row's sensor."""
    asked = {*options.wanted, *table.declared}
    numbers, unused = _sort_columns(table, time_columns, other_times, times, asked, options)
    units = _unit_columns(table, numbers, unused)

    files = file_labels(table, times.time, [column.values for column in numbers.values()], options)
    barred = {*time_columns, *asked}
    spare = [name for name in table.columns if name not in barred and unused.get(name, "text") == "text"]
    # Units of several kinds may tell the fields apart.
    scales = {unit for unit in set(units.values()) if are_scales(read_labels(table.frame, [unit]).names)}
    spare = [name for name in spare if name not in scales]
    is_file_named = bool(options.sensor) or options.known_sensors.issuperset(files.names)
    sensor, field = KeyFinder(table, times.time, files.codes, numbers).find(spare, options, is_file_named=is_file_named)
    numbers = {name: column for name, column in numbers.items() if name not in sensor}
    if not numbers:
        raise NotATable(
            f"{table.label} has no column of numbers among {listing(table.columns)}, as in"
            f" {listing(table.frame.iloc[0].dropna().tolist())}: name one with --fields, and any word that stands for"
            " no reading with --missing"
        )
    sensors = read_labels(table.frame, sensor) if sensor else files
    if sensor:
        report.note("Sensor column", *sensor, flag=None if options.sensor_column else "--sensor-column")
    elif not options.sensor:
        report.note("No sensor column, so sensors are named after their source", flag="--sensor or --sensor-column")
        note_downloads(table, files, report)
    for name, reason in unused.items():
        if name not in [*sensor, field]:
            report.note(f"Left out, {reason}", name, flag="--fields" if reason in (COUNTER, FIRST_ROW) else None)
    flags = [name for name in unused if options.inputs and holds_flags(table.frame[name])]
    return _Layout(time_columns, sensor, field, units, flags, numbers), sensors


def _unit_columns(table: Table, numbers: dict[str, Numbers], unused: dict[str, str]) -> dict[str, str]:
    """A column of units belongs to the numbers before it, and one called just that also to the value."""
    texts = [name for name, reason in unused.items() if reason == "text"]
    called = [name for name in texts if names.is_named(name, names.UNIT)]
    unnamed = [name for name in texts if names.is_named(name, names.UNNAMED)]
    unnamed = [name for name in unnamed if are_scales(read_labels(table.frame, [name]).names)]  # V may mean valid
    readings = [name for name in numbers if not names.is_named(name, *names.KEY)] or list(numbers)
    values = [name for name in readings if len(readings) == 1 or names.is_named(name, names.VALUE)]
    found = dict.fromkeys(values, called[0]) if called else {}
    return found | {
        name: after for name, after in pairwise(table.columns) if name in readings and after in called + unnamed
    }


def _sort_columns(
    table: Table, time_columns: list[str], other_times: list[str], times: Times, asked: set[str], options: DataOptions
) -> tuple[dict[str, Numbers], dict[str, str]]:
    """The columns that may hold readings, and why the others do not."""
    # Under just this header, names are names even if they look like numbers or dates.
    labels = {"sensor", "field"} - asked if table.columns == _TRIPLES else set()
    unused = {name: "another time" for name in other_times if name not in asked | labels and name in table.columns}
    if (zone := zone_column(table)) and zone not in asked:
        unused[zone] = "a time zone"
    columns = [name for name in table.columns if name not in {*time_columns, *labels} and name not in unused]
    numbers, others = numeric_columns(table, columns, asked, options)
    about = describing_the_file(table, numbers, times.time) if time_columns else {}
    unused |= others | {name: why for name, why in about.items() if name not in asked}
    return {name: column for name, column in numbers.items() if name not in unused}, unused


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
        if others := [name for name in layout.numbers if name not in chosen]:
            report.note("Left out, not in --fields", *others)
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
        step = format_duration(options.step)
        report.note(f"Times counted from {quote(options.start)} ({options.timezone}) in steps of {step}")
        return Times.plain(np.arange(size), local=False)
    times = reader.read(table, columns)
    filled = table.frame[columns[0]].notna().to_numpy()
    bad = filled & (times.time == NO_TIME)
    if 2 * bad.sum() > filled.sum() or not filled.any():
        raise InputError(
            f"{example_in(table, int(np.argmax(bad)), columns)} is not a time: "
            "write it as 2026-03-01T10:00:00Z, or see --time-column and --date-order"
        )
    report.note("Time column", *columns, flag=None if options.time_column else "--time-column")
    if not times.local[times.time != NO_TIME].all():
        report.note("Time zone: as the times themselves say")
    if options.start is not None:
        report.note("--start does not apply to a file with a time column")
    return times


def _counted_times(stream: Ints, options: DataOptions) -> Ints:
    """Each series' rows, one step apart. An empty row takes its step, so that later rows keep theirs."""
    start = clock.parse_time(options.start or "", options.timezone)
    step = options.step // MICROSECOND if options.step else 0
    count = pd.Series(stream).groupby(stream).cumcount().to_numpy()
    return np.where(start + count * float(step) > clock.LATEST, NO_TIME, start + count * step)
