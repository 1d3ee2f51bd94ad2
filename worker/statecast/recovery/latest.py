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
import orjson

from statecast.kafka.client import TopicPartition

VERSION = 1
HEADER = struct.Struct(">Bq")
FORECAST, HELD, UNSWEPT = b'["forecast",', b'["held",', b'["unswept",'  # how the keys begin

SETTINGS = {
    "cleanup.policy": "compact",
    # The cleaner leaves the active segment alone, and `serve` reads every old forecast in it.
    "segment.ms": str(10 * 60 * 1000),
    "segment.bytes": str(16 << 20),
}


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


def encode(time_ms: int, message: bytes = b"") -> bytes:
    return HEADER.pack(VERSION, time_ms) + message


def decode(value: bytes) -> tuple[int, bytes]:
    """The time and the message. One of another version has neither."""
    if len(value) < HEADER.size or value[0] != VERSION:
        return 0, b""
    return HEADER.unpack_from(value)[1], value[HEADER.size :]
