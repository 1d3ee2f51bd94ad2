"""The batch path for plain JSON, against the decoder that takes one message at a time."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecast.formats.input import json_columns, time_columns
from statecast.formats.input.json_columns import JsonColumnsDecoder
from statecast_models.core import clock
from tests.support import arbitrary
from tests.support.arbitrary import batch_of
from tests.worker.formats.invariants import assert_sound, plain, seeded
from tests.worker.formats.writers import batch, decoder

_zones = st.sampled_from([None, clock.EPOCH.tzinfo, clock.zone_info("Asia/Kolkata")])
_TEXTS = [
    "2026-10-25T02:30:00",
    "20260301100000",
    "1772359200",
    "202603011",
    "2026-03-01",
    "2026-W09-7",
    "2026-03-01T10:00:00zZ",
    "noon",
]
_times = st.one_of(
    st.datetimes(timezones=_zones).map(lambda moment: moment.isoformat()),
    st.sampled_from([*_TEXTS, "2026-03-01T10:00:00.123456789Z", "2026-03-01t10:00z", " 2026-03-01T10:00Z"]),
    st.sampled_from([10**11, 10**14, 10**17, 2**53, 2**63]).flatmap(lambda edge: st.integers(edge - 2, edge + 1)),
    st.integers(0, 2**63) | st.floats(0, 1e19) | arbitrary.times,
)
_numbers = st.none() | st.floats(-1e30, 1e30) | st.integers(-(10**31), 10**31) | arbitrary.numbers
_numbers |= st.booleans() | st.sampled_from(["2.5", " 1_0 ", "nan", "inf", "1e31", "high", "", "\u0663", "1\0"])
_fields = st.dictionaries(st.sampled_from(["a", "b", "value", ""]), _numbers, max_size=3)
_extra = st.sampled_from(["bar", [[[]]], [[], [], []], "{{{{", "x" * 200])
_messages = st.fixed_dictionaries(
    {}, optional={"sensor": st.sampled_from(["a", "é", 0, 7, -1, ""]), "time": _times, "unit": _extra}
).flatmap(
    lambda head: st.one_of(
        _numbers.map(lambda value: head | {"value": value}),
        _fields.map(lambda values: head | {"values": values}),
        st.sampled_from([head, head | {"value": None, "values": {"a": 1}}, [head | {"value": 1}] * 2]),
    )
)
_keys, _stamps = st.sampled_from([b"key", None, b"", b"\xff"]), st.sampled_from([1772359200000, -1, 2**62])
_ordinary = st.tuples(_keys, _messages.map(lambda message: json.dumps(message).encode()), _stamps)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {
            "zone": "Europe/Berlin",
            "time_unit": "ms",
            "limits": {"max_depth": 3, "max_fields": 2, "max_message_bytes": 200},
        },
    ],
    ids=["defaults", "strict"],
)
@settings(seeded, max_examples=150)
@given(st.lists(st.one_of(_ordinary, _ordinary.map(tuple), arbitrary.records), max_size=12), st.integers(1, 30))
def test_both_give_the_same_readings_and_dead_letters(keys, records, max_readings):
    columns = decoder("json", **keys)
    assert isinstance(columns, JsonColumnsDecoder)
    for few in (0, 16):
        with patch.object(time_columns, "_FEW", few):
            decoded = columns.decode(batch_of(records), max_readings)
        assert_sound(decoded)
        # It may stop sooner, having counted readings that were then rejected.
        expected = columns._messagewise.decode(batch_of(records), max_readings)
        assert plain(decoded) == plain(expected.first(min(decoded.messages, expected.messages)))
        assert decoded.messages == expected.messages or decoded.rejections


@pytest.mark.parametrize("unit", ["auto", "s", "ms", "us", "ns"])
@settings(seeded, max_examples=40)
@given(st.lists(st.integers(-(2**63) + 1, 2**63 - 1), min_size=1) | st.lists(st.floats(-9e18, 9e18), min_size=1))
def test_an_epoch_time_is_the_same_alone_as_in_an_array(unit, epochs):
    def within(time):
        return min(max(time, clock.EARLIEST - 1), clock.LATEST + 1)

    alone = [within(clock.from_epoch(epoch, unit)) for epoch in epochs]
    assert list(map(within, clock.from_epochs(np.array(epochs), unit).tolist())) == alone


@pytest.fixture
def work(monkeypatch):
    """Decodes payloads, and counts how many each path parsed."""
    columns, counts = decoder("json"), {"columns": 0, "messagewise": 0}

    def counted(name, parse):
        return lambda message: counts.update({name: counts[name] + 1}) or parse(message)

    monkeypatch.setattr(json_columns, "_parse", counted("columns", json_columns._parse))
    monkeypatch.setattr(columns._messagewise, "_parse", counted("messagewise", columns._messagewise._parse))
    return lambda payloads, max_readings=10**6: (columns.decode(batch(*payloads), max_readings), counts)


def test_bad_messages_cost_only_themselves(work):
    good = [{"sensor": "a", "time": time, "value": 1} for time in (1772359200, "2026-03-01T10:00:00Z")]
    decoded, counts = work([*good, b"{", {"sensor": "a", "time": "noon", "values": {"a": 1}}] * 500)
    assert (len(decoded.value), len(decoded.rejections), counts) == (1000, 1000, {"columns": 2000, "messagewise": 1000})


def test_wide_messages_are_not_parsed_far_beyond_what_is_wanted(work):
    decoded, counts = work([{"sensor": "a", "time": 1, "values": dict.fromkeys("abcdefghij", 1)}] * 3000, 6000)
    assert (decoded.messages, counts) == (600, {"columns": 1024, "messagewise": 0})


def test_an_ignored_key_is_not_read_on_either_path():
    payloads = [
        b'{"sensor": %b, "time": 1, "value": 2, "unit": "\xb0C", "max": 1e999}' % one for one in (b'"-7"', b"-7")
    ]
    assert decoder("json").decode(batch(*payloads), 10).series == [("-7", "value")] * 2
