"""Plain JSON in other shapes than the usual one, and the config that describes them."""

import pytest

from statecast.config import load_config
from statecast_models.core.errors import InputError
from tests.worker.formats.writers import TEN, batch, decoder, readings

SECONDS = TEN // 1_000_000


@pytest.mark.parametrize(
    ("paths", "message", "expected"),
    [
        ({}, "41.2", [("keyed", "value", 41.2)]),
        ({}, '"41.2"', [("keyed", "value", 41.2)]),
        ({}, "NaN", [("keyed", "value", None)]),
        ({}, [], []),
        ({}, [{"sensor": "a", "value": 1}, {"values": {"b": 2}}], [("a", "value", 1), ("keyed", "b", 2)]),
        (
            {"sensor": "id", "values": ["temp", "motor.rpm", "absent"]},
            {"id": 7, "temp": "21.5", "motor": {"rpm": 900}, "state": "ok"},
            [("7", "temp", 21.5), ("7", "motor.rpm", 900)],
        ),
        ({"values": "motor.rpm"}, {"motor": None}, [("keyed", "motor.rpm", None)]),
        ({"values": "in, out"}, {"in": {"t": 1}, "out": {"t": 2}}, [("keyed", "in.t", 1), ("keyed", "out.t", 2)]),
        (
            {"values": [r"pm2\.5", "axes.1"]},
            {"pm2.5": 1, "axes": [2, 3]},
            [("keyed", "pm2.5", 1), ("keyed", "axes.1", 3)],
        ),
        ({"sensor": ["site", "rig.no"]}, {"site": "north", "rig": {"no": 3}, "value": 1}, [("north/3", "value", 1)]),
        (
            {"readings": "data", "sensor": "id", "field": "name", "values": "v"},
            {"id": "a", "data": [{"name": "temp", "v": 1}, {"id": "b", "name": 2, "v": 2}]},
            [("a", "temp", 1), ("b", "2", 2)],
        ),
        ({"readings": "rows", "time": 0, "values": 1}, {"rows": [[SECONDS, 5]]}, [("keyed", "1", 5)]),
    ],
)
def test_paths_find_the_readings(paths, message, expected):
    found = readings(decoder("json", paths=paths).decode(batch(message), 100))
    assert found == [(sensor, field, TEN, value) for sensor, field, value in expected]


@pytest.mark.parametrize(
    ("paths", "message", "reason", "words"),
    [
        ({}, {"temp": 1}, "bad_value", "set input.paths.values"),
        ({}, [1, 2], "malformed", "a JSON object"),
        ({"values": "temp"}, "41.2", "malformed", "no keys for input.paths"),
        ({"values": "temp"}, {"Temp": 1}, "bad_value", "no value at ['temp']"),
        ({"values": "data"}, {"data": {"t": 1, "state": "ok"}}, "bad_value", "choose other fields with input.fields"),
        ({"time": "meta.ts"}, {"meta": {"ts": "soon"}, "value": 1}, "bad_time", "'soon' is not a time"),
        ({"time": "meta.ts"}, {"meta": None, "value": 1}, "bad_time", "None is not a time"),
        ({"sensor": "a, b"}, {"a": "north", "value": 1}, "bad_sensor", "there is no 'b'"),
        ({}, {"time": [1, 2], "value": [1]}, "bad_value", "has 1 values for 2 times"),
        ({"values": "p.t"}, {"p": "[" * 99}, "bad_value", "no value at ['p.t']"),
        ({"field": "name"}, {"value": 1}, "bad_value", "input.paths.field"),
        ({"readings": "data"}, {"value": 1}, "bad_value", "must lead to an array, but that is absent"),
        ({"readings": "data"}, {"data": [1]}, "malformed", "must be an object"),
    ],
)
def test_a_rejection_says_what_to_mend(paths, message, reason, words):
    (rejection,) = decoder("json", paths=paths).decode(batch(message), 100).rejections
    assert (rejection.reason, words in rejection.detail) == (reason, True), rejection


@pytest.mark.parametrize(
    ("unit", "time"), [("auto", 10**12), ("s", 10**12), ("ms", 10**9), ("us", 10**6), ("ns", 1000)]
)
def test_a_given_unit_outranks_size(unit, time):
    messages = {"sensor": "a", "time": 10**6, "value": 1}, {"time": 1e6, "value": 1}
    assert decoder("json", time_unit=unit).decode(batch(*messages), 10).time.tolist() == [time, time]


def test_a_message_through_the_repeated_hour_keeps_its_order():
    message = [{"time": f"2026-10-25T02:{minute}", "value": value} for value, minute in enumerate(["00", "30"] * 2)]
    assert decoder("json", zone="Europe/Berlin").decode(batch(message), 10).value.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input: {paths: {time: $.ts}}", "input.paths.time: '$.ts' is not a path"),
        ("input: {paths: {values: ['a[0]']}}", "as in data.temp or channels.0"),
        ("input: {paths: {values: 'a,b', field: name}}", "give `values` one path"),
        ("input: {format: influx, paths: {time: ts}}", "remove `paths`"),
        ("input: {time_format: '%H:%M'}", "with a year, month and day"),
        ("input: {time_format: '%Y %Y'}", "with a year, month and day"),
        ("input: {format: avro}", "needs schema_registry.url"),
        ("output: {format: avro}", "needs schema_registry.url"),
        ("schema_registry: {url: 'registry:8081'}", "write one URL"),
        ("schema_registry: {url: 'http://registry:99999'}", "schema_registry.url"),
        ("schema_registry: {url: 'https://me:hunter2@registry'}", "keep the login out of the URL"),
        ("schema_registry: {url: 'https://registry', password: hunter2}", "both `username` and `password`"),
        ("schema_registry: {url: 'http://registry', ca_file: ca.pem}", "begins with https"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, text, words):
    (tmp_path / "config.yaml").write_text(f"model: {{path: model}}\n{text}")
    with pytest.raises(InputError) as refused:
        load_config(tmp_path / "config.yaml")
    assert (words in str(refused.value), "hunter2" in str(refused.value)) == (True, False), refused.value


def test_the_environment_can_give_lists_and_paths(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("model: {path: model}\ninput: {paths: {time: ts}}")
    monkeypatch.setenv("STATECAST_INPUT__FIELDS", "usage_*, load1")
    monkeypatch.setenv("STATECAST_INPUT__PATHS__VALUES", "a,b.c")
    given = load_config(tmp_path / "config.yaml").input
    assert (given.fields, given.paths.values, given.paths.time) == (("usage_*", "load1"), ("a", "b.c"), "ts")


FRAMES = {"readings": "frames", "sensor": "writer", "values": "data.oil"}


@pytest.mark.parametrize(
    ("paths", "message", "expected"),
    [
        (FRAMES, {"frames": [{"data": {"door": 0}}, {"writer": "a", "data": {"oil": 1}}]}, [("a", "data.oil", 1)]),
        (
            FRAMES,
            [{"writer": name, "frames": [{"data": {"oil": 1}}]} for name in "ab"] + [{"type": "keep-alive"}],
            [("a", "data.oil", 1), ("b", "data.oil", 1)],
        ),
        (
            {"readings": "rigs.tags", "sensor": ["^.^.id", "^.id"], "field": "id"},
            {"id": "north", "rigs": [{"id": rig, "tags": [{"id": "temp", "value": rig}]} for rig in (1, 2)]},
            [("north/1", "temp", 1), ("north/2", "temp", 2)],
        ),
        (
            {"readings": "tags.*", "field": "$name"},
            {"tags": {"temp": {"value": 1}, "rpm": [{"value": 2}], "on": 3}},
            [("keyed", "temp", 1), ("keyed", "rpm", 2), ("keyed", "on", 3)],
        ),
        ({"readings": "*", "sensor": "$name", "values": "t"}, {"a": [{"t": 1}]}, [("a", "t", 1)]),
        ({"sensor": ["$key", "no"]}, {"no": 3, "value": 1}, [("keyed/3", "value", 1)]),
        ({"sensor": ["site|$topic", "id|$key"]}, {"value": 1}, [("readings/keyed", "value", 1)]),
        (
            {"sensor": ["host", "disk|"]},
            [{"host": "a", "disk": "b", "value": 1}, {"host": "a", "value": 2}],
            [("a/b", "value", 1), ("a", "value", 2)],
        ),
        ({"sensor": "$key", "time": "$timestamp"}, {"sensor": "x", "time": 5, "value": 1}, [("keyed", "value", 1)]),
        (
            {"sensor": "a|b.c", "values": "x|y"},
            [{"a": 1, "x|y": 1}, {"b": {"c": 2}, "y": 2}],
            [("1", "x|y", 1), ("2", "x|y", 2)],
        ),
        ({"sensor": "p.id", "values": "p.d"}, {"p": '{"id": "a", "d": "{\\"t\\": 1}"}'}, [("a", "t", 1)]),
        (
            {"values": "v, w"},
            {"time": [SECONDS] * 2, "v": [1, 2], "w": 3},
            [("keyed", "v", 1), ("keyed", "v", 2), ("keyed", "w", 3)],
        ),
        (
            {"sensor": ["a.host\\.name", "b.Rack", "c.url", "c.0"]},
            {
                "a": [{"key": "os", "value": "x"}, 4, {"key": "host.name", "value": {"stringValue": "web"}}],
                "b": [{"Name": "Rack", "Value": 7}],
                "c": ["live", "url:http://a"],
                "value": 1,
            },
            [("web/7/http://a/live", "value", 1)],
        ),
        ({"sensor": "tags.host"}, {"tags": ["env:live"], "value": 1}, [("keyed", "value", 1)]),
        ({"sensor": "$topic"}, "7", [("readings", "value", 7)]),
        ({}, b'\0\0\0\0\x07{"value": 1}', [("keyed", "value", 1)]),
    ],
)
def test_paths_reach_through_arrays_and_objects_and_into_the_record(paths, message, expected):
    found = readings(decoder("json", paths=paths).decode(batch(message), 100))
    assert found == [(sensor, field, TEN, value) for sensor, field, value in expected]


def test_frames_that_all_lack_the_value_are_a_dead_letter():
    (rejection,) = decoder("json", paths=FRAMES).decode(batch({"frames": [{"data": {"door": 0}}]}), 9).rejections
    assert "no value at ['data.oil']" in rejection.detail


@pytest.mark.parametrize(
    ("pattern", "time"),
    [
        (None, "2026-03-01T11:00:00+01:00[Europe/Paris]"),
        (None, "2026-03-01 11:00:00 +0100 CET"),
        (None, "2026-03-01 10:00:00.000 UTC"),
        (None, f"/Date({TEN // 1000}+0100)/"),
        ("%d/%m/%Y %H:%M", "01/03/2026 19:00"),
        ("%Y-%d-%m %H:%M", "2026-01-03 19:00"),
        ("%a, %d %b %Y %H:%M:%S GMT", "Sun, 01 Mar 2026 10:00:00 GMT"),
        ("%d/%m/%Y %H:%M", "2026-03-01T10:00Z"),
    ],
)
def test_times_are_read_in_other_spellings(pattern, time):
    decoded = decoder("json", zone="Asia/Tokyo", time_format=pattern).decode(batch({"time": time, "value": 1}), 9)
    assert decoded.time.tolist() == [TEN]


def test_a_date_may_stand_apart_from_the_time_of_day():
    message = {"day": "01.03.2026", "time": "10:00", "value": 1}
    decoded = decoder("json", paths={"date": "day"}, time_format="%d.%m.%Y %H:%M").decode(batch(message), 9)
    assert decoded.time.tolist() == [TEN]


def test_fields_are_excluded_and_text_is_tolerated_on_request():
    values = {"fw": 3, "temp": "21.5", "valve": "OPEN", "fan": "off", "rpm": "n/a", "gps": {"lat": 1}, "flow": None}
    decoded = decoder("json", exclude_fields=["f[w]"], tolerate_text=True).decode(batch({"values": values}), 9)
    expected = {"temp": 21.5, "valve": 1, "fan": 0, "flow": None}
    assert {field: value for _, field, _, value in readings(decoded)} == expected
    assert len(decoded.filtered) == 3
    plain = decoder("json", exclude_fields=["fw"]).decode(batch({"values": {"fw": 3, "t": 1}}), 9)
    assert plain.series == [("keyed", "t")]
