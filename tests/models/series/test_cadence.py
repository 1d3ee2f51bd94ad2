import numpy as np
import pandas as pd
import pytest

from statecast_models.core import clock
from statecast_models.series import cadence, grid
from tests.support.clocks import MANNERS, wild_spell
from tests.support.models import HOUR, START

DAY, WEEK = 86_400, 604_800
STEPS = (0.1, 0.25, 1, 5, 10, 30, 60, 300, 600, 900, 1800, 3600, 6 * 3600, DAY, WEEK)


def place(seconds, cuts=(), fold=None, cadences=None, **given):
    """One series' steps as a frame, with times in seconds since the start, and the outcomes by name."""
    time = START + np.rint(np.asarray(seconds, float) * 1e6).astype(np.int64)
    cadences = np.zeros(1, cadence.CADENCE) if cadences is None else cadences
    state, frames, outcomes = (cadences, np.zeros(1, grid.POSITION), np.array([False])), [], 0
    for part in np.split(np.arange(len(time)), cuts):
        placed, counts = cadence.place(*state, part * 0, time[part], part * 1.0, fold, **given)
        assert counts.sum() == len(part)
        assert counts[1:].min() >= 0
        assert ((placed.phase >= 0) & (placed.phase < placed.length)).all()
        columns = {name: getattr(placed, name) for name in ("value", "gap", "restart")}
        times = {"time": (placed.time - START) / 1e6, "length": placed.length / 1e6, "source": part[placed.source]}
        frames.append(pd.DataFrame(columns | times))
        outcomes += counts
    named = {name: count for name, count in zip(grid.OUTCOMES, outcomes.tolist(), strict=True) if count}
    return pd.concat(frames, ignore_index=True), named


def test_the_state_is_small():
    assert cadence.CADENCE.itemsize <= 130


@pytest.mark.parametrize("step", [*STEPS, 7, 50, 90, 240, 420, 8 * 3600, 3 * DAY])
def test_a_strict_clock_gives_its_own_step_and_every_reading_is_placed_at_its_time(step):
    placed, outcomes = place(np.arange(100) * step)
    assert (set(placed.length), outcomes) == ({step}, {"applied": 100})
    np.testing.assert_allclose(placed.time, np.arange(100) * step, atol=step / 20)
    assert placed.value.tolist() == list(range(100))
    assert placed.source[:6].tolist() == [4, 4, 4, 4, 4, 5]


@pytest.mark.parametrize(("interval", "step"), [(0.01, 0.1), (30 * DAY, WEEK)])
def test_the_step_stays_within_its_limits(interval, step):
    placed, _ = place(np.arange(1000) * interval)
    assert (set(placed.length), placed.restart.sum()) == ({step}, 1)


@pytest.mark.parametrize("given", [{}, {"step": HOUR}])
@pytest.mark.parametrize("past", [0, 420, 1800, 3180])
def test_the_phase_is_the_round_time_at_which_readings_come(past, given):
    for seed in range(10):
        placed, _ = place(past + 3600 * np.arange(50) + np.random.default_rng(seed).uniform(-2, 2, 50), **given)
        assert placed.time.tolist() == (past + 3600 * np.arange(50)).tolist()


def test_with_a_given_step_nothing_waits_and_nothing_moves():
    placed, _ = place(np.arange(100) * 7200, step=HOUR)
    assert (placed.source.tolist(), set(placed.length), set(placed.gap[1:])) == (list(range(100)), {3600}, {1})


def test_readings_that_wait_are_placed_once_a_step_is_given():
    cadences = np.zeros(1, cadence.CADENCE)
    place(np.arange(cadence.WAITING) * 3600, cadences=cadences)
    placed, outcomes = place([cadence.WAITING * 3600], cadences=cadences, step=HOUR)
    assert (placed.time.tolist(), outcomes) == ([0, 3600, 7200, 10800, 14400], {"applied": 1})
    assert (placed.value.tolist(), placed.source.tolist()) == ([0, 1, 2, 3, 0], [0] * 5)


@pytest.mark.parametrize("aggregate", [None, "max"])
@pytest.mark.parametrize(("old", "new"), [(60, 3600), (600, 3600), (3600, 600)])
def test_no_origin_repeats_when_another_step_is_given(old, new, aggregate):
    time = START + (np.arange(300) * 60 + 1) * 1_000_000
    for change in range(61, 125):
        state, origins = (np.zeros(1, cadence.CADENCE), np.zeros(1, grid.POSITION), np.array([False])), []
        for part, step in ((time[:change], old), (time[change:], new)):
            given = {"step": step * 1_000_000, "aggregate": aggregate}
            origins.append(cadence.place(*state, part * 0, part, np.ones(len(part)), **given)[0].time)
        assert (np.diff(np.concatenate(origins)) > 0).all(), change
        assert origins[1][0] - origins[0][-1] <= 2 * (old + new) * 1_000_000, change


def test_an_aggregate_keeps_to_the_steps_of_the_epoch():
    placed, _ = place(1000 + np.arange(20) * 900, step=HOUR, aggregate="max")
    assert (placed.time.tolist(), placed.value.tolist()) == ([0, 3600, 7200, 10800, 14400], [2, 6, 10, 14, 18])


@pytest.mark.parametrize("step", STEPS)
def test_jitter_drift_copies_and_missing_readings_leave_the_step_as_it_is(step):
    right = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        ticks = np.flatnonzero(random.random(1000) > 0.05)
        times = (
            random.random() + ticks * random.uniform(0.995, 1.005) + random.uniform(-0.05, 0.05, len(ticks))
        ) * step
        placed, _ = place(times.repeat(1 + (random.random(len(times)) < 0.05)))
        assert set(placed.length[-700:]) == {step}, seed
        assert len(placed) > 0.97 * len(ticks), seed
        right += set(placed.length) == {step} and placed.restart.sum() == 1
    assert right >= 19


def test_a_drifting_clock_loses_one_reading_for_each_step_that_it_gains():
    times = 60 * (np.arange(5000) * 0.999 + np.random.default_rng(0).uniform(-0.1, 0.1, 5000))
    placed, outcomes = place(times, step=60_000_000)
    assert (outcomes["repeated"], placed.gap.sum()) == (5, 0)
    assert np.abs(placed.time - times[placed.source]).max() < 45


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Auckland", "America/New_York", "UTC"])
@pytest.mark.parametrize("first", ["2026-01-01", "2026-03-27", "2026-10-23"])
def test_daily_readings_at_local_midnight_stay_daily_through_clock_changes(zone, first):
    days = pd.date_range(first, periods=800, tz=zone, unit="us").asi8
    placed, _ = place((days - START) / 1e6)
    assert (len(placed), set(placed.length), placed.gap.sum(), placed.restart.sum()) == (800, {DAY}, 0, 1)


def test_the_hour_that_the_clock_repeats_is_told_apart_while_readings_wait():
    local = np.datetime64("2026-10-25T00", "us").astype(np.int64) + np.array([0, 1, 1, 2, 3, 4]) * HOUR
    time, fold = clock.zone("Europe/London").to_utc(local)
    assert np.diff(place((time - START) / 1e6, fold=fold)[0].time).tolist() == [3600] * 5


@pytest.mark.parametrize(
    ("old", "new", "within"),
    [(10, 3600, 25), (600, 900, 25), (900, 600, 25), (600, 300, 25), (3600, 60, 200), (3600, 1, 3700), (60, 55, 130)],
)
def test_a_sensor_that_changes_its_cadence_for_good_moves_once(old, new, within):
    for seed in range(5):
        times = np.r_[np.arange(100) * old, 99 * old + np.arange(1, within + 100) * new]
        placed, _ = place(times + np.random.default_rng(seed).uniform(-0.01, 0.01, len(times)) * min(old, new))
        (_, move), lengths = np.flatnonzero(placed.restart & (placed.length.diff() != 0)), placed.length
        assert (set(lengths[:move]), set(lengths[move:])) == ({old}, {new})
        assert placed.source[move] <= 100 + within
        assert (np.diff(placed.time) > 0).all()
        assert not placed.gap[move:].any()


def test_history_at_the_old_cadence_does_not_move_a_series_back():
    times = np.r_[np.arange(100) * 600, 60_000 + np.arange(100) * 60]
    assert place(np.r_[times, times])[0].equals(place(times)[0])


@pytest.mark.parametrize(
    "intervals",
    [[50_000], [7200] * 10, [1] * 200, [60] * 100, ([1] * 30 + [3570]) * 50, [40_000, 3600] * 50],
    ids=["gap", "gaps", "burst", "long burst", "a burst at each step", "long gaps"],
)
def test_gaps_and_bursts_do_not_move_a_series(intervals):
    assert set(place(np.cumsum([3600] * 50 + intervals + [3600] * 50))[0].length) == {3600}


def test_a_sensor_that_misses_half_its_readings_keeps_its_step():
    ticks = np.r_[:10, 10 + np.flatnonzero(np.random.default_rng(0).random(20_000) < 0.5)]
    assert set(place(ticks * 60)[0].length) == {60}


def test_readings_that_come_in_pairs_get_the_step_between_pairs():
    assert set(place(np.cumsum([60, 0.02] * 100))[0].length) == {60}


def test_readings_at_random_times_settle_even_after_a_burst_at_the_start():
    for seed in range(10):
        placed, _ = place(np.cumsum(np.r_[[0.1] * 9, np.random.default_rng(seed).exponential(600, 3000)]))
        assert 60 <= placed.length.iloc[-1] <= 1800
        assert (placed.length.diff() != 0).sum() <= 4


@pytest.mark.parametrize("manner", MANNERS)
def test_wild_times_among_the_first_readings_are_outlived(manner):
    for seed in range(100):
        random = np.random.default_rng(seed)
        steps, _ = wild_spell(random, manner, before=int(random.integers(5)))
        placed, _ = place(steps * 3600)
        assert placed.time[-50:].tolist() == (steps[-50:] * 3600).tolist(), seed
        assert set(placed.length[-50:]) == {3600}, seed


def test_a_length_and_a_phase_are_enough_to_go_on_from():
    cadences = np.zeros(1, cadence.CADENCE)
    cadences["length"], cadences["phase"] = HOUR, HOUR // 2
    placed, _ = place(1800 + np.arange(3) * 3600, cadences=cadences)
    assert (placed.time.tolist(), placed.source.tolist()) == ([1800, 5400, 9000], [0, 1, 2])


def test_how_readings_are_cut_changes_nothing():
    for seed in range(20):
        random = np.random.default_rng(seed)
        paces = random.choice([0, 1, 60, 600, -600, 1e6], 12).repeat(random.integers(1, 60, 12))
        times = np.cumsum(paces * random.uniform(0.95, 1.05, len(paces)))
        whole, cut = place(times), place(times, cuts=[1, 3, *np.sort(random.integers(3, len(times), 10))])
        assert cut[0].equals(whole[0])
        assert cut[1] == whole[1]
        assert whole[1]["applied"] == len(whole[0])


def test_series_on_different_steps_share_a_batch_and_their_gaps_are_written_out_on_their_own():
    row, time = np.tile([0, 1], 6), START + np.outer([0, 1, 2, 3, 4, 6], [HOUR, 1_000_000]).ravel()
    state = np.zeros(2, cadence.CADENCE), np.zeros(2, grid.POSITION), np.zeros(2, np.bool_)
    steps = cadence.place(*state, row, time, np.ones(12))[0][1:].steps()
    assert (steps.time[steps.row == 0] - START).tolist() == [HOUR * k for k in range(1, 7)]
    assert (steps.time[steps.row == 1] - START).tolist() == [1_000_000 * k for k in range(7)]
