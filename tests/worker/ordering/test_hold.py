import pytest

from statecast.ordering import roster
from tests.support.desk import Desk, Sent

VALVES = {"models": [{"sensors": "valve*", "step": "1min", "hold": "5min"}]}
CHANGES = [(0, 1.0), (130, 0.0), (170, 0.5), (900, 1.0)]
STEPS = [(0, 1, False), (1, 1, True), (2, 1, True), (3, 0.5, False), *((n, 0.5, True) for n in range(4, 8))]
STEPS += [(15, 1, False), *((n, 1, True) for n in range(16, 21))]


def steps(passed):
    return [(one.time / 60, one.value, one.held) for one in passed if one.sensor == "valve"]


def test_a_step_takes_its_last_change_which_stands_until_hold_runs_out():
    desk, changes = Desk(**VALVES), dict(CHANGES)
    for second in range(1, 1500, 1):
        if second - 1 in changes:
            desk.send([Sent(second - 0.9, "valve", second - 1, changes[second - 1])])
        if second % 10 == 2:
            assert all(second - 10 < one.time <= second for one in desk.tick(second))
            desk.crash()
    assert steps(desk.passed) == STEPS


@pytest.mark.parametrize("budget", [1, 10**6])
@pytest.mark.parametrize("came", [lambda time: time, lambda time: 10**6], ids=["stamped then", "stamped now"])
def test_a_backlog_gives_the_same_steps(came, budget):
    desk = Desk(budget=budget, **VALVES)
    desk.send(Sent(came(time), "valve", time, value) for time, value in CHANGES)
    assert steps(desk.passed) == STEPS[:8]
    desk.tick(10**6 + 10)
    assert steps(desk.passed) == STEPS


def test_a_backlog_follows_the_records_of_other_sensors():
    desk = Desk(**VALVES)
    assert steps(desk.send([Sent(0, "valve", 0), Sent(125, "other", 125)])) == STEPS[:3]


def test_history_that_is_replayed_to_a_waiting_worker_is_not_overtaken_by_the_wall_clock():
    desk, changes = Desk(**VALVES), dict(CHANGES)
    for time in range(0, 1500, 10):
        wall = 10**6 + time / 100
        desk.send([Sent(wall, "other", time), *([Sent(wall, "valve", time, changes[time])] if time in changes else [])])
        desk.tick(wall)
    assert steps(desk.passed) == STEPS


@pytest.mark.parametrize(("delay", "by"), [(2, 3), (100, 8)])
def test_a_sensor_with_a_slow_clock_holds_no_valve_up(delay, by):
    desk = Desk(input={"lateness": "10min"}, **VALVES)
    for second in range(7200 - 10, 7200 + by):
        valve = [Sent(second, "valve", second - delay)] if second == 7200 else []
        desk.send(valve), desk.send([Sent(second, "slow", second - 3600)]), desk.tick(second + 0.5)
    assert steps(desk.passed)[-1][:2] == (120, 1)


@pytest.mark.parametrize("behind", [0, 120], ids=["live", "a slow clock"])
def test_a_valves_history_may_come_slowly_among_other_sensors(behind):
    desk, changes = Desk(**VALVES), dict(zip(range(10, 26, 4), CHANGES, strict=True))
    for second in range(40):
        wall = 10**6 + second
        valve = [Sent(wall, "valve", *changes[second])] if second in changes else []
        desk.send([*(Sent(wall, f"meter{n}", wall - behind) for n in range(5)), *valve]), desk.tick(wall + 0.5)
    assert steps(desk.passed) == STEPS


def test_a_valve_on_the_slow_clock_keeps_to_it():
    desk = Desk(**VALVES)
    for second in range(3600, 3730):
        valve = [Sent(second, "valve", 0)] if second == 3600 else []
        desk.send([Sent(second, "slow", second - 3600), *valve]), desk.tick(second + 0.5)
    assert steps(desk.passed) == STEPS[:3]


def test_a_late_change_counts_from_the_next_step_and_an_outdated_one_not_at_all():
    desk = Desk(**VALVES)
    desk.send([Sent(0, "valve", 0, 1.0), Sent(125, "valve", 50, 2.0), Sent(190, "valve", 20, 3.0)])
    desk.tick(250)
    assert steps(desk.passed) == [*STEPS[:3], (3, 2, False), (4, 2, True)]
    assert desk.count("late") == 1


@pytest.mark.parametrize("wild_at", [0, 1])
def test_a_change_with_a_wild_time_holds_nothing_up(wild_at):
    desk, sent = Desk(**VALVES), [Sent(time, "valve", time, value) for time, value in CHANGES]
    sent.insert(wild_at, Sent(0, "valve", 10**8, 9.0))
    desk.send(sent)
    desk.tick(2000)
    assert steps(desk.passed) == STEPS


def test_when_all_the_room_is_taken_the_last_change_still_stands(monkeypatch):
    monkeypatch.setattr(roster, "MAX_WAITING_IN_ALL", 4)
    desk = Desk(**VALVES)
    desk.send(Sent(time, "valve", time, time) for time in range(1, 10))
    assert steps(desk.tick(125)) == [(1, 9, False), (2, 9, True)]
    assert desk.count("crowded") == 5


def test_a_valve_goes_on_as_any_sensor_when_its_entry_loses_hold():
    desk = Desk(**VALVES)
    desk.send([Sent(0, "valve", 0), Sent(70, "valve", 70, 2.0)])
    desk.crash(input={"rekey": True})
    assert steps(desk.tick(1000)) == [(70 / 60, 2, False)]
