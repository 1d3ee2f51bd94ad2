"""Reading the time columns of file after file, with the date order that they show between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statecast_models.core import clock
from statecast_models.core.errors import InputError
from statecast_models.datafile import dates, names
from statecast_models.datafile.instants import (
    NO_TIME,
    Times,
    add_clock,
    from_iso,
    from_numbers,
    from_parts,
    no_times,
    plain_numbers,
)
from statecast_models.datafile.numbers import is_numeric
from statecast_models.datafile.options import DateOrder
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table

_BLOCK = 500_000


class AmbiguousDates(InputError):
    """Day and month could be either way round. Another file may yet show which."""


@dataclass
class TimeReader:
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
        times = Times.join([part or self._source(table, frame.iloc[span], span.start) for part, span in spans])
        if any(names.is_named(name, names.IN_UTC) for name in columns):
            times.local[:] = False
        times.time[(times.time < clock.EARLIEST) | (times.time > clock.LATEST)] = NO_TIME
        return times

    def _source(self, table: Table, frame: pd.DataFrame, first_row: int) -> Times:
        columns = [column for _, column in frame.items()]
        if len(columns) > 1 and (plain_numbers(columns[0].head(200)) < 10_000).mean() > 0.5:
            return from_parts(columns)
        return add_clock(self._column(table, columns[0], first_row), columns[1:])

    def _column(self, table: Table, cells: "pd.Series", first_row: int) -> Times:
        if cells.dtype.kind == "M":
            return Times.of(cells)
        if is_numeric(cells):
            return from_numbers(cells, self.report)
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
                    parsed.put(~numeric, self._from_text(texts[~numeric]))
                except AmbiguousDates as error:
                    row = rest[np.argmax(texts.str.startswith(error.args[0]).to_numpy(bool)[codes])]
                    raise AmbiguousDates(
                        f"{table.where(first_row + int(row))}, column {quote(cells.name)}: the order of day "
                        f"and month in {quote(cells.iloc[row])} is unclear: give --date-order dmy, mdy or ymd"
                    ) from None
            times.put(rest, Times(parsed.time[codes], parsed.local[codes]))
        return times

    def _from_text(self, texts: "pd.Series[str]") -> Times:
        """Far fewer dates and times of day occur than pairs of them, so each half is parsed on its own."""
        blocks = (texts.iloc[at : at + _BLOCK] for at in range(0, len(texts), _BLOCK))
        halves = pd.concat(pd.DataFrame(map(dates.split_halves, block.tolist()), dtype="str") for block in blocks)
        codes, days = pd.factorize(halves[0])
        order = self._order([day for day in days if dates.needs_order(day)])
        starts = [dates.parse_date(day, order) for day in days]
        time = np.array([NO_TIME if start is None else start for start in starts], np.int64)[codes]
        return add_clock(Times(time, np.ones(len(time), bool)), [halves[1]])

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
