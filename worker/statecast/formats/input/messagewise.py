"""Decoding one message at a time. A format supplies a `Parser`, and the limits and filters are the same for all."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from statecast.config import Config
from statecast.formats.input.decoded import Decoded, Rejection, Unreadable
from statecast.formats.input.guess import resemblance
from statecast.formats.input.values import matcher, numbers_among, read_name, read_time, read_value
from statecast.kafka.client import Batch
from statecast_models.core import clock
from statecast_models.series.grid import MAX_VALUE


class Message(NamedTuple):
    value: bytes
    key: bytes | None
    timestamp: int
    schema_ids: Mapping[str, bytes] | None
    topic: str


# A measurement, a sensor, a time that may be `ABSENT`, how many values of text the format has left out, and the other
# values by field. None of them is checked yet.
Point = tuple[str, str, object, int, dict[str, Any]]
Parser = Callable[[Message], Iterable[Point]]  # raises `Unreadable`


class MessagewiseDecoder:
    def __init__(self, parse: Parser, config: Config, timezone: str) -> None:
        self._parse, self._limits, self._zone = parse, config.limits, clock.zone(timezone)
        source = config.input
        self._format, self._unit, self._time_format = source.format, source.time_unit, source.time_format
        self._wants_measurement = matcher(source.measurements)
        self._wants_field, self._tolerates_text = matcher(source.fields, source.exclude_fields), source.tolerate_text

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        return self.decode_some(batch, range(len(batch.values)), max_readings)

    def decode_some(self, batch: Batch, places: Iterable[int], max_readings: int) -> Decoded:
        """Only the messages at these places, which must ascend."""
        series: list[tuple[str, str]] = []
        values: list[float] = []
        points: list[int] = []  # four numbers for each: its place, time, whether that is local, and its readings
        filtered: list[int] = []
        rejections: list[Rejection] = []
        place = -1
        for place in places:
            readings, numbers = len(values), len(points)
            try:
                if left_out := self._read(batch, place, series, values, points):
                    filtered += [place] * left_out
            except Unreadable as error:
                del series[readings:], values[readings:], points[numbers:]
                hint = resemblance(batch.values[place] or b"", self._format)
                rejections.append(Rejection(place, error.reason, f"{error}{hint}"))
            if len(values) >= max_readings:
                break

        table = np.array(points, np.int64).reshape(-1, 4)
        message, time, is_local = np.repeat(table[:, :3].T, table[:, 3], axis=1)
        fold = np.zeros(len(time), np.int64)
        if len(local := np.flatnonzero(is_local)):
            time[local], fold[local] = self._zone.to_utc(time[local])
        columns = message, series, time, fold, np.array(values)
        return in_time_order(Decoded(place + 1, *columns, rejections, filtered=np.array(filtered, np.int64)))

    def _read(
        self, batch: Batch, place: int, series: list[tuple[str, str]], values: list[float], points: list[int]
    ) -> int:
        """Appends its readings, and returns how many more it has that are left out."""
        payload, timestamp, limits = batch.values[place], batch.timestamps[place], self._limits
        schema_ids = batch.schema_ids.get(batch.offsets[place])
        if not payload:
            raise Unreadable(*batch.unread.get(batch.offsets[place], ("malformed", "the message is empty")))
        if len(payload) > limits.max_message_bytes:
            raise Unreadable("too_large", f"{len(payload)} bytes is over limits.max_message_bytes")
        room, left_out = limits.max_fields, 0
        for measurement, sensor, time, texts, fields in self._parse(
            Message(payload, batch.keys[place], timestamp, schema_ids, batch.source.topic)
        ):
            left_out += texts
            if self._wants_measurement and not self._wants_measurement(measurement):
                left_out += len(fields)
                continue
            if self._wants_field:
                wanted = {field: value for field, value in fields.items() if self._wants_field(field)}
                fields, left_out = wanted, left_out + len(fields) - len(wanted)
            if self._tolerates_text:
                wanted = numbers_among(fields)
                fields, left_out = wanted, left_out + len(fields) - len(wanted)
            if not fields:
                continue
            read_name(sensor)
            points += (place, *read_time(time, timestamp, self._unit, self._time_format), len(fields))
            if (room := room - len(fields)) < 0:
                raise Unreadable("too_many_fields", f"it has more readings than limits.max_fields, {limits.max_fields}")
            for field, value in fields.items():
                series.append((sensor, read_name(field, "field")))
                is_plain = type(value) is float and abs(value) <= MAX_VALUE
                values.append(value if is_plain else read_value(value, field))
        return left_out


def in_time_order(decoded: Decoded) -> Decoded:
    """A message may list its readings newest first, and the grid would then keep only one of them."""
    message, time = decoded.message, decoded.time
    if not ((time[1:] < time[:-1]) & (message[1:] == message[:-1])).any():
        return decoded
    # Where the clock goes back, only the sender's order tells the two passes through that hour apart.
    is_ambiguous = np.isin(message, message[decoded.fold > 0])
    return decoded.reordered(np.lexsort((np.where(is_ambiguous, 0, time), message)))
