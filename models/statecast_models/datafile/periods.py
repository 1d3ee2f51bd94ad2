"""Days cut into numbered hours or periods, down a column or along a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Floats
from statecast_models.datafile import dates, names
from statecast_models.datafile.numbers import is_numeric
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table

_HOUR = 3600 * clock.SECOND
_PER_DAY = 24, 48, 96, 144, 288
# HE 02X and 2* mark the hour that comes twice.
_NUMBER = r"(?i)^(?:he?|hr|hour|p|period)?[ _]?(\d{1,3})(?:\.0)? ?[xh*]?$"
_CLOCK = re.compile(
    r"([^\W\d]+[ _]?)?(\d\d?(?::\d\d){0,2}(?: ?[AaPp][Mm])?(?: ?[-\u2013] ?\d\d?(?::\d\d){0,2})?)"
    r"( \D+)?( \(column \d+\))?"
)
_SLOT = re.compile(r"(?i)((?:he?|hr|hour|hora|p|period|d|day)?[ _]?)(\d{1,3})h?")


def ordinals(cells: "pd.Series") -> Floats:
    """The number of each row's hour or period, or NaN."""
    if is_numeric(cells):
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(numbers) & (np.floor(numbers) == numbers), numbers, np.nan)
    codes, texts = pd.factorize(cells.astype("str"))
    return np.append(texts.str.strip().str.extract(_NUMBER)[0].to_numpy(np.float64, na_value=np.nan), np.nan)[codes]


def numbered_columns(table: Table, days: Sequence[str]) -> list[str]:
    """The column that numbers the hours or periods within each of the `days`, and any that divides the hour."""
    found = []
    for name in table.columns:
        if name not in days and names.is_named(name, names.NUMBERED, names.TIME_PARTS["hour"]):
            numbers = ordinals(table.frame[name])
            known = np.isfinite(numbers)
            runs = table.frame[list(days)].assign(**{"": numbers})[known].groupby(list(days))[""]
            whole = runs.max() - runs.min() + 1 <= runs.nunique() + runs.nunique() // 5
            # Hours of sunshine at many stations may fill a range too, but not up to the day's end.
            is_wide = runs.ngroups == 1 or runs.max().max() >= 23 or names.is_named(name, names.PERIOD)
            if known.mean() > 0.9 and whole.mean() > 0.7 and runs.nunique().max() > 1 and is_wide:
                found.append(name)
    hours = [name for name in found if not names.is_named(name, names.PERIOD)]
    periods = [name for name in found if name not in hours]
    if hours:
        return [hours[0], *[name for name in periods if np.nanmax(ordinals(table.frame[name])) in (2, 4, 12)][:1]]
    return [name for name in periods if _per_day(ordinals(table.frame[name]))][:1]


def _per_day(numbers: Floats) -> int | None:
    """The day on which the clocks go back has an hour's worth more."""
    most = np.nanmax([0, *np.unique(numbers)])
    return next((count for count in _PER_DAY if most in (count, count + count // 24)), None)


def period_ends(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[int, Floats] | None:
    """If the last columns number a day's parts from 1: how many do, and when each row's part ends, in microseconds."""
    if len(columns) < 2 or not names.is_named(columns[-1], names.NUMBERED, names.TIME_PARTS["hour"]):
        return None
    numbers = ordinals(frame[columns[-1]])
    if np.isfinite(numbers).mean() < 0.5:
        return None
    if not names.is_named(columns[-1], names.PERIOD):
        return (1, numbers * _HOUR) if np.nanpercentile(numbers, 90) <= 25 else None
    if len(columns) > 2 and names.is_named(columns[-2], names.NUMBERED, names.TIME_PARTS["hour"]):
        hours = ordinals(frame[columns[-2]])
        return 2, (hours - (np.nanmin(hours) > 0) + numbers / np.nanmax(numbers)) * _HOUR
    return (1, numbers * (clock.DAY // count)) if (count := _per_day(numbers)) else None


def unfold(table: Table, days: list[str], options: DataOptions, report: Report) -> tuple[Table, list[str]]:
    """A table with a row for each day and a column for each time of day, as one with a row for each reading.

    Likewise a row for each month. Also returns the time's columns.
    """
    slots = _slots([name for name in table.columns if name not in days], is_month=len(days) == 2)
    if not slots or options.wanted & slots[1].keys():
        return table, days
    part, labels = slots
    frame, count = table.frame, len(labels)
    rest = [name for name in table.columns if name not in labels]
    keys = [name for name in rest if name in days or not is_numeric(frame[name]) or _may_name(name, options)]
    others = [name for name in rest if name not in keys or (name not in days and names.is_named(name, names.TOTAL))]
    if sum(not names.is_named(name, names.TOTAL) for name in others) > count / 4 or len(others) > count / 2:
        return table, days
    report.note(f"Each row holds {count} readings, from the column {quote(next(iter(labels)))} on", flag="--fields")
    if others:
        report.note("Left out, one for a whole row", *others)
    long = frame[[name for name in keys if name not in others]].iloc[np.arange(len(frame)).repeat(count)]
    part, value = names.distinct([*long.columns, part, "value"])[-2:]
    cells = frame[list(labels)].to_numpy().ravel()
    long = long.assign(**{part: np.tile(list(labels.values()), len(frame)), value: cells})
    return replace(table, frame=long, sizes=[size * count for size in table.sizes]), [*days, part]


def _may_name(name: str, options: DataOptions) -> bool:
    return names.is_named(name, *names.KEY, names.CUSTOMER) or names.fold(name) in names.fold(
        options.sensor_column or ""
    )


def _slots(columns: list[str], *, is_month: bool) -> tuple[str, dict[str, str | int]] | None:
    """What the columns are parts of a row by, and the part that each stands for."""
    matches = {name: match for name in columns if (match := _CLOCK.fullmatch(name)) and not match[2].isdecimal()}
    clocks = {name: match[2] for name, match in matches.items() if ":" in match[2] or 24 <= len(matches) <= 25}
    # `temp 09:00` beside `wind 09:00` are two fields.
    if len(clocks) > 1 and len({match.group(1, 3) for match in matches.values()}) == 1 and not is_month:
        *_, last = clocks
        if dates.parse_clock(clocks[last]) == (0, False):  # the midnight that ends the day
            clocks[last] = "24:00"
        return "time of day", dict(clocks)
    matches = {name: match for name in columns if (match := _SLOT.fullmatch(name))}
    numbers = [int(match[2]) for match in matches.values()]
    if len({match[1] for match in matches.values()}) != 1 or numbers[0] > 1 or (np.diff(numbers) != 1).any():
        return None
    count = _per_day(np.array([len(numbers)]))
    if not (len(numbers) == 31 if is_month else count):
        return None
    return "day" if is_month else "hour" if count == 24 else "period", dict(zip(matches, numbers, strict=True))
