"""Typed and untyped cells as instants, in every spelling that needs no knowledge of other files."""

import re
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
_RUNS = {
    re.compile(r"^([0-3]?\d)([0-3]\d)(?P<year>(?:19|20)\d\d)((?:[01]\d|2[0-5])(?:[0-5]\d){0,2})?$"): r"\1/\2/\3 \4",
    re.compile(r"^(?P<year>20\d\d)([01]\d)([0-3]\d)([0-2]\d)([0-5]\d)([0-5]\d)(\d{3})$"): r"\1-\2-\3 \4:\5:\6.\7",
}


@dataclass(frozen=True)
class Times:
    time: Ints  # microseconds, or NO_TIME
    local: Flags  # read off a local clock, so not yet UTC
    late: Flags  # written as hour 24 or 25 of the day before
    from_one: bool = False  # whether a day's hours are numbered from 1

    @classmethod
    def plain(cls, time: Ints, *, local: bool) -> "Times":
        return cls(time, np.full(len(time), local), np.zeros(len(time), bool))

    @classmethod
    def of(cls, moments: "pd.Series") -> "Times":
        local = moments.dt.tz is None
        naive = moments if local else moments.dt.tz_convert(None)
        return cls.plain(naive.to_numpy("datetime64[us]").astype(np.int64), local=local)

    @classmethod
    def join(cls, parts: Sequence["Times"]) -> "Times":
        time, local, late = zip(*((part.time, part.local, part.late) for part in parts), strict=True)
        return cls(np.concatenate(time), np.concatenate(local), np.concatenate(late))

    def __getitem__(self, where: Ints) -> "Times":
        return Times(self.time[where], self.local[where], self.late[where])

    def put(self, where: Flags | Ints, other: "Times") -> None:
        self.time[where], self.local[where], self.late[where] = other.time, other.local, other.late

    @property
    def since_midnight(self) -> Ints:
        """From the start of the day under which each is written."""
        return self.time % clock.DAY + self.late * clock.DAY

    def plus(self, since: Ints, offset: Flags | bool = False) -> "Times":
        """`since` may be NO_TIME, and where `offset`, it leads to UTC."""
        known = (self.time != NO_TIME) & (since != NO_TIME)
        late = self.late | ((since >= clock.DAY) & np.logical_not(offset))
        return Times(np.where(known, self.time + since, NO_TIME), self.local & np.logical_not(offset), late & known)


def no_times(size: int) -> Times:
    return Times.plain(np.full(size, NO_TIME), local=False)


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
    return times[codes]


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
    return add_clock(Times.plain(time, local=True), columns[3:])


def from_day_of_year(year: "pd.Series", day: "pd.Series") -> Times:
    start, days = from_parts([year, pd.Series(np.ones(len(year)))]), plain_numbers(day)
    known = (start.time != NO_TIME) & (days >= 1) & (days < 367)
    since = np.rint(np.where(known, days - 1, 0) * 86_400).astype(np.int64) * clock.SECOND
    return Times.plain(np.where(known, start.time + since, NO_TIME), local=True)


def add_clock(times: Times, columns: Sequence["pd.Series"]) -> Times:
    """Add a column of times of day, or columns of hours, minutes and seconds."""
    if len(columns) > 1 and (plain_numbers(columns[1]) == 60).any() and not (plain_numbers(columns[0]) == 0).any():
        columns = [pd.Series(plain_numbers(columns[0]) - 1), *columns[1:]]  # minute 60 of hour 1 is 01:00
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
    is_fraction = unit == 3600 and usual < 1 and any(number % 1 > 0 for number in numbers)  # a spreadsheet's, of a day
    scale = 86_400 if is_fraction else unit
    digits = 0 if unit < 3600 or usual <= 25 else 4 if usual <= 2400 else 6

    def parse(text: str, number: float) -> tuple[int, bool] | None:
        if np.isnan(number) or len(text) == 6 == sum(map(str.isdecimal, text)):
            return dates.parse_clock(text)
        if digits:
            return dates.parse_clock(f"{number:0{digits}.0f}")
        fits = 0 <= number <= (25 if unit == 3600 else 60)
        return (round(number * scale * 1000) * 1000, False) if fits else None

    parsed = [pair or (NO_TIME, False) for pair in [*map(parse, texts, numbers), None]]
    since, offset = np.array(parsed, np.int64)[codes].T
    return times.plus(since, offset != 0)


def _from_digits(numbers: Floats) -> tuple[str, Times] | None:
    """Runs of digits from the year on, such as 2026031424, and their layout. The hour 24 ends its day."""
    typical = f"{np.median(numbers):.0f}"
    if len(typical) == 8 and (numbers % 1).any():
        return _with_decimals(numbers)
    for date, pattern in ("YYYYMMDD", "%Y%m%d"), ("YYMMDD", "%Y%m%d"), ("YYYYDDD", "%Y%j"):
        layout = f"{date}hhmmss"[: len(typical)]
        padding, is_short = len(date) + 6 - len(layout), date == "YYMMDD"
        begins = typical.startswith("2" if is_short else ("19", "20"))
        if not begins or len(layout) != len(typical) or len(layout) < 6 or padding % 2 or len(layout) == 13:
            continue
        whole = np.where((numbers > 0) & (numbers < 10.0 ** len(layout)) & (numbers % 1 == 0), numbers, 0)
        day, clock_digits = np.divmod(whole.astype(np.int64) * 10**padding, 10**6)
        codes, days = pd.factorize(day + (padding > 6) + is_short * 20_000_000)
        texts = pd.Series(days).astype("str")
        starts = pd.to_datetime(
            texts.where(texts.str.len() == len(date) + 2 * is_short), format=pattern, errors="coerce"
        )
        start = Times.of(starts)[codes]
        times = start.plus(_from_hhmmss(clock_digits))
        if np.mean(times.time != NO_TIME) > (0.8 if date == "YYYYMMDD" else 0.95):
            return layout, times
    return None


def _from_hhmmss(digits: Ints) -> Ints:
    hour, minute, second = digits // 10_000, digits // 100 % 100, digits % 100
    valid = (digits <= 250_000) & (minute < 60) & (second < 60)
    return np.where(valid, ((hour * 60 + minute) * 60 + second) * clock.SECOND, NO_TIME)


def _with_decimals(numbers: Floats) -> tuple[str, Times] | None:
    """20260314.15 is three o'clock, unless the decimals go on beyond .25, as fractions of a day do."""
    if not (days := _from_digits(np.floor(numbers))):
        return None
    since = _from_hhmmss(np.rint(numbers % 1 * 1e6).astype(np.int64))
    if np.mean(since != NO_TIME) > 0.95:
        return f"{days[0]}.hhmmss", days[1].plus(since)
    minutes = np.rint(numbers % 1 * 1440).astype(np.int64)
    return f"{days[0]}, and a fraction of the day to the minute", days[1].plus(minutes * 60 * clock.SECOND)


def spelled_out(cells: "pd.Series") -> "pd.Series | None":
    """As text, runs of digits that end their date with the year, or go on to milliseconds."""
    head = cells.head(20_000).dropna().drop_duplicates()
    numbers = plain_numbers(head.iloc[:: 1 + len(head) // 200])
    if 2 * (numbers > 1e6).sum() <= len(numbers) or _from_digits(numbers[numbers > 1e6]):
        return None
    for pattern, spelling in _RUNS.items():
        parts = _digits(head).str.extract(pattern)
        # A few epoch times may fit by chance, but then their would-be years change all the time.
        if parts["year"].notna().mean() > 0.95 and parts["year"].nunique() <= 1 + len(head) // 8:
            return _digits(cells).str.replace(pattern, spelling, regex=True).where(cells.notna())
    return None


def _digits(cells: "pd.Series") -> "pd.Series[str]":
    return cells.astype("str").str.strip().str.removesuffix(".0")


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
        times.put(np.flatnonzero(known)[plausible], Times.plain(micros.astype(np.int64), local=True))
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
