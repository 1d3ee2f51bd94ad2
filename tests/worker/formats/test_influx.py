"""Line protocol and Telegraf's JSON, as Telegraf and InfluxData's client write them."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from influxdb_client import Point, WritePrecision
from line_protocol_parser import LineFormatError, parse_line

from statecast.formats.line_protocol import parse_key, parse_lines
from statecast.formats.tags import sensor_name, tags_of
from tests.worker.formats.invariants import seeded
from tests.worker.formats.writers import TEN, batch, decoder, readings

FROM_TELEGRAF = json.loads((Path(__file__).parent / "makers/telegraf/messages.json").read_bytes())
MINUTE = 60_000_000

_names = st.text(st.sampled_from(" ,=\"'#éx1"), min_size=1, max_size=5)


def read(*messages, format="influx", **keys):
    return readings(decoder(format, **keys).decode(batch(*messages), 1000))


@pytest.mark.parametrize("format", ["influx", "telegraf"])
def test_telegrafs_own_messages_give_the_same_series_in_both_formats(format):
    # Its JSON has whole seconds, and its line protocol no unsigned numbers.
    first, largest = (TEN + 123_456, 2.0**63) if format == "influx" else (TEN, 2.0**64)
    disk = r"disk use,host=a,label=x=1\,y,path=/mnt/my disk"
    messages = [one["value"] for one in FROM_TELEGRAF[format]]
    assert sorted(read(*messages, format=format)) == [
        (disk, "free", TEN + MINUTE, largest),
        (disk, "used %", TEN + MINUTE, -1.5e-7),
        ("log,host=a", "size", TEN + 4 * MINUTE, 2),
        ("pump,host=a", "on", first, 1),
        ("pump,host=a", "rpm", first, 900),
        ("pump,host=a", "temp", first, 21.5),
        ("température,lieu=Zürich", "°C", TEN + 2 * MINUTE, 3),
    ]


def test_lines_are_the_same_in_one_message_as_in_many():
    lines = [one["value"] for one in FROM_TELEGRAF["influx"]]
    assert read('# a comment with ="\n\n' + "".join(lines) + " \r\n") == read(*lines)


@seeded
@given(_names.map("m".__add__), st.dictionaries(_names, _names, max_size=3), _names, st.text(' \n\\"=,#x1'))
def test_no_name_or_text_of_influxdatas_client_confuses_the_lines(measurement, tags, field, text):
    record = {"measurement": measurement, "tags": tags, "fields": {field: 1.5, "note": text, "z": 7}}
    line = Point.from_dict(record).to_line_protocol()
    sensor = sensor_name(measurement, tags)
    assert sorted(read(f"{line}\n{line}")) == sorted([(sensor, field, TEN, 1.5), (sensor, "z", TEN, 7)] * 2)
    assert tags_of(sensor) == (measurement, tags)


_pieces = st.lists(st.sampled_from(["a", "é", '"', "\\,", "\\ ", "\\=", "\\\\,", "\\n"]), min_size=1, max_size=3).map(
    "".join
)
_values = st.from_regex(r'-?[0-9.]{1,3}(e-?[0-9])?[iu]?|[tTF]|true|False|"([ ,=a]|\\["\\]){0,3}"', fullmatch=True)


@settings(seeded, max_examples=150)
@given(_pieces, _pieces, _pieces, _pieces, _values, st.sampled_from(["", " 5", "  -5 ", " 1.5", ",", " x"]))
def test_an_independent_parser_reads_a_line_the_same_way(measurement, tag, value, field, number, end):
    field = field.replace("\\\\", "\\")  # here that parser lets a backslash escape another, and Telegraf's does not
    line = f"{measurement},{tag}={value} {field}={number}{end}"
    try:
        theirs = parse_line(line)
    except LineFormatError:
        assert decoder("influx").decode(batch(line), 1).rejections
        return
    (ours,) = parse_lines(line.encode())
    assert (*parse_key(ours.key), ours.time) == (theirs["measurement"], theirs["tags"], theirs["time"])
    assert ours.fields.keys() == theirs["fields"].keys()
    assert number.startswith('"') or ours.fields == theirs["fields"]


def test_a_text_field_in_another_encoding_spoils_nothing():
    assert read(b'pump unit="\xb0C",temp=5e-324') == [("pump", "temp", TEN, 5e-324)]


@pytest.mark.parametrize("precision", [WritePrecision.S, WritePrecision.MS, WritePrecision.US, WritePrecision.NS])
def test_every_precision_is_told_by_size(precision):
    line = Point("pump").field("on", False).time("2026-03-01T10:00:00Z", precision).to_line_protocol()
    assert read(line) == [("pump", "on", TEN, 0)]


def test_tags_are_sorted_and_an_empty_one_is_no_tag():
    metric = {"name": "cpu", "tags": {"host": "a", "cpu": "0", "rack": ""}, "fields": {"idle": 3}}
    assert (
        read("cpu,host=a,cpu=0 idle=3u\r\n")
        == read(metric, format="telegraf")
        == [("cpu,cpu=0,host=a", "idle", TEN, 3)]
    )


@pytest.mark.parametrize(
    ("format", "message", "reason"),
    [
        *(
            ("influx", one, "malformed")
            for one in ("pump", "pump v=", "pump v=1 1.5", 'pump v="open', "a v=1\nb v=x", "a,b v=1")
        ),
        ("influx", "pump," + ",".join(f"t{number}=1" for number in range(9000)) + " v=1", "bad_sensor"),
        *(("telegraf", one, "malformed") for one in ({"name": "a"}, {"fields": {"v": 1}}, {"metrics": [{}]}, 1)),
        ("telegraf", {"name": "a", "fields": {"v": [1]}}, "bad_value"),
        ("telegraf", {"name": "a", "fields": {"v": 1}, "timestamp": None}, "bad_time"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_a_metric_is_rejected(format, message, reason):
    assert [one.reason for one in decoder(format).decode(batch(message), 10).rejections] == [reason]
