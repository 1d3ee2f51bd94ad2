"""Rows under column names, from one file or from several with the same columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from statecast_models.core.errors import InputError
from statecast_models.datafile.options import DecimalMark


class NotATable(InputError):
    """A file with no rows to read. One found in a folder is skipped."""


@dataclass(frozen=True)
class Source:
    """A file, a sheet or a frame."""

    label: str  # for messages, already quoted
    sensor: str  # for rows that name none
    named: bool  # given by name, so it may not be skipped
    rank: int = 0  # its place among the files given
    row_word: str = "line"
    family: str | None = None  # its sensor's name, if it is one of several downloads
    zone: str | None = None  # that the lines around its header name


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by the line in the source
    sources: Sequence[Source]
    sizes: Sequence[int]  # rows from each source
    decimal: DecimalMark | None = None  # as far as the first lines show it
    declared: frozenset[str] = frozenset()  # columns that the format itself marks as fields

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> "Table":
        marks = {table.decimal for table in tables if table.decimal}
        return cls(
            pd.concat([table.frame for table in tables]),
            [source for table in tables for source in table.sources],
            [size for table in tables for size in table.sizes],
            marks.pop() if len(marks) == 1 else None,
            frozenset().union(*(table.declared for table in tables)),
        )

    @property
    def label(self) -> str:
        return self.sources[0].label

    @cached_property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def spans(self) -> Iterator[slice]:
        """The rows of each source."""
        return (slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()]))

    def where(self, row: int) -> str:
        source = self.sources[int(np.searchsorted(np.cumsum(self.sizes), row, side="right"))]
        return f"{source.label} {source.row_word} {self.frame.index[row]}"
