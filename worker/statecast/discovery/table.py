"""Documents as a table: a row for each reading, and a column for each path that a config could name."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from statecast.config.messages import KEY, OUTSIDE, is_path, path_keys
from statecast.discovery.documents import Document
from statecast.discovery.words import AN_ID, TIME, label_of, leaf, says
from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.paths import OR, Around, embedded, lone_field, readings_at, tags_in
from statecast.formats.input.values import STATES
from statecast_models.core.arrays import Floats, Ints

Leaves = list[tuple[str, Any]]  # paths and values

_MAX_COLUMNS, _MAX_CELLS, _MAX_AROUND = 5_000, 2_000_000, 100
MAX_ITEMS = 8  # numbers in an array that are fields, such as three axes. A longer one is a waveform
_MAX_SHAPES = 4
_TAG_NAME = re.compile(r"[^\W\d]")


@dataclass(eq=False)
class Column:
    path: str
    is_own: bool  # in the reading itself, and not around it
    rows: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)  # never null
    is_tag: bool = False

    @cached_property
    def types(self) -> Counter[type]:
        return Counter(map(type, self.values))

    @cached_property
    def distinct(self) -> Counter[Any]:
        return Counter(self.values)

    @cached_property
    def numbers(self) -> Floats:
        """NaN where it holds something else."""
        known = {value: number_in(value) for value in self.distinct}
        return np.array([known[value] for value in self.values], np.float64)

    @cached_property
    def texts(self) -> Counter[str]:
        """Those that are no numbers."""
        return Counter({one: n for one, n in self.distinct.items() if type(one) is str and _is_text(one)})

    @cached_property
    def numeric(self) -> float:
        """The share of its values that are numbers."""
        return float(np.isfinite(self.numbers).mean())

    @property
    def states(self) -> set[int]:
        """Of words such as `on` and `off`, if it holds little other text."""
        found = [STATES[text.lower()] for text in self.texts if text.lower() in STATES]
        return set(found) if len(found) >= len(self.texts) / 2 else set()

    @property
    def label(self) -> str | None:
        finite = self.numbers[np.isfinite(self.numbers)]
        return label_of(self.path, bool((finite == finite.round()).all()))

    def codes(self, rows: int) -> Ints:
        """A number from 1 for each distinct value, and 0 where it is absent."""
        numbers, codes = {value: n for n, value in enumerate(self.distinct, 1)}, np.zeros(rows, np.int64)
        codes[self.rows] = [numbers[value] for value in self.values]
        return codes


class Table:
    """`wanted` are paths that get a column even if they lead into a long array."""

    def __init__(self, documents: list[Document], readings: str | None, wanted: Collection[str] = ()) -> None:
        self._wanted = [path.rpartition(".") for path in wanted]
        self.waveforms: set[str] = set()  # long arrays of numbers
        self.columns: dict[str, Column] = {}
        self.unreachable: dict[str, str] = {}  # why, by name
        self._tags: set[str] = set()  # paths, which may name a sensor but are never measured
        stamps: list[int] = []
        cells = 0
        for document in documents:
            with suppress(Unreadable):
                rows = rows_of(document.content, readings)
                inner, outer = {id(reading) for reading, _ in rows}, {}
                for reading, around in rows:
                    for scope in around:
                        if id(scope) not in outer:
                            outer[id(scope)] = self._leaves(scope, inner)[:_MAX_AROUND] * (type(scope) is dict)
                    for own in self._own_leaves(reading):
                        cells += self._add(len(stamps), [own, *(outer[id(one)] for one in around)], document.key)
                        stamps.append(document.timestamp)
            if cells > _MAX_CELLS:
                break
        self.stamps = np.array(stamps, np.int64).clip(-1, 2**53 // 1000) * 1000
        self.rows = len(stamps)

    def _add(self, row: int, scopes: list[Leaves], key: object) -> int:
        cells = dict(scopes[0])
        own = len(cells)
        for level, leaves in enumerate(scopes[1:], 1):
            cells |= {f"{OUTSIDE}." * level * (path in cells) + path: value for path, value in leaves}
        if type(key := lone_field(key)) is dict:
            cells |= {path: value for path, value in self._leaves(key) if path not in cells}
        elif type(key) in (str, int):
            cells[KEY] = key
        for place, (path, value) in enumerate(cells.items()):
            if value is not None and (path in self.columns or len(self.columns) < _MAX_COLUMNS):
                if (column := self.columns.get(path)) is None:
                    tagged = path in self._tags
                    column = self.columns[path] = Column(path, place < own and not tagged, is_tag=tagged)
                column.rows.append(row)
                column.values.append(value)
        return len(cells)

    def either(self, columns: list[Column]) -> Column:
        """The first of these, joined with those that stand in for it in messages of another shape."""
        cells: dict[int, Any] = {}
        parts: list[Column] = []
        for column in columns:
            if len(parts) < _MAX_SHAPES and OR not in column.path and cells.keys().isdisjoint(column.rows):
                cells |= dict(zip(column.rows, column.values, strict=True))
                parts.append(column)
        if len(parts) < 2 or parts[0] is not columns[0]:
            return columns[0]
        rows = sorted(cells)
        return Column(OR.join(one.path for one in parts), parts[0].is_own, rows, [cells[row] for row in rows])

    def _own_leaves(self, reading: Any) -> list[Leaves]:
        """Those of each row. An array of times makes a row of each, with the other arrays that are as long."""
        arrays: Leaves = []
        leaves = self._leaves(reading, arrays=arrays)
        if not arrays:
            return [leaves]
        length = next((len(array) for path, array in arrays if array and looks_like_time(path, array[0])), 0)
        if len(abreast := [(path, array) for path, array in arrays if length and len(array) == length]) > 1:
            return [[*leaves, *((path, array[at]) for path, array in abreast)] for at in range(length)]
        for path, array in arrays:
            leaves += (tags := self._tags_in(path, array))
            if tags and (len(tags) == len(array) or all(type(one) is str and _is_text(one) for one in array)):
                continue
            places = [int(at) for parent, _, at in self._wanted if parent == path and at.isdecimal()]
            if places and not holds_readings(array):
                leaves += [(f"{path}.{at}", array[at]) for at in places if at < len(array)]
            elif len(array) > 2 and says(leaf(path), TIME) and type(array[0]) is int and 1990 <= array[0] <= 2100:
                self._cannot_reach(path, "a date in parts, which is not read")
            elif len(array) > MAX_ITEMS or holds_readings(array):
                self._cannot_reach(path, "an array")
                if type(array[0]) in (int, float) and path in self.unreachable:
                    self.waveforms.add(path)
            else:
                leaves += [(f"{path}.{at}", one) for at, one in enumerate(array) if type(one) not in (dict, list)]
        return [leaves]

    def _leaves(self, whole: Any, skipped: Collection[int] = (), arrays: Leaves | None = None) -> Leaves:
        leaves: Leaves = []

        def walk(part: Any, prefix: str) -> None:
            for key, value in part.items() if type(part) is dict else enumerate(part):
                if (path := joined(prefix, str(key))) is None:
                    self._cannot_reach(f"{prefix}.{key}".lstrip("."), "no path can name it")
                elif type(value := embedded(value)) is dict:
                    if id(value) not in skipped:
                        walk(value, path)
                elif type(value) is not list:
                    leaves.append((path, value))
                elif arrays is not None:
                    arrays.append((path, value))
                elif not (value and id(value[0]) in skipped):
                    leaves.extend(self._tags_in(path, value))

        if type(whole) in (dict, list):
            walk(whole, "")
        return leaves

    def _tags_in(self, path: str, array: list[Any]) -> Leaves:
        """Those whose names are words: `10:30` is no tag."""
        named = [(name, value) for name, value in tags_in(array) if is_tag(name, value) and _TAG_NAME.match(name)]
        tags = [(inner, value) for name, value in named if (inner := joined(path, name))]
        self._tags.update(inner for inner, _ in tags)
        return tags

    def _cannot_reach(self, name: str, why: str) -> None:
        if len(self.unreachable) < _MAX_AROUND:
            self.unreachable[name] = why


def is_tag(name: str, value: Any) -> bool:
    """Any other number under a name is a reading."""
    return type(value) is str or (type(value) is int and label_of(name, is_whole=True) == AN_ID)


def looks_like_time(path: str, value: Any) -> bool:
    return says(leaf(path), TIME) and not number_in(value) < 1e9 and type(value) not in (dict, list)


def holds_readings(part: Any) -> bool:
    return type(part) is list and bool(part) and type(part[0]) in (dict, list)


def rows_of(content: Any, readings: str | None) -> list[tuple[Any, Around]]:
    if readings:
        return readings_at(path_keys(readings), content)
    if type(content := embedded(content)) is list:
        return [(item, ()) for item in content if type(item) in (dict, list)]
    return [(content if type(content) is dict else {"value": content}, ())]


@lru_cache(_MAX_COLUMNS)
def joined(prefix: str, key: str) -> str | None:
    own = key.replace(".", "\\.")
    path = f"{prefix}.{own}" if prefix else own
    return path if is_path(path) and len(path) <= 1000 and not key.endswith("\\") else None


def number_in(value: Any) -> float:
    try:
        return float(value) if isinstance(value, int | float | str) else np.nan
    except (ValueError, OverflowError):
        return np.nan


def _is_text(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return True
    return False
