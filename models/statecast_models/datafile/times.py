"""The cells of the time columns as instants."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statecast_models import clock
from statecast_models.arrays import Flags, Floats, Ints
from statecast_models.datafile import dates, names
from statecast_models.datafile.numbers import is_numeric, marks_of, parse_number
from statecast_models.datafile.options import DateOrder
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table
from statecast_models.errors import InputError

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT

_BLOCK = 500_000
_ISO = r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::[0-5]\d(?:\.\d{1,6})?)?{})"
_ISO_LOCAL = _ISO.replace("{}", "") + "?"
_ISO_OFFSET = _ISO.replace("{}", r"(?:Z|[-+]\d\d:\d\d)")
_DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_OF_EPOCH = 25_569


class AmbiguousDates(InputError):
    """Day and month could be either way round. Another file may yet show which."""


@dataclass(frozen=True)
class Times:
    time: Ints  # microseconds, or NO_TIME
    local: Flags  # read off a local clock, so not yet UTC

    @classmethod
    def of(cls, moments: "pd.Series") -> "Times":
        local = moments.dt.tz is None
        naive = moments if local else moments.dt.tz_convert(None)
        return cls(naive.to_numpy("datetime64[us]").astype(np.int64), np.full(len(moments), local))

    @classmethod
    def join(cls, parts: Sequence["Times"]) -> "Times":
        return cls(
            np.concatenate([part.time for part in parts]), np.concatenate([part.local for part in parts])
        )

    def put(self, where: Flags | Ints, other: "Times") -> None:
        self.time[where], self.local[where] = other.time, other.local


@dataclass
class TimeReader:
    """Reads file after file, and remembers the date orders that they show."""

    order: DateOrder | None
    report: Report
    shown: set[DateOrder] = field(default_factory=set)

    def read(self, table: Table, columns: Sequence[str]) -> Times:
        frame = table.frame[list(columns)]
        parts: list[Times | None] = []
        for span in table.spans():
            try:
                parts.append(self._source(table, frame.iloc[span], span.start))
            except AmbiguousDates:
                parts.append(None)  # a later file may show the order
        spans = zip(parts, table.spans(), strict=True)
        times = Times.join(
            [part or self._source(table, frame.iloc[span], span.start) for part, span in spans]
        )
        times.time[(times.time < clock.EARLIEST) | (times.time > clock.LATEST)] = NO_TIME
        return times

    def _source(self, table: Table, frame: pd.DataFrame, first_row: int) -> Times:
        columns = [column for _, column in frame.items()]
        if len(columns) > 2 or (
            len(columns) == 2 and names.is_named(frame.columns[0], names.TIME_PARTS["year"])
        ):
            parts = [_numbers(column) for column in columns]
            if np.isfinite(parts[1]).any():
                return _from_parts(parts)
        times = self._column(table, columns[0], first_row)
        for column, unit in zip(columns[1:], [3600, 60, 1], strict=False):
            times = _add_clock(times, column, unit)
        return times

    def _column(self, table: Table, cells: "pd.Series", first_row: int) -> Times:
        if cells.dtype.kind == "M":
            return Times.of(cells)
        if is_numeric(cells):
            return self._from_numbers(cells)
        times = Times.join([_from_iso(cells.iloc[at : at + _BLOCK]) for at in range(0, len(cells), _BLOCK)])
        rest = np.flatnonzero((times.time == NO_TIME) & cells.notna().to_numpy())
        if len(rest):
            codes, uniques = pd.factorize(cells.iloc[rest].astype("str").str.strip())
            texts = pd.Series(uniques)
            numeric = texts.str.fullmatch(r"-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?").to_numpy(bool)
            parsed = _blank(len(texts))
            # A stray small number among dates is damage, not a day in 1970.
            if numeric.any() and (
                2 * numeric[codes].sum() > len(cells) or np.median(_numbers(texts[numeric])) > 1e8
            ):
                parsed.put(numeric, self._from_numbers(texts[numeric]))
            if not numeric.all():
                try:
                    parsed.put(~numeric, self._from_text(texts[~numeric]))
                except AmbiguousDates as error:
                    row = rest[np.argmax(texts.str.startswith(error.args[0]).to_numpy(bool)[codes])]
                    raise AmbiguousDates(
                        f"{table.where(first_row + int(row))}, column {quote(cells.name)}: the order of day, month "
                        f"and year in {quote(cells.iloc[row])} is unclear: give --date-order dmy, mdy or ymd"
                    ) from None
            times.put(rest, Times(parsed.time[codes], parsed.local[codes]))
        return times

    def _from_text(self, texts: "pd.Series[str]") -> Times:
        """Far fewer dates and times of day occur than pairs of them, so each half is parsed on its own."""
        blocks = (texts.iloc[at : at + _BLOCK] for at in range(0, len(texts), _BLOCK))
        halves = pd.concat(
            pd.DataFrame(map(dates.split_halves, block.tolist()), dtype="str") for block in blocks
        )
        codes, days = pd.factorize(halves[0])
        order = self._order([day for day in days if dates.needs_order(day)])
        starts = [dates.parse_date(day, order) for day in days]
        time = np.array([NO_TIME if start is None else start for start in starts], np.int64)[codes]
        return _add_clock(Times(time, np.ones(len(time), bool)), halves[1], 3600)

    def _order(self, days: list[str]) -> DateOrder:
        if self.order or not days:
            return self.order or "ymd"
        orders = dates.likely_orders(days)
        if len(orders) == 1:
            self.shown.update(orders)
        orders = [order for order in orders if order in self.shown] or orders
        if unclear := [day for day in days if len({dates.parse_date(day, order) for order in orders}) > 1]:
            raise AmbiguousDates(unclear[0])
        self.report.note(f"Dates read in the order {orders[0]}")
        return orders[0]

    def _from_numbers(self, cells: "pd.Series") -> Times:
        numbers = _numbers(cells)
        known = np.isfinite(numbers)
        times = _blank(len(cells))
        if not known.any():
            return times
        numbers, typical = numbers[known], np.median(numbers[known])
        if (layout := _DIGIT_FORMATS.get(len(f"{typical:.0f}"))) and f"{typical:.0f}"[:2] in ("19", "20"):
            moments = pd.to_datetime(pd.Series(np.char.mod("%.0f", numbers)), format=layout, errors="coerce")
            if moments.notna().mean() > 0.95:
                times.put(known, Times.of(moments))
                return times
        if numbers.min() > 20_000 and numbers.max() < 80_000:
            self.report.note("Times read as spreadsheet day numbers")
            # Day numbers are saved with few digits, so 10:00:00 comes back a little early or late.
            seconds = (numbers - _SERIAL_OF_EPOCH) * 86_400
            whole = np.abs(seconds - np.rint(seconds)).max() < 0.45
            micros = np.rint(seconds) * 1e6 if whole else np.rint(seconds * 1e3) * 1e3
            times.put(known, Times(micros.astype(np.int64), np.ones(len(micros), bool)))
            return times
        self.report.note("Times read as numbers since 1970-01-01 UTC")
        unit = clock.microseconds_per_unit(numbers)
        time = np.rint(np.clip(numbers, -9e18, 9e18) * unit).astype(np.int64)
        # Beyond 2**53 a float has lost digits that the cell still holds.
        large = (np.abs(numbers) > 2**53) & (np.abs(numbers) < 9e18) & (unit < 1)
        if large.any():
            exact = pd.to_numeric(cells[known][large], errors="coerce")
            time[large] = exact.to_numpy(np.int64) // 1000 if exact.dtype.kind in "iu" else time[large]
        time[np.abs(numbers) >= 9e18] = NO_TIME
        times.time[known] = time
        return times


def _blank(size: int) -> Times:
    return Times(np.full(size, NO_TIME), np.zeros(size, bool))


def _numbers(cells: "pd.Series") -> Floats:
    if is_numeric(cells):
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, texts = pd.factorize(cells.astype("str"))
    numbers = [parse_number(text, "," if "," in text else ".") for text in texts.tolist()]
    return np.array([*numbers, np.nan])[codes]


def _from_iso(cells: "pd.Series") -> Times:
    codes, texts = pd.factorize(cells.astype("str"))
    times = _blank(len(texts) + 1)  # the last stands for empty cells
    for pattern, utc in (_ISO_LOCAL, False), (_ISO_OFFSET, True):
        fits = np.flatnonzero(texts.str.fullmatch(pattern))
        if len(fits):
            moments = pd.to_datetime(texts[fits], format="ISO8601", utc=utc, errors="coerce", cache=False)
            times.put(fits, Times.of(pd.Series(moments)))
    return Times(times.time[codes], times.local[codes])


def _from_parts(parts: Sequence[Floats]) -> Times:
    """Year, month, and then as many of day, hour, minute and second as there are."""
    year, month, day, *rest = *parts, *([np.ones_like(parts[0])] if len(parts) == 2 else [])
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    digits = np.where((month <= 12) & (day <= 31) & (year < 1e4), year * 10_000 + month * 100 + day, np.nan)
    codes, days = pd.factorize(digits)
    starts = [dates.parse_date(f"{day:.0f}", "ymd") for day in days]
    time = np.array([NO_TIME if start is None else start for start in [*starts, None]], np.int64)[codes]
    times = Times(time, np.ones(len(time), bool))
    for part, unit in zip(rest, [3600, 60, 1], strict=False):
        times = _add_clock(times, pd.Series(part), unit)
    return times


def _add_clock(times: Times, cells: "pd.Series", unit: int) -> Times:
    """Add a column of times of day, or of plain numbers that count `unit` seconds each."""
    codes, uniques = pd.factorize(cells.astype("str").str.removeprefix("0 days "))
    texts = uniques.tolist()
    numbers = [parse_number(text, (marks_of(text) or ["."])[0]) for text in texts]
    # 930 is half past nine, and 45 among such numbers a quarter to one.
    usual = np.nanpercentile([0, *numbers], 75)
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
