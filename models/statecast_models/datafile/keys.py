"""Which columns say whose reading a row holds: the sensor, and in a file of triples the field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from statecast_models.arrays import Ints
from statecast_models.datafile import names
from statecast_models.datafile.numbers import Numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import listing, quote
from statecast_models.datafile.table import Table
from statecast_models.datafile.times import NO_TIME
from statecast_models.errors import InputError

_SAMPLE = 300_000
# Two sensors on one clock repeat half of their times. One sensor that stutters repeats far fewer.
_CROWDED = 0.4


@dataclass(frozen=True)
class Labels:
    codes: Ints  # [rows] into `names`, or -1 for a blank
    names: list[str]


def read_labels(frame: pd.DataFrame, columns: Sequence[str]) -> Labels:
    """The cells as text, those of several columns joined by slashes."""
    codes, cells = pd.factorize(frame[columns[0]])
    texts = [
        f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else str(cell)
        for cell in cells.tolist()
    ]
    merged, uniques = pd.factorize(np.array([text.strip() or None for text in texts] + [None], object))
    first = Labels(merged[codes], uniques.tolist())
    if len(columns) == 1:
        return first
    rest = read_labels(frame, columns[1:])
    known = (first.codes >= 0) & (rest.codes >= 0)
    codes = np.full(len(frame), -1)
    codes[known], pairs = pd.factorize((first.codes * len(rest.names) + rest.codes)[known])
    parts = (divmod(pair, len(rest.names)) for pair in pairs)
    return Labels(codes, [f"{first.names[left]}/{rest.names[right]}" for left, right in parts])


@dataclass(frozen=True)
class _Split:
    """Rows in time order, divided into would-be series."""

    time: Ints
    codes: Ints

    def by(self, codes: Ints) -> "_Split":
        return _Split(self.time, pd.factorize(self.codes * (codes.max() + 2) + codes + 1)[0])

    @cached_property
    def count(self) -> int:
        return len(pd.unique(self.codes))

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each row but the last of its series, and the row after it."""
        order = np.argsort(self.codes, kind="stable")
        same = np.diff(self.codes[order]) == 0
        return order[:-1][same], order[1:][same]

    @cached_property
    def gaps(self) -> Ints:
        return self.time[self.pairs[1]] - self.time[self.pairs[0]]

    @property
    def repeats(self) -> float:
        return float((self.gaps == 0).sum() / len(self.time))

    @property
    def regularity(self) -> float:
        """The share of rows that follow the one before by about the usual gap."""
        usual = np.median(self.gaps) if len(self.gaps) else 0
        return float((np.abs(self.gaps - usual) < usual / 10).sum() / len(self.time))

    def untangles(self, whole: "_Split") -> bool:
        """Whether `whole` is these series mixed up. A label such as the weather cuts one series to pieces."""
        if 2 * self.count > len(self.time) and self.count > 2 * len(self.time) / len(pd.unique(self.time)):
            return False
        if whole.repeats >= _CROWDED:
            return self.repeats < whole.repeats / 4
        return self.regularity > whole.regularity + 0.25 and self.regularity > 0.6


class KeyFinder:
    """Judges columns by name, and by what dividing the earliest rows by them does to their times."""

    def __init__(
        self, table: Table, time: Ints, files: Ints, columns: Sequence[str], numbers: Mapping[str, Numbers]
    ) -> None:
        rows = np.flatnonzero(time != NO_TIME)
        if len(rows) > _SAMPLE:
            rows = rows[np.sort(np.argpartition(time[rows], _SAMPLE)[:_SAMPLE])]
        self._rows = rows = rows[np.argsort(time[rows], kind="stable")]
        self._table, self._columns, self._numbers = table, columns, numbers
        self._files = _Split(time[rows], files[rows])
        self._codes: dict[str, Ints] = {}

    def find(self, options: DataOptions) -> tuple[list[str], str | None]:
        """The sensor's columns (none if the file is the sensor) and the field's."""
        spare = [name for name in self._columns if name not in {*options.fields, *options.known_fields}]
        if options.sensor_column is not None:
            sensor = names.look_up(
                options.sensor_column, self._table.columns, "--sensor-column", self._table.label
            )
        else:
            sensor = self._named_sensor(spare)
        spare = [name for name in spare if name not in sensor]
        texts = [name for name in spare if name not in self._numbers]
        values = [name for name in self._numbers if name not in sensor]
        one_value = len(values) == 1 or sum(names.is_named(name, names.VALUE) for name in values) == 1
        called = [name for name in texts if one_value and names.is_named(name, names.FIELD)]
        field = min(called, key=lambda name: self._split([*sensor, name]).repeats, default=None)
        keys = [*sensor, *filter(None, [field])]
        texts = [name for name in texts if name != field]
        whole = self._split(keys)
        whole_numbers = [
            name for name in spare if whole.repeats >= _CROWDED and self._could_be_id(name, whole)
        ]
        found = self._untangling(keys, texts) or self._untangling(
            keys, whole_numbers if len(values) > 1 else []
        )
        if not sensor:
            if found:
                return [self._only(found)], field
            if options.sensor is None and whole.repeats >= _CROWDED:
                self._refuse_mixture(keys, texts + whole_numbers)
        elif found and whole.repeats >= _CROWDED:
            if one_value and field is None and found[0] in texts and not self._is_id(found[0]):
                return sensor, found[0]
            if options.sensor_column is None:
                raise self._mixture(whole, f"give --sensor-column {quote(','.join([*sensor, found[0]]))}")
        return sensor, field

    def _labels(self, name: str) -> Ints:
        if name not in self._codes:
            self._codes[name] = read_labels(self._table.frame[[name]].iloc[self._rows], [name]).codes
        return self._codes[name]

    def _split(self, columns: Sequence[str]) -> _Split:
        split = self._files
        for name in columns:
            split = split.by(self._labels(name))
        return split

    def _is_id(self, name: str) -> bool:
        return names.is_named(name, names.SENSOR, names.DEVICE, names.PLACE, names.IDENTIFIER)

    def _named_sensor(self, columns: Sequence[str]) -> list[str]:
        for pattern in names.SENSOR, names.DEVICE, names.PLACE:
            found = [name for name in columns if names.is_named(name, pattern) and self._holds_names(name)]
            if pattern is names.PLACE:
                found = [name for name in found if self._split([name]).count > self._files.count]
            if found:
                fewest = min(self._split([name]).repeats for name in found)
                return [self._only([name for name in found if self._split([name]).repeats <= fewest + 0.1])]
        return []

    def _holds_names(self, name: str) -> bool:
        """A column called `meter` may hold the readings, and one called `id` the row numbers."""
        codes = self._labels(name)
        if (codes < 0).mean() > 0.5:
            return False
        if name not in self._numbers:
            return names.is_named(name, names.SENSOR) or self._recurs(name)
        return len(self._numbers) > 1 and self._recurs(name)

    def _recurs(self, name: str) -> bool:
        count = self._labels(name).max() + 1
        return bool(count <= max(len(self._rows) / 2, len(self._rows) / len(pd.unique(self._files.time)), 1))

    def _could_be_id(self, name: str, whole: _Split) -> bool:
        """Whole numbers, and about as many different ones as there are rows at one time."""
        if name not in self._numbers or np.any(self._numbers[name].values[self._rows] % 1 != 0):
            return False
        return bool(self._labels(name).max() < 1.5 * np.unique(whole.time, return_counts=True)[1].max())

    def _untangling(self, keys: Sequence[str], columns: Sequence[str]) -> list[str]:
        whole = self._split(keys)
        return [name for name in columns if whole.by(self._labels(name)).untangles(whole)]

    def _only(self, columns: Sequence[str]) -> str:
        """The first column, if the others are mere other names for the same sensors."""
        counts = {self._split(group).count for group in [columns, *([name] for name in columns)]}
        if len(counts) == 1:
            return columns[0]
        row = int(self._rows[0])
        cells = listing([str(self._table.frame[name].iloc[row]) for name in columns])
        raise InputError(
            f"{self._table.where(row)}: {listing(columns)} could each name the sensor ({cells}): "
            "choose with --sensor-column"
        )

    def _refuse_mixture(self, keys: Sequence[str], columns: Sequence[str]) -> None:
        whole = self._split(keys)
        for pair in combinations(columns[:6], 2):
            if self._split([*keys, *pair]).untangles(whole):
                raise self._mixture(whole, f"give --sensor-column {quote(','.join(pair))}")
        before, after = (self._rows[rows[whole.gaps == 0]] for rows in whole.pairs)
        differ = np.zeros(len(before), bool)
        for column in self._numbers.values():
            differ |= np.abs(column.values[before] - column.values[after]) > 0
        if differ.mean() > 0.5 and differ.sum() > 2:
            raise self._mixture(
                whole, "name their column with --sensor-column, or give --sensor NAME if it is one"
            )

    def _mixture(self, whole: _Split, mend: str) -> InputError:
        at = int(np.argmax(whole.gaps == 0))
        before, after = (int(self._rows[rows[at]]) for rows in whole.pairs)
        return InputError(
            f"{self._table.where(after)} repeats the time {pd.Timestamp(whole.time[whole.pairs[0][at]], unit='us')} of "
            f"{self._table.where(before)}, as {whole.repeats:.0%} of rows do, so they seem to be of several sensors: {mend}"
        )
