"""Files, folders and frames as readings."""

import io
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.datafile import names
from statecast_models.datafile.extract import Extract, extract
from statecast_models.datafile.formats import frame_table, load_tables
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.paths import find_files, sensor_names
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.table import NotATable, Source, Table
from statecast_models.datafile.times import AmbiguousDates, TimeReader
from statecast_models.datafile.units import Converter, refuse_unlike_files


@dataclass(frozen=True)
class Dataset:
    readings: Readings  # finite, in time order; equal times keep the order of files, rows and columns
    report: Report


def read_files(paths: Sequence[Path], options: DataOptions) -> Dataset:
    """Read files, and the data files in folders. Whatever is wrong with them is an `InputError`."""
    _check(options)
    if not paths:
        raise InputError("no data was given: name a file or a folder")
    report = Report()
    files = find_files(paths, report)
    label = listing([str(path) for path in paths], 3)
    return _read(_load(files, options, report), options, report, label)


def read_frame(frame: pd.DataFrame, options: DataOptions) -> Dataset:
    """Read a frame whose times are in its index or its columns. The frame is not changed."""
    _check(options)
    table = _respell(frame_table(frame, Source("the frame", "sensor", named=True)), options)
    return _read([table], options, Report(), table.label)


def _check(options: DataOptions) -> None:
    clock.zone_info(options.timezone)
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {quote(options.encoding)} is unknown: use a name such as cp1252") from None
    if options.start is not None:
        clock.parse_time(options.start, options.timezone)
        if options.step is None:
            raise InputError("--start needs --step, the time between rows")


def _load(files: dict[Path, bool], options: DataOptions, report: Report) -> list[Table]:
    """Files with the same columns make one table, so that a quiet day is judged with the other days."""
    alike = defaultdict(list)
    refusals = []
    sensors = sensor_names(list(files), options.known_sensors)
    for rank, (path, (sensor, family)) in enumerate(zip(files, sensors, strict=True)):
        try:
            source = Source(quote(path), sensor, files[path], rank, family=family)
            for table in load_tables(path, source, options, report):
                table = _respell(table, options)
                alike[frozenset(table.columns)].append(table)
        except NotATable as error:
            if files[path]:
                raise
            refusals.append(error)
            report.note("Skipped, no table", str(path))
    if not alike:
        raise refusals[0]
    return [Table.join(tables) for tables in alike.values()]


def _respell(table: Table, options: DataOptions) -> Table:
    columns = names.respell(table.columns, options.wanted)
    return replace(table, frame=table.frame.set_axis(columns, axis=1))


def _read(tables: list[Table], options: DataOptions, report: Report, label: str) -> Dataset:
    options = replace(
        options, fields=names.rejoin(options.fields, {name for table in tables for name in table.columns})
    )
    pieces: list[tuple[int, Readings]] = []
    offered: dict[str, None] = {}
    tables_of: Counter[Series] = Counter()
    units: dict[Series, dict[str, str]] = defaultdict(dict)
    for sources, part in _extract_all(tables, options, report):
        tables_of.update(part.readings.series)
        for series in part.readings.series:
            units[series].setdefault(part.units.get(series, ""), sources[0].label)
            refuse_unlike_files(series, units[series])
        offered |= dict.fromkeys(part.offered)
        spans = pairwise(accumulate(part.sizes, initial=0))
        pieces += [(source.rank, part.readings[slice(*span)]) for source, span in zip(sources, spans, strict=True)]
    if unknown := [name for name in options.fields if name not in offered]:
        raise InputError(
            f"{label} has no numbers under {listing(unknown)} for --fields: choose from {listing(offered)}"
        )
    if not options.inputs_may_lack and (unknown := [name for name in options.inputs if name not in offered]):
        raise InputError(
            f"the input {quote(unknown[0])} matches no field: {label} has numbers or flags under {listing(offered, 40)}"
        )
    readings = _merge([piece for _, piece in sorted(pieces, key=lambda pair: pair[0])], options, report)
    if not len(readings):
        raise InputError(f"{label} holds no usable reading. {report.lines()[-1]}")
    if shared := [at for at, series in enumerate(readings.series) if tables_of[series] > 1]:
        _warn_of_rivals(readings[np.isin(readings.index, shared)], report)
    report.note("Sensors", *(series.sensor for series in readings.series))
    fields = dict.fromkeys(series.field for series in readings.series)
    if targets := [name for name in fields if name not in options.inputs]:
        report.note("Fields", *targets, flag=None if options.fields else "--fields")
    if len(targets) < len(fields):
        report.note("Known ahead", *(name for name in fields if name in options.inputs))
        _tell_whose_inputs(readings.series, options.inputs, report)
    first, last = clock.format_times(readings.time[[0, -1]])
    report.note(f"Read {len(readings):,} readings of {len(readings.series):,} series, from {first} to {last}")
    return Dataset(readings, report)


def _tell_whose_inputs(series: Sequence[Series], inputs: Sequence[str], report: Report) -> None:
    forecast = {one.sensor for one in series if one.field not in inputs}
    for name in inputs:
        having = sorted(one.sensor for one in series if one.field == name)
        lacking = sorted(forecast - set(having))
        if lacking and len(having) == 1:
            report.note(f"Given the {quote(name)} of {quote(having[0])}, for want of their own", *lacking)
        elif lacking and having:
            why = f"as each of {listing(having, 3)} has one (keep only one of those in the data)"
            report.note(f"Forecast without {quote(name)}, {why}", *lacking)


def _warn_of_rivals(readings: Readings, report: Report) -> None:
    """Tables with other columns are judged apart, so nothing has shown whether a series in several of them is one."""
    rows = pd.DataFrame({"series": readings.index, "time": readings.time, "value": readings.value}).drop_duplicates()
    rivals = rows.duplicated(["series", "time"]).groupby(rows["series"]).mean()
    if found := [readings.series[at].sensor for at in rivals.index[rivals > 0.1]]:
        topic = "Tables give different values for the same times, so these may each be several sensors"
        report.note(topic, *found, flag="--sensor-column")


def _extract_all(
    tables: list[Table], options: DataOptions, report: Report
) -> Iterator[tuple[Sequence[Source], Extract]]:
    """Empties `tables` as it goes, which frees their memory."""
    reader, converter = TimeReader(options, report), Converter(options.units, report)
    everywhere = {names.fold(name) for table in tables for name in table.columns}
    retried: set[int] = set()
    refusals = []
    count = len(tables)
    while tables:
        table = tables.pop(0)
        try:
            yield table.sources, extract(table, _for_table(table, options, everywhere), reader, converter, report)
        except AmbiguousDates:
            # By its second turn, every other file has shown its order.
            if id(table) in retried:
                raise
            retried.add(id(table))
            tables.append(table)
        except NotATable as error:
            refusals.append(error)
            if any(source.named for source in table.sources) or len(refusals) == count:
                raise
            report.note("Skipped, no times or no numbers", *(source.sensor for source in table.sources))


def _for_table(table: Table, options: DataOptions, everywhere: set[str]) -> DataOptions:
    """--sensor-column may name columns that only some of the tables have."""
    parts = [names.fold(part) for part in (options.sensor_column or "").split(",")]
    own = [part for part in parts if part in map(names.fold, table.columns)]
    return replace(options, sensor_column=",".join(own)) if own and own != parts and everywhere >= {*parts} else options


def _spellings(texts: Collection[str], known: Collection[str], report: Report) -> dict[str, str]:
    """One spelling for names that look the same: the model's, or else the plainest."""
    chosen: dict[str, str] = {}
    for text in sorted({*texts, *known}, key=lambda text: (text not in known, text != names.plain(text), text)):
        chosen.setdefault(names.plain(text), text)
    spellings = {text: text if text in known else chosen[names.plain(text)] for text in texts}
    if merged := sorted(text for text in texts if spellings[text] != text):
        report.note("Taken for the name that looks the same", *merged)
    cases = Counter(text.casefold() for text in set(spellings.values()))
    if similar := sorted(text for text in set(spellings.values()) if cases[text.casefold()] > 1):
        report.note("Kept apart, though they differ only in letter case", *similar)
    return spellings


def _merge(pieces: Collection[Readings], options: DataOptions, report: Report) -> Readings:
    # The pieces of one table share its list of series.
    lists = {id(piece.series): piece.series for piece in pieces}
    found = {one for own in lists.values() for one in own}
    sensors = _spellings({one.sensor for one in found}, options.known_sensors, report)
    fields = _spellings({one.field for one in found}, options.wanted, report)
    named = {one: Series(sensors[one.sensor], fields[one.field]) for one in found}
    series = sorted(set(named.values()))
    place = {one: at for at, one in enumerate(series)}
    places = {key: np.array([place[named[one]] for one in own], np.int64) for key, own in lists.items()}
    time = np.concatenate([piece.time for piece in pieces])
    order = np.argsort(time, kind="stable")
    time = time[order]
    index = np.concatenate([places[id(piece.series)][piece.index] for piece in pieces])[order]
    return Readings(series, index, time, np.concatenate([piece.value for piece in pieces])[order])
