"""Readings into the input topic."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import orjson
from numpy.typing import NDArray

from statecast.config import Config, LimitsConfig
from statecast.formats.input.decoded import shown
from statecast.formats.input.values import MAX_NAME, is_name
from statecast.kafka.client import Outgoing, Writer
from statecast_models.core.clock import format_times
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.series.grid import MAX_VALUE

_CHUNK = 50_000  # readings
_FRAME_BYTES, _NUMBER_BYTES = 60, 26  # at most: the keys and the time, and a value with its marks


def send_readings(
    writer: Writer,
    topic: str,
    config: Config,
    readings: Readings,
    progress: Callable[[int], None] = lambda _: None,
    inputs: Mapping[Series, str] | None = None,
) -> int:
    """`readings` must be in time order. `inputs` is as `input_topics` gives it. Returns the number of messages."""
    inputs = input_topics(topic, config, readings.series) if inputs is None else inputs
    readings = readings[np.abs(readings.value) <= MAX_VALUE]  # or the fields beside them would be refused too
    max_fields = _fields_that_fit(readings.series, config.limits)
    numbers: dict[str, int] = {}
    sensors = np.array([numbers.setdefault(series.sensor, len(numbers)) for series in readings.series], np.int64)
    homes = np.array([inputs.get(series, "") for series in readings.series], object)
    sent = done = 0
    for home, part in _inputs_first(readings, homes):
        keys, values = _messages(part[np.lexsort((sensors[part.index], part.time))], max_fields)
        writer.write([Outgoing(home or topic, None, keys, values)])
        sent, done = sent + len(keys), done + len(part)
        progress(done)
    return sent


def input_topics(
    topic: str, config: Config, series: Sequence[Series], names: Sequence[tuple[str, ...]] = ()
) -> dict[Series, str]:
    """Where a worker looks for those of the series that are inputs. `names` is as for `Config.as_input`."""
    topics = {}
    for one in series:
        if found := config.as_input(*one, names):
            if not (layout := found[1].source(config.input)).is_plain_json:
                raise InputError(
                    f"`send` writes plain JSON, which the input {shown(one.field)} on {found[1].topic} is not read as:"
                    " leave it out of the data, and publish it there yourself"
                )
            topics[one] = topic if layout is config.input else layout.topics[0]
    return topics


def _inputs_first(readings: Readings, homes: NDArray[np.object_]) -> Iterator[tuple[str, Readings]]:
    """In chunks, with the inputs one ahead: a worker gives a reading only those that came before it.

    `homes` has the topic of each series that is an input, and is empty for the others.
    """
    chunks = [readings[start : start + _CHUNK] for start in range(0, len(readings), _CHUNK)]
    chosen = {home: homes == home for home in sorted(set(homes), reverse=True)}
    for behind, ahead in pairwise([readings[:0], *chunks, readings[:0]]):
        for home, is_there in chosen.items():
            chunk = ahead if home else behind
            if len(part := chunk[is_there[chunk.index]]):
                yield home, part


def _fields_that_fit(series: Sequence[Series], limits: LimitsConfig) -> int:
    """In one message. Raises where a worker would refuse even one."""
    sensors, fields = {one.sensor for one in series}, {one.field for one in series}
    if refused := next((name for name in sensors | fields if not is_name(name)), None):
        raise InputError(f"{shown(refused)} cannot name a sensor or field: use text of up to {MAX_NAME} characters")
    sensor, field = (max(map(len, map(orjson.dumps, names)), default=0) for names in (sensors, fields))
    fitting = (limits.max_message_bytes - sensor - _FRAME_BYTES) // (field + _NUMBER_BYTES)
    if fitting < 1:
        raise InputError("these names leave no room for a reading in a message: raise limits.max_message_bytes")
    return min(fitting, limits.max_fields)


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
