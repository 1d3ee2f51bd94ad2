"""Documents as a table: a row for each reading, and a column for each path that a config could name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from statecast.config.messages import EVERY, KEY, OUTSIDE, is_path, path_keys
from statecast.discovery.documents import Document, spaced
from statecast.discovery.words import RADIO, TIME, Rank, label_of, leaf, rank_of, says
from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.paths import OR, Around, embedded, lone_field, readings_at
from statecast.formats.input.values import STATES
from statecast_models.core.arrays import Floats, Ints

Leaves = list[tuple[str, Any]]  # paths and values

_MAX_COLUMNS, _MAX_CELLS, _MAX_AROUND = 5_000, 2_000_000, 100
_MAX_ITEMS = 8  # numbers in an array that are fields, such as three axes. A longer one is a waveform
_TRIED, _MAX_CANDIDATES, _MAX_SHAPES = 200, 20, 4
_TIME_AS_KEY = re.compile(r"1\d{9}(\d{3})*|20\d\d-\d\d-\d\d([T ]\d\d:.*)?")


@dataclass(eq=False)
class Column:
    path: str
    is_own: bool  # in the reading itself, and not around it
    rows: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)  # never null

    @cached_property
    def types(self) -> Counter[type]:
        return Counter(map(type, self.values))

    @cached_property
    def distinct(self) -> Counter[Any]:
        return Counter(self.values)

    @cached_property
    def numbers(self) -> Floats:
        """NaN where it holds something else."""
        known = {value: _number(value) for value in self.distinct}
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
        stamps: list[int] = []
        cells = 0
        for document in documents:
            with suppress(Unreadable):
                rows = _rows(document.content, readings)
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
                column = self.columns.get(path) or self.columns.setdefault(path, Column(path, place < own))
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
        length = next((len(array) for path, array in arrays if array and _looks_like_time(path, array[0])), 0)
        if len(abreast := [(path, array) for path, array in arrays if length and len(array) == length]) > 1:
            return [[*leaves, *((path, array[at]) for path, array in abreast)] for at in range(length)]
        for path, array in arrays:
            places = [int(at) for parent, _, at in self._wanted if parent == path and at.isdecimal()]
            if places and not _holds_readings(array):
                leaves += [(f"{path}.{at}", array[at]) for at in places if at < len(array)]
            elif len(array) > 2 and says(leaf(path), TIME) and type(array[0]) is int and 1990 <= array[0] <= 2100:
                self._cannot_reach(path, "a date in parts, which is not read")
            elif len(array) > _MAX_ITEMS or _holds_readings(array):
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
                if (path := _joined(prefix, str(key))) is None:
                    self._cannot_reach(f"{prefix}.{key}".lstrip("."), "no path can name it")
                elif type(value := embedded(value)) is dict:
                    if id(value) not in skipped:
                        walk(value, path)
                elif type(value) is not list:
                    leaves.append((path, value))
                elif arrays is not None:
                    arrays.append((path, value))

        if type(whole) in (dict, list):
            walk(whole, "")
        return leaves

    def _cannot_reach(self, name: str, why: str) -> None:
        if len(self.unreachable) < _MAX_AROUND:
            self.unreachable[name] = why


def candidates_for_readings(documents: list[Document]) -> list[str | None]:
    """Where the readings may be, the likeliest first. None is the message itself."""
    tried = spaced(documents, _TRIED)
    found: Counter[str] = Counter(path for one in tried for path in set(_collections(one.content, "")))
    plain = Table(tried, None)
    worth: dict[str | None, float] = {}
    for path, times in found.most_common(_MAX_CANDIDATES):
        if times < len(tried) / 4 or says(leaf(path), RADIO):
            continue
        table = Table(tried, path)
        own = [column for column in table.columns.values() if column.is_own]
        is_told_apart = path.endswith(EVERY) or any(_is_time(column) or column.texts or column.label for column in own)
        if path.endswith(EVERY) and len(_measured(table)) > 1 and _cells(plain) and _names_a_device(table):
            continue  # parts of one device, such as three phases, are better fields than sensors
        worth[path] = _cells(table) * (1 if is_told_apart else 0.01)
    worth[None] = _cells(plain)
    return sorted((path for path in worth if worth[path] or path is None), key=lambda path: -worth[path])


def _measured(table: Table) -> list[Column]:
    return [
        column
        for column in table.columns.values()
        if column.is_own and (column.numeric or column.states) and not column.label and not _is_time(column)
    ]


def _cells(table: Table) -> int:
    return sum(len(column.rows) for column in _measured(table))


def _is_time(column: Column) -> bool:
    return _looks_like_time(column.path, column.values[0])


def _looks_like_time(path: str, value: Any) -> bool:
    return says(leaf(path), TIME) and not _number(value) < 1e9 and type(value) not in (dict, list)


def _names_a_device(table: Table) -> bool:
    outer = [one.path for one in table.columns.values() if not one.is_own and not one.path.startswith("$")]
    return any(rank_of(path) <= Rank.ID for path in outer)


def _collections(part: Any, path: str) -> Iterator[str]:
    """Paths to arrays of objects or of rows, and to objects whose members are all alike."""
    if type(part := embedded(part)) is list:
        if path and _holds_readings(part):
            yield path
        for item in part[:_MAX_ITEMS]:
            if type(item) is dict:
                yield from _collections(item, path)
    elif type(part) is dict and part:
        shapes: defaultdict[object, int] = defaultdict(int)
        for member in part.values():
            shapes[frozenset(member) if type(member) is dict else _holds_readings(member)] += 1
        if (len(shapes) == 1 and next(iter(shapes)) and len(part) > 1) or all(map(_TIME_AS_KEY.fullmatch, part)):
            yield f"{path}.{EVERY}".lstrip(".")
        for key, member in part.items():
            if type(embedded(member)) in (dict, list) and (deeper := _joined(path, key)):
                yield from _collections(member, deeper)


def _holds_readings(part: Any) -> bool:
    return type(part) is list and bool(part) and type(part[0]) in (dict, list)


def _rows(content: Any, readings: str | None) -> list[tuple[Any, Around]]:
    if readings:
        return readings_at(path_keys(readings), content)
    if type(content := embedded(content)) is list:
        return [(item, ()) for item in content if type(item) in (dict, list)]
    return [(content if type(content) is dict else {"value": content}, ())]


@lru_cache(_MAX_COLUMNS)
def _joined(prefix: str, key: str) -> str | None:
    own = key.replace(".", "\\.")
    path = f"{prefix}.{own}" if prefix else own
    return path if is_path(path) and len(path) <= 1000 and not key.endswith("\\") else None


def _number(value: Any) -> float:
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
