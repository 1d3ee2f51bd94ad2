"""Messages that Kafka Connect's JsonConverter wrote. `makers/connect/Messages.java` shows what went in."""

import json
from pathlib import Path

import pytest

from statecast_models.core.clock import DAY
from tests.support.models import HOUR, START
from tests.worker.formats.writers import TEN, batch, decoder, readings, serializer

CASES = json.loads((Path(__file__).parent / "makers/connect/messages.json").read_bytes())
STAMP = TEN + 123_000


def decode(case, change=("", ""), zone="UTC", **paths):
    key, value = CASES[case]["key"], CASES[case]["value"].replace(*change)
    return decoder("connect", zone=zone, paths=paths).decode(batch(value, key=key and key.encode()), 100)


@pytest.mark.parametrize("case", ["row", "numeric", "schemaless"])
def test_a_row_is_read_whatever_the_converters_settings(case):
    expected = {"price": -1234.567, "temp": 21.5, "rpm": 900, "on": 1, "flow": None, "ratio": None}
    found = readings(decode(case, sensor="id", time="at", values=[*expected]))
    assert found == [("7", field, STAMP, value) for field, value in expected.items()]


def test_a_date_is_midnight_on_the_models_clock():
    assert decode("row", zone="Europe/Berlin", sensor="id", time="day", values="rpm").time.tolist() == [START - HOUR]


def test_logical_types_are_read_inside_arrays_and_maps_and_keys_name_sensors():
    assert readings(decode("array")) == [("tank", "level", DAY, 0.25), ("tank", "level", STAMP, 128)]
    assert readings(decode("keyed")) == [("12", "level", STAMP, 128)]
    assert readings(decode("bare")) == [("tank", "value", TEN, 41.2)]


def test_a_key_in_plain_text_serves_too():
    assert decoder("connect").decode(batch(CASES["bare"]["value"], key=b"tank"), 1).series == [("tank", "value")]


@pytest.mark.parametrize(
    ("change", "values", "reason"),
    [
        (("", ""), "blob", "bad_value"),
        (('"scale":"3"', '"scale":"three"'), "price", "malformed"),
        (('"scale":"3"', '"scale":"-999999999"'), "price", "bad_value"),
        (('"price":"', '"price":"!'), "price", "malformed"),
        (('"fields"', '"other"'), "price", "malformed"),
    ],
)
def test_bytes_are_no_number_and_a_broken_schema_is_malformed(change, values, reason):
    assert [one.reason for one in decode("row", change, sensor="id", values=values).rejections] == [reason]


@pytest.mark.parametrize(
    ("field", "payload", "reason"),
    [
        ({"field": 5, "type": "map"}, [5], "malformed"),
        (
            {"field": "time", "type": "int32", "name": "org.apache.kafka.connect.data.Date"},
            {"time": 10**4295, "value": 1},
            "bad_time",
        ),
    ],
    ids=["array for a struct", "date too long to print"],
)
def test_a_payload_far_from_its_schema_is_a_dead_letter(field, payload, reason):
    message = {"schema": {"type": "struct", "fields": [field]}, "payload": payload}
    assert [one.reason for one in decoder("connect").decode(batch(message), 10).rejections] == [reason]


@pytest.mark.parametrize("format", ["connect", "avro"])
@pytest.mark.parametrize(
    ("kind", "count", "time"),
    [("Date", START // DAY, START), ("Timestamp", 5, 5000), ("MicroTimestamp", 5, 5), ("MicroTime", 10**10, None)],
)
def test_debeziums_types_are_understood(format, kind, count, time, registry):
    name, decimal = f"io.debezium.time.{kind}", "io.debezium.data.VariableScaleDecimal"
    if format == "connect":
        parts = [{"type": "int32", "field": "scale"}, {"type": "bytes", "field": "value"}]
        level = {"type": "struct", "name": decimal, "fields": parts, "field": "level"}
        schema = {"type": "struct", "fields": [{"type": "int64", "name": name, "field": "time"}, level]}
        message = {"schema": schema, "payload": {"time": count, "level": {"scale": 1, "value": "AQE="}}}
    else:
        parts = [{"type": "int", "name": "scale"}, {"type": "bytes", "name": "value"}]
        level = {"type": "record", "name": decimal, "fields": parts, "connect.name": decimal}
        fields = [{"name": "time", "type": {"type": "long", "connect.name": name}}, {"name": "level", "type": level}]
        write = serializer(registry, {"type": "record", "name": "Row", "fields": fields})
        message = write({"time": count, "level": {"scale": 1, "value": b"\1\1"}})
    decoded = decoder(format, registry, paths={"values": "level"}).decode(batch(message), 9)
    if time is None:
        assert [one.reason for one in decoded.rejections] == ["bad_time"]
    else:
        assert readings(decoded) == [("keyed", "level", time, 25.7)]
