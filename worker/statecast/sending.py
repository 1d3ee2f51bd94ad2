"""Readings into the input topic."""

from collections.abc import Callable

import numpy as np
import orjson

from statecast.config import Config
from statecast.kafka.client import Outgoing, Writer
from statecast_models.clock import format_times
from statecast_models.grid import MAX_VALUE
from statecast_models.readings import Readings

_CHUNK = 50_000  # readings


def send_readings(
    writer: Writer, topic: str, config: Config, readings: Readings, progress: Callable[[int], None] = lambda _: None
) -> int:
    """`readings` must be in time order. Returns the number of messages."""
    readings = readings[np.abs(readings.value) <= MAX_VALUE]  # or the fields beside them would be refused too
    numbers: dict[str, int] = {}
    sensors = np.array([numbers.setdefault(series.sensor, len(numbers)) for series in readings.series], np.int64)
    sent = 0
    for start in range(0, len(readings), _CHUNK):
        part = readings[start : start + _CHUNK]
        keys, values = _messages(part[np.lexsort((sensors[part.index], part.time))], config.limits.max_fields)
        writer.write([Outgoing(topic, None, keys, values)])
        sent += len(keys)
        progress(start + len(part))
    return sent


def _messages(readings: Readings, max_fields: int) -> tuple[list[bytes], list[bytes]]:
    """One message for the neighbouring readings of a sensor and time, until a field repeats."""
    groups: list[tuple[tuple[str, str], dict[str, float]]] = []
    for index, time, value in zip(
        readings.index.tolist(), format_times(readings.time), readings.value.tolist(), strict=True
    ):
        sensor, field = readings.series[index]
        if not groups or groups[-1][0] != (sensor, time) or field in groups[-1][1] or len(groups[-1][1]) >= max_fields:
            groups.append(((sensor, time), {}))
        groups[-1][1][field] = value
    keys = [sensor.encode() for (sensor, _), _ in groups]
    return keys, [
        orjson.dumps({"sensor": sensor, "time": time, **(fields if fields.keys() == {"value"} else {"values": fields})})
        for (sensor, time), fields in groups
    ]
