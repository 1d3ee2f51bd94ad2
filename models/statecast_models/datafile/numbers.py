"""Cells as numbers, however they were typed."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Flags, Floats
from statecast_models.core.errors import InputError
from statecast_models.datafile import names
from statecast_models.datafile.labels import Labels
from statecast_models.datafile.options import DataOptions, DecimalMark
from statecast_models.datafile.report import quote
from statecast_models.datafile.table import Table
from statecast_models.datafile.units import split_units, without_unit

BLANKS = frozenset(["", "-", "--", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "NAN", "NULL", "None", r"\N"])
BLANKS |= {blank.lower() for blank in BLANKS}

_FLAGS = {"true": 1.0, "yes": 1.0, "on": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "off": 0.0, "n": 0.0}
_FLAGS |= {"open": 1.0, "closed": 0.0}
_BLOCK = 500_000
_DRESSED = re.compile(r"([-+(]?)[$€£]? ?([\d.,][\d.,' ]*?(?:[eE][-+]?\d+)?) ?(?:[%$€£]|°[CF]?)?([-)]?)")
_SPELLINGS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"-?((\d+|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d\d)+,\d{3}))(\.\d*)?|\.\d+)([eE][-+]?\d+)?"),
    ",": re.compile(r"-?((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?"),
}
_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


@dataclass(frozen=True)
class Numbers:
    """A column as numbers. A cell that is not blank and not a finite number is `bad`; both kinds are NaN."""

    values: Floats
    bad: Flags
    units: Labels | None = None  # that the cells had

    @property
    def count(self) -> int:
        return int(np.isfinite(self.values).sum())


def _undress(text: str) -> str:
    """Digits and marks after a plain sign, without typography, brackets or a symbol. Empty for other text."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    match = _DRESSED.fullmatch(text.strip()) if len(text) < 400 else None
    sign = {"": "", "+": "", "-": "-", "()": "-"}.get(match[1] + match[3]) if match else None
    return "" if match is None or sign is None else sign + match[2]


def parse_number(text: str, mark: DecimalMark) -> float:
    """The number, or NaN if the text is no finite one."""
    bare = _undress(text)
    number = float(bare.translate(_PLAIN[mark])) if _SPELLINGS[mark].fullmatch(bare) else math.nan
    return number if math.isfinite(number) else math.nan


def marks_of(text: str) -> list[DecimalMark]:
    """The decimal marks under which the text is a number."""
    bare = _undress(text)
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(bare)]


def shown_mark(texts: Iterable[str]) -> DecimalMark | None:
    """The decimal mark that nearly all telling cells show. `1,5` tells, `1,234` and `12` do not."""
    shown = [marks[0] for text in texts if len(marks := marks_of(text)) == 1]
    return next((mark for mark in _SPELLINGS if shown.count(mark) > 0.8 * len(shown)), None)


def is_numeric(column: "pd.Series") -> bool:
    return column.dtype.kind in "iuf"


def read_numbers(table: Table, name: str, options: DataOptions) -> Numbers:
    column, units = table.frame[name], None
    if is_numeric(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        bad = np.isinf(values)
    else:
        if name in options.inputs or (options.inputs and names.is_named(name, names.VALUE)):
            column = _with_flags(table, name, options.inputs)
        if not names.is_named(name, *names.KEY) or name in options.wanted or _holds_quantities(column):
            column, units = split_units(column, options.missing)
        blanks = BLANKS | {text.strip() for text in options.missing}
        mark = options.decimal or _mark(table, name, column)
        blocks = [_parse(column.iloc[at : at + _BLOCK], mark, blanks) for at in range(0, len(column), _BLOCK)]
        values, bad = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    sentinels = [parse_number(text, (marks_of(text) or ["."])[0]) for text in options.missing]
    drop = bad | np.isin(values, sentinels)
    return Numbers(np.where(drop, np.nan, values) if drop.any() else values, bad, units)


def _holds_quantities(column: "pd.Series") -> bool:
    """A column called `meter` may hold `3.5 kWh`, but `1A` there is a name."""
    cells = [str(cell).strip() for cell in column.dropna().iloc[:: 1 + len(column) // 50]]
    lengths = [len(cell) - len(without_unit(cell)) for cell in cells]
    return 2 * sum(map(bool, lengths)) > len(cells) and max(lengths) > 1


def holds_flags(column: "pd.Series") -> bool:
    cells = {str(cell).strip().lower() for cell in column.dropna().head(20)}
    return bool(cells) and cells <= _FLAGS.keys()


def _with_flags(table: Table, name: str, inputs: Collection[str]) -> "pd.Series":
    """The column with an input's true and false as numbers. In a file of triples, other cells name the input."""
    column = table.frame[name]
    flags = column.astype("str").str.strip().str.lower().map(_FLAGS)
    if name not in inputs:
        flags = flags.where(table.frame.isin(list(inputs)).any(axis=1).to_numpy())
    return column.astype(object).where(flags.isna().to_numpy(), flags.to_numpy())


def _parse(cells: "pd.Series", mark: DecimalMark, blanks: Collection[str]) -> tuple[Floats, Flags]:
    def parse(cell: object) -> float:
        """Infinity stands for a bad cell."""
        if isinstance(cell, Real):
            return float(cell)
        if (text := str(cell).strip()) in blanks:
            return math.nan
        return math.inf if math.isnan(number := parse_number(text, mark)) else number

    codes, uniques = pd.factorize(cells)
    values = np.array([*map(parse, uniques.tolist()), math.nan])[codes]
    return values, np.isinf(values)


def _mark(table: Table, name: str, column: "pd.Series") -> DecimalMark:
    """The column's own decimal mark, or else the file's. An error if one is needed and neither shows."""
    texts = [cell for cell in column.drop_duplicates().tolist() if isinstance(cell, str)]
    if mark := shown_mark(texts[:: 1 + len(texts) // 5000]) or table.decimal:
        return mark
    numbers = [text for text in texts if "," in text and marks_of(text)]
    if not numbers or len(numbers) * 2 < sum(not marks_of(text) for text in texts):
        return "."
    raise ambiguous_number(table.where(int(np.argmax(column == numbers[0]))), name, numbers[0])


def ambiguous_number(where: str, name: str, text: str) -> InputError:
    return InputError(
        f"{where}, column {quote(name)}: the mark in {quote(text)} may set off thousands or decimals: "
        "name the decimal mark with --decimal . or --decimal ,"
    )
