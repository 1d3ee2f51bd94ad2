from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecast_models.core import clock
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import Grid
from statecast_models.series import grid
from statecast_models.series.history import History
from statecast_models.series.phase import infer_phase
from statecast_models.training.step import infer_step
from tests.support.models import HOUR, START


def place(hours, values=None, counter=False, cuts=(), fold=None, **settings):
    """One series' (step, value, gap, restart) for readings at these hours, and the outcomes by name."""
    on = Grid(step=timedelta(hours=1), **settings)
    time = np.rint(np.array(hours, float) * HOUR).astype(np.int64)
    value = np.arange(1.0, len(time) + 1) if values is None else np.array(values, float)
    positions, steps, outcomes = np.zeros(1, grid.POSITION), [], 0
    for part in np.split(np.arange(len(time)), cuts):
        rows = np.zeros(len(part), np.int64)
        placed, counts = grid.place(on, positions, np.array([counter]), rows, time[part], value[part], fold)
        steps += zip(
            *(column.tolist() for column in (placed.step, placed.value, placed.gap, placed.restart)), strict=True
        )
        outcomes += counts
    return steps, {name: count for name, count in zip(grid.OUTCOMES, outcomes.tolist(), strict=True) if count}


def test_a_reading_goes_to_the_nearest_step():
    steps, _ = place([9.9, 11.4, 11.6])
    assert [step for step, *_ in steps] == [10, 11, 12]


def test_a_repeated_or_earlier_step_is_counted_and_not_applied():
    steps, outcomes = place([10, 11, 11.2, 9, 12])
    assert [(step, value) for step, value, *_ in steps] == [(10, 1), (11, 2), (12, 5)]
    assert outcomes == {"applied": 3, "repeated": 1, "earlier": 1}


def test_a_null_leaves_its_step_unobserved():
    steps, outcomes = place([1, 2, 3, 4], [5, np.nan, 1e31, 6])
    assert steps == [(1, 5, 0, True), (4, 6, 2, False)]
    assert outcomes == {"applied": 2, "missing": 1, "too_large": 1}


def test_only_a_long_gap_restarts_the_lstm():
    steps, _ = place([0, 97, 195])
    assert steps[1:] == [(97, 2, 96, False), (195, 3, 0, True)]


def test_gaps_are_written_out_as_unobserved_steps():
    time = np.array([1, 4]) * HOUR
    rows = np.zeros(2, np.int64)
    placed, _ = grid.place(
        Grid(step="1h"), np.zeros(1, grid.POSITION), np.array([False]), rows, time, np.array([5.0, 6])
    )
    steps = placed.steps()
    assert steps.step.tolist() == [1, 2, 3, 4]
    np.testing.assert_array_equal(steps.value, [5, np.nan, np.nan, 6])


@pytest.mark.parametrize("hours", [[1, 2, 900_000, 3, 4], [1, 2, 900_000, 900_000, 3, 4], [900_000, 3, 4]])
def test_one_wild_timestamp_does_not_block_the_series(hours):
    steps, _ = place(hours)
    assert [(step, restart) for step, _, _, restart in steps[-2:]] == [(3, True), (4, False)]


def test_one_straggler_does_not_undo_a_jump_that_the_next_reading_confirmed():
    steps, outcomes = place([1, 2, 500, 501, 3])
    assert [step for step, *_ in steps] == [1, 2, 500, 501]
    assert outcomes["earlier"] == 1


@pytest.mark.parametrize(("aggregate", "expected"), [("mean", 4), ("sum", 12), ("min", 1), ("max", 8), ("last", 3)])
def test_an_aggregated_step_is_floored_and_closes_when_a_later_one_begins(aggregate, expected):
    steps, outcomes = place([5.1, 5.9, 5.6, 6.0, 5.5], [1, 3, 8, 100, 7], aggregate=aggregate)
    assert steps == [(5, expected, 0, True)]
    assert outcomes == {"applied": 4, "earlier": 1}


def test_a_wild_timestamp_never_reaches_an_aggregated_series():
    steps, _ = place([1.1, 2.1, 900_000, 3.1, 4.1], aggregate="sum")
    assert steps == [(1, 1, 0, True), (2, 2, 0, False), (3, 4, 0, False)]


def test_a_wild_timestamp_in_the_middle_of_an_aggregated_step_does_not_close_it_twice():
    steps, _ = place([1.1, 2.1, 900_000, 2.6, 3.1, 4.1], aggregate="sum")
    assert [step for step, *_ in steps] == [1, 2, 3]


def test_a_counter_becomes_a_rate_per_second_and_its_reset_a_gap():
    steps, outcomes = place([0, 1, 3, 4, 5], [100, 3700, 18100, 50, 1850], counter=True)
    assert steps == [(1, 1, 0, True), (3, 2, 1, False), (5, 0.5, 1, False)]
    assert outcomes == {"applied": 3, "counter_start": 2}


def test_the_second_pass_of_an_hour_that_the_clock_repeats_is_the_later_one():
    local = np.array(["2026-10-25T00", "2026-10-25T01", "2026-10-25T01", "2026-10-25T02"], "datetime64[us]")
    time, fold = clock.zone("Europe/London").to_utc(local.astype(np.int64))
    steps, _ = place(time / HOUR, fold=fold)
    assert clock.format_times(np.array([step * HOUR for step, *_ in steps])) == [
        "2026-10-24T23:00:00Z",
        "2026-10-25T00:00:00Z",
        "2026-10-25T01:00:00Z",
        "2026-10-25T02:00:00Z",
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    hours=st.lists(st.floats(-5, 40) | st.floats(-1e6, 1e6), min_size=1, max_size=30),
    cuts=st.lists(st.integers(0, 30), max_size=5).map(sorted),
    aggregate=st.sampled_from([None, "mean", "last"]),
    counter=st.booleans(),
)
def test_how_readings_are_cut_changes_nothing_and_gaps_stay_bounded(hours, cuts, aggregate, counter):
    whole = place(hours, aggregate=aggregate, counter=counter)
    assert place(hours, aggregate=aggregate, counter=counter, cuts=cuts) == whole
    assert all(0 <= gap <= grid.MAX_GAP for _, _, gap, _ in whole[0])
    assert sum(whole[1].values()) == len(hours)


def readings_at(seconds):
    time = START + np.rint(np.asarray(seconds) * 1e6).astype(np.int64)
    return Readings([Series("a", "value")], np.zeros(len(time), np.int64), time, np.zeros(len(time)))


@pytest.mark.parametrize(
    ("interval", "jitter", "expected"),
    [(1800, 200, 1800), (149.5, 1, 150), (0.1, 0.004, 0.1), (240, 0, 240), (7 * 86400, 0, 7 * 86400), (50, 1, 30)],
)
def test_the_inferred_step_is_round_and_loses_few_readings(interval, jitter, expected):
    seconds = np.arange(500) * interval + np.random.default_rng(0).uniform(-jitter, jitter, 500)
    assert infer_step(readings_at(seconds)) == timedelta(seconds=expected)


def test_no_step_is_inferred_from_a_single_time():
    with pytest.raises(InputError, match="two different times"):
        infer_step(readings_at([5, 5]))


@pytest.mark.parametrize(
    ("interval", "first", "jitter", "phase"),
    [(3600, 1800, 2, 1800), (3600, 1800, 0, 1800), (900, 450, 30, 450), (86400, 43200, 60, 43200), (3600, 420, 2, 0)],
)
def test_readings_between_two_steps_get_a_phase_and_keep_their_step(interval, first, jitter, phase):
    readings = readings_at(first + interval * np.arange(500) + np.random.default_rng(0).uniform(-jitter, jitter, 500))
    step = infer_step(readings)
    on = Grid(step=step, phase=infer_phase(readings, step))
    assert (step.total_seconds(), on.phase_us / 1e6) == (interval, phase)
    placed = History.of(readings, on).placed
    assert (placed.time == START + (phase + interval * np.arange(500)) * 1_000_000).all()
    assert on.step_at(placed.time[7]) == on.step_at(placed.time[6] + 1) == placed.step[7]


def test_sensors_on_the_hour_and_at_half_past_share_an_hourly_grid():
    time = START + np.arange(1000) * HOUR // 2 + np.random.default_rng(0).integers(-2_000_000, 2_000_000, 1000)
    readings = Readings([Series("a", "value"), Series("b", "value")], np.arange(1000) % 2, time, np.zeros(1000))
    step = infer_step(readings)
    assert step == timedelta(hours=1)
    assert len(History.of(readings, Grid(step=step, phase=infer_phase(readings, step))).placed) == 1000


def test_only_a_phase_that_is_set_is_written_or_changes_the_fingerprint():
    plain, late = Grid(step="1h", seasons=("1d", "7d")), Grid(step="1h", seasons=("1d", "7d"), phase="30min")
    assert (plain.fingerprint, "phase" in plain.model_dump()) == ("99d41eaf", False)
    assert late.fingerprint != plain.fingerprint
    assert Grid.model_validate(late.model_dump(mode="json")) == late


def test_monthly_readings_each_get_a_step():
    months = np.arange("2000-01", "2020-01", dtype="datetime64[M]").astype("datetime64[s]").astype(float)
    assert infer_step(readings_at(months - START / 1e6)) == timedelta(days=30)


def test_a_counter_has_no_rate_at_a_wild_timestamp():
    steps, _ = place([0, 1, 900_000, 3, 4], np.arange(5) * 3600, counter=True)
    assert [(step, rate) for step, rate, *_ in steps] == [(1, 1), (4, 1)]


def test_a_copy_in_the_repeated_hour_is_not_taken_for_the_second_pass():
    minutes = np.array([0, 1, *range(1, 60), *range(61)])
    local = np.datetime64("2026-10-25T01", "us").astype(np.int64) + minutes * 60_000_000
    time, fold = clock.zone("Europe/London").to_utc(local)
    rows, positions = np.zeros(len(time), np.int64), np.zeros(1, grid.POSITION)
    placed, _ = grid.place(Grid(step="1min"), positions, np.array([False]), rows, time, np.ones(len(time)), fold)
    assert np.diff(placed.step).tolist() == [1] * 120
