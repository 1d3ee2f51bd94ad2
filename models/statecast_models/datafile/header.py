"""Finding the column names among a file's first rows, below titles and above units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from statecast_models.datafile import names, zones
from statecast_models.datafile.dates import is_clock, is_date
from statecast_models.datafile.numbers import BLANKS, marks_of

Row = Sequence[str]

_UNIT = re.compile(r"[\[(].*[\])]|\S{0,4}[°%²³]\w?|-+|\w{1,3}/\w{1,3}|deg ?[cf]|[hkm]?pa|[km]?wh?|utc|yyyy.*", re.I)
_DEFINITION = re.compile(r"[#\s]*\w+ +[:=] ")  # of a column, in prose that may have as many commas as the rows


@dataclass(frozen=True)
class Header:
    columns: list[str]
    body: int  # the first row of data
    skipped: list[str]  # titles and units
    zone: str | None = None  # that those name


@lru_cache(4096)
def kind_of(cell: str) -> str:
    if cell.strip() in BLANKS:
        return "blank"
    return "date" if is_date(cell) else "number" if marks_of(cell) else "text"


def filled_width(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def find_header(rows: Sequence[Row]) -> Header:
    filled = [at for at, row in enumerate(rows) if filled_width(row)]
    sample = [rows[at] for at in filled[len(filled) // 2 :][-20:]]
    width = Counter(map(filled_width, sample)).most_common(1)[0][0]
    kinds = [_usual_kind([row[at] for row in sample if at < len(row)]) for at in range(min(width, 50))]
    first = next((at for at in filled if _is_data(rows[at], kinds)), filled[-1] + 1)
    above = [at for at in filled if at < first]
    used = len(kinds) - kinds.count("blank")
    candidates = [at for at in above if _count(rows[at]) >= min(2, used)]
    if not candidates:
        known = {"date": "time", "number": "value"}
        columns = [known.get(kind, "") if kinds.count(kind) == 1 else "" for kind in kinds]
        columns += [""] * (max(map(len, sample)) - len(columns))
        return Header(names.distinct(columns), first, [_text(rows[at]) for at in above])
    best = max(candidates, key=lambda at: (*_merit(rows[at], kinds), at))
    # Rows of numbers stay in the body, where they are counted if they cannot be used.
    body = next((at for at in above if at > best and "number" in map(kind_of, rows[at])), first)
    columns = list(rows[best])
    columns[0] = columns[0].lstrip("# ") or columns[0]
    columns = _with_first_name_whole(columns, kinds)
    if len(columns) == width - 1 and (at := _unnamed_clock(columns, kinds, sample[-1])):
        columns.insert(at, "time of day")
    elif len(columns) == width - 1 and _lacks_first_name(columns, kinds):
        columns.insert(0, "")
    columns += [""] * (width - len(columns))
    around = [at for at in above if best != at < body]
    zone = _zone_beneath(columns, [rows[at] for at in around if at > best]) or zones.stated_above(
        [rows[at] for at in around]
    )
    return Header(names.distinct(columns), body, [_text(rows[at]) for at in around], zone)


def _with_first_name_whole(columns: list[str], kinds: Sequence[str]) -> list[str]:
    """A logger's name heads its row counter, and a comma in it is not quoted."""
    at = next((at for at, name in enumerate(columns) if names.is_named(name, names.TIME_LIKE)), 0)
    is_cut = at > 1 and kinds[:2] == ["number", "date"] and len(columns) >= len(kinds) + at - 1
    return [", ".join(columns[:at]), *columns[at:]] if is_cut and names.fold(columns[at]) == "time" else columns


def _zone_beneath(columns: Row, units: Sequence[Row]) -> str | None:
    """A row of units may give the time's zone as its unit."""
    cells = [
        cell
        for row in units
        for name, cell in zip(columns, row, strict=False)
        if names.is_named(name, names.TIME, names.TIME_LIKE)
    ]
    return next((found.name for cell in cells if (found := zones.named_in(cell, "UTC"))), None)


def _count(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _text(row: Row) -> str:
    return " ".join(" ".join(row).split())[:60]


def _usual_kind(cells: Row) -> str:
    kinds = Counter(kind for cell in cells if (kind := kind_of(cell)) != "blank")
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="blank")


def _is_data(row: Row, kinds: Sequence[str]) -> bool:
    """Whether the row has the body's shape. Names may be numbers too, so a date tells best."""
    own = [kind_of(cell) for cell in row[: len(kinds)]] + ["blank"] * len(kinds)
    if "date" in kinds:
        return own[kinds.index("date")] == "date" and len(row) >= min(2, len(kinds))
    cells = [mine for mine, usual in zip(own, kinds, strict=False) if usual == "number"]
    return "number" in cells and cells[0] != "text" and 2 * cells.count("number") > cells.count("text")


def _merit(row: Row, kinds: Sequence[str]) -> tuple[bool, bool, bool, int]:
    """Names fill their row, call the time a time, are no units and differ from each other."""
    used = len(kinds) - kinds.count("blank")
    over_dates = [cell for cell, kind in zip(row, kinds, strict=False) if kind == "date" or "date" not in kinds]
    return (
        2 * _count(row) > used and not any(map(is_date, row[:50])) and not _DEFINITION.match(row[0]),
        any(names.is_named(cell, names.TIME, names.TIME_LIKE) for cell in over_dates),
        not any(_UNIT.fullmatch(cell.strip()) for cell in row[:50]),
        min(len({cell for cell in row if cell.strip()}), used),
    )


def _unnamed_clock(columns: Row, kinds: Sequence[str], row: Row) -> int | None:
    """Between spaces, a date and its time of day are two cells under one name."""
    at = kinds.index("date") + 1 if "date" in kinds else len(row)
    if at >= min(len(row), len(columns) + 1) or not is_clock(row[at]):
        return None
    named = [names.is_named(name, names.TIME, names.TIME_LIKE, names.TIME_PARTS["hour"]) for name in columns]
    return at if named[at - 1] and not any(named[at : at + 1]) else None


def _lacks_first_name(columns: Row, kinds: Sequence[str]) -> bool:
    """R and pandas leave out the name of the row labels. A time under its own name shows that none is."""
    pairs = zip(columns, kinds, strict=False)
    return not any(kind == "date" and names.is_named(name, names.TIME_LIKE, names.TIME) for name, kind in pairs)
