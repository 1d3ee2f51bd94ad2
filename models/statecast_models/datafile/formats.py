"""From a file of any supported kind, or a frame, to tables."""

import bz2
import csv
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import pandas as pd
import zstandard

from statecast_models.core.errors import InputError
from statecast_models.datafile import names, paths
from statecast_models.datafile.delimited import not_text, read_delimited
from statecast_models.datafile.header import filled_width, find_header
from statecast_models.datafile.jsonlines import read_json
from statecast_models.datafile.numbers import shown_mark
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import NotATable, Source, Table

_DAMAGE = (
    OSError,
    EOFError,
    RecursionError,
    ValueError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
)


def load_tables(path: Path, source: Source, options: DataOptions, report: Report) -> list[Table]:
    suffix = path.suffix.lower()
    try:
        if suffix in paths.PARQUET:
            return [frame_table(pd.read_parquet(path), source)]
        if suffix in paths.WORKBOOK:
            return _read_workbook(path, source, report)
        if suffix in (".xls", ".ods"):
            raise InputError(f"{source.label} is a kind of workbook that cannot be read: save it as xlsx or CSV")
        with path.open("rb") as raw, io.TextIOWrapper(_unpack(raw, suffix), options.encoding or "utf-8-sig") as text:
            start = "".join(text.read(4096).split())
            text.seek(0)
            if start.startswith(("{", "[{")) or (start and paths.uncompressed(path).suffix in paths.JSON):
                return [read_json(text, source, report)]
            return read_delimited(text, source, options, report)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(not_text(source, options)) from None
    except _DAMAGE as error:
        raise _unreadable(source, error) from None


def frame_table(frame: pd.DataFrame, source: Source) -> Table:
    """A table from a frame with typed columns. Index levels that hold times or have names become columns."""
    index = frame.index
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    levels = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    labels = [level.name or ("time" if level.dtype.kind == "M" else "index") for level in levels]
    labels += [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame.columns]
    columns = [pd.Series(level) for level in levels] + [column for _, column in frame.items()]
    if not len(frame) or not columns:
        raise NotATable(f"{source.label} is empty")
    plain = dict(zip(names.distinct(map(str, labels)), map(_plain, columns), strict=True))
    return Table(pd.DataFrame(plain, copy=False), [replace(source, row_word="row")], [len(frame)])


def _plain(column: "pd.Series") -> "pd.Series":
    """The column as numbers, times or text, indexed by position."""
    column = column.reset_index(drop=True)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.Series(pd.PeriodIndex(column).to_timestamp())
    return column if column.dtype.kind in "iufM" else column.astype("str")


def _unpack(raw: IO[bytes], suffix: str) -> IO[bytes]:
    """The file's content as a stream that can be rewound, since its head is read twice."""
    if not raw.seekable():
        raw = io.BytesIO(raw.read())
    match suffix:
        case ".gz":
            return cast(IO[bytes], gzip.open(raw))
        case ".bz2":
            return bz2.open(raw)
        case ".xz":
            return lzma.open(raw)
        case ".zst":
            return io.BytesIO(zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True).read())
        case ".zip":
            archive = zipfile.ZipFile(raw)
            members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(members) != 1 or archive.getinfo(members[0]).flag_bits & 1:
                raise ValueError("an archive must hold one file and no password: unpack it and give the folder")
            return archive.open(members[0])
    return raw


def _read_workbook(path: Path, source: Source, report: Report) -> list[Table]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML parsers raise
        raise _unreadable(source, error) from None
    frames = {}
    for sheet, cells in sheets.items():
        rows = [list(map(str, row)) for row in cells.head(200).to_numpy()]
        header = find_header(rows) if any(map(filled_width, rows)) else None
        if header and header.body < len(rows) and (len(header.columns) > 1 or len(sheets) == 1):
            frame = cells.iloc[header.body :, : len(header.columns)].map(_cell).infer_objects()
            frames[sheet] = frame.set_axis(header.columns, axis=1).set_axis(frame.index + 1), header.zone
        elif rows:
            report.note("Skipped sheets with no table", sheet)
    if not frames:
        raise NotATable(f"{source.label} has no rows with a time or a number")
    tables = []
    for sheet, (frame, zone) in frames.items():
        own = replace(source, row_word="row", zone=zone)
        if len(frames) > 1:
            own = replace(own, label=f"{source.label} sheet {quote(sheet)}", sensor=f"{source.sensor}/{sheet}")
            own = replace(own, family=source.family and f"{source.family}/{sheet}")
        typed = [cell for cell in frame.head(40).to_numpy().flat if isinstance(cell, str)]
        mark = shown_mark(typed)
        tables.append(Table(frame, [own], [len(frame)], mark))
    return tables


def _cell(cell: object) -> object:
    return cell if type(cell) in (int, float) else str(cell) or None


def _unreadable(source: Source, error: Exception) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).strip()
    if "EOF inside string" in reason:
        return InputError(f"{source.label} has a quotation mark that is never closed")
    return InputError(f"cannot read {source.label}: {quote(reason)}")
