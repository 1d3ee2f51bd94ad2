"""Columns of names, such as the sensor's, as codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Ints


@dataclass(frozen=True)
class Labels:
    codes: Ints  # [rows] into `names`, or -1 for a blank
    names: list[str]


def read_labels(frame: pd.DataFrame, columns: Sequence[str]) -> Labels:
    """The cells as text, those of several columns joined by slashes."""
    codes, cells = pd.factorize(frame[columns[0]])
    merged, texts = pd.factorize(np.array([*map(_text, cells.tolist()), None], object))
    first = Labels(merged.take(codes, out=codes, mode="wrap"), texts.tolist())
    if len(columns) == 1:
        return first
    rest = read_labels(frame, columns[1:])
    known = (first.codes >= 0) & (rest.codes >= 0)
    codes = np.full(len(frame), -1)
    codes[known], pairs = pd.factorize((first.codes * len(rest.names) + rest.codes)[known])
    parts = (divmod(pair, len(rest.names)) for pair in pairs)
    return Labels(codes, [f"{first.names[left]}/{rest.names[right]}" for left, right in parts])


def _text(cell: object) -> str | None:
    # One blank cell turns a column of whole ids into floats.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip() or None
