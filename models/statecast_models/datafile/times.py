"""Reading the time columns of file after file, with the date order that they show between them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.errors import InputError
from statecast_models.datafile import dates, names, periods, zones
from statecast_models.datafile.instants import (
    NO_TIME,
    Times,
    add_clock,
    from_day_of_year,
    from_iso,
    from_numbers,
    from_parts,
    no_times,
    plain_numbers,
    spelled_out,
)
from statecast_models.datafile.numbers import is_numeric
from statecast_models.datafile.options import DataOptions, DateOrder
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table

_BLOCK = 500_000
_AT_START = "Each interval is read at its start"
_SPAN = re.compile(r"^((\d\d?)(?::(\d\d))?)\s*[-\u2013]\s*(\d\d?)(?::(\d\d))?$")
_ZONE = re.compile(r" \(?([A-Z]{3,4}|(?<=\d{4} \()[\w ]+ Time)\)?$")


class AmbiguousDates(InputError):
    """Day and month could be either way round. Another file may yet show which."""


@dataclass
class TimeReader:
    options: DataOptions
    report: Report
    shown: set[DateOrder] = field(default_factory=set)

    def read(self, table: Table, columns: Sequence[str]) -> Times:
        ends = periods.period_ends(table.frame, columns)
        times = self._joined(table, columns[: -ends[0]] if ends else columns)
        if ends:
            known = (ends[1] >= 0) & (ends[1] <= clock.DAY * 25 / 24)
            times = times.plus(np.where(known, ends[1], NO_TIME).astype(np.int64), ~times.local)
        times.time[(times.time < clock.EARLIEST) | (times.time > clock.LATEST)] = NO_TIME
        times = periods.settle_late_hours(times, from_one=bool(ends and np.nanmin(ends[1]) > 0))
        if times.from_one and ends:
            self.report.note("Numbered from 1, and each read at its end", *columns[-ends[0] :])
        elif times.late.any():
            self.report.note("The hour 24 is read as the end of its day")
        return times

    def _joined(self, table: Table, columns: Sequence[str]) -> Times:
        frame = table.frame[list(columns)]
        parts: list[Times | None] = []
        for span in table.spans():
            try:
                parts.append(self._source(table, frame.iloc[span], span.start))
            except AmbiguousDates:
                parts.append(None)  # a later file may show the order
        spans = zip(parts, table.spans(), strict=True)
        return Times.join([part or self._source(table, frame.iloc[span], span.start) for part, span in spans])

    def _source(self, table: Table, frame: pd.DataFrame, first_row: int) -> Times:
        columns = [column for _, column in frame.items()]
        if len(columns) > 1 and names.is_named(str(columns[1].name), names.DAY_OF_YEAR):
            return add_clock(from_day_of_year(*columns[:2]), [*map(self._clocks, columns[2:])])
        if len(columns) > 1 and (plain_numbers(columns[0].head(200)) < 10_000).mean() > 0.5:
            return from_parts([*columns[:3], *map(self._clocks, columns[3:])])
        return add_clock(self._column(table, columns[0], first_row), [*map(self._clocks, columns[1:])])

    def _clocks(self, cells: "pd.Series") -> "pd.Series":
        """Times of day, with an interval as its start and a zone's abbreviation as an offset."""
        if is_numeric(cells):
            return cells
        codes, uniques = pd.factorize(cells.astype("str"))
        texts = [dates.interval_start(text) for text in uniques.tolist()]
        if _are_intervals(texts):
            texts = [_SPAN.sub(r"\1", text) for text in texts]
        if texts != uniques.tolist():
            self.report.note(_AT_START)
        offsets = zones.abbreviations(self.options.timezone)

        def as_offset(match: re.Match[str]) -> str:
            if match[1] in ("UTC", "GMT"):
                return " UTC"
            if match[1] not in offsets:
                return "" if match[1] == "DST" or " " in match[1] else match[0]
            offset = zones.written(offsets[match[1]])
            self.report.note(f"Time zone: UTC{offset}, where a time says {match[1]}")
            return offset

        return pd.Series(np.array([*(_ZONE.sub(as_offset, text) for text in texts), None], object)[codes], dtype="str")

    def _column(self, table: Table, cells: "pd.Series", first_row: int) -> Times:
        if cells.dtype.kind == "M":
            return Times.of(cells)
        if (spelled := spelled_out(cells)) is not None:
            cells = spelled
        if is_numeric(cells):
            return from_numbers(cells, self.report)
        head = cells.head(20_000).dropna().unique()[:50]
        if _are_intervals({dates.split_halves(str(cell))[1] for cell in head}):
            times = no_times(len(cells))
        else:
            times = Times.join([from_iso(cells.iloc[at : at + _BLOCK]) for at in range(0, len(cells), _BLOCK)])
        rest = np.flatnonzero((times.time == NO_TIME) & cells.notna().to_numpy())
        if len(rest):
            codes, uniques = pd.factorize(cells.iloc[rest].astype("str").str.strip())
            texts = pd.Series(uniques)
            numeric = texts.str.fullmatch(r"-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?").to_numpy(bool)
            parsed = no_times(len(texts))
            # A stray small number among dates is damage, not a day in 1970.
            if numeric.any() and (
                2 * numeric[codes].sum() > len(cells) or np.median(plain_numbers(texts[numeric])) > 1e8
            ):
                parsed.put(numeric, from_numbers(texts[numeric], self.report))
            if not numeric.all():
                try:
                    parsed.put(~numeric, self._from_text(texts[~numeric], str(cells.name)))
                except AmbiguousDates as error:
                    row = rest[np.argmax(texts.str.startswith(error.args[0]).to_numpy(bool)[codes])]
                    raise AmbiguousDates(
                        f"{table.where(first_row + int(row))}, column {quote(cells.name)}: the order of day "
                        f"and month in {quote(cells.iloc[row])} is unclear: give --date-order dmy, mdy or ymd"
                    ) from None
            times.put(rest, parsed[codes])
        return times

    def _from_text(self, texts: "pd.Series[str]", header: str) -> Times:
        """Far fewer dates and times of day occur than pairs of them, so each half is parsed on its own."""
        blocks = (texts.iloc[at : at + _BLOCK] for at in range(0, len(texts), _BLOCK))
        halves = pd.concat(pd.DataFrame(map(dates.split_halves, block.tolist()), dtype="str") for block in blocks)
        if len(dates.interval_start(texts.iloc[0])) < len(texts.iloc[0]) - 4:
            self.report.note(_AT_START)
        codes, days = pd.factorize(halves[0])
        order = self._order([day for day in days if dates.needs_order(day)], header)
        starts = [dates.parse_date(day, order) for day in days]
        time = np.array([NO_TIME if start is None else start for start in starts], np.int64)[codes]
        return add_clock(Times.plain(time, local=True), [self._clocks(halves[1])])

    def _order(self, days: list[str], header: str) -> DateOrder:
        if self.options.date_order or not days:
            return self.options.date_order or "ymd"
        orders = dates.likely_orders(days)
        orders = [order for order in orders if order == dates.order_named_in(header)] or orders
        if len(orders) == 1:
            self.shown.update(orders)
        orders = [order for order in orders if order in self.shown] or orders
        if unclear := [day for day in days if len({dates.parse_date(day, order) for order in orders}) > 1]:
            raise AmbiguousDates(unclear[0])
        self.report.note(f"Dates read in the order {orders[0]}", flag="--date-order")
        return orders[0]


def _are_intervals(texts: Iterable[str]) -> bool:
    """10:00-11:00 could end in an offset, but then the offset would stay while the time moves on."""
    spans = [match for text in texts if (match := _SPAN.fullmatch(text))]
    ends = [(int(span[2]) * 60 + int(span[3] or 0), int(span[4]) * 60 + int(span[5] or 0)) for span in spans]
    if len(ends) < 2:
        return bool(ends) and (spans[0][3] is None or ends[0][1] > 12 * 60)
    lengths = Counter((end - start) % 1440 for start, end in ends)
    length, count = lengths.most_common(1)[0]
    return (2 * count > len(ends) and length <= 12 * 60) or 2 * len({end for _, end in ends}) > max(len(ends), 8)
