"""Days cut into numbered hours or periods, down a column or along a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Floats
from statecast_models.core.errors import InputError
from statecast_models.datafile import dates, names
from statecast_models.datafile.instants import NO_TIME, Times
from statecast_models.datafile.numbers import is_numeric
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table

_HOUR = 3600 * clock.SECOND
_PER_DAY = 24, 48, 96, 144, 288
_MOST_SHIFTS = 12
# 02X, 2* and 3B mark the hour that comes twice.
_NUMBER = r"(?i)^(?:he?|hr|hour|p|period)?[ _]?(\d{1,3})(?:\.0)? ?[abxh*]?$"
_CLOCK = re.compile(
    r"([^\W\d]+[ _]?)?(\d\d?(?::\d\d){0,2}(?: ?[AaPp][Mm])?"
    r"(?:(?: ?[-\u2013~\uff5e] ?| to )\d\d?(?::\d\d){0,2}(?: ?[AaPp][Mm])?)?)"
    r"( \D+)?( \(column \d+\))?"
)
_SLOT = re.compile(
    r"(?i)((?:h[eh]?|(?:hr|hour)[ _]?(?:end(?:ing)?)?|hora|ora|stunde|p|period|interval|[km]wh?|d|day)?[ _]?)"
    r"(\d{1,3})([hab時时시]?)"
)


def ordinals(cells: "pd.Series") -> Floats:
    """The number of each row's hour or period, or NaN."""
    if is_numeric(cells):
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(numbers) & (np.floor(numbers) == numbers), numbers, np.nan)
    codes, texts = pd.factorize(cells.astype("str"))
    return np.append(texts.str.strip().str.extract(_NUMBER)[0].to_numpy(np.float64, na_value=np.nan), np.nan)[codes]


def numbered_columns(table: Table, days: Sequence[str], options: DataOptions) -> list[str]:
    """The column that numbers the hours or periods within each of the `days`, and any that divides the hour."""
    found = []
    for name in table.columns:
        if name not in days and names.is_named(name, names.NUMBERED, names.TIME_PARTS["hour"]):
            numbers = ordinals(table.frame[name])
            known = np.isfinite(numbers)
            every = max(np.gcd.reduce(np.unique(numbers[known & (numbers < 1000)]).astype(np.int64)), 1)
            runs = table.frame[list(days)].assign(**{"": numbers // every})[known].groupby(list(days))[""]
            whole = runs.max() - runs.min() + 1 <= runs.nunique() + runs.nunique() // 5
            # Hours of sunshine at many stations may fill a range too, but not up to the day's end.
            is_wide = runs.ngroups == 1 or (runs.max().max() + 1) * every >= 24 or names.is_named(name, names.PERIOD)
            if known.mean() > 0.9 and whole.mean() > 0.7 and runs.nunique().max() > 1 and is_wide:
                found.append(name)
    hours = [name for name in found if not names.is_named(name, names.PERIOD)]
    sensors = names.fold(options.sensor_column or "")
    periods = [name for name in found if name not in hours and names.fold(name) not in sensors]
    if hours:
        return [hours[0], *[name for name in periods if np.nanmax(ordinals(table.frame[name])) in (2, 4, 12)][:1]]
    return [name for name in periods if _counts_a_days_parts(ordinals(table.frame[name]))][:1]


def _counts_a_days_parts(numbers: Floats) -> bool:
    """Or those of an unfinished day. A few, such as shifts or tariffs, may as well name sensors."""
    return bool(_periods_a_day(numbers) or (_run_from_one(numbers) and np.nanmax(numbers) > _MOST_SHIFTS))


def _run_from_one(numbers: Floats) -> bool:
    seen = np.unique(numbers[np.isfinite(numbers)])
    return bool(len(seen) and seen[0] == 1 and len(seen) > 0.8 * seen[-1] and seen[-1] < _PER_DAY[-1])


def _periods_a_day(numbers: Floats) -> int | None:
    """They may count from 0, and the file may hold only the day on which the clocks go forward."""
    numbers = numbers + (np.nanmin(numbers, initial=1) == 0 and len(np.unique(numbers)) in _PER_DAY)
    short = (count for count in _PER_DAY[1:] if np.nanmax([0, *np.unique(numbers)]) == count - count // 24)
    return _per_day(numbers) or next(short, None)


def _per_day(numbers: Floats) -> int | None:
    """The day on which the clocks go back has an hour's worth more."""
    most = np.nanmax([0, *np.unique(numbers)])
    return next((count for count in _PER_DAY if most in (count, count + count // 24)), None)


def fill_a_day(numbers: Floats) -> bool:
    """Whether they are all of a day's hours, halves or quarters, and nothing else."""
    seen, count = np.unique(numbers), _per_day(numbers)
    is_from_one = count in _PER_DAY[:3] and seen[0] == 1 and len(seen) >= count
    return is_from_one or np.array_equal(seen, np.arange(24))


def settle_late_hours(times: Times, *, from_one: bool) -> Times:
    """Where hours 24 and 25 belong, which the rows around them show. `from_one` is whether that is known already."""
    if not (from_one or times.late.any()):
        return times
    rows = np.flatnonzero(times.time != NO_TIME)
    since = times[rows].since_midnight
    day, late = times.time[rows] - since, times.late[rows]
    beside = np.minimum(since[1:], since[:-1])[(day[1:] == day[:-1]) & (late[1:] != late[:-1])]
    if len(beside) and beside.max() <= _HOUR and since.max() < 25 * _HOUR:  # a clock that says 24:15 for 00:15
        times.time[rows[late]] -= clock.DAY
        return replace(times, late=np.zeros_like(times.late))
    from_one = bool(since.all())
    times.time[rows[(since >= 25 * _HOUR) & ~(from_one & times.local[rows])]] = NO_TIME
    # In 1, 2, 25, 3, the hour that comes twice stands in its place.
    starts = np.diff(since, prepend=-1) != 0
    runs = since[starts]
    before, after = np.roll(runs, 1), np.roll(runs, -1)
    amid = (runs == 25 * _HOUR) & (np.maximum(before, after) <= 4 * _HOUR) & from_one
    run = np.cumsum(starts) - 1
    moved = amid[run] & times.local[rows]
    times.time[rows[moved]] = (day + np.minimum(before, after)[run])[moved]
    times.late[rows[moved]] = False
    return replace(times, from_one=from_one)


def period_ends(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[int, Floats] | None:
    """If the last columns number a day's parts from 1: how many do, and when each row's part ends, in microseconds."""
    is_named = names.is_named(columns[-1], names.NUMBERED, names.TIME_PARTS["hour"])
    if len(columns) < 2 or (not is_named and (len(columns) > 2 or names.is_named(columns[-1], names.DAY_OF_YEAR))):
        return None
    numbers = ordinals(frame[columns[-1]])
    if np.isfinite(numbers).mean() < 0.5 or not (is_named or fill_a_day(numbers)):
        return None
    if is_named and not names.is_named(columns[-1], names.PERIOD):
        return (1, numbers * _HOUR) if np.nanpercentile(numbers, 90) <= 25 else None
    if len(columns) > 2 and names.is_named(columns[-2], names.NUMBERED, names.TIME_PARTS["hour"]):
        hours = ordinals(frame[columns[-2]])
        return 2, (hours - (np.nanmin(hours) > 0)) * _HOUR + numbers * _HOUR // np.nanmax(numbers)
    if count := _periods_a_day(numbers):
        return 1, numbers * (clock.DAY // count)
    if _run_from_one(numbers):
        raise InputError(
            f"the periods in the column {quote(columns[-1])} end at {np.nanmax(numbers):.0f}, which fills no day, so"
            " their length is unknown: export a whole day with them, or give --sensor-column if they name sensors"
        )
    return None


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
    # Only a long day fills the last columns, and a short one leaves one more hour empty.
    usual = _per_day(np.array([count])) or count
    kept = pd.notna(cells) | (np.arange(len(cells)) % count < usual - usual // 24)
    sizes = [int(kept[span.start * count : span.stop * count].sum()) for span in table.spans()]
    return replace(table, frame=long[kept], sizes=sizes), [*days, part]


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
    digits = [name for name in columns if re.fullmatch(r"[0-2]\d[0-5]\d", name)]
    if len(digits) in _PER_DAY and {"0100", "2300"} <= set(digits) and not is_month:
        return "time of day", {name: f"{name[:2]}:{name[2:]}" for name in digits}
    matches = {name: match for name in columns if (match := _SLOT.fullmatch(name))}
    numbers = [int(match[2]) for match in matches.values()]
    steps = [match[3].lower() != "b" for match in matches.values()][1:]  # 3B follows 3A
    if len({match[1] for match in matches.values()}) != 1 or numbers[0] > 1 or (np.diff(numbers) != steps).any():
        return None
    count = _per_day(np.array([len(numbers)]))
    if not (len(numbers) == 31 if is_month else count):
        return None
    return "day" if is_month else "hour" if count == 24 else "period", dict(zip(matches, numbers, strict=True))
