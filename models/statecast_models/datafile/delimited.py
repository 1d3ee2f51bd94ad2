"""CSV and its relatives: the first lines show the dialect, and pandas' C parser reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from statecast_models.datafile import names
from statecast_models.datafile.blocks import find_blocks
from statecast_models.datafile.header import Header, Row, filled_width, find_header, kind_of
from statecast_models.datafile.numbers import BLANKS, ambiguous_number, marks_of, shown_mark
from statecast_models.datafile.options import DataOptions, DecimalMark
from statecast_models.datafile.report import Report
from statecast_models.datafile.table import NotATable, Source, Table
from statecast_models.datafile.units import without_unit

_HEAD_LINES = 200
_CHUNK_CELLS = 500_000
_SPARE = ""  # a column past the last, which catches rows that are too long
# A float would change these: an id with a leading zero, a time in nanoseconds.
_FRAGILE = re.compile(r"\s*(0\d+|\d{16,})\s*")


def read_delimited(text: IO[str], source: Source, options: DataOptions, report: Report) -> list[Table]:
    lines = list(islice(text, _HEAD_LINES))
    if 4 * sum(line.count("\0") for line in lines[:5]) > sum(map(len, lines[:5])):
        raise NotATable(not_text(source, options))
    separator = _separator(lines)
    rows, _ = _split(lines, separator)
    if not any(map(filled_width, rows)):
        raise NotATable(f"{source.label} is empty")
    blocks = find_blocks(text, find_header(rows).columns, lambda line: _split([line], separator)[0][0])
    if not blocks:
        return [_read_table(text, separator, source, options, report)]
    report.note("Files with several headers, each read under its own", source.label.strip("'"))
    tables = []
    for block in blocks:
        try:
            own = replace(source, named=False)
            tables.append(
                _read_table(io.StringIO("".join(block.lines)), separator, own, options, report, block.numbers)
            )
        except NotATable:
            report.note("Skipped, no table", f"{source.sensor} from line {block.numbers[0]}")
    if not tables:
        raise NotATable(f"{source.label} has no rows with a time or a number")
    return tables


def _read_table(
    text: IO[str], separator: str, source: Source, options: DataOptions, report: Report, numbers: Sequence[int] = ()
) -> Table:
    """`numbers` are those of the lines, if `text` is only a part of the file."""
    text.seek(0)
    rows, starts = _split(list(islice(text, _HEAD_LINES)), separator)
    header = find_header(rows)
    body = [row for row in rows[header.body :] if filled_width(row)]
    if not body:
        raise NotATable(f"{source.label} has no rows with a time or a number")
    if header.skipped:
        report.note("Skipped around the header", *header.skipped)
    body = body[: max(10, 1000 // len(header.columns))]
    cells = {name: [row[at] for row in body if at < len(row)] for at, name in enumerate(header.columns)}
    mark = options.decimal or shown_mark(without_unit(cell) for column in cells.values() for cell in column)
    if mark is None and separator == ";":
        _refuse_thousands_points(header, rows, [numbers[at] - 1 for at in starts[:-1]] if numbers else starts, source)
    text.seek(0)
    for _ in range(starts[header.body]):
        text.readline()
    as_text = {name for name, column in cells.items() if _is_text(name, column, options)}
    typed = as_text | {header.columns[-1]} if separator == " " else as_text  # which tells NA from no cell
    frame, too_long = _read_body(text, header, separator, mark, typed, starts[header.body])
    if numbers:
        frame.index, too_long = pd.Index(np.take(numbers, frame.index - 1)), [numbers[at - 1] for at in too_long]
    if too_long:
        example = f"{source.label} line {min(too_long)}"
        values = len(too_long) * (len(header.columns) - len(as_text))
        report.lose("Rows with more cells than the header", len(too_long), example, values=values)
    if separator == " " and len(header.columns) > 2:
        frame = _without_short_rows(frame, source, report)
    if frame.empty:
        raise NotATable(f"{source.label} has no row that fits its header")
    return Table(frame, [replace(source, zone=header.zone)], [len(frame)], mark)


def _without_short_rows(frame: pd.DataFrame, source: Source, report: Report) -> pd.DataFrame:
    """Between spaces, nothing shows which cell is the blank one."""
    last, before = frame.iloc[:, -1], frame.iloc[:, -2]
    is_short = last.isna() & frame.iloc[:, 0].notna()
    if "number" not in map(kind_of, last.dropna().head(20)):  # a remark may be absent, unless it has moved left
        is_short &= before.isin(last.dropna().unique())
    if not is_short.any() or is_short.mean() > 0.5:
        return frame
    example = f"{source.label} line {frame.index[is_short][0]}"
    report.lose("Rows with fewer cells than the header", int(is_short.sum()), example, values=int(is_short.sum()))
    return frame[~is_short]


def not_text(source: Source, options: DataOptions) -> str:
    return (
        f"{source.label} is not {options.encoding or 'UTF-8'} text: name its encoding, as in --encoding cp1252 or"
        " --encoding utf-16, or save it as CSV in UTF-8"
    )


def _split(lines: Sequence[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows, and the line at which each starts."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    starts = [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts out the most dates and numbers."""
    filled = [line[:2000] for line in lines if line.strip()]
    tail = filled[len(filled) // 2 :][-10:]

    def merit(separator: str) -> int:
        rows = [row for row in _split(tail, separator)[0] if len(row) > 1]
        return sum(kind_of(cell) in ("date", "number") for row in rows for cell in row[:20])

    # One name above 1,5 is one column.
    if filled and "," not in filled[0] and all("," in marks_of(line) for line in tail):
        return ";"
    best = max("\t;|,", key=merit)
    if best == "," and filled and "," not in filled[0] and not re.search(r"\D,|,\D", "".join(tail)):  # decimal commas
        best = max(", ", key=merit)
    if merit(best):
        return best
    spaced = any(any(map(marks_of, line.split())) and not marks_of(without_unit(line)) for line in tail)
    return " " if spaced else ","


def _refuse_thousands_points(header: Header, rows: list[Row], starts: list[int], source: Source) -> None:
    """Between semicolons, 1.234 is as likely a whole number, unless another cell shows otherwise."""
    for row, start in zip(rows[header.body :], starts[header.body :], strict=False):
        for name, cell in zip(header.columns, row, strict=False):
            if (
                "." in cell
                and len(marks_of(without_unit(cell))) == 2
                and not names.is_named(name, names.POSITION, *names.KEY)
            ):
                raise ambiguous_number(f"{source.label} line {start + 1}", name, cell)


def _is_text(name: str, cells: Sequence[str], options: DataOptions) -> bool:
    """Whether to keep the column as typed. Numbers can still be read from it, only more slowly."""
    kinds = [kind_of(cell) for cell in cells[:20]]
    wanted = names.fold(options.sensor_column or "")
    return (
        kinds.count("text") + kinds.count("date") > kinds.count("number")
        or names.fold(name) in (wanted, *map(names.fold, wanted.split(",")))
        or names.is_named(name, names.SENSOR, names.DEVICE, names.PLACE, names.FIELD)
        or any(map(_FRAGILE.fullmatch, cells))
    )


def _read_body(
    text: IO[str], header: Header, separator: str, mark: DecimalMark | None, as_text: set[str], above: int
) -> tuple[pd.DataFrame, list[int]]:
    """The rows by line number, and the lines that had too many cells."""
    columns = [*header.columns, _SPARE]
    blanks = list(BLANKS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chunks = pd.read_csv(
            text,
            sep=r"\s+" if separator == " " else separator,
            names=columns,
            index_col=False,
            dtype=dict.fromkeys(as_text, "str"),
            keep_default_na=False,
            na_values={name: [""] if name in as_text else blanks for name in columns},
            decimal="," if mark == "," and separator != "," else ".",
            float_precision="round_trip",
            skipinitialspace=True,
            skip_blank_lines=False,
            on_bad_lines="warn",
            low_memory=False,
            chunksize=max(1000, _CHUNK_CELLS // len(columns)),
        )
        labels = [
            name for name in as_text if names.is_named(name, names.SENSOR, names.DEVICE, names.ENTITY, names.FIELD)
        ]
        frame = _join([_compact(chunk, labels) for chunk in chunks], labels)
    skipped = [int(line) for warning in caught for line in re.findall(r"line (\d+)", str(warning.message))]
    if skipped:
        frame.index = pd.Index(np.delete(np.arange(len(frame) + len(skipped)), np.array(skipped) - 1))
    frame.index += above + 1
    overflows = frame.pop(_SPARE)
    too_long = [above + line for line in skipped] + frame.index[overflows].tolist()
    return frame[~overflows] if overflows.any() else frame, too_long


def _compact(chunk: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    chunk[_SPARE] = chunk[_SPARE].notna()
    for name in labels:
        chunk[name] = chunk[name].astype("category")
    return chunk


def _join(chunks: list[pd.DataFrame], labels: Sequence[str]) -> pd.DataFrame:
    """pandas keeps a column of categories compact only if every chunk has the same ones."""
    for name in labels:
        shared = pd.CategoricalDtype(sorted({label for own in chunks for label in own[name].cat.categories}))
        for chunk in chunks:
            chunk[name] = chunk[name].astype(shared)
    return pd.concat(chunks, ignore_index=True)
