"""A series comes back after its clock has jumped, and never takes resent history for that."""

from types import SimpleNamespace

import numpy as np
import pytest

from statecast_models.core.fields import Wiring
from statecast_models.core.spec import Grid
from statecast_models.kinds.imported import gathering
from statecast_models.kinds.imported.layout import CURSOR, LANE
from statecast_models.series import cadence, grid
from statecast_models.series.states import first_layout, upgraded
from tests.support.clocks import MANNERS, TEN_YEARS, wild_spell
from tests.support.models import HOUR, START

WAYS = ("plain", "mean", "counter", "counter and sum", "fields", "fields and mean", "given step", "own step")


def placer(way):
    """Places one series' readings, given by step. With fields, each is three readings."""
    width, aggregate = 3 if "fields" in way else 1, next((one for one in ("mean", "sum") if one in way), None)
    on, counter = Grid(step="1h", aggregate=aggregate), np.full((1, width), "counter" in way)
    positions, cadences = np.zeros((1, width), grid.POSITION), np.zeros(1, cadence.CADENCE)
    columns = {
        "position": positions,
        "counter": counter,
        "cursor": np.zeros(1, CURSOR),
        "lanes": np.zeros((1, 3), LANE),
    }

    def place(steps, values):
        time, values = (START + np.asarray(steps) * HOUR).repeat(width), np.repeat(values, width).astype(float)
        row = np.zeros(len(time), np.int64)
        if width > 1:
            spec = SimpleNamespace(grid=on, wiring=Wiring(("a", "b", "c")))
            return gathering.place(spec, columns, row, np.arange(len(time)) % width, time, values, None)
        if "step" in way:
            step = HOUR if "given" in way else None
            return cadence.place(cadences, positions[0], counter[0], row, time, values, step=step)
        return grid.place(on, positions[0], counter[0], row, time, values)

    return place


def rising(random, count):
    return np.cumsum(random.random(count))


def lost(way, steps, good, values):
    """Good readings whose step was never placed from good readings. An aggregate's last step stays open."""
    placed, outcomes = placer(way)(steps, values)
    assert outcomes.sum() == len(steps) * (3 if "fields" in way else 1)
    from_good = good[placed.source // (3 if "fields" in way else 1)] | (placed.time < START + steps[~good][0] * HOUR)
    return len(np.setdiff1d(START + steps[good][1:-1] * HOUR, placed.time[from_good]))


@pytest.mark.parametrize("manner", MANNERS)
@pytest.mark.parametrize("way", WAYS)
def test_up_to_twenty_wild_timestamps_cost_at_most_eight_good_readings(way, manner):
    for seed in range(150):
        random = np.random.default_rng(seed)
        # A series that takes its step from wild readings is the subject of test_cadence.py.
        steps, good = wild_spell(random, manner, before=int(random.integers(5, 99)) if way == "own step" else None)
        assert lost(way, steps, good, rising(random, len(steps))) <= 8, seed


@pytest.mark.parametrize("way", WAYS)
def test_a_clock_that_is_wild_for_long_comes_back_too(way):
    for seed in range(40):
        random, manner = np.random.default_rng(seed), MANNERS[seed % 3]
        steps, good = wild_spell(random, manner, count=500, ahead=int(random.integers(600, TEN_YEARS)), before=50)
        steps[:25] -= 5000 * (seed % 2)  # an earlier real gap must not be in the way
        assert lost(way, steps, good, rising(random, len(steps))) <= 8, seed


@pytest.mark.parametrize("way", WAYS)
def test_a_series_whose_very_first_timestamps_are_wild_comes_back(way):
    for count in (1, 2, 5, 20):
        steps, good = np.r_[5000 : 5000 + count, count:100], np.arange(100) >= count
        assert lost(way, steps, good, np.arange(100)) <= 8, count


def test_one_timestamp_three_days_ahead_costs_four_readings_and_is_counted():
    steps = np.arange(200)
    steps[100] += 72
    placed, outcomes = placer("plain")(steps, np.arange(200))
    assert (len(placed), outcomes[grid.EARLIER], placed.returns) == (196, 4, 1)
    assert np.flatnonzero(placed.restart).tolist() == [0, 101]


@pytest.mark.parametrize("ahead", range(2, 7))
def test_a_short_jump_is_waited_out_so_that_no_origin_comes_twice(ahead):
    steps = np.arange(100)
    steps[50:53] += ahead
    placed, _ = placer("plain")(steps, np.arange(100))
    assert (np.diff(placed.step) > 0).all()
    assert not placed.restart[1:].any()


@pytest.mark.parametrize("way", WAYS)
def test_resent_history_is_skipped_whatever_gaps_it_has(way):
    for seed in range(150):
        random = np.random.default_rng(seed)
        moves = np.where(random.random(120) < random.choice([0, 0.02, 0.3]), random.integers(2, 5, 120), 1)
        gap, since = random.choice([1, 7, 10, 20, 50, 97, 5000]), random.choice([1, 2, 10, 20, 30, 60])
        moves[-since] += gap
        steps, values, place = np.cumsum(moves), rising(random, 120), placer(way)
        place(steps, values)
        for count in (*random.integers(1, 121, 3), min(gap, 120), 120):
            placed, _ = place(steps[-count:], values[-count:])
            assert (len(placed), placed.returns) == (0, 0), seed


def test_history_that_is_resent_with_other_values_is_skipped_too():
    steps, place = np.r_[:100, 150:170], placer("plain")
    place(steps, steps)
    for count in (120, 30, 20, 10):
        assert not len(place(steps[-count:], -steps[-count:])[0])


@pytest.mark.parametrize("way", WAYS)
def test_how_wild_readings_are_cut_changes_nothing(way):
    for seed in range(12):
        random = np.random.default_rng(seed)
        steps, _ = wild_spell(random, MANNERS[seed % 4])
        values, place = rising(random, len(steps)), placer(way)
        whole, outcomes = placer(way)(steps, values)
        parts = [place(steps[part], values[part]) for part in np.array_split(np.arange(len(steps)), 60)]
        for name in ("time", "value", "gap", "restart"):
            assert np.array_equal(np.concatenate([getattr(one, name) for one, _ in parts]), getattr(whole, name))
        assert sum(counts for _, counts in parts).tolist() == outcomes.tolist()
        assert sum(one.returns for one, _ in parts) == whole.returns


def test_a_state_of_the_first_version_skips_its_history_and_undoes_a_later_jump():
    layout, first = np.dtype([("position", grid.POSITION)]), START // HOUR
    old = np.zeros(1, first_layout(layout))
    old["position"] = 1, first + 99, first + 98, START + 99 * HOUR, 0.0, 0, 0, 0, 0.0
    positions, steps = upgraded(old, layout, HOUR)["position"].copy(), np.r_[:100, 130:140, 110:120]
    row = np.zeros(len(steps), np.int64)
    placed, _ = grid.place(Grid(step="1h"), positions, np.array([False]), row, START + steps * HOUR, steps * 1.0)
    assert (placed.step - first).tolist() == [*range(130, 140), *range(114, 120)]
