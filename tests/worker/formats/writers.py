"""The same points in every input format, written by the maker's library where Python has one."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from influxdb_client import Point as InfluxPoint

from statecast.config import Config
from statecast.formats import decoder_for
from statecast_models.core.clock import EPOCH, format_time
from tests.support.arbitrary import batch_of
from tests.support.models import HOUR, START

TEN = START + 10 * HOUR
FORMATS = ["json", "paths", "influx", "telegraf", "senml", "connect", "avro"]
PATHS = {"readings": "body.points", "sensor": "device.id", "time": "ts", "values": "data"}

_AVRO_POINT = {
    "type": "record",
    "name": "Point",
    "fields": [
        {"name": "sensor", "type": "string"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "values", "type": {"type": "map", "values": "double"}},
    ],
}
_CONNECT_POINT = {
    "type": "struct",
    "fields": [
        {"type": "string", "optional": False, "field": "sensor"},
        {"type": "int64", "name": "org.apache.kafka.connect.data.Timestamp", "version": 1, "field": "time"},
        {"type": "map", "keys": {"type": "string"}, "values": {"type": "double"}, "field": "values"},
    ],
    "optional": False,
}


class Point(NamedTuple):
    sensor: str
    time: int  # microseconds
    values: dict


def settings_for(format, registry=None, **keys):
    """Sections of a config. `keys` are the input's."""
    layout = {"format": "json", "paths": PATHS} if format == "paths" else {"format": format}
    return {"input": layout | keys} | ({"schema_registry": {"url": registry.url}} if registry else {})


def decoder(format, registry=None, zone="UTC", limits=None, **keys):
    config = Config(model={"path": "unused"}, limits=limits or {}, **settings_for(format, registry, **keys))
    return decoder_for(config, zone)


def batch(*payloads, key=b"keyed", headers=None, timestamp=TEN // 1000):
    values = [
        one if isinstance(one, bytes | None) else (one if isinstance(one, str) else json.dumps(one)).encode()
        for one in payloads
    ]
    made = batch_of([(key, value, timestamp) for value in values])
    return replace(made, schema_ids={offset: dict(headers) for offset in made.offsets}) if headers else made


def readings(decoded):
    """Sensor, field, time and value of each. There must be no rejection."""
    assert decoded.rejections == []
    columns = zip(decoded.series, decoded.time.tolist(), decoded.value.tolist(), strict=True)
    return [(*series, time, None if value != value else value) for series, time, value in columns]


def flat(points):
    return [(sensor, field, time, value) for sensor, time, values in points for field, value in values.items()]


def serializer(registry, schema, **settings):
    """Confluent's own, as a function of a datum, and of which part of a record it is."""
    settings |= {"subject.name.strategy": topic_subject_name_strategy}
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry.url}), json.dumps(schema), conf=settings)
    return lambda datum, part=MessageField.VALUE, headers=None: serialize(
        datum, SerializationContext("readings", part, headers)
    )


def writer(format, registry=None):
    """A function from points to one message."""
    if format != "avro":
        return lambda points: _WRITERS[format](points).encode()
    one, many = (serializer(registry, schema) for schema in (_AVRO_POINT, {"type": "array", "items": _AVRO_POINT}))

    def write(points):
        records = [point._asdict() | {"time": EPOCH + timedelta(microseconds=point.time)} for point in points]
        return one(records[0]) if len(records) == 1 else many(records)

    return write


def _one_or_all(items):
    return items[0] if len(items) == 1 else items


def _json(points):
    return json.dumps(_one_or_all([point._asdict() | {"time": format_time(point.time)} for point in points]))


def _paths(points):
    nested = [{"device": {"id": sensor}, "ts": time, "data": values} for sensor, time, values in points]
    return json.dumps({"body": {"points": nested}})


def _influx(points):
    records = ({"measurement": sensor, "time": time * 1000, "fields": values} for sensor, time, values in points)
    return "\n".join(InfluxPoint.from_dict(record).to_line_protocol() for record in records)


def _telegraf(points):
    metrics = [{"fields": values, "name": name, "tags": {}, "timestamp": time // 1000} for name, time, values in points]
    return json.dumps(metrics[0] if len(metrics) == 1 else {"metrics": metrics})


def _senml(points):
    return json.dumps(
        [
            {"n": field, "v": value} | ({} if place else {"bn": f"{sensor}:", "bt": time / 1e6})
            for sensor, time, values in points
            for place, (field, value) in enumerate(values.items())
        ]
    )


def _connect(points):
    payload = _one_or_all([point._asdict() | {"time": point.time // 1000} for point in points])
    schema = _CONNECT_POINT if len(points) == 1 else {"type": "array", "items": _CONNECT_POINT}
    return json.dumps({"schema": schema, "payload": payload})


_WRITERS = {
    "json": _json,
    "paths": _paths,
    "influx": _influx,
    "telegraf": _telegraf,
    "senml": _senml,
    "connect": _connect,
}
