"""What `init` makes of how sensors report: their keys, order, cadence and kind."""

import random
from datetime import timedelta
from itertools import chain

import pytest

from statecast.discovery.report import print_report
from tests.worker.discovery.topics import T0, Reading, Record, changes, delayed, plant

STEPS = {"pump-1": 10, "pump-2": 10, "meter-1": 60, "tank-1": 300}
HOURS = plant(STEPS, 4 * 3600)
DAY = 86_400


def plain(r, key=True, stamp=None, **more):
    message = {"sensor": r.sensor, "time": r.s, "value": r.temp}
    return Record(message, r.sensor if key is True else key, int((stamp or r.s) * 1000), **more)


def fields(step, count, **makers):
    """Of two sensors. Each maker takes a reading's place and its sensor's number."""
    return [
        Record(
            {"id": f"rig-{k}", "ts": T0 + step * n, **{name: make(n, k) for name, make in makers.items()}}, f"rig-{k}"
        )
        for n in range(count)
        for k in (1, 2)
    ]


def test_a_clean_topic_is_read_directly_and_each_cadence_is_found(look):
    found = look(map(plain, HOURS))
    assert (found.config.input.is_plain_json, found.config.input.rekey, found.config.input.lateness) == (
        True,
        False,
        None,
    )
    assert {series.sensor: cadence.step // 10**6 for series, cadence in found.plan.cadences.items()} == STEPS
    assert (found.config.models, found.plan.remarks.notes, found.plan.remarks.warnings) == ((), [], [])
    assert len(found.text.splitlines()) < 20


@pytest.mark.parametrize(
    ("record", "partitions", "settings", "rekey"),
    [
        (lambda r: plain(r, None), 3, {}, True),
        (lambda r: plain(r, None), 1, {}, False),
        (lambda r: plain(r, None, partition=0), 3, {}, True),
        (lambda r: plain(r, str(r.n)), 3, {}, True),
        (lambda r: plain(r, partition=r.n // 100 % 3), 3, {}, True),
        (lambda r: plain(r, "north"), 3, {}, False),
        (plain, 3, {"cleanup.policy": "compact"}, True),
    ],
    ids=["none", "one partition", "sticky", "wrong", "moved", "coarse", "compacted"],
)
def test_readings_are_regrouped_only_where_keys_do_not_do_it(look, record, partitions, settings, rekey):
    found = look(map(record, HOURS[:900]), partitions, settings)
    assert (found.config.input.rekey, found.config.input.lateness) == (rekey, None)


def test_lateness_is_in_steps_where_it_follows_the_cadence_and_else_a_duration(look):
    late = delayed(HOURS, STEPS, 0.02, 2)
    assert look(plain(r, None, at) for at, r in late).config.input.lateness == 3
    assert look(plain(r, None) for _, r in late).config.input.lateness == 3
    found = look(plain(r, stamp=at) for at, r in delayed(HOURS, dict.fromkeys(STEPS, 1), 0.02, 400))
    assert found.config.input.lateness == timedelta(minutes=10)


def test_copies_and_wild_times_are_not_lateness(look):
    readings = [*HOURS[:1000], *HOURS[500:]]
    readings[1500], readings[2000] = readings[1500]._replace(s=T0 + 400 * DAY), readings[2000]._replace(s=1)
    readings[2500] = readings[2500]._replace(s=readings[2500].s + 1003)
    found = look(plain(r, stamp=T0 + n) for n, r in enumerate(readings))
    assert (found.config.input.lateness, found.config.models, found.plan.remarks.facts["Order"]) == (
        None,
        (),
        "no reading came late",
    )


def test_valves_are_held_on_a_step_that_few_changes_share(look):
    valves = [changes("valve-1", DAY, 1800), changes("valve-2", DAY, 1800, seed=1), [Reading("valve-3", T0 + 99, 0, 0)]]
    found = look(map(plain, sorted([*plant({"tank-1": 300}, DAY), *chain(*valves)], key=lambda r: r.s)))
    entry = found.entry("valve-1")
    assert all(found.entry(f"valve-{n}") == entry for n in (2, 3, 99))
    assert (found.entry("tank-1").hold, entry.hold >= timedelta(hours=12)) == (None, True)
    steps = {r.s // entry.step.total_seconds() for r in valves[0]}
    assert len(steps) >= 0.95 * len(valves[0])
    assert entry.step >= timedelta(seconds=30)


@pytest.mark.parametrize(
    ("gap", "value", "step", "holds"),
    [
        (lambda rng: 60 + rng.randint(-15, 15), lambda n, rng: rng.random(), 60, False),
        (lambda rng: 60 * rng.choice([1, 1, 1, 2, 2, 3]), lambda n, rng: rng.random(), 60, False),
        (lambda rng: 60, lambda n, rng: n // 30 % 2, 60, False),
        (lambda rng: rng.randint(2400, 4800), lambda n, rng: n % 2, None, True),
        (lambda rng: 10 * int(1 + rng.expovariate(1 / 50)), lambda n, rng: rng.random(), None, True),
    ],
    ids=["jitter", "gaps", "a polled switch", "a switch", "a dead band"],
)
def test_a_clock_is_told_from_changes(look, gap, value, step, holds):
    rng, s, readings = random.Random(0), T0, []
    for n in range(200):
        readings.append(Reading("x-1", s := s + gap(rng), value(n, rng), 0))
    found = look(map(plain, readings))
    assert bool(found.entry("x-1").hold) == holds
    assert holds or found.plan.cadences["x-1", "value"].step == step * 10**6
    assert bool(look(map(plain, readings), on_change=() if holds else ("x-*",)).entry("x-1").hold) != holds


def test_one_field_of_a_sensor_may_report_on_change(look):
    named = [(r, "temp") for r in plant({"rig-1": 300}, DAY)] + [(r, "door") for r in changes("rig-1", DAY, 3000)]
    named.sort(key=lambda pair: pair[0].s)
    found = look(Record({"id": r.sensor, "ts": r.s, "metric": name, "value": r.temp}, "k", r.ms) for r, name in named)
    assert (bool(found.entry("rig-1", "door").hold), found.entry("rig-1", "temp").hold) == (True, None)


def test_counters_are_told_from_levels_that_rise(look):
    rng = random.Random(0)
    records = fields(
        60,
        100,
        energy_kwh=lambda n, k: 5000 + n * 0.3 * (k == 1),
        rx_bytes=lambda n, k: 1000 * (n % 60) + rng.randrange(900),
        zaehler=lambda n, k: 7 * n + rng.randrange(5),
        level=lambda n, k: 10 + n / 3,
        used_bytes=lambda n, k: 10**6 + 9 * n,
        people_count=lambda n, k: rng.randrange(9),
        x=lambda n, k: n / 7,
    )
    found = look(records)
    assert found.config.model.counters == ("energy_kwh", "rx_bytes", "zaehler")
    assert "level, used_bytes and x only rose" in found.said
    assert look(records, counters=("x",)).config.model.counters == ("x",)


def test_one_sensors_value_may_be_a_counter_and_anothers_not(look):
    found = look(plain(r._replace(temp=3.5 * r.n) if r.sensor == "meter-1" else r) for r in HOURS)
    assert (found.entry("meter-1").counters, found.entry("pump-1").counters) == (("value",), ())


def test_a_constant_is_left_out_but_not_a_measurement_that_stood_still(look):
    rng = random.Random(0)
    makers = {"temp": lambda n, k: rng.random(), "firmware": lambda n, k: 2.1 + n // 50, "cfg": lambda n, k: k + 6}
    makers |= {"flow": lambda n, k: 4.5, "trips": lambda n, k: 0, "z": lambda n, k: 3 if k == 1 else rng.random()}
    records = fields(10, 60, **makers, no=lambda n, k: 2 * n + k, synced=lambda n, k: T0 + 10 * n + 1)
    found = look(records)
    assert set(found.plan.remarks.left_out) == {"firmware", "cfg", "no", "synced"}
    assert set(found.config.input.paths.values) == {"temp", "flow", "trips", "z"}
    assert "cfg" in look(records, keep=("cfg",)).config.input.paths.values
    assert look(fields(10, 60, z=lambda n, k: 3)).config.input.paths.values == ("z",)


def test_a_fast_sensor_gets_a_suggestion_and_one_too_fast_an_aggregate(look, tmp_path):
    rng = random.Random(0)
    messages = [
        {"sensor": s, "time": T0 * 1000 + n * ms, "value": rng.random()}
        for n in range(99)
        for s, ms in (("a-1", 200), ("b-1", 20))
    ]
    found = look(Record(one, one["sensor"]) for one in messages)
    assert (found.entry("a-1").aggregate, found.entry("b-1").aggregate, found.entry("b-1").step) == (
        None,
        "mean",
        timedelta(seconds=1),
    )
    assert ('#   - sensors: "a-*"' in found.text, "step: 1min, aggregate: mean" in found.said) == (True, True)


def test_large_messages_raise_the_limits(look):
    lines = ["\n".join(f"m,k={k} v={n % 3} {T0 + 60 * n}" for k in range(1500)) for n in range(3)]
    found = look(map(Record, lines))
    assert (found.config.limits.max_fields, found.readings()[1]) == (3000, 0)


def test_names_stay_text_in_the_config_and_on_the_terminal(look, capsys):
    names = ["a\nmodel: {path: x} #", "\x1b[2J[red]b\u202e", "*", "no", "c\u2028d: 'e' \"f\" é"]
    valves = [r._replace(sensor=name) for n, name in enumerate(names) for r in changes("", DAY, 1800, n)]
    readings = sorted([*valves, *plant({"tank": 300}, DAY)], key=lambda r: r.s)
    found = look(
        Record({"id": r.sensor, "ts": r.s, "v": {"x": r.temp, "fw\n: 1": 3, "fw": 1}}, None, r.ms) for r in readings
    )
    assert [bool(found.entry(name, "v.x").hold) for name in (*names, "tank")] == [True] * 5 + [False], found.text
    print_report(found.plan)
    shown = capsys.readouterr().out
    assert all(line.isprintable() for line in (found.text + shown).split("\n"))
    assert r"\x1b[2J[red]b" in shown
