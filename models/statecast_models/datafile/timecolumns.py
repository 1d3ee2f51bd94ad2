"""Which columns tell the time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from statecast_models import clock
from statecast_models.datafile import dates, names
from statecast_models.datafile.numbers import BLANKS, is_numeric, marks_of, parse_number
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, listing, quote
from statecast_models.datafile.table import Table
from statecast_models.datafile.times import NO_TIME, TimeReader
from statecast_models.errors import InputError

_SAMPLE = 60


def find_time_columns(table: Table, options: DataOptions) -> tuple[list[str], list[str]]:
    """The columns that together give each row's time (none if there is none), and other columns of times."""
    sample = table.frame.iloc[:: 1 + len(table.frame) // _SAMPLE]
    texts = {name: _texts(sample[name]) for name in table.columns if not is_numeric(sample[name])}
    full = [name for name, cells in texts.items() if _mostly(dates.is_date, cells)]
    clocks = [name for name, cells in texts.items() if _mostly(dates.is_clock, cells)]
    # 10.03.24 could be either, and then its name decides.
    if len(full) > 1:
        full = [name for name in full if name not in clocks[len(clocks) > 1 :]] or full
    clocks = [name for name in clocks if name not in full]
    named = [name for name in table.columns if names.is_named(name, names.TIME, names.TIME_LIKE)]
    epochs = [name for name in named if name not in full and _mostly(_is_recent, _texts(sample[name]))]
    if options.time_column is not None:
        chosen = names.look_up(options.time_column, table.columns, "--time-column", table.label)
        chosen.sort(key=lambda name: name in clocks)
    else:
        parts = _parts(table.columns)
        exact = [name for name in named if names.is_named(name, names.TIME) and name not in clocks]
        counts = [name for name in exact if _mostly(marks_of, _texts(sample[name]))]
        candidates = [[name] for name in full + epochs]
        if "year" in parts and "month" in parts:
            whole = list(parts.values())[
                : next((n for n, part in enumerate(names.TIME_PARTS) if part not in parts), 6)
            ]
            candidates = candidates or [whole]
        if not candidates and options.start is None:
            first = table.columns[0]
            unnamed = [first] if _mostly(_is_recent, _texts(sample[first])) and len(table.columns) > 1 else []
            candidates = [[name] for name in counts[:1] or unnamed or exact[:1]]
        hours = [parts[part] for part in ("hour", "minute", "second") if part in parts and "hour" in parts]
        hours = hours or [name for name in counts if names.fold(name) == "time" and name not in epochs]
        for columns in candidates:
            if len(columns) == 1 and _is_whole_days(_texts(sample[columns[0]])):
                columns += [
                    name for name in _clock_for(columns[0], clocks, table) or hours if name != columns[0]
                ]
        chosen = _choose(table, candidates, options) if len(candidates) > 1 else next(iter(candidates), [])
    return chosen, [name for name in full + clocks + epochs if name not in chosen]


def _texts(cells: "pd.Series") -> list[str]:
    return [text for cell in cells.dropna().tolist() if (text := str(cell).strip()) not in BLANKS]


def _mostly(test: Callable[[str], object], texts: list[str]) -> bool:
    return bool(texts) and 2 * sum(bool(test(text)) for text in texts) >= len(texts)


def _is_recent(text: str) -> bool:
    """Whether a number is a time from 1990 to 2100 in some epoch unit, or a date in eight digits."""
    number = parse_number(text, ".")
    if 19e6 < number < 21e6:
        return dates.parse_date(f"{number:.0f}", "ymd") is not None
    seconds = number * clock.microseconds_per_unit(np.array([number]))[0] / 1e6
    return bool(6.3e8 < seconds < 4.1e9 or 19e10 < number < 21e10 or 19e12 < number < 21e12)


def _parts(columns: list[str]) -> dict[str, str]:
    """The column for each of year, month, day, hour, minute and second that has one, in that order."""
    parts: dict[str, str] = {}
    for part, pattern in names.TIME_PARTS.items():
        for name in columns:
            # After hh, mm is the minute.
            if part not in parts and name not in parts.values():
                if names.is_named(name, pattern) or (part == "minute" and names.fold(name) == "mm"):
                    parts[part] = name
    return parts


def _is_whole_days(texts: list[str]) -> bool:
    def whole(text: str) -> bool:
        if marks_of(text):
            return parse_number(text, ".") < 1e8 and parse_number(text, ".").is_integer()
        return dates.parse_clock(dates.split_halves(text)[1]) == (0, False)

    return sum(map(whole, texts)) > 0.9 * len(texts)


def _clock_for(date: str, clocks: list[str], table: Table) -> list[str]:
    """The nearest column of times of day, leaving aside those like sunrise that are not called a time."""
    called = [name for name in clocks if names.is_named(name, names.TIME_LIKE, names.TIME_PARTS["hour"])]
    at = table.columns.index
    beside = [name for name in clocks if abs(at(name) - at(date)) == 1 and not table.frame[date].is_unique]
    return sorted(called or beside, key=lambda name: abs(at(name) - at(date) - 0.1))[:1]


def _choose(table: Table, candidates: list[list[str]], options: DataOptions) -> list[str]:
    """One of several times: the only one that moves, the one plainly called the time, or any of equals."""
    head = table.frame.head(20_000)
    moves = [len(head[columns].drop_duplicates()) for columns in candidates]
    candidates = [columns for columns, count in zip(candidates, moves, strict=True) if 2 * count > max(moves)]
    plain = [columns for columns in candidates if names.is_named(columns[0], names.TIME)]
    candidates = plain or candidates
    if len(candidates) == 1:
        return candidates[0]
    reader = TimeReader(options.date_order, Report())
    first, *others = (reader.read(table, columns) for columns in candidates)
    known = first.time != NO_TIME
    if all(np.all(np.abs(other.time - first.time)[known] < clock.SECOND) for other in others):
        return candidates[0]
    raise InputError(
        f"{table.where(0)}: {listing([','.join(columns) for columns in candidates])} could each be the time "
        f"({', '.join(quote(head[columns[0]].iloc[0]) for columns in candidates[:3])}): choose with --time-column"
    )
