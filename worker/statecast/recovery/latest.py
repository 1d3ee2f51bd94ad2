"""The format of the compacted topic in which workers keep each series' latest forecast, for `serve`.

| Key | Value |
|---|---|
| `["forecast", sensor, field]` | The latest whose reading was not held |
| `["held", sensor, field]` | The latest whose reading was held. It counts only if it is the later of the two |
| `["unswept", topic, partition]` | No message. The input partition's forecasts since this time may be missing |

A value is the version, a time in milliseconds, and the message as it was published at that time.
"""

import struct

import msgspec
import numpy as np
import orjson

from statecast.kafka.client import Topic, TopicPartition
from statecast_models.core.arrays import Ints, Records

VERSION = 1
HEADER = struct.Struct(">Bq")
FORECAST, HELD, UNSWEPT = b'["forecast",', b'["held",', b'["unswept",'  # how the keys begin

SETTINGS = {
    "cleanup.policy": "compact",
    # The cleaner leaves the active segment alone, and `serve` reads every old forecast in it.
    "segment.ms": str(10 * 60 * 1000),
    "segment.bytes": str(8 << 20),
}


def is_compacted(topic: Topic) -> bool:
    """Or else it is someone else's, and may be of any size."""
    return "compact" in topic.config.get("cleanup.policy", "compact")


def series_key(sensor: str, field: str, *, held: bool = False) -> bytes:
    return orjson.dumps(("held" if held else "forecast", sensor, field))


def sensor_of(key: bytes) -> bytes | None:
    """Of a series' key, as the key that its message had."""
    try:
        return msgspec.json.decode(key, type=tuple[str, str, str])[1].encode()
    except (msgspec.DecodeError, UnicodeError):
        return None


def unswept_key(source: TopicPartition) -> bytes:
    return orjson.dumps(("unswept", *source))


def headers(times_ms: Ints | list[int]) -> Records:
    """[n, 1]: how the values begin."""
    table = np.empty((len(times_ms), 1), [("version", "u1"), ("time", ">i8")])
    table["version"], table["time"][:, 0] = VERSION, times_ms
    return table


def decode(value: bytes) -> tuple[int, bytes]:
    """The time and the message. One of another version has neither."""
    if len(value) < HEADER.size or value[0] != VERSION:
        return 0, b""
    return HEADER.unpack_from(value)[1], value[HEADER.size :]
