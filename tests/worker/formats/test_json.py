"""The JSON decoder and encoder."""

import json
import math

import numpy as np
import pytest

from statecast.config import Config
from statecast.formats import decoder_for
from statecast.formats.output.decimals import rounded
from statecast.formats.output.json import JsonEncoder, series_prefix
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from tests.support.arbitrary import batch_of
from tests.support.models import HOUR, START, random_model

TEN = START + 10 * HOUR


def decode(*payloads, key=b"keyed", zone="UTC", max_readings=100, **limits):
    values = [one if isinstance(one, bytes | None) else json.dumps(one).encode() for one in payloads]
    batch = batch_of([(key, value, TEN // 1000) for value in values])
    return decoder_for(Config(model={"path": "unused"}, limits=limits), zone).decode(batch, max_readings)


@pytest.mark.parametrize(
    "time",
    [
        *("2026-03-01T10:00:00Z", "2026-03-01t11:00:00+01:00", "2026-03-01 10:00", "20260301T100000z"),
        *("202603011000", "20260301100000"),
        *(1772359200, 1772359200.0, "1772359200", 1772359200_000, 1772359200_000_000, 1772359200_000_000_000),
    ],
)
def test_every_spelling_of_a_time_gives_the_same_instant(time):
    assert decode({"time": time, "value": 1}).time.tolist() == [TEN]


def test_a_time_without_an_offset_is_on_the_models_clock_and_may_come_round_again():
    times = "2026-03-01T11:00:00", "2026-03-01T10:00:00Z", "2026-10-25T02:30:00"
    decoded = decode(*({"time": time, "value": 1} for time in times), zone="Europe/Berlin")
    assert (decoded.time[:2].tolist(), decoded.fold.tolist()) == ([TEN, TEN], [0, 0, HOUR])


def test_the_key_and_the_timestamp_stand_in_for_a_missing_sensor_and_time():
    decoded = decode({"value": 1}, {"sensor": 7, "values": {"a": "2.5", "b": True}, "unit": "bar"})
    assert decoded.series == [("keyed", "value"), ("7", "a"), ("7", "b")]
    assert (decoded.time.tolist(), decoded.value.tolist()) == ([TEN] * 3, [1, 2.5, 1])
    assert decoded.message.tolist() == [0, 1, 1]


def test_null_and_nan_are_missing_readings_and_no_fault():
    decoded = decode({"value": None}, {"value": math.nan})
    assert (np.isnan(decoded.value).tolist(), decoded.rejections) == ([True, True], [])


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        *((one, "malformed") for one in (None, b"", b"{", b"[1]", b"null", b'{"sensor": "\xff", "value": 1}')),
        *(({"sensor": one, "value": 1}, "bad_sensor") for one in ("", None, 1.5, True, "x" * 1025)),
        (b'{"sensor": "\\ud800", "value": NaN}', "bad_sensor"),
        *(({"time": one, "value": 1}, "bad_time") for one in (None, True, "noon", 1e30, math.nan, "0001-01-01")),
        *(({"value": one}, "bad_value") for one in ("high", [1], 1e31, "inf")),
        *(({"values": one}, "bad_value") for one in ({}, [1], {"": 1}, {"good": 1, "bad": {}})),
        ({"sensor": "a"}, "bad_value"),
        ({"value": 1, "values": {"a": 1}}, "bad_value"),
    ],
)
def test_an_unreadable_message_is_rejected_whole_and_its_neighbours_are_read(payload, reason):
    decoded = decode({"value": 1}, payload, {"value": 2})
    assert [(one.message, one.reason) for one in decoded.rejections] == [(1, reason)]
    assert decoded.value.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("payload", "limit", "fitting", "reason"),
    [
        (b'{"value": 1}'.ljust(100), "max_message_bytes", 100, "too_large"),
        ({"value": 1, "extra": [[[]], [], '\\"[[[[[[[[']}, "max_depth", 4, "too_deep"),
        ({"values": {"a": 1, "b": 2}}, "max_fields", 2, "too_many_fields"),
    ],
)
def test_a_limit_admits_its_own_value_and_no_more(payload, limit, fitting, reason):
    assert decode(payload, **{limit: fitting}).rejections == []
    assert [one.reason for one in decode(payload, **{limit: fitting - 1}).rejections] == [reason]


def test_decoding_stops_between_messages():
    decoded = decode(*[{"values": {"a": 1, "b": 2}}] * 4, max_readings=3)
    assert (decoded.messages, len(decoded.value), len(decoded.first(1).series)) == (2, 4, 2)


def encode(model, values, series):
    one = np.zeros(1, np.int64)
    made = np.array([values], float), np.ones(1), one == 0, np.array([1.234])
    forecasts = Forecasts(one, one, np.array([TEN]), np.ones(1), *made, step=model.spec.grid.step_us)
    return json.loads(JsonEncoder(model).encode([series_prefix(series)], forecasts)[0])


def test_a_forecast_has_the_documented_keys_whatever_its_series_is_called(model):
    series = Series('"%b\\\n é', "%s}")
    assert encode(model, [[40.8, 40.6], [41.9, 42.3], [43.0, 44.1]], series) == series._asdict() | {
        "origin": "2026-03-01T10:00:00Z",
        "start": "2026-03-01T11:00:00Z",
        "step_seconds": 3600,
        "model": model.fingerprint,
        "warm": True,
        "reading": 1.0,
        "anomaly": 1.23,
        "forecast": [41.9, 42.3],
        "quantiles": {"0.1": [40.8, 40.6], "0.9": [43.0, 44.1]},
    }


def test_a_point_model_has_no_quantiles():
    assert "quantiles" not in encode(random_model(quantiles=()), [[1, 2]], Series("a", "b"))


@pytest.mark.parametrize(
    ("value", "scale", "printed"),
    [(860_000_003.123456, 3, 860_000_003.1235), (1.23456789e-9, 1e-10, 1.23457e-9), (1 / 3, 0, 1 / 3), (-1e-9, 1, 0.0)],
)
def test_digits_follow_the_scale_and_not_the_level(value, scale, printed):
    assert repr(rounded(np.full((1, 1, 1), value), np.array([scale], float)).item()) == repr(printed)
