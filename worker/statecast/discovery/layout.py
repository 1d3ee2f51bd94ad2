"""The paths to the sensor, the time and the values in a topic's documents."""

import re
from dataclasses import dataclass, field, replace
from glob import escape
from typing import Any

import numpy as np

from statecast.config.messages import EVERY, KEY, TIMESTAMP, path_keys
from statecast.discovery.choices import Choices, Remarks, flag, listing, short
from statecast.discovery.documents import Document, spaced
from statecast.discovery.identity import Identities, rank
from statecast.discovery.naming import sensor_and_field
from statecast.discovery.readings import candidates_for_readings
from statecast.discovery.table import Column, Table
from statecast.discovery.times import choose_time, times_of
from statecast.discovery.words import FORMER, QUALITY, QUANTITY, VALUE, WRAPPER, Rank, leaf, says, words
from statecast.formats.input.decoded import shown
from statecast.formats.input.paths import OR
from statecast.formats.input.values import matcher
from statecast_models.core.errors import InputError

_ABOUT_THE_CHANGE = "before.", "source.", "transaction.", "ts_"  # in Debezium's envelope
_DRESSED = re.compile(r"[-+]?\d+(,\d+|([.,]\d+)? ?(?=[^\d\s.,:/_-])[^\s\d]{1,6}\d?)")  # `21,5` and `21.5 °C`


@dataclass(frozen=True)
class Layout:
    """The keys of `input` that say how messages are read."""

    format: str
    paths: dict[str, Any] = field(default_factory=dict)  # those that are not the default
    time_format: str | None = None
    excluded: tuple[str, ...] = ()  # fields
    tolerate_text: bool = False
    is_stamped: bool = False  # the time is Kafka's, for want of another

    def shortens_without(self, labels: dict[str, str]) -> dict[str, str]:
        """These fields' paths, if the other values are all in one object, or are the usual one."""
        paths = {path: labels[_name(path)] for path in self.paths.get("values", ()) if _name(path) in labels}
        rest = {_parent(path) or path for path in self.paths.get("values", ()) if path not in paths}
        return paths if len(rest) == 1 else {}

    def without(self, fields: list[str]) -> "Layout":
        listed = {_name(path): path for path in self.paths.get("values", ())}
        paths = self.paths | ({"values": [listed[name] for name in listed if name not in fields]} if listed else {})
        return replace(self, paths=paths, excluded=(*self.excluded, *(name for name in fields if name not in listed)))

    def settings(self, choices: Choices) -> dict[str, Any]:
        settings = {
            "topic": choices.topic,
            "format": self.format,
            "paths": self.paths,
            "time_unit": choices.time_unit != "auto" and choices.time_unit,
            "time_format": self.time_format,
            "measurements": list(choices.measurements),
            "fields": list(choices.fields),
            "exclude_fields": [escape(name) for name in self.excluded if name],
            "tolerate_text": self.tolerate_text,
        }
        return {key: value for key, value in settings.items() if value}


def find_layout(documents: list[Document], format: str, choices: Choices, remarks: Remarks) -> Layout:
    readings, *rivals = candidates_for_readings(documents) if choices.readings is None else [choices.readings or None]
    table = Table(documents, readings, choices.values or ())
    if readings and not table.rows:
        raise InputError(f"the messages of {choices.topic} have no array at {readings}: correct --readings")
    if readings:
        remarks.facts["Readings"] = f"several in a message, at {readings}"
    _drop_former_states(table, choices, remarks)
    clock = choose_time(table, choices, remarks)
    numbers = _numbers(table, {*(clock.parts if clock else ()), *remarks.left_out}, choices)
    unread = (
        {} if choices.values else _unread_numbers(table, {*(clock.parts if clock else ()), *(choices.sensor or ())})
    )
    if unread and not any(rank(one) > Rank.PLACE and (len(one.distinct) > 1 or table.rows < 4) for one in numbers):
        raise InputError(f"the messages of {choices.topic} have no number to forecast: {next(iter(unread.values()))}")
    if not numbers:
        held = [
            *(path for path in table.columns if path != KEY),
            *(f"{at} ({why})" for at, why in table.unreachable.items()),
        ]
        raise InputError(
            f"the messages of {choices.topic} have no number to forecast (they hold"
            f" {listing(held, 12) or shown(documents[-1].content)}):"
            " name one with --values PATH, or an array of readings with --readings PATH"
        )
    unavailable = {*(clock.parts if clock else ()), *remarks.left_out, *(choices.values or ())}
    measured = [column for column in numbers if not column.label] or numbers
    identities = Identities(table, times_of(table, clock, choices), measured, unavailable)
    sensor, name = sensor_and_field(table, identities, measured, choices, remarks)
    names = {*OR.join(sensor).split(OR), *sensor, name}
    values = _values(table, [one for one in numbers if one.path not in names], sensor, name, choices, remarks)
    _remark_on_the_rest(table, readings, rivals, names | unavailable, remarks)
    remarks.warnings += [f"{why}." for path, why in unread.items() if path not in names][:3]

    paths: dict[str, Any] = {"readings": readings}
    if sensor != ["sensor"]:
        paths["sensor"] = sensor
    if clock and clock.paths != ("time",):
        paths |= {"date": clock.paths[0] if len(clock.paths) > 1 else None, "time": clock.paths[-1]}
    elif not clock and any(path_keys(path)[0] == "time" for path in (*table.columns, *table.unreachable)):
        paths["time"] = TIMESTAMP
    paths["field"] = name
    paths["values"], excluded = (list(choices.values), []) if choices.values else _shortest(table, values, name)
    odd = sum(len(one.values) - round(one.numeric * len(one.values)) for one in values if one.texts)
    paths = {key: value for key, value in paths.items() if value}
    if paths == {"sensor": [KEY]} and not any(path_keys(path)[0] == "sensor" for path in table.columns):
        paths = {}  # the default, which is the quickest to decode
    return Layout(
        format,
        paths,
        clock and clock.pattern,
        tuple(path_keys(path)[-1] for path in excluded),
        any(column.states for column in values) or odd >= max(3, table.rows / 200),
        is_stamped=clock is None and choices.time is None,
    )


def _drop_former_states(table: Table, choices: Choices, remarks: Remarks) -> None:
    """A change event repeats the state before it. Outside Debezium's, `before` may be a place, as of a filter."""
    asked = [*(choices.values or ()), *(choices.sensor or ()), *(choices.time or ()), choices.field or ""]
    for former, latter in FORMER.items():
        pattern = re.compile(rf"((?:.*\.)?){former}\.")
        if (former != "before" or "op" in table.columns) and not any(pattern.match(f"{path}.") for path in asked):
            for path in list(table.columns):
                if (match := pattern.match(path)) and f"{match[1]}{latter}.{path[match.end() :]}" in table.columns:
                    del table.columns[path]
                    remarks.left_out[match[1] + former] = "the state before the change"


def _numbers(table: Table, taken: set[str], choices: Choices) -> list[Column]:
    own = [column for column in table.columns.values() if column.is_own]
    if choices.values:
        found = {path: [one for one in own if path in (one.path, _parent(one.path))] for path in choices.values}
        for path, columns in found.items():
            if not columns:
                raise InputError(
                    f"the readings have no {path} for --values: choose from {listing([one.path for one in own], 20)}"
                )
        return [column for columns in found.values() for column in columns if column.path not in taken]
    if "op" in table.columns and any(column.path.startswith("after.") for column in own):
        own = [column for column in own if not column.path.startswith(_ABOUT_THE_CHANGE)]
    own = [column for column in own if column.path not in taken]
    numbers = [one for one in own if one.numeric >= (0.05 if words(one.path)[-1] in VALUE else 0.5)]
    # A word such as `on` is a reading if it is seen to change, or is all that its message has to say.
    measured = {row for column in numbers if not column.label for row in column.rows}
    for column in own:
        if column.states and column not in numbers and (len(column.states) > 1 or measured.isdisjoint(column.rows)):
            numbers.append(column)
    return numbers


def _unread_numbers(table: Table, taken: set[str]) -> dict[str, str]:
    """What to say of each path that seems to hold measurements, in a form that is not read."""
    found = {}
    for path, column in table.columns.items():
        is_possible = column.is_own and path not in taken and len(column.texts) > 3
        if is_possible and all(map(_DRESSED.fullmatch, spaced(list(column.texts), 50))):
            found[path] = (
                f"{short(path)} holds text such as {shown(next(iter(column.texts)))}, which is not read. Have"
                " the sender write the number alone, with a decimal point, or choose other paths with --values"
            )
    for path in sorted(table.waveforms):
        found[path] = (
            f"{short(path)} is a long array of numbers with no array of times, which is not read. To forecast some of"
            f" its places, give {flag('values', f'{path}.0', f'{path}.1')}"
        )
    return found


def _values(
    table: Table, numbers: list[Column], sensor: list[str], name: str | None, choices: Choices, remarks: Remarks
) -> list[Column]:
    if choices.values:
        return numbers
    is_kept = matcher((*choices.keep, *choices.fields)) or (lambda _: False)
    named = np.zeros(table.rows, bool)  # other rows are of some other kind of message
    named[table.columns[sensor[0]].rows if sensor[0] in table.columns else slice(None)] = True
    values = []
    lone = {_parent(one.path) for one in numbers if leaf(one.path).lower() in VALUE}
    for column in numbers:
        is_flag = _parent(column.path) in lone and QUALITY.issuperset(words(leaf(column.path)))
        label = column.label or ("a value's quality" if is_flag and len(column.distinct) <= 8 else None)
        if label and not (is_kept(_name(column.path)) or is_kept(leaf(column.path))):
            remarks.left_out[column.path] = label
        elif named[column.rows].any():
            values.append(column)
    if not values:
        labels = listing([f"{path}, {why}" for path, why in remarks.left_out.items()] or [one.path for one in numbers])
        raise InputError(
            f"the only numbers in {choices.topic} are no measurements ({labels}): name one with --values PATH"
        )
    if name and len(values) > 1:
        best = max(values, key=lambda column: (words(leaf(column.path))[0] in VALUE, len(column.rows)))
        others = [column.path for column in values if column is not best]
        remarks.left_out |= dict.fromkeys(others, f"beside {best.path}")
        remarks.notes.append(
            f"{name} was taken to name {best.path} alone. To forecast {listing(others)} too, give {flag('field', '')}."
        )
        return [best]
    return values


def _shortest(table: Table, values: list[Column], name: str | None) -> tuple[list[str], list[str]]:
    """`input.paths.values`, and the paths to exclude. An object is named whole, so that it may gain fields."""
    paths = [column.path for column in values]
    parents = {_parent(path) for path in paths if path != "value"}
    has_both = "value" in table.columns and any(_parent(path) == "values" for path in table.columns)
    if paths == ["value"] and not any(path_keys(path)[0] == "values" for path in (*table.columns, *table.unreachable)):
        return [], []
    if len(parents) != 1 or not (parent := parents.pop()) or name or leaf(paths[0]).isdecimal():
        return paths, []
    is_bare = says(leaf(parent), QUANTITY - VALUE) and says(leaf(paths[0]), VALUE)
    if len(paths) == 1 and (is_bare or WRAPPER.issuperset(words(leaf(paths[0])))):
        return paths, []  # `temp.value` says more than `value`
    inside = [path for path in (*table.columns, *table.unreachable) if path.startswith(f"{parent}.")]
    if any(_parent(path) != parent or path in table.unreachable for path in inside):
        return paths, []
    others = [path for path in inside if path not in paths]
    if parent == "values" and not (has_both and _together(table, "value", inside)):
        return [], others
    return (paths, []) if "value" in paths else ([parent], others)


def _together(table: Table, path: str, others: list[str]) -> bool:
    rows = set(table.columns[path].rows)
    return any(not rows.isdisjoint(table.columns[other].rows) for other in others)


def _remark_on_the_rest(
    table: Table, readings: str | None, rivals: list[str | None], used: set[str | None], remarks: Remarks
) -> None:
    remarks.left_out |= table.unreachable
    around = [
        path
        for path, column in table.columns.items()
        if readings and not column.is_own and column.numeric > 0.5 and len(column.distinct) > 1 and not column.label
        if path not in used and path != KEY
    ]
    remarks.left_out |= dict.fromkeys(around, f"outside {readings}")
    # A path on the way to the readings, or on from them, leads to the same numbers.
    taken = (readings or "").removesuffix(EVERY)
    arrays = [path for path in rivals if path and not path.endswith(EVERY)]
    if rival := next(
        (path for path in arrays if not (readings and (path.startswith(taken) or taken.startswith(path)))), None
    ):
        remarks.notes.append(
            f"There are numbers at {rival} too. To read those instead, give {flag('readings', rival)}."
        )
    elif around:
        remarks.notes.append(f"To forecast {listing(around)} in place of {readings}, give {flag('readings', '')}.")


def _name(path: str) -> str:
    return ".".join(path_keys(path))


def _parent(path: str) -> str:
    return ".".join(key.replace(".", "\\.") for key in path_keys(path)[:-1])
