"""SenML's rules for bases, times and names."""

import json

import pytest

from statecast.formats.input.messagewise import Message
from statecast.formats.input.senml import senml_parser
from tests.worker.formats.writers import TEN, batch, decoder, readings

SECOND = 1_000_000
NOW = TEN // SECOND


def read(pack):
    return readings(decoder("senml").decode(batch(pack), 1000))


def test_bases_carry_forward_until_they_are_replaced():
    pack = [
        {"bn": "urn:dev:mac:0024befffe804ff1:", "bt": NOW, "bv": 100, "bs": 1000, "bver": 10},
        {"n": "level", "v": 1.5},
        {"n": "energy", "t": 0.25, "s": 5},
        {"bn": "tank/", "bv": 0, "n": "level", "t": 1, "v": 2, "unknown": []},
        {"bt": NOW + 60, "n": "open", "vb": True},
    ]
    assert read(pack) == [
        ("urn:dev:mac:0024befffe804ff1", "level", TEN, 101.5),
        ("urn:dev:mac:0024befffe804ff1", "energy", TEN + SECOND // 4, 1005),
        ("tank", "level", TEN + SECOND, 2),
        ("tank", "open", TEN + 60 * SECOND, 1),
    ]


def test_a_time_below_two_to_the_28_is_relative_to_the_record():
    times = [time for _, _, time, _ in read([{"n": "a", "t": t, "v": 1} for t in (0, -5, 2**28, 2**28 - 1)])]
    assert times == [2**28 * SECOND, TEN - 5 * SECOND, TEN, TEN + (2**28 - 1) * SECOND]
    (rejection,) = decoder("senml").decode(batch([{"n": "a", "v": 1}], timestamp=-1), 10).rejections
    assert rejection.reason == "bad_time"


def test_a_name_alone_is_the_sensor_and_text_and_data_are_skipped():
    pack = [{"n": "a", "u": "Cel", "v": 1}, {"n": "b", "vs": "ok"}, {"n": "c", "vd": "aGk"}, {"bn": "d", "v": 2}]
    assert read(pack) == [("a", "value", TEN, 1), ("d", "value", TEN, 2)]


def test_a_link_to_an_object_is_counted_as_text_and_the_other_readings_are_read():
    pack = [{"bn": "/3303/0/", "n": "5700", "v": 21.5}, {"n": "5750", "vlo": "3:0"}, {"n": "5701", "vs": "Cel"}]
    decoded = decoder("senml").decode(batch(pack), 10)
    assert (readings(decoded), decoded.filtered.tolist()) == ([("/3303/0", "5700", TEN, 21.5)], [0, 0])


def test_a_missing_value_is_zero_where_there_is_a_base():
    pack = [{"bver": 10}, {"bn": "a:", "n": "x", "bv": 5}, {"n": "y"}, {"n": "z", "v": 1}, {"bv": 0, "t": 1}]
    assert [(field, value) for _, field, _, value in read(pack)] == [("x", 5), ("y", 5), ("z", 6), ("value", 0)]
    assert read([{"n": "meter", "bs": 7}]) == [("meter", "value", TEN, 7)]


def test_quantities_under_one_name_are_told_apart_by_unit():
    pack = [{"bn": "probe", "bu": "%RH", "v": 40}, {"u": "Cel", "v": 21}, {"t": 60, "v": 41}]
    assert [(field, value) for _, field, _, value in read(pack)] == [
        ("value %RH", 40),
        ("value Cel", 21),
        ("value %RH", 41),
    ]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"n": "a", "v": 1, "must_": 1}, "malformed"),
        ({"n": "a", "v": 1, "bver": 11}, "malformed"),
        ({"v": 1}, "bad_sensor"),
        ({"n": 3, "v": 1}, "bad_sensor"),
        ({"n": "a"}, "bad_value"),
        ({"n": "a", "v": "high"}, "bad_value"),
        ({"n": "a", "bv": [], "v": 1}, "bad_value"),
        ({"n": "a", "t": "now", "v": 1}, "bad_time"),
        ({"n": "a", "t": -1e18, "v": 1}, "bad_time"),
    ],
)
def test_a_record_that_breaks_the_rules_is_rejected(record, reason):
    assert [one.reason for one in decoder("senml").decode(batch([record]), 10).rejections] == [reason]


def test_a_long_base_unit_is_not_copied_into_every_record():
    pack = [{"bn": "a", "u": "x", "v": 1}, {"bu": "u" * 50_000}, *[{"v": 1}] * 500]
    points = senml_parser(16)(Message(json.dumps(pack).encode(), None, 0, None, ""))
    assert max(len(field) for *_, fields in points for field in fields) < 2_000
    assert [one.reason for one in decoder("senml").decode(batch(pack), 10).rejections] == ["bad_value"]
