"""Which columns tell the time."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.errors import InputError
from statecast_models.datafile import dates, names, periods, zones
from statecast_models.datafile.instants import NO_TIME
from statecast_models.datafile.numbers import BLANKS, is_numeric, marks_of, parse_number
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, listing
from statecast_models.datafile.table import Table
from statecast_models.datafile.times import TimeReader

_SAMPLE = 60
_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d([0-5]\d){0,2}")
_IN_DIGITS = "time", "hhmm", "hhmmss", "hrmn", "uhrzeit", "zeit"
_OFFSET = re.compile(r"(?<=:\d\d:\d\d)[-+]\d\d:?\d\d$")
_HOUR_SPAN = re.compile(r"\d\d?\s*[-\u2013]\s*\d\d?")


def find_time_columns(table: Table, options: DataOptions) -> tuple[list[str], list[str]]:
    """The columns that together give each row's time (none if there is none), and other columns of times."""
    sample = table.frame.iloc[:: 1 + len(table.frame) // _SAMPLE]
    named = [name for name in table.columns if names.is_named(name, names.TIME, names.TIME_LIKE)]
    texts = {name: _texts(cells) for name, cells in sample.items() if not is_numeric(cells) or name in named}
    full = [str(name) for name, cells in texts.items() if _mostly(dates.is_date, cells)]
    clocks = [str(name) for name, cells in texts.items() if _mostly(dates.is_clock, cells)]
    # 10.03.24 could be either. The date comes first.
    full = full[:1] + [name for name in full[1:] if name not in clocks]
    clocks = [name for name in clocks if name not in full]
    full += [name for name in named if name not in full and _mostly(_is_recent, texts[name])]
    if options.time_column is not None:
        chosen = names.look_up(options.time_column, table.columns, "--time-column", table.label)
        chosen = parts if len(parts := _calendar(chosen)) == len(chosen) else chosen
        chosen.sort(key=lambda name: name in clocks)
    else:
        singles = full or ([] if _calendar(table.columns) or options.start else _last_resort(table, clocks))
        candidates = [[name, *_time_of_day(table, name, clocks, options)] for name in singles]
        candidates = candidates or [_calendar(table.columns)]
        chosen = _choose(table, candidates, options) if len(candidates) > 1 else candidates[0]
        if len(chosen) == 3 and holds_days(table, chosen):
            chosen += periods.numbered_columns(table, chosen, options)
    return chosen, [name for name in full + clocks if name not in chosen]


def _last_resort(table: Table, clocks: list[str]) -> list[str]:
    """A column called the time, unless it wanders as a temperature T does; or epoch times in front."""
    for name in table.columns:
        if names.is_named(name, names.TIME) and name not in clocks:
            texts = _texts(table.frame[name].head(200))
            steps = np.diff([parse_number(text, (marks_of(text) or ["."])[0]) for text in texts])
            if texts and min((steps > 0).sum(), (steps < 0).sum()) <= len(steps) / 4:
                return [name]
    first = _texts(table.frame.iloc[:_SAMPLE, 0])
    if len(table.columns) > 1 and _mostly(_is_recent, first):
        return table.columns[:1]
    head = table.frame.iloc[:_SAMPLE, :5]
    return [str(name) for name, cells in head.items() if _mostly(_DIGITS.fullmatch, _texts(cells))][:1]


def _texts(cells: "pd.Series") -> list[str]:
    return [text for cell in cells.dropna().tolist() if (text := str(cell).strip()) not in BLANKS]


def _mostly(test: Callable[[str], object], texts: list[str]) -> bool:
    return bool(texts) and 2 * sum(bool(test(text)) for text in texts) >= len(texts)


def _is_recent(text: str) -> bool:
    """Whether a number is a time from 1990 to 2100 in some epoch unit, or a date in eight digits."""
    number = parse_number(text, ".")
    if 19e6 < number < 21e6:
        return dates.parse_date(f"{number:.0f}", "ymd") is not None
    seconds = number * clock.nanoseconds_per_unit(np.array([number]))[0] / 1e9
    return bool(6.3e8 < seconds < 4.1e9 or 19e10 < number < 21e10 or 19e12 < number < 21e12)


def _parts(columns: list[str], wanted: list[str]) -> list[str]:
    """The columns for the `wanted` parts of a time, up to the first part that has none."""
    found: list[str] = []
    for part in wanted:
        fitting = [name for name in columns if names.is_named(name, names.TIME_PARTS[part]) and name not in found]
        if not fitting:
            break
        found.append(fitting[0])
    return found


def _calendar(columns: list[str]) -> list[str]:
    parts = _parts(columns, list(names.TIME_PARTS))
    if len(parts) == 1 and (days := [name for name in columns if names.is_named(name, names.DAY_OF_YEAR)]):
        return [*parts, days[0], *_parts(columns, ["hour", "minute", "second"])]
    return parts if len(parts) > 1 else []


def _is_whole_days(texts: list[str]) -> bool:
    def whole(text: str) -> bool:
        if marks_of(text):
            return parse_number(text, ".") < 1e8 and parse_number(text, ".").is_integer()
        return dates.parse_clock(_OFFSET.sub("", dates.split_halves(text)[1])) in ((0, False), (0, True))

    return sum(map(whole, texts)) > 0.9 * len(texts)


def _time_of_day(table: Table, date: str, clocks: list[str], options: DataOptions) -> list[str]:
    """The columns that complete a date. Beside a date that never repeats, `sunrise` and `HR` do not."""
    cells = table.frame[date].dropna()
    if not holds_days(table, [date]):
        return []
    at = table.columns.index
    clocks = sorted(clocks, key=lambda name: (abs(at(name) - at(date)), -at(name)))
    called = [name for name in clocks if names.is_named(name, names.TIME_LIKE, names.TIME_PARTS["hour"])]
    called = [name for name in called if not names.is_named(name, names.TOTAL)]  # the time of the day's maximum
    if called or cells.is_unique:
        return called[:1] or _fixed_hour(table)
    beside = [name for name in clocks[:1] if abs(at(name) - at(date)) == 1]
    digits = [name for name in table.columns if names.fold(name) in _IN_DIGITS and name != date]
    digits = [name for name in digits if _mostly(lambda text: len(text) <= 6, _texts(table.frame[name].head()))]
    parts = _parts(table.columns, ["hour", "minute", "second"])
    found = beside or (parts[1:] and parts) or periods.numbered_columns(table, [date], options) or parts or digits
    return found or [name for name in table.columns if _holds_hours(table, name, date, options)][:1]


def _fixed_hour(table: Table) -> list[str]:
    """A daily reading's hour, such as 24 in every row. A heart rate or hours of sunshine would vary."""
    named = [name for name in table.columns if names.is_named(name, names.NUMBERED, names.TIME_PARTS["hour"])]
    hours = {name: np.unique(periods.ordinals(table.frame[name])) for name in named}
    fixed = [name for name, seen in hours.items() if len(seen) == 1 and 0 <= seen[0] <= 24]
    return [name for name in fixed if not names.is_named(name, names.PERIOD)][:1] if len(table.frame) > 1 else []


def _holds_hours(table: Table, name: str, date: str, options: DataOptions) -> bool:
    """Written as 00 - 01, or a whole day's numbers right after the date, under a name in any language."""
    if names.is_named(name, names.NUMBERED):
        return _mostly(_HOUR_SPAN.fullmatch, _texts(table.frame[name].head(_SAMPLE)))
    if table.columns.index(name) != table.columns.index(date) + 1 or names.is_named(name, *names.KEY):
        return False
    is_taken = options.sensor_column or name in options.wanted or "23" in options.known_sensors
    return not is_taken and periods.fill_a_day(periods.ordinals(table.frame[name]))


def holds_days(table: Table, columns: list[str]) -> bool:
    """Whether the time's columns leave the time of day open."""
    if len(columns) != 1:
        return len(columns) in (2, 3) and columns == _parts(columns, ["year", "month", "day"])
    cells = table.frame[columns[0]].dropna()
    return _is_whole_days(_texts(cells.iloc[:: 1 + len(cells) // _SAMPLE]))


def _choose(table: Table, candidates: list[list[str]], options: DataOptions) -> list[str]:
    """One of several times: the only one that moves, the one plainly called the time, or any of equals."""
    head = table.frame.head(20_000)
    moves = [len(head[columns].drop_duplicates()) for columns in candidates]
    candidates = [columns for columns, count in zip(candidates, moves, strict=True) if 2 * count > max(moves)]
    plain = [columns for columns in candidates if names.is_named(columns[0], names.TIME)]
    in_utc = [columns for columns in candidates if zones.named_in(" ".join(columns), "UTC") == zones.Clock.fixed(0)]
    candidates = plain if len(plain) == 1 else in_utc if len(in_utc) == 1 else plain or candidates
    if len(candidates) == 1:
        return candidates[0]
    reader = TimeReader(options, Report())
    first, *others = (reader.read(table, columns) for columns in candidates)
    known = first.time != NO_TIME
    if all(np.all(np.abs(other.time - first.time)[known] < clock.SECOND) for other in others):
        return candidates[0]
    cells = listing([str(head[columns[0]].iloc[0]) for columns in candidates])
    raise InputError(
        f"{table.where(0)}: {listing([','.join(columns) for columns in candidates])} could each be the time "
        f"({cells}): choose with --time-column"
    )
