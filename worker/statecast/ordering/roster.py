"""The series and inputs that the stage knows: a row for each, and what the config makes of it."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from crc32c import crc32c

from statecast.ordering.journal import Sheet
from statecast.ordering.layout import INPUT, MAX_POINTS_IN_ALL, MAX_WAITING_IN_ALL, NEVER, SERIES, Memory
from statecast.ordering.messages import input_code
from statecast.ordering.rules import WITH_READINGS, InputName, Rules
from statecast.ordering.runs import TOP, empty, new_arena
from statecast_models.core.arrays import Ints, Records

# In place of a row, for a reading that the stage does not take.
UNKNOWN, IGNORED, REFUSED = NEVER, NEVER + 1, NEVER + 2
_MAX_IGNORED = 100_000  # names remembered of each topic


def partition_of(sensor: str, partitions: int) -> int:
    return crc32c(sensor.encode()) % partitions


class _Table:
    """Columns that grow together. `name` and `record` are stored, with the arena."""

    def __init__(self, record: np.dtype[np.void], points: int, **others: Any) -> None:
        kinds = {"name": object, "name_changed": bool, "record": record, "changed": bool} | others
        self.columns: dict[str, Any] = {name: np.zeros(0, kind) for name, kind in kinds.items()}
        self.arena, self.size = new_arena(points), 0
        self.rows: dict[Any, int] = {}
        self._free: list[int] = []

    def __getitem__(self, name: str) -> Any:
        return self.columns[name][: self.size]

    def add(self, name: tuple[str, ...]) -> int:
        if not self._free:
            self._free.append(self.size)
            self._grow(self.size + 1)
        row = self.rows[name] = self._free.pop()
        self.columns["name"][row], self.columns["name_changed"][row], self.columns["changed"][row] = name, True, True
        return row

    def remove(self, rows: Ints) -> None:
        empty(self.arena, self["record"], rows)
        for name in self["name"][rows]:
            del self.rows[name]
        self["name"][rows], self["record"][rows] = None, 0
        self["name_changed"][rows] = self["changed"][rows] = True
        self._free += rows.tolist()

    def sheets(self) -> list[Sheet]:
        (points, changed, free), used = self.arena, self.arena.free[TOP] + 1
        own = [Sheet(self["name"], self["name_changed"]), Sheet(self["record"], self["changed"])]
        return [*own, Sheet(points[:used], changed[:used]), Sheet(free, np.ones(len(free), np.bool_))]

    def load(self, names: Any, records: Records, points: Records, free: Ints) -> None:
        self._grow(len(names))
        self["name"][:], self["record"][:] = names, records
        self.arena.points[: len(points)], self.arena.free[: len(free)] = points, free
        self.rows = {name: row for row, name in enumerate(names) if name}
        self._free = [row for row, name in enumerate(names) if not name]

    def _grow(self, size: int) -> None:
        if size > len(self.columns["name"]):
            for name, column in self.columns.items():
                self.columns[name] = np.zeros((2 * size, *column.shape[1:]), column.dtype)
                self.columns[name][: len(column)] = column
        self.size = size


class Roster:
    """`table` is the rules' own, and `partitions` are those of the ordered topic."""

    def __init__(self, rules: Rules, table: Records, partitions: int) -> None:
        self.limit = rules.config.limits.max_series * partitions
        self._rules, self._table, self._partitions = rules, table, partitions
        derived = dict.fromkeys(("entry", "due", "sensor", "partition", "field_size"), np.int64)
        self.series = _Table(SERIES, MAX_WAITING_IN_ALL, **derived, key=object, field=object)
        self.series.columns["links"] = np.zeros((0, rules.width), np.int64)
        self.inputs = _Table(INPUT, MAX_POINTS_IN_ALL, is_shared=bool)
        self.input_codes = np.full((len(table), rules.width), -1)  # by entry
        for codes, sources in zip(self.input_codes, rules.sources, strict=True):
            codes[: len(sources)] = [input_code(one.name) for one in sources]
        self.found: dict[str, dict[tuple[str, str], int]] = {}  # by topic, as `find` gives them
        self._sensors: dict[str, int] = {}

    @property
    def memory(self) -> Memory:
        series = [self.series[name] for name in ("record", "changed", "entry", "due", "links")]
        inputs = [self.inputs[name] for name in ("record", "changed", "is_shared")]
        return Memory(self._table, *series, self.series.arena, *inputs, self.inputs.arena)  # type: ignore[call-arg]

    @property
    def has_new_names(self) -> bool:
        return bool(self.series["name_changed"].any() or self.inputs["name_changed"].any())

    def find(self, topic: str, series: Sequence[tuple[str, str]]) -> Ints:
        """The row of each series, or `~row` of an input. New ones get a row. `topic` is as in an `InputName`."""
        found = self.found.setdefault(topic, {})
        rows = np.fromiter(map(found.get, series, repeat(UNKNOWN)), np.int64, len(series))
        if len(unknown := np.flatnonzero(rows == UNKNOWN)):
            names = [series[i] for i in unknown.tolist()]
            new = {name: self._enter(topic, *name) for name in dict.fromkeys(names)}
            self._derive(row for row in new.values() if 0 <= row < UNKNOWN)
            keeps = IGNORED + (len(found) < _MAX_IGNORED)
            found.update((name, row) for name, row in new.items() if row < keeps)
            rows[unknown] = list(map(new.__getitem__, names))
        return rows

    def adopt(self, series: Sequence[tuple[str, str]], homes: Ints, wall: int) -> None:
        """Series that have states from before the stage."""
        new = [self.series.add(name) for name in dict.fromkeys(series) if name not in self.series.rows]
        self._derive(new)
        rows, records = [self.series.rows[name] for name in series], self.series["record"]
        records["home"][rows], records["seen"][rows], records["is_old"][rows] = homes, wall, True
        self.series["changed"][rows] = True

    def expire(self, before: int, clock: int) -> None:
        """Forgets what has not been seen since `before`, and is of no more use."""
        series, inputs = self.series, self.inputs
        is_idle = (series["record"]["seen"] < before) & series["name"].astype(bool)
        if len(rows := np.flatnonzero(is_idle & (series["due"] > 2 * clock - before))):
            series.remove(rows)
            series["due"][rows], series["links"][rows] = NEVER, -1
            self._sensors, self.found = {}, {}
            self._derive(series.rows.values())
        records = inputs["record"]
        last = inputs.arena.points["time"][np.maximum(records["start"] + records["count"] - 1, 0)]
        is_idle = (records["seen"] < before) & (last < clock) & inputs["name"].astype(bool)
        if len(rows := np.setdiff1d(np.flatnonzero(is_idle), series["links"])):
            inputs.remove(rows)
            self.found = {}

    def sheets(self) -> list[Sheet]:
        return self.series.sheets() + self.inputs.sheets()

    def load(self, stored: Sequence[Any]) -> None:
        self.series.load(*stored[:4])
        self.inputs.load(*stored[4:])
        self.series["due"][:], self.series["links"][:] = NEVER, -1
        for name, row in self.inputs.rows.items():
            self.inputs["is_shared"][row] = name in self._rules.shared
        self._derive(self.series.rows.values())

    def _enter(self, topic: str, sensor: str, field: str) -> int:
        name, is_full = (topic, sensor, field), len(self.series.rows) + len(self.inputs.rows) >= self.limit
        if self._rules.is_input(name):
            return REFUSED if is_full and name not in self.inputs.rows else ~self._input(name)
        if topic != WITH_READINGS:
            return IGNORED
        if (row := self.series.rows.get((sensor, field))) is not None:
            return row
        return REFUSED if is_full else self.series.add((sensor, field))

    def _input(self, name: InputName) -> int:
        if (row := self.inputs.rows.get(name)) is None:
            row = self.inputs.add(name)
            self.inputs["is_shared"][row] = name in self._rules.shared
        return row

    def _derive(self, some: Iterable[int]) -> None:
        """What is not stored, since it follows from a series' name and the config."""
        rows, series, rules = list(some), self.series, self._rules
        names = series["name"][rows].tolist()
        series["entry"][rows] = entries = [rules.config.entry_of(*name) for name in names]
        series["sensor"][rows] = [self._sensors.setdefault(sensor, len(self._sensors)) for sensor, _ in names]
        series["partition"][rows] = [partition_of(sensor, self._partitions) for sensor, _ in names]
        series["key"][rows] = np.fromiter((sensor.encode() for sensor, _ in names), object, len(rows))
        series["field"][rows] = fields = np.fromiter((field.encode() for _, field in names), object, len(rows))
        series["field_size"][rows], series["links"][rows] = list(map(len, fields)), -1
        records = series["record"][rows]
        series["due"][rows] = np.where((records["count"] > 0) | records["stands"], 0, NEVER)
        for row, entry, (sensor, _) in zip(rows, entries, names, strict=True) if rules.width else ():
            for column, source in enumerate(rules.sources[entry]):
                series["links"][row, column] = self._input(rules.name_of(source, sensor))
