"""Finding the readings in a decoded document by `input.paths`. JSON, Connect and Avro messages all end here."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from statecast.config.messages import EVERY, KEY, MEMBER, OUTSIDE, TOPIC, PathsConfig, path_keys
from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Message, Point
from statecast.formats.input.values import ABSENT, read_name

Around = tuple[Any, ...]  # what a reading lies in, from the inside out

OR = "|"  # between paths of which a message has one
_EMBEDDED = JsonText(Any, "JSON", 16)
_TAG_KEYS = {"key": "value", "name": "value", "Key": "Value", "Name": "Value"}
_MAX_TAGS = 64  # since each of a message's readings may search them


def text_key(message: Message) -> object:
    return (message.key or b"").decode(errors="surrogateescape")


def lone_field(key: object) -> object:
    return next(iter(key.values())) if type(key) is dict and len(key) == 1 else key


def embedded(part: Any) -> Any:
    """Bridges from MQTT and the like put a device's JSON into a string."""
    return _parsed(part) if type(part) is str and part.startswith(("{", "[")) else part


@lru_cache(maxsize=16)  # several paths lead into one string
def _parsed(text: str) -> Any:
    try:
        return _EMBEDDED.parse(text.encode(errors="replace"))
    except Unreadable:
        return text


def tags_in(array: list[Any]) -> Iterator[tuple[str, Any]]:
    """The names and values of items such as `{"key": "host", "value": {"stringValue": "a"}}` and `"host:a"`."""
    for item in array[:_MAX_TAGS]:
        if type(item) is str and ":" in item:
            name, _, value = item.partition(":")
            yield name, value
        elif type(item) is dict and len(item) == 2:
            for name, value in _TAG_KEYS.items():
                if type(item.get(name)) is str and value in item:
                    yield item[name], lone_field(item[value])


class _NoValue(Unreadable):
    pass


class _Path:
    def __init__(self, text: str) -> None:
        keys = path_keys(text)
        self._outside = sum(1 for _ in takewhile(OUTSIDE.__eq__, keys[:-1]))
        self.keys, self.name = keys[self._outside :], ".".join(keys)
        # The whole text comes first, since a key may have a bar in it.
        self.others = [_Path(other) for other in text.split(OR) if other] if OR in text else []
        self.is_optional = text.endswith(OR)  # as a part of a sensor's name

    def find(self, part: Any, around: Around = ()) -> Any:
        """In one reading, or failing that in what is around it."""
        found = ABSENT if self._outside else self._follow(part)
        if found is ABSENT:
            for outer in around[max(self._outside - 1, 0) :]:
                if (found := self._follow(outer)) is not ABSENT:
                    return found
            for other in self.others:
                if (found := other.find(part, around)) is not ABSENT:
                    break
        return found

    def _follow(self, part: Any) -> Any:
        for key in self.keys:
            if type(part) is dict or type(part := embedded(part)) is dict:
                part = part.get(key, ABSENT)
            elif type(part) is list and key.isdecimal() and int(key) < len(part):
                part = part[int(key)]
            elif type(part) is list:
                part = next((value for name, value in tags_in(part) if name == key), ABSENT)
            elif part is not None:  # whatever lies inside a null is null
                part = ABSENT
        return part


def readings_at(keys: tuple[str, ...], document: Any) -> list[tuple[Any, Around]]:
    """Each reading that these keys lead to, through any arrays on the way."""
    found: list[tuple[Any, Around]] = []
    ends: list[Any] = []

    def walk(part: Any, at: int, around: Around) -> None:
        key, part = keys[at] if at < len(keys) else None, embedded(part)
        if key is None and type(part) is list:
            ends.append(part)
            found.extend((reading, around) for reading in part)
        elif key is None and keys[-1] == EVERY:
            ends.append([part])
            found.append((part if type(part) is dict else {"value": part}, around))
        elif key is None:
            ends.append(part)
        elif type(part) is list and key.isdecimal():
            for item in part[int(key) : int(key) + 1]:
                walk(item, at + 1, around)
        elif type(part) is list:
            for item in part:
                walk(item, at, (item, *around))
        elif type(part) is dict and key == EVERY:
            for name, member in part.items():
                walk(member, at + 1, ({MEMBER: name}, *around))
        elif type(part) is dict and key in part:
            walk(part[key], at + 1, around)

    walk(document, 0, (document,))
    if not any(type(end) is list for end in ends):
        seen = shown(ends[0]) if ends else "absent"
        raise Unreadable("bad_value", f"input.paths.readings must lead to an array, but that is {seen}")
    return found


class Picker:
    """`read_key` decodes a record's key, for a message that names no sensor."""

    def __init__(self, paths: PathsConfig, read_key: Callable[[Message], object]) -> None:
        self._read_key = read_key
        self._sensor, self._time = [_Path(text) for text in paths.sensor], _Path(paths.time)
        self._values = [_Path(text) for text in paths.values]
        optional = paths.readings, paths.field, paths.date
        self._readings, self._field, self._date = (_Path(text) if text else None for text in optional)
        self._of_record = {KEY, TOPIC}.intersection(OR.join((*paths.sensor, paths.field or "")).split(OR))

    @property
    def first_keys(self) -> set[str]:
        """All that is ever looked up in a message or a reading."""
        paths = [*self._sensor, self._time, *self._values, self._readings, self._field, self._date]
        keys = {one.keys[0] for path in paths if path for one in (path, *path.others)}
        return keys if self._values else keys | {"value", "values"}

    def points(self, document: Any, message: Message) -> list[Point]:
        record = (self._record(message),) if self._of_record else ()
        document = embedded(document) if type(document) is str else document
        if self._readings:
            readings = readings_at(self._readings.keys, document)
            return self._each([(one, around + record) for one, around in readings] if record else readings, message)
        if type(document) is dict:
            return self._points(document, record, message)
        if type(document) is list:
            return self._each([(reading, record) for reading in document], message)
        if self._values or self._field:
            raise Unreadable("malformed", f"{shown(document)} has no keys for input.paths to follow")
        return self._points({"value": document}, record, message)

    def _record(self, message: Message) -> dict[str, object]:
        if KEY not in self._of_record or message.key is None:
            return {TOPIC: message.topic}
        return {TOPIC: message.topic, KEY: lone_field(self._read_key(message))}

    def _each(self, readings: list[tuple[Any, Around]], message: Message) -> list[Point]:
        """Senders of changes leave out what stayed the same, so a reading may lack the values if another has them."""
        points, lacking = [], None
        for reading, around in readings:
            if type(reading) is not dict and type(reading) is not list:
                detail = f"each reading in an array must be an object, but one is {shown(reading)}"
                raise Unreadable("malformed", detail)
            try:
                points += self._points(reading, around, message)
            except _NoValue as error:
                lacking = error
        if lacking and not points:
            raise lacking
        return points

    def _points(self, reading: Any, around: Around, message: Message) -> list[Point]:
        # A lack of values comes first, since a frame without them may name no sensor either.
        fields = self._named_values(reading) if self._values else None
        sensor = self._sensor_in(reading, around)
        name = read_name(self._sensor_of_key(message) if sensor is ABSENT else sensor)
        fields = fields or _usual_values(reading)
        if self._field:
            field = self._field.find(reading, around)
            if field is ABSENT or len(fields) > 1:
                raise Unreadable("bad_value", f"input.paths.field needs a {shown(self._field.name)} and one value")
            fields = {read_name(field, "field"): next(iter(fields.values()))}
        time = self._time.find(reading, around)  # `$timestamp` is in no message, so the record's stands in
        if self._date and (date := self._date.find(reading, around)) is not ABSENT:
            time = f"{date} {time}" if type(date) is str and type(time) is str else (date, time)
        if type(time) is list and list in map(type, fields.values()):
            return [(name, name, moment, 0, row) for moment, row in _abreast(time, fields)]
        return [(name, name, time, 0, fields)]

    def _sensor_in(self, reading: Any, around: Around) -> object:
        if len(self._sensor) == 1:
            return self._sensor[0].find(reading, around)
        parts = [path.find(reading, around) for path in self._sensor]
        if ABSENT not in parts:
            return "/".join(map(read_name, parts))
        if parts.count(ABSENT) == len(parts):
            return ABSENT
        for path, part in zip(self._sensor, parts, strict=True):
            if part is ABSENT and not path.is_optional:
                raise Unreadable("bad_sensor", f"there is no {shown(path.name)}, which is a part of input.paths.sensor")
        return "/".join(read_name(part) for part in parts if part is not ABSENT)

    def _sensor_of_key(self, message: Message) -> object:
        if message.key is None:
            detail = f"there is no {shown(self._sensor[0].name)}, and no key to take it from: see input.paths.sensor"
            raise Unreadable("bad_sensor", detail)
        key = self._read_key(message)
        if type(key) is dict and (sensor := self._sensor_in(key, ())) is not ABSENT:
            return sensor
        return lone_field(key)

    def _named_values(self, reading: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for path in self._values:
            found = path.find(reading)
            if type(found) is dict or (type(found) is str and type(found := embedded(found)) is dict):
                # Two objects may have the same keys.
                fields |= found if len(self._values) == 1 else {f"{path.name}.{key}": found[key] for key in found}
            elif found is not ABSENT:
                fields[path.name] = found
        if not fields:
            names = shown([path.name for path in self._values])
            raise _NoValue("bad_value", f"there is no value at {names}, where input.paths.values leads")
        return fields


def _abreast(times: list[Any], fields: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """An array of times, with an array as long for each field. A single value goes with the last time."""
    arrays = {field: values for field, values in fields.items() if type(values) is list}
    for field, values in arrays.items():
        if len(values) != len(times):
            raise Unreadable("bad_value", f"{shown(field)} has {len(values)} values for {len(times)} times")
    rows = [(time, {field: values[at] for field, values in arrays.items()}) for at, time in enumerate(times)]
    return [*rows[:-1], *((time, fields | row) for time, row in rows[-1:])]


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
