"""JSON Lines, or one JSON array of records. The worker's input messages are such records."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import orjson
import pandas as pd

from statecast_models.datafile import names
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import NotATable, Source, Table

_CHUNK = 100_000


def read_json(text: IO[str], source: Source, report: Report) -> Table:
    declared: set[str] = set()
    records = _records(text, source, report)
    frames = []
    while chunk := dict(islice(records, _CHUNK)):
        rows = [_flatten(record, declared) for record in chunk.values()]
        frames.append(pd.DataFrame(rows, index=list(chunk)))
    frame = pd.concat(frames) if frames else pd.DataFrame()
    if frame.empty:
        raise NotATable(f"{source.label} is JSON but no table: write one object for each time, one to a line")
    columns = names.distinct(frame.columns)
    return Table(frame.set_axis(columns, axis=1), [source], [len(frame)], ".", frozenset(declared))


def _load(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        # Python writes NaN, which is no JSON, and lines cut from an array keep their commas.
        with suppress(ValueError, TypeError, RecursionError):
            return orjson.loads(orjson.dumps(json.loads(text.rstrip().removesuffix(","))))
    return None


def _records(text: IO[str], source: Source, report: Report) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with its line, or with its place in an array."""
    head = [line for line in islice(text, 20) if line.strip()]
    text.seek(0)
    by_line = len(head) > 1 and any(line.startswith("{") and _load(line) for line in head)
    if not by_line:
        whole = _load(text.read())
        if isinstance(whole, list):
            yield from ((at, item) for at, item in enumerate(whole, 1) if isinstance(item, dict))
        elif isinstance(whole, dict) and not any(isinstance(item, list) for item in whole.values()):
            yield 1, whole
        return
    for number, line in enumerate(text, 1):
        if isinstance(record := _load(line), dict):
            yield number, record
        elif line.strip():
            example = f"{source.label} line {number}, {quote(line.strip()[:60])}"
            report.lose("Lines that are no JSON object", 1, example, values=1)


def _flatten(record: dict[str, Any], declared: set[str], prefix: str = "") -> dict[str, object]:
    """Nested keys are joined by points, except that the keys of `values` name fields."""
    row: dict[str, object] = {}
    for key, item in record.items():
        name = prefix + key
        if isinstance(item, dict):
            inner = _flatten(item, declared, "" if name == "values" else name + ".")
            declared.update(inner if name == "values" else ())
            row |= inner
        elif isinstance(item, bool | list) or (isinstance(item, int) and abs(item) > 2**53):
            # As text, nanoseconds stay exact beside a null, and true is not taken for 1.
            row[name] = str(item)
        else:
            row[name] = item
    return row
