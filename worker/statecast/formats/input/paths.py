"""Finding the readings in a decoded document by `input.paths`. JSON, Connect and Avro messages all end here."""

from collections.abc import Callable
from typing import Any

from statecast.config.messages import PathsConfig, path_keys
from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.input.messagewise import Message, Point
from statecast.formats.input.values import ABSENT, read_name


def text_key(message: Message) -> object:
    return (message.key or b"").decode(errors="surrogateescape")


class _Path:
    def __init__(self, text: str) -> None:
        self.keys = path_keys(text)
        self.name = ".".join(self.keys)

    def find(self, part: Any, around: Any = ABSENT) -> Any:
        """In one reading, or failing that in the message around it."""
        for key in self.keys:
            if type(part) is dict:
                part = part.get(key, ABSENT)
            elif type(part) is list and key.isdecimal() and int(key) < len(part):
                part = part[int(key)]
            elif part is not None:  # whatever lies inside a null is null
                part = ABSENT
        return self.find(around) if part is ABSENT and around is not ABSENT else part


class Picker:
    """`read_key` decodes a record's key, for a message that names no sensor."""

    def __init__(self, paths: PathsConfig, read_key: Callable[[Message], object]) -> None:
        self._read_key = read_key
        self._sensor, self._time = [_Path(text) for text in paths.sensor], _Path(paths.time)
        self._values = [_Path(text) for text in paths.values]
        self._readings, self._field = (_Path(text) if text else None for text in (paths.readings, paths.field))

    @property
    def first_keys(self) -> set[str]:
        """All that is ever looked up in a message or a reading."""
        paths = [*self._sensor, self._time, *self._values, self._readings, self._field]
        return {path.keys[0] for path in paths if path} | (set() if self._values else {"value", "values"})

    def points(self, document: Any, message: Message) -> list[Point]:
        if self._readings:
            readings = self._readings.find(document)
            if type(readings) is not list:
                found = "absent" if readings is ABSENT else shown(readings)
                raise Unreadable("bad_value", f"input.paths.readings must lead to an array, but that is {found}")
            return [self._point(reading, document, message) for reading in readings]
        if type(document) is dict:
            return [self._point(document, ABSENT, message)]
        if type(document) is list:
            return [self._point(reading, ABSENT, message) for reading in document]
        if self._values or self._field:
            raise Unreadable("malformed", f"{shown(document)} has no keys for input.paths to follow")
        return [self._point({"value": document}, ABSENT, message)]

    def _point(self, reading: Any, around: Any, message: Message) -> Point:
        if type(reading) is not dict and type(reading) is not list:
            raise Unreadable("malformed", f"each reading in an array must be an object, but one is {shown(reading)}")
        sensor = self._sensor_in(reading, around)
        name = read_name(self._sensor_of_key(message) if sensor is ABSENT else sensor)
        fields = self._named_values(reading) if self._values else _usual_values(reading)
        if self._field:
            field = self._field.find(reading, around)
            if field is ABSENT or len(fields) > 1:
                raise Unreadable("bad_value", f"input.paths.field needs a {shown(self._field.name)} and one value")
            fields = {read_name(field, "field"): next(iter(fields.values()))}
        return name, name, self._time.find(reading, around), 0, fields

    def _sensor_in(self, reading: Any, around: Any) -> object:
        if len(self._sensor) == 1:
            return self._sensor[0].find(reading, around)
        parts = [path.find(reading, around) for path in self._sensor]
        if ABSENT not in parts:
            return "/".join(map(read_name, parts))
        if parts.count(ABSENT) < len(parts):
            missing = self._sensor[parts.index(ABSENT)].name
            raise Unreadable("bad_sensor", f"there is no {shown(missing)}, which is a part of input.paths.sensor")
        return ABSENT

    def _sensor_of_key(self, message: Message) -> object:
        if message.key is None:
            detail = f"there is no {shown(self._sensor[0].name)}, and no key to take it from: see input.paths.sensor"
            raise Unreadable("bad_sensor", detail)
        key = self._read_key(message)
        if type(key) is not dict:
            return key
        if (sensor := self._sensor_in(key, ABSENT)) is not ABSENT:
            return sensor
        return next(iter(key.values())) if len(key) == 1 else key

    def _named_values(self, reading: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for path in self._values:
            found = path.find(reading)
            if type(found) is dict:
                # Two objects may have the same keys.
                fields |= found if len(self._values) == 1 else {f"{path.name}.{key}": found[key] for key in found}
            elif found is not ABSENT:
                fields[path.name] = found
        if not fields:
            names = shown([path.name for path in self._values])
            raise Unreadable("bad_value", f"there is no value at {names}, where input.paths.values leads")
        return fields


def _usual_values(reading: Any) -> dict[str, Any]:
    keys = reading if type(reading) is dict else {}
    value, values = keys.get("value", ABSENT), keys.get("values", ABSENT)
    if values is ABSENT:
        if value is ABSENT:
            raise Unreadable("bad_value", 'there is neither "value" nor "values": set input.paths.values')
        return {"value": value}
    if value is not ABSENT:
        raise Unreadable("bad_value", 'there is both "value" and "values": choose one with input.paths.values')
    if type(values) is not dict or not values:
        raise Unreadable("bad_value", f'"values" must map fields to numbers, but is {shown(values)}')
    return values
