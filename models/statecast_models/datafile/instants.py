"""Typed and untyped cells as instants, in every spelling that needs no knowledge of other files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.datafile import dates
from statecast_models.datafile.numbers import is_numeric, marks_of, parse_number
from statecast_models.datafile.report import Report

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT

_ISO = r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::[0-5]\d(?:\.\d{1,6})?)?{})"
_ISO_LOCAL = _ISO.replace("{}", "") + "?"
_ISO_OFFSET = _ISO.replace("{}", r"(?:Z|[-+]\d\d:\d\d)")
_SERIAL_OF_EPOCH = 25_569


@dataclass(frozen=True)
class Times:
    time: Ints  # microseconds, or NO_TIME
    local: Flags  # read off a local clock, so not yet UTC
    day: Ints | None = None  # where hours are numbered: the local midnight that each counts from

    @classmethod
    def of(cls, moments: "pd.Series") -> "Times":
        local = moments.dt.tz is None
        naive = moments if local else moments.dt.tz_convert(None)
        return cls(naive.to_numpy("datetime64[us]").astype(np.int64), np.full(len(moments), local))

    @classmethod
    def join(cls, parts: Sequence["Times"]) -> "Times":
        return cls(np.concatenate([part.time for part in parts]), np.concatenate([part.local for part in parts]))

    def put(self, where: Flags | Ints, other: "Times") -> None:
        self.time[where], self.local[where] = other.time, other.local


def no_times(size: int) -> Times:
    return Times(np.full(size, NO_TIME), np.zeros(size, bool))


def plain_numbers(cells: "pd.Series") -> Floats:
    if is_numeric(cells):
        floats = cells.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(floats), floats, np.nan)
    codes, texts = pd.factorize(cells.astype("str"))
    numbers = [parse_number(text, "," if "," in text else ".") for text in texts.tolist()]
    return np.array([*numbers, np.nan])[codes]


def from_iso(cells: "pd.Series") -> Times:
    codes, texts = pd.factorize(cells.astype("str"))
    times = no_times(len(texts) + 1)  # the last stands for empty cells
    for pattern, utc in (_ISO_LOCAL, False), (_ISO_OFFSET, True):
        fits = np.flatnonzero(texts.str.fullmatch(pattern))
        if len(fits):
            moments = pd.to_datetime(texts[fits], format="ISO8601", utc=utc, errors="coerce", cache=False)
            times.put(fits, Times.of(pd.Series(moments)))
    return Times(times.time[codes], times.local[codes])


def from_parts(columns: Sequence["pd.Series"]) -> Times:
    """Year, month, and then as many of day, hour, minute and second as there are."""
    year, month = plain_numbers(columns[0]), plain_numbers(columns[1])
    if not np.isfinite(month).any():
        month = plain_numbers(columns[1].astype("str").str.lower().map(dates.MONTH_OF))
    day = plain_numbers(columns[2]) if len(columns) > 2 else np.ones_like(year)
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    digits = np.where((month <= 12) & (day <= 31) & (year < 1e4), year * 10_000 + month * 100 + day, np.nan)
    codes, days = pd.factorize(digits)
    starts = [dates.parse_date(f"{one:.0f}", "ymd") for one in days]
    time = np.array([NO_TIME if start is None else start for start in [*starts, None]], np.int64)[codes]
    return add_clock(Times(time, np.ones(len(time), bool)), columns[3:])


def from_day_of_year(year: "pd.Series", day: "pd.Series") -> Times:
    start, days = from_parts([year, pd.Series(np.ones(len(year)))]), plain_numbers(day)
    known = (start.time != NO_TIME) & (days >= 1) & (days < 367)
    since = np.rint(np.where(known, days - 1, 0) * 86_400).astype(np.int64) * clock.SECOND
    return Times(np.where(known, start.time + since, NO_TIME), start.local)


def add_clock(times: Times, columns: Sequence["pd.Series"]) -> Times:
    """Add a column of times of day, or columns of hours, minutes and seconds."""
    for column, unit in zip(columns, [3600, 60, 1], strict=False):
        times = _add(times, column, unit)
    return times


def _add(times: Times, cells: "pd.Series", unit: int) -> Times:
    """A plain number counts `unit` seconds."""
    codes, uniques = pd.factorize(cells.astype("str").str.removeprefix("0 days "))
    texts = uniques.tolist()
    numbers = [parse_number(text, (marks_of(text) or ["."])[0]) for text in texts]
    # 930 is half past nine, and 45 among such numbers a quarter to one.
    usual = np.nanpercentile([0, *numbers], 90)
    digits = 0 if unit < 3600 or usual <= 24 else 4 if usual <= 2400 else 6

    def parse(text: str, number: float) -> tuple[int, bool] | None:
        if np.isnan(number) or len(text) == 6 == sum(map(str.isdecimal, text)):
            return dates.parse_clock(text)
        if digits:
            return dates.parse_clock(f"{number:0{digits}.0f}")
        scale = 86_400 if unit == 3600 and 0 < usual < 1 else unit  # a spreadsheet's fraction of a day
        fits = 0 <= number <= (24 if unit == 3600 else 60)
        return (round(number * scale * 1000) * 1000, False) if fits else None

    parsed = [pair or (NO_TIME, False) for pair in [*map(parse, texts, numbers), None]]
    since, offset = np.array(parsed, np.int64)[codes].T
    known = (times.time != NO_TIME) & (since != NO_TIME)
    return Times(np.where(known, times.time + since, NO_TIME), times.local & (offset == 0))


def _from_digits(numbers: Floats) -> tuple[str, Times] | None:
    """Runs of digits from the year on, such as 2026031424, and their layout. The hour 24 ends its day."""
    typical = f"{np.median(numbers):.0f}"
    for year in "YYYY", "YY":
        layout = f"{year}MMDDhhmmss"[: len(typical)]
        begins = typical.startswith(("19", "20") if year == "YYYY" else "2")
        if not begins or len(layout) != len(typical) or len(layout) < 6 or len(layout) % 2:
            continue
        padding = len(year) + 10 - len(layout)
        whole = np.where((numbers > 0) & (numbers < 10.0 ** len(layout)) & (numbers % 1 == 0), numbers, 0)
        day, clock_digits = np.divmod(whole.astype(np.int64) * 10**padding, 10**6)
        codes, days = pd.factorize(day + (padding > 6) + (year == "YY") * 20_000_000)
        starts = pd.to_datetime(pd.Series(days).astype("str"), format="%Y%m%d", errors="coerce")
        start = Times.of(starts.where((days > 10**7) & (days < 10**8))).time[codes]
        hour, minute, second = clock_digits // 10_000, clock_digits // 100 % 100, clock_digits % 100
        valid = (start != NO_TIME) & (clock_digits <= 240_000) & (minute < 60) & (second < 60)
        if valid.mean() > (0.8 if year == "YYYY" else 0.95):
            time = np.where(valid, start + ((hour * 60 + minute) * 60 + second) * clock.SECOND, NO_TIME)
            return layout, Times(time, np.ones(len(time), bool))
    return None


def from_numbers(cells: "pd.Series", report: Report) -> Times:
    """Dates in digits such as 20240310, a spreadsheet's day numbers, or times since the epoch."""
    numbers = plain_numbers(cells)
    known = np.isfinite(numbers)
    times = no_times(len(cells))
    if not known.any():
        return times
    numbers = numbers[known]
    if digits := _from_digits(numbers):
        report.note(f"Times read as digits, {digits[0]}")
        times.put(known, digits[1])
        return times
    if np.mean(plausible := (numbers > 20_000) & (numbers < 80_000)) > 0.9:
        report.note("Times read as spreadsheet day numbers")
        # Day numbers are saved with few digits, so 10:00:00 comes back a little early or late.
        seconds = (numbers[plausible] - _SERIAL_OF_EPOCH) * 86_400
        whole = np.abs(seconds - np.rint(seconds)).max() < 0.45
        micros = np.rint(seconds) * 1e6 if whole else np.rint(seconds * 1e3) * 1e3
        times.put(np.flatnonzero(known)[plausible], Times(micros.astype(np.int64), np.ones(len(micros), bool)))
        return times
    report.note("Times read as numbers since 1970-01-01 UTC")
    unit = clock.nanoseconds_per_unit(numbers) / 1000
    time = np.rint(np.clip(numbers, -9e18, 9e18) * unit).astype(np.int64)
    # Beyond 2**53 a float has lost digits that the cell still holds.
    large = (np.abs(numbers) > 2**53) & (np.abs(numbers) < 9e18) & (unit < 1)
    if large.any():
        exact = pd.to_numeric(cells[known][large], errors="coerce")
        time[large] = exact.to_numpy(np.int64) // 1000 if exact.dtype.kind in "iu" else time[large]
    time[np.abs(numbers) >= 9e18] = NO_TIME
    times.time[known] = time
    return times
