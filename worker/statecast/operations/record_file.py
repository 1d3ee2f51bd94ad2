"""Writing readings to a file that `train` reads: a row of time, sensor, field and value for each."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from statecast_models.core.arrayfile import unfinished
from statecast_models.core.clock import format_times
from statecast_models.core.errors import InputError, StatecastError
from statecast_models.core.readings import Readings

_ROWS = 200_000  # written at once
_FORMULA = r"^\s*[=+@-]"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_SCHEMA = pa.schema({"time": pa.timestamp("us", "UTC"), "sensor": pa.string(), "field": pa.string(), "value": "f8"})


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"cannot write {path}: end its name with {', '.join(_WRITERS)}")
    if os.path.isdir(path) or not os.path.isdir(path.parent) or not os.access(path.parent, os.W_OK):  # noqa: PTH112
        raise InputError(f"cannot write {path}: name a file in a folder that you may write to")


@contextmanager
def record_file(path: Path) -> Iterator[Callable[[Readings], None]]:
    """The file appears whole when the block ends, and not at all if it raises."""
    pending: list[Any] = []
    try:
        file = unfinished(path).open("wb")
        try:
            with file, _WRITERS[path.suffix.lower()](file) as write_table:

                def write(readings: Readings) -> None:
                    pending.append(_table(readings))
                    if sum(map(len, pending)) >= _ROWS or len(pending) >= 1000:
                        write_table(pa.concat_tables(pending))
                        pending.clear()

                yield write
                if pending:
                    write_table(pa.concat_tables(pending))
            unfinished(path).replace(path)
        finally:
            unfinished(path).unlink(missing_ok=True)
    except OSError as error:
        raise StatecastError(f"cannot write {path}: {error.strerror or error}") from None


def _table(readings: Readings) -> Any:
    numbers, which = np.unique(readings.index, return_inverse=True)
    names = zip(*(readings.series[number] for number in numbers.tolist()), strict=True)
    return pa.table([readings.time, *(pa.array(column).take(which) for column in names), readings.value], _SCHEMA)


def _with_iso_times(table: Any) -> Any:
    times, which = np.unique(table["time"].cast("i8").to_numpy(), return_inverse=True)
    return table.set_column(0, "time", pa.array(format_times(times)).take(which))


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    with pyarrow.parquet.ParquetWriter(file, _SCHEMA, compression="zstd") as writer:
        yield writer.write_table


@contextmanager
def _csv(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    def write(table: Any) -> None:
        for name in table["sensor"].unique().to_pylist() + table["field"].unique().to_pylist():
            # The usual guard is a quote in front, which would give the series another name than the worker's.
            if re.match(_FORMULA, name) and not _NUMBER.fullmatch(name):
                raise InputError(f"a spreadsheet would run the name {name[:60]!r} as a formula: record to .parquet")
        pyarrow.csv.write_csv(_with_iso_times(table), file, pyarrow.csv.WriteOptions(include_header=False))

    file.write(",".join(_SCHEMA.names).encode() + b"\n")
    yield write


@contextmanager
def _json_lines(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    yield lambda table: file.writelines(orjson.dumps(row) + b"\n" for row in _with_iso_times(table).to_pylist())


_WRITERS = {".parquet": _parquet, ".csv": _csv, ".jsonl": _json_lines}
