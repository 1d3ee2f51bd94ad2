import random

import pytest

from statecast.ordering import roster
from statecast.ordering.layout import MAX_WAITING
from tests.support.desk import Desk, Sent


def live(times, sensor="a"):
    """Each comes at the latest time so far."""
    return [Sent(max(times[: i + 1]), sensor, time) for i, time in enumerate(times)]


def times(passed, sensor="a"):
    return [one.time for one in passed if one.sensor == sensor]


def started(lateness, **settings):
    desk = Desk(input={"lateness": lateness}, **settings)
    assert times(desk.send(live(range(0, 100, 10)))) == list(range(0, 100, 10))
    return desk


def test_only_a_reading_that_leaves_a_hole_waits():
    desk = started("10min")
    assert times(desk.send(live([100]))) == [100]
    assert desk.send(live([120, 130])) == []
    assert desk.orderer.waiting == 2
    assert times(desk.send([Sent(131, "a", 110)])) == [110, 120, 130]


@pytest.mark.parametrize("lateness", [2, "20s"])
def test_a_hole_is_given_up_by_the_series_own_times_and_its_reading_is_then_counted(lateness):
    desk = started(lateness)
    assert desk.send([Sent(91, "a", time) for time in (110, 120)]) == []
    assert times(desk.send([Sent(91, "a", 130)])) == [110, 120, 130]
    desk.send([Sent(91, "a", 100)])
    assert dict(desk.outputs[-1].fates) == {("late", "a"): 1}


@pytest.mark.parametrize("lateness", [2, "20s"])
def test_a_hole_is_given_up_by_the_clock_when_the_sensor_falls_silent(lateness):
    desk = started(lateness)
    assert desk.send(live([110])) == desk.tick(129) == []
    assert times(desk.tick(130)) == [110]


def test_with_a_given_step_the_first_readings_hardly_wait():
    desk = Desk(input={"lateness": "1h"}, model={"step": "10s"})
    desk.send([Sent(20, "a", 10), Sent(20, "a", 0), Sent(20, "a", 30)])
    assert times(desk.tick(21)) == [0, 10]


@pytest.mark.parametrize("wild", [[10**8], [10**8, 10**8 + 10, 10**8 + 20], [-(10**8)]])
def test_a_wild_clock_holds_up_no_other_sensor_and_not_its_own_for_long(wild):
    desk = started(2)
    desk.send(live(range(0, 100, 10), "b") + [Sent(95, "a", time) for time in wild])
    assert times(desk.send(live([100, 120, 110], "b")), "b") == [100, 110, 120]
    desk.tick(200)
    desk.send([Sent(200, "a", time) for time in range(100, 210, 10)])
    assert times(desk.send(live([220, 210, 230]))) == [210, 220, 230]


@pytest.mark.parametrize("step", [2, 60])
def test_it_follows_a_sensor_to_another_cadence(step):
    desk = started("1h")
    desk.send(live([90 + step * n for n in range(1, 100)]))
    end = 90 + step * 100
    assert times(desk.send(live([end + step, end])))[-2:] == [end, end + step]


def test_a_full_buffer_passes_on_its_oldest():
    desk = started("100d")
    passed = desk.send(Sent(100, "a", 110 + 10 * n) for n in range(MAX_WAITING + 1))
    assert (len(passed), desk.count("crowded")) == (MAX_WAITING + 1, 1)


def test_the_hour_that_a_local_clock_repeats_is_passed_twice():
    desk = Desk(input={"lateness": 2})
    order = [*range(8), 9, 8, 10, 12, 11, *range(13, 20)]  # of quarters, and the clock goes back before the twelfth
    sent = [Sent(0, "a", 900 * (n - 4 * (12 <= n < 16)), fold=3600 * (8 <= n < 16)) for n in order]
    assert times(desk.send(sent)) == [900 * n for n in range(20)]


def plant(seed, is_live):
    """Three cadences with jitter, and one reading in twenty two steps late, the first and the last among them."""
    rng, sent = random.Random(seed), []
    for sensor, step in {"fast": 10, "middle": 60, "slow": 300}.items():
        for n in range(60):
            time = n * step + round(rng.uniform(0, step / 20), 3)
            is_late = rng.random() < 0.05 or n in (seed % 5, 57 + seed % 3)
            sent.append(Sent(time + 2.2 * step * is_late, sensor, time, float(n)))
    return [one if is_live else one._replace(came=10**6) for one in sorted(sent)]


@pytest.mark.parametrize("lateness", [3, "12min"])
@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_every_reading_within_lateness_comes_out_in_order_through_any_crash(seed, is_live, lateness):
    rng, sent = random.Random(seed), plant(seed, is_live)
    desk = Desk(input={"lateness": lateness}, budget=rng.choice([100, 10**6]))
    while sent:
        count = rng.randint(1, 40)
        desk.send(sent[:count])
        desk.crash()
        sent = sent[count:]
    for sensor in ("fast", "middle", "slow"):
        assert [one.value for one in desk.passed if one.sensor == sensor] == list(range(60))


def test_readings_that_several_partitions_shuffle_within_a_moment_are_sorted():
    desk, sent = Desk(3, input={"rekey": True}), [Sent(1000, "a", 10 * n) for n in range(90)]
    assert desk.send(sent[2::3] + sent[::3] + sent[1::3]) == []
    assert times(desk.tick(1002)) == list(range(0, 900, 10))


def test_idle_series_are_forgotten_for_good_and_the_journal_stays_small():
    desk = Desk(input={"lateness": 2})
    for turn in range(30):
        desk.send(Sent(1000 * turn, f"s{turn}-{n}", 10 * step) for n in range(20) for step in (0, 1, 2, 3, 4, 6))
        desk.orderer.roster.expire(desk.orderer.clock - 1_500_000_000, desk.orderer.clock)
    desk.tick(10**5)
    desk.crash()
    assert len(desk.passed) == 30 * 20 * 6
    assert len(desk.orderer.roster.series.rows) == 40
    assert sum(map(len, desk.records.values())) < 100_000


@pytest.mark.parametrize("lateness", [3, "100d"])
def test_a_series_is_not_forgotten_with_readings_that_still_wait(lateness):
    desk = Desk(input={"lateness": lateness}, limits={"series_expiry": "1min"})
    desk.send([Sent(0, "a", 0)])
    desk.tick(61)
    desk.orderer.roster.expire(desk.orderer.clock - 60_000_000, desk.orderer.clock)
    assert (times(desk.passed), desk.orderer.roster.series.rows) == ([0], {})


def test_when_all_the_room_is_taken_readings_go_on_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(roster, "MAX_WAITING_IN_ALL", 64)
    rng, desk = random.Random(0), Desk(input={"lateness": "100d"})
    sent = [Sent(0, f"s{n}", 10 * step, step) for step in range(60) for n in range(9) if rng.random() < 0.8]
    for start in range(0, len(sent), 50):
        desk.send(sent[start : start + 50])
        desk.crash()
    desk.tick(10**8)
    assert desk.count("crowded")
    assert sorted(((one.sensor, one.time) for one in desk.passed), key=lambda one: one[0]) == sorted(
        one[1:3] for one in sent
    )
