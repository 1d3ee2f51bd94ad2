import random
from itertools import pairwise

import pytest

from statecast.serve import gauges
from statecast.serve.columns import KEPT
from tests.support.serving import NOW, message

KEY = ("w", "tank", "level")


def state(desk):
    return desk.ask("series")["series"][0]["watches"][0]


def course(desk, messages):
    """Whether it fires after each."""
    return [desk.add(one) or bool(desk.fleet.watches[0].firing(desk.fleet.latest, NOW)[0]) for one in messages]


@pytest.mark.parametrize(
    ("watch", "keys", "seconds"),
    [
        ({"above": 90}, {}, 240),
        ({"above": 90, "within": "3min"}, {}, None),
        ({"above": 90, "within": "3min", "quantile": 0.9}, {}, 120),
        ({"above": 90, "quantile": 0.7}, {}, 180),  # between two levels
        ({"above": 90, "quantile": 0.99}, {}, 120),
        ({"above": 90, "quantile": 0.9}, {"warm": False}, 240),
        ({"above": 90, "quantile": 0.9}, {"quantiles": None}, 240),
        ({"above": 90}, {"reading": 91}, 0),
        ({"above": 70, "within": "1s"}, {}, 60),
        ({"above": 92}, {}, None),
        ({"below": 77, "quantile": 0.1}, {"reading": None}, 60),
        ({"below": 77}, {}, 0),
    ],
)
def test_a_limit_is_crossed_at_the_first_step_past_it(new_desk, watch, keys, seconds):
    desk = new_desk(watches=[{"name": "w"} | watch])
    desk.add(message(median=[80, 87, 89, 92], band=4, **keys))
    assert (state(desk)["firing"], state(desk)["seconds_to_limit"]) == (seconds is not None, seconds)
    assert desk.gauges("watch_firing") == {KEY: seconds is not None}
    assert desk.gauges("watch_seconds_to_limit").get(KEY) == seconds


@pytest.mark.parametrize(("step", "left"), [(0, 80), (-1, 20), (-(10**6), 80), (10**4, 80)])
def test_the_time_to_a_limit_counts_down_whatever_the_sensors_clock(new_desk, step, left):
    desk = new_desk(watches=[{"name": "w", "above": 90}])
    desk.add(message(step=step, median=[0, 95]), published=NOW)
    desk.now += 40
    assert state(desk)["seconds_to_limit"] == left
    desk.now += 1000
    assert (state(desk)["firing"], state(desk)["seconds_to_limit"]) == (True, 0)


@pytest.mark.parametrize(("step", "left"), [(-2, 60), (-(10**6), None)])
def test_within_counts_from_the_publication(new_desk, step, left):
    desk = new_desk(watches=[{"name": "w", "above": 90, "within": "1min"}])
    desk.add(message(step=step, median=[0, 0, 95]), published=NOW)
    assert (state(desk)["firing"], state(desk)["seconds_to_limit"]) == (left is not None, left)


def test_a_series_that_hovers_at_its_limit_fires_once(new_desk):
    desk, chance = new_desk(watches=[{"name": "w", "above": 90}]), random.Random(1)
    firing = course(desk, [message(step=step, median=[chance.gauss(89.7, 0.5)], band=2) for step in range(300)])
    assert sum(before != after for before, after in pairwise([False, *firing])) == 1


@pytest.mark.parametrize(("value", "steps"), [(50, 3), (89.5, 24)])
def test_it_clears_soon_when_well_clear_and_at_last_when_barely(new_desk, value, steps):
    desk = new_desk(watches=[{"name": "w", "above": 90}])
    firing = course(desk, [message(step=step, median=[value if step else 95]) for step in range(30)])
    assert firing == [True] * steps + [False] * (30 - steps)


def test_forecasts_that_are_steps_apart_do_not_clear_it_sooner(new_desk):
    desk = new_desk(watches=[{"name": "w", "above": 90}], output={"every": 60})
    firing = course(desk, [message(step=60 * hour, median=[89.5 if hour else 95]) for hour in range(30)])
    assert firing == [True] * 24 + [False] * 6


@pytest.mark.parametrize(
    ("values", "kept", "tail"),
    [
        ([95] + [50] * 10, [0, 10], []),
        ([95, 50, 50], [0, 2], []),
        ([95, 50, 50], [0, 2], [1, 2]),
        ([95, 50, 50, 50], [0, 2], [1, 2, 3]),
        ([95] + [89.5] * 10, [0, 10], [9, 10]),
        ([50, 50, 95], [2], [0, 1, 2]),
    ],
)
def test_a_restart_agrees_with_a_replica_that_saw_every_forecast(new_desk, values, kept, tail):
    replica, restarted = (new_desk(watches=[{"name": "w", "above": 90}]) for _ in range(2))
    messages = [message(step=step, median=[value]) for step, value in enumerate(values)]
    replica.add(*messages)
    restarted.add(*(messages[step] for step in kept), partition=KEPT)
    restarted.add(*(messages[step] for step in tail))
    assert state(restarted) == state(replica)


def test_an_anomaly_fires_until_the_scores_are_calm(new_desk):
    scores = [1, None, 5, 1, 3.5, 1, None, 1, 4]
    desk = new_desk(watches=[{"name": "w", "anomaly_above": 4}])
    firing = course(desk, [message(step=step, anomaly=score) for step, score in enumerate(scores)])
    assert firing == [False] * 2 + [True] * 5 + [False] * 2


def test_silence_goes_by_the_wall_clock_and_held_steps_do_not_end_it(new_desk):
    desk = new_desk(watches=[{"name": "w", "silent_for": "30min"}])
    desk.add(message(), *(message(step=step, held=True) for step in range(1, 31)))
    desk.now += 1799
    assert not state(desk)["firing"]
    desk.now += 2
    assert (desk.gauges("watch_firing"), state(desk)["value"]) == ({KEY: 1}, 1801)
    desk.add(message(step=31), published=desk.now)
    assert desk.ask("watches")["firing"] == []


@pytest.mark.parametrize(("step", "seconds", "age"), [(-15, 900, 0), (-1440, 900, 86_400), (500, 60, 0)])
def test_a_backlog_is_old_but_an_aggregated_step_is_not(new_desk, step, seconds, age):
    desk = new_desk()
    desk.add(message(step=step, step_seconds=seconds), published=NOW)
    assert desk.ask("series")["series"][0]["age_seconds"] == age


def test_a_watch_covers_its_series_alone_and_its_gauges_are_bounded(new_desk, monkeypatch):
    monkeypatch.setattr(gauges, "MAX_GAUGES", 3)
    desk = new_desk(watches=[{"name": "w", "sensors": "tank-*", "fields": ["level"], "above": 90}])
    desk.add(message("pump", median=[99]), message("tank-0", median=[99], field="temp"), message("tank-0"))
    desk.add(*(message(f"tank-{number}", median=[0] * (5 - number) + [99]) for number in range(1, 5)))
    page = desk.ask("watches", offset=1, limit=2)
    assert (page["total"], [one["sensor"] for one in page["firing"]]) == (4, ["tank-3", "tank-2"])
    assert (desk.gauges("watch_series"), desk.gauges("watch_series_firing")) == ({("w",): 5}, {("w",): 4})
    assert list(desk.gauges("watch_firing").values()) == [1] * 3
