import logging
import random

import pytest

from statecast.ordering.absent import AbsentInputs
from statecast_models.core.errors import InputError
from tests.support.desk import Desk, Sent, rules_for

NAN = float("nan")
INPUTS = ["price", {"sensor": "weather", "field": "temp"}]
METERS = {"models": [{"sensors": "meter*", "step": "10s", "horizon": 4, "inputs": INPUTS}]}


@pytest.mark.parametrize("seed", range(8))
def test_a_reading_carries_each_input_as_it_stood_then_and_no_later_version(seed):
    rng, sent, expected = random.Random(seed), [], []
    tables = {("weather", "temp"): {}, ("meter1", "price"): {}, ("meter2", "price"): {}}
    for now in range(0, 600, 10):
        for _ in range(rng.randrange(12)):
            (sensor, field), table = rng.choice(list(tables.items()))
            time, value = now + rng.choice([5, 10]) * rng.randint(-4, 20), rng.choice([NAN, *range(9)])
            sent.append(Sent(now, sensor, time, value, field))
            table[time] = value
        for meter in ("meter1", "meter2"):
            sent.append(Sent(now, meter, now))
            stood = {"price": tables[meter, "price"], "temp": tables["weather", "temp"]}
            expected.append(
                (meter, now, {name: {t: v for t, v in one.items() if v == v} for name, one in stood.items()})
            )
    desk = Desk(budget=rng.choice([500, 10**6]), **METERS)
    for start in range(0, len(sent), 50):
        desk.send(sent[start : start + 50])
        desk.crash()

    passed = sorted(desk.passed, key=lambda one: (one.time, one.sensor))
    assert [(one.sensor, one.time) for one in passed] == [one[:2] for one in expected]  # and no input is forecast
    for one, (_, now, stood) in zip(passed, expected, strict=True):
        for name, table in stood.items():
            known, times = one.known.get(name, {}), sorted(table)
            before, after = [t for t in times if t < now - 10], [t for t in times if t > now + 50]
            needed = {*before[-2:], *(t for t in times if now - 10 <= t <= now + 50), *after[:1]}
            assert list(known) == sorted(known)
            assert known.items() <= table.items()
            assert needed <= known.keys()


def test_a_shared_inputs_past_waits_for_every_series_and_a_sensors_own_is_dropped():
    desk = Desk(**METERS)
    desk.send(Sent(9000, "weather", time, field="temp") for time in range(0, 9000, 10))
    desk.send(Sent(9000, "meter1", time, field="price") for time in range(0, 9000, 10))
    desk.send(Sent(9000, "meter1", time) for time in range(0, 8900, 10))
    assert 0 in desk.send([Sent(9000, "meter2", 0)])[0].known["temp"]
    inputs = desk.orderer.roster.inputs
    assert inputs["record"]["count"][inputs.rows["", "meter1", "price"]] < 30


@pytest.mark.parametrize(("count", "kept"), [(4096, 4096), (4097, 2049), (8192, 4096), (8193, 2731)])
def test_a_dense_input_is_thinned_to_what_a_message_may_hold(count, kept):
    desk = Desk(**METERS)
    desk.send(Sent(0, "weather", n / 1000, field="temp") for n in range(count))
    assert len(desk.send([Sent(1, "meter1", 0)])[0].known["temp"]) == kept


def test_an_input_too_far_ahead_is_counted_and_moves_no_clock():
    desk, last = Desk(**METERS), 400 * 86_400
    desk.send([Sent(0, "weather", last, field="temp"), Sent(0, "weather", last + 1, field="temp")])
    assert desk.send([Sent(1, "meter1", 0)])[0].known == {"temp": {last: 1}}
    assert dict(desk.outputs[0].fates) == {("too_far_ahead", "weather"): 1}


def test_a_field_is_an_input_only_for_the_sensors_whose_entry_says_so():
    rules = rules_for(models=[{"sensors": "tank"}, {"sensors": "m*", "fields": "load", "inputs": ["temp"]}])
    assert [rules.is_input(("", sensor, "temp")) for sensor in ("tank", "meter", "pump")] == [False, True, False]


@pytest.mark.parametrize("filter", [{"fields": ["load"]}, {"exclude_fields": ["t*"]}])
def test_a_filter_that_drops_an_input_is_refused(filter):
    with pytest.raises(InputError, match="drops the input 'temp'"):
        rules_for(input=filter, model={"inputs": ["temp"]})
    assert rules_for(input=filter, model={"inputs": [{"topic": "weather", "field": "temp"}]}).is_on


def test_an_input_that_never_comes_is_named_with_the_fields_that_do(caplog):
    desk = Desk(model={"step": "10s", "inputs": [{"sensor": "weather", "field": "temp"}]})
    desk.send([Sent(0, "weather", 0, field="temperature"), Sent(0, "weather", 0, field="wind"), Sent(0, "meter", 0)])
    with caplog.at_level(logging.WARNING):
        AbsentInputs().warn(desk.rules, desk.orderer.roster)
    assert "the input 'temp' of the sensor 'weather' has no value on readings" in caplog.text
    assert "its fields are 'temperature', 'wind'" in caplog.text


def test_one_topic_has_one_layout_and_the_stages_topics_no_other_use():
    inputs = [{"field": name, "topic": "feed", "format": name} for name in ("influx", "senml")]
    with pytest.raises(InputError, match="two inputs read feed in different ways"):
        rules_for(model={"inputs": inputs})
    assert rules_for(model={"inputs": [{"field": "a", "topic": "feed"}, inputs[0]]}).feeds["feed"].format == "influx"
    with pytest.raises(InputError, match="statecast-ordered has another use"):
        rules_for(input={"rekey": True, "topic": "statecast-ordered"})
