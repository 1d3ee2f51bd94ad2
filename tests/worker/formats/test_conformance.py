"""What every input format must do."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import HOUR
from tests.worker.formats.invariants import assert_sound, seeded
from tests.worker.formats.writers import FORMATS, TEN, Point, batch, decoder, flat, readings, writer

PUMP, FAN = Point("pump", TEN, {"rpm": 900.0, "temp": 21.5}), Point("fan 2", TEN + HOUR, {"rpm": -0.25})

# SenML has marks between a sensor and a field, and InfluxData's client writes some characters as others.
_characters = st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\\#,:/.")
_names = st.text(st.sampled_from(" =\"'é") | _characters, min_size=1, max_size=6)
_points = st.builds(
    Point,
    _names,
    st.integers(10**9, 4 * 10**9).map(lambda seconds: seconds * 1_000_000 + 250_000),
    st.dictionaries(_names | st.just("a,b"), st.floats(-1e30, 1e30), min_size=1, max_size=3),
)


class Format:
    def __init__(self, name, registry):
        self.name, self.registry, self.write = name, registry, writer(name, registry)
        self.decoder = decoder(name, registry)

    def decode(self, *payloads, max_readings=1000, **keys):
        chosen = decoder(self.name, self.registry, **keys) if keys else self.decoder
        return chosen.decode(batch(*payloads), max_readings)

    def reasons(self, payload, **keys):
        return [one.reason for one in self.decode(payload, **keys).rejections]


@pytest.fixture(scope="module", params=FORMATS)
def format(request, registry):
    return Format(request.param, registry)


@settings(seeded, max_examples=40)
@given(st.lists(st.lists(_points, min_size=1, max_size=3), min_size=1, max_size=3))
def test_what_was_written_is_read(format, messages):
    decoded = format.decode(*map(format.write, messages))
    assert sorted(zip(decoded.message.tolist(), readings(decoded), strict=True)) == sorted(
        (place, reading) for place, points in enumerate(messages) for reading in flat(points)
    )


def test_the_readings_of_one_message_are_put_in_time_order(format):
    assert readings(format.decode(format.write([FAN, PUMP]), format.write([PUMP]))) == flat([PUMP, FAN, PUMP])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"measurements": "f*"}, [FAN]),
        ({"measurements": ["pum", "an*"]}, []),
        ({"fields": "t???, other"}, [PUMP._replace(values={"temp": 21.5})]),
        ({"measurements": ["pump"], "fields": ["rpm"]}, [PUMP._replace(values={"rpm": 900})]),
    ],
)
def test_filters_choose_readings_and_make_no_dead_letter(format, keys, expected):
    for messages in ([[PUMP, FAN]], [[PUMP], [FAN]]):
        decoded = format.decode(*map(format.write, messages), **keys)
        assert (readings(decoded), decoded.messages) == (flat(expected), len(messages))


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        (PUMP._replace(sensor="s" * 1025), "bad_sensor"),
        (PUMP._replace(values={"temp": 1.0, "wild": 1e31}), "bad_value"),
        (PUMP._replace(time=250 * 10**15), "bad_time"),
    ],
)
def test_a_message_with_one_bad_reading_is_rejected_whole_and_alone(format, point, reason):
    unit = {"paths": "us", "telegraf": "ms", "senml": "s"}.get(format.name, "auto")
    decoded = format.decode(format.write([FAN]), format.write([PUMP, point]), format.write([FAN]), time_unit=unit)
    assert [(one.message, one.reason) for one in decoded.rejections] == [(1, reason)]
    assert decoded.series == [("fan 2", "rpm")] * 2


def test_what_is_filtered_out_is_neither_judged_nor_counted(format):
    message = format.write([PUMP._replace(values={"temp": 1.0, "wild": 1e31})])
    assert readings(format.decode(message, fields="temp", limits={"max_fields": 1})) == [("pump", "temp", TEN, 1)]


def test_every_reading_that_is_left_out_is_placed(format):
    late_first, bad = format.write([FAN, PUMP]), format.write([PUMP, Point("pump", TEN, {"rpm": 1e31})])
    decoded = format.decode(late_first, bad, late_first, measurements="pump", fields="rpm")
    assert (decoded.message.tolist(), decoded.filtered.tolist()) == ([0, 2], [0, 0, 2, 2])
    assert decoded.first(2).filtered.tolist() == [0, 0]
    assert format.decode(late_first, fields="rpm").filtered.tolist() == [0]


@pytest.mark.parametrize(
    ("name", "payload"),
    [("influx", 'm a=1,b="on"'), ("telegraf", {"name": "m", "fields": {"a": 1, "b": "on"}})],
)
def test_text_is_counted_as_left_out(name, payload):
    decoded = decoder(name).decode(batch(payload), 10)
    assert (decoded.series, decoded.filtered.tolist()) == ([("m", "a")], [0])


def test_a_byte_order_mark_and_a_line_end_change_nothing(format):
    message = format.write([PUMP])
    padded = message if format.name == "avro" else b"\xef\xbb\xbf" + message + b"\r\n"
    assert readings(format.decode(padded)) == flat([PUMP])


def test_an_empty_or_foreign_message_is_malformed(format):
    assert [format.reasons(one) for one in (None, b"", b"\xff\xfe", b"<reading/>")] == [["malformed"]] * 4


def test_a_message_in_another_format_is_told_which(format, registry):
    for other in sorted({*FORMATS} - {"json", "paths", format.name}):
        (rejection,) = format.decode(writer(other, registry)([PUMP])).rejections
        assert f"looks like input.format: {other}" in rejection.detail


def test_the_limits_admit_their_own_value_and_no_more(format):
    message = format.write([PUMP, FAN, FAN])
    for limit, fitting, reason in [
        ("max_message_bytes", len(message), "too_large"),
        ("max_fields", 4, "too_many_fields"),
    ]:
        assert format.reasons(message, limits={limit: fitting}) == []
        assert format.reasons(message, limits={limit: fitting - 1}) == [reason]


def test_nesting_past_the_limit_is_refused(format):
    payload = b"[" * 100_000
    if format.name == "avro":
        link = {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}
        payload = format.registry.add(link) + b"\2" * 200_000
    assert format.reasons(payload) == ["malformed" if format.name == "influx" else "too_deep"]  # lines do not nest


def test_decoding_stops_between_messages(format):
    decoded = format.decode(*[format.write([PUMP])] * 4, max_readings=3)
    assert (decoded.messages, len(decoded.value)) == (2, 4)


@settings(seeded, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=8))
def test_a_damaged_message_harms_no_other(format, damages):
    good = format.write([PUMP, FAN])
    damaged = [good[: at % len(good)] + put + good[at % len(good) + cut :] for at, cut, put in damages]
    decoded = format.decode(good, *damaged, good)
    assert_sound(decoded)
    assert decoded.series[:3] == decoded.series[-3:] == [reading[:2] for reading in flat([PUMP, FAN])]
