"""Which columns say whose reading a row holds: the sensor, and in a file of triples the field."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Ints
from statecast_models.core.errors import InputError
from statecast_models.datafile import names
from statecast_models.datafile.instants import NO_TIME
from statecast_models.datafile.labels import read_labels
from statecast_models.datafile.numbers import Numbers
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import listing, quote
from statecast_models.datafile.table import Table
from statecast_models.datafile.untangling import Split

_SAMPLE = 300_000


class KeyFinder:
    """Judges columns by name, and by how they divide the earliest rows."""

    def __init__(self, table: Table, time: Ints, files: Ints, numbers: Mapping[str, Numbers]) -> None:
        early = time != NO_TIME
        if (count := int(early.sum())) > _SAMPLE:
            early &= time <= np.quantile(time[early][:: count // _SAMPLE], _SAMPLE / count, method="higher")
        rows = np.flatnonzero(early)
        self._rows = rows = rows[np.argsort(time[rows], kind="stable")]
        self._table, self._numbers = table, numbers
        self._files = Split(time[rows], [column.values[rows] for column in list(numbers.values())[:20]], files[rows])
        self._codes: dict[str, Ints] = {}

    def find(
        self, columns: Sequence[str], options: DataOptions, *, is_file_named: bool
    ) -> tuple[list[str], str | None]:
        """Among `columns`, the sensor's (none if the file is the sensor) and the field's.

        `is_file_named` says that the user or the model calls the file a sensor.
        """
        if options.sensor_column is None:
            sensor = self._named_sensor(columns, is_file_named) or self._known_sensor(columns, options)
        else:
            table = self._table
            sensor = names.look_up(options.sensor_column, table.columns, "--sensor-column", table.label)
        spare = [name for name in columns if name not in sensor and not names.is_named(name, *names.NO_KEY)]
        texts = [name for name in spare if name not in self._numbers]
        values = [name for name in self._numbers if name not in sensor]
        one_value = len(values) == 1 or sum(names.is_named(name, names.VALUE) for name in values) == 1
        called = [name for name in texts if one_value and names.is_named(name, names.FIELD)]
        called.sort(key=lambda name: "measurement" in name.lower())  # in InfluxDB, a group of fields
        field = min(called, key=lambda name: self._split([*sensor, name]).repeats, default=None)

        whole = self._split([*sensor, *filter(None, [field])])
        if not whole.crowded and (sensor or options.sensor):
            return sensor, field
        ids = [name for name in spare if whole.crowded and len(values) > 1 and self._could_be_id(name)]
        found = self._untangling(whole, texts) or self._untangling(whole, ids)
        if found and not sensor:
            return [self._only(found)], field
        if found and one_value and not field and found[0] in texts and not names.is_named(found[0], *names.KEY):
            return sensor, found[0]
        if found and options.sensor_column is None:
            raise self._mixture(whole, f"give --sensor-column {quote(','.join([*sensor, found[0]]))}")
        if whole.crowded and not sensor and not options.sensor:
            self._refuse_mixture(whole, [name for name in texts + ids if name != field])
        return sensor, field

    def _labels(self, name: str) -> Ints:
        if name not in self._codes:
            self._codes[name] = read_labels(self._table.frame[[name]].iloc[self._rows], [name]).codes
        return self._codes[name]

    def _split(self, columns: Sequence[str]) -> Split:
        split = self._files
        for name in columns:
            split = split.by(self._labels(name))
        return split

    def _named_sensor(self, columns: Sequence[str], is_file_named: bool) -> list[str]:
        for pattern in names.SENSOR, names.DEVICE, names.ENTITY, names.PLACE:
            splits = {
                name: self._split([name])
                for name in columns
                if names.is_named(name, pattern) and self._holds_names(name)
            }
            if pattern is names.PLACE or (pattern is names.ENTITY and is_file_named):
                splits = {name: split for name, split in splits.items() if split.count > self._files.count}
            if splits:
                fewest = min(split.repeats for split in splits.values())
                name = self._only([name for name, split in splits.items() if split.repeats <= fewest + 0.1])
                merged = Split(self._files.time, self._files.values, self._labels(name))
                if merged.conflicting and not splits[name].crowded:
                    mend = f"name the value columns apart, or give --sensor-column {quote(name)} to merge them"
                    raise self._mixture(merged, mend)
                return [name]
        return []

    def _known_sensor(self, columns: Sequence[str], options: DataOptions) -> list[str]:
        """In a file of one sensor, nothing else may show which column names it."""
        early = self._table.frame.iloc[self._rows[:100]]
        for name in columns if options.known_sensors and not options.sensor else ():
            if name not in self._numbers and options.known_sensors.intersection(read_labels(early, [name]).names):
                return [name]
        return []

    def _holds_names(self, name: str) -> bool:
        """A column called `room` may hold temperatures, and one called `id` the row numbers."""
        split = self._split([name])
        if (self._labels(name) < 0).mean() > 0.5:
            return False
        if name not in self._numbers or self._numbers[name].bad.mean() > 0.1:
            return names.is_named(name, names.SENSOR) or split.names_recur or split.count == self._files.count
        if len(self._numbers) == 1:
            return False
        if self._numbers[name].units and not self._files.crowded:  # 850 W under `Meter`
            return split.count == self._files.count
        if names.is_named(name, names.SUFFIXED):
            return split.names_recur or names.is_named(name, names.SENSOR)
        if not self._is_whole(name):
            return False
        in_blocks = np.count_nonzero(np.diff(self._numbers[name].values[np.sort(self._rows)])) < split.count
        return (
            split.count == self._files.count
            or (names.is_named(name, names.SENSOR) and (split.names_recur or split.count < 10))
            or (in_blocks and 20 * split.count <= len(self._rows))
            or (split.untangles(self._files) and (self._files.crowded or split.regularity > 0.6))
        )

    def _is_whole(self, name: str) -> bool:
        return not np.any(self._numbers[name].values[self._rows] % 1 > 0)

    def _could_be_id(self, name: str) -> bool:
        """Whole numbers, and about as many different ones as there are rows at one time."""
        if name not in self._numbers or not self._is_whole(name):
            return False
        return bool(self._labels(name).max() < 1.5 * np.unique(self._files.time, return_counts=True)[1].max())

    def _untangling(self, whole: Split, columns: Sequence[str]) -> list[str]:
        found = [name for name in columns if whole.by(self._labels(name)).untangles(whole)]
        return found or [name for name in columns if not whole.crowded and self._restarts_time(name, whole)]

    def _restarts_time(self, name: str, whole: Split) -> bool:
        """Whether the rows come label by label, with the time starting over at each."""
        split, order = whole.by(self._labels(name)), np.argsort(self._rows)
        changes = np.diff(split.codes[order]) != 0
        within = changes & (np.diff(whole.codes[order]) == 0)
        steps = np.sign(np.diff(whole.time[order]))
        against = steps[within] * steps.sum() < 0
        return bool(changes.sum() < split.count and 2 * against.sum() > len(against))

    def _only(self, columns: Sequence[str]) -> str:
        """The first column, if the others are mere other names for the same sensors."""
        if len({self._split(group).count for group in [columns, *([name] for name in columns)]}) == 1:
            return columns[0]
        row = int(self._rows[0])
        cells = listing([str(self._table.frame[name].iloc[row]) for name in columns])
        raise InputError(
            f"{self._table.where(row)}: {listing(columns)} could each name the sensor ({cells}): "
            "choose with --sensor-column"
        )

    def _refuse_mixture(self, whole: Split, columns: Sequence[str]) -> None:
        for first, second in combinations(columns[:6], 2):
            if whole.by(self._labels(first)).by(self._labels(second)).untangles(whole):
                both = quote(f"{first},{second}")
                raise self._mixture(whole, f"give --sensor-column with one or both of {both}")
        if whole.conflicting:
            raise self._mixture(whole, "give --sensor-column, or --sensor NAME if they are all one sensor's")

    def _mixture(self, whole: Split, mend: str) -> InputError:
        before, after = (rows[np.argmax(whole.gaps == 0)] for rows in whole.pairs)
        where = [self._table.where(int(self._rows[row])) for row in (before, after)]
        return InputError(
            f"{where[0]} and {where[1]} share the time {pd.Timestamp(whole.time[after], unit='us')}, and "
            f"{whole.repeats:.0%} of rows repeat a time, so they seem to hold several series: {mend}"
        )
