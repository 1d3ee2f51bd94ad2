"""What the pretrained network is shown. No network runs here."""

import numpy as np
import pytest

from statecast_models.kinds.pretrained import cues
from statecast_models.kinds.pretrained.statistics import COLUMNS, Observed, Statistics
from statecast_models.kinds.pretrained.weights import KNOTS, LEVELS, between_knots, between_levels
from tests.support.models import HOUR, START

DISTANCES = np.arange(1, 25)
MINUTE = HOUR // 60


def absorb(values, length=HOUR, distances=DISTANCES, cuts=(), timezone="UTC"):
    """The cues at each reading, what they expect in the series' own unit, and the last state."""
    state, step = np.zeros(1, np.dtype(COLUMNS)), np.flatnonzero(np.isfinite(values))
    columns, parts = {name: state[name].copy() for name in state.dtype.names}, []
    for some in np.split(step, cuts):
        at = some + START // length
        observed = Observed(0 * at, at, 0 * at + length, at * length, values[some])
        parts.append(vars(Statistics(timezone).absorb(columns, observed, distances)).values())
    made = cues.Cues(*map(np.concatenate, zip(*parts, strict=True)))
    return made, values[step, None, None] + made.ahead * made.unit[:, None, None], columns


def rough_series(n=900):
    random = np.random.default_rng(0)
    values = np.sin(np.arange(n) / 5) + random.normal(0, 0.3, n).cumsum() / 4 + random.normal(0, 0.2, n)
    values[300:310] = values[500:650] = np.nan
    return values


def test_cues_do_not_depend_on_how_the_readings_are_cut():
    whole, cut = (absorb(rough_series(), cuts=cuts)[0] for cuts in ((), (1, 2, 40, 513)))
    assert all(np.array_equal(*pair) for pair in zip(vars(whole).values(), vars(cut).values(), strict=True))


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e15, 0), (0.01, 1e6)])
def test_cues_do_not_depend_on_unit_or_offset(factor, offset):
    plain, moved = absorb(rough_series())[0], absorb(rough_series() * factor + offset)[0]
    np.testing.assert_allclose(moved.inputs, plain.inputs, atol=5e-3)
    np.testing.assert_allclose(moved.ahead, plain.ahead, atol=2e-2)
    np.testing.assert_allclose(moved.unit, plain.unit * factor, rtol=1e-5)


def test_cues_stay_finite_and_bounded_for_any_readings():
    random = np.random.default_rng(0)
    wild = random.choice([0, 1e-320, 1e-40, 1e-30, 1, 1e30, -1e30], 400).repeat(random.geometric(0.1, 400))
    made = absorb(wild, distances=np.array([1, 24, 500, 1024]))[0]
    assert np.abs(made.inputs).max() <= cues.MAX_RATIO
    assert np.abs(made.ahead).max() <= 3 * cues.MAX_TERM


def test_a_wild_spell_is_forgotten():
    values = np.random.default_rng(0).normal(size=3000)
    usual = absorb(values, distances=DISTANCES[:0])[0].unit[-1]
    values[500:503] = 1e9
    assert absorb(values, distances=DISTANCES[:0])[0].unit[-1] < 3 * usual


@pytest.mark.parametrize("period", [5, 37, 130])
def test_a_cycle_of_its_own_is_found_and_continued_past_the_ring(period):
    values = np.resize(np.random.default_rng(0).normal(size=period), 2000)
    distances = np.array([1, 24, 200, 1024])
    _, expected, state = absorb(values[:900], MINUTE, distances)
    assert state["recall"]["period"] == period
    for guess in (cues.PERIOD_AGO, cues.PERIODS):
        np.testing.assert_allclose(expected[-1, :, guess], values[899 + distances], atol=0.01)
    for guess in (cues.SIMILAR_LONG, cues.SIMILAR_SHORT):
        np.testing.assert_allclose(expected[-1, :3, guess], values[899 + distances[:3]], atol=0.01)


def test_a_day_ago_is_the_same_time_of_day_after_a_long_gap():
    values = np.resize(np.random.default_rng(0).normal(size=24), 1200)
    seen = values[:1100].copy()
    seen[700:1095] = np.nan
    np.testing.assert_allclose(absorb(seen)[1][-1, :, cues.DAY_AGO], values[1100:1124], atol=0.01)


@pytest.mark.parametrize("length", [HOUR, 5 * MINUTE])
def test_weekends_have_a_profile_of_their_own(length):
    hours = np.arange(0, 28 * 24, length / HOUR)  # from a Sunday
    works = np.isin(hours // 24 % 7, range(1, 6))
    values = works * np.sin(np.pi * hours / 24) ** 2
    noon = np.array([round(12 * HOUR / length)])
    expected = absorb(values, length, noon)[1][:, 0]
    friday, saturday = (round(day * 24 * HOUR / length) for day in (26, 27))
    assert expected[friday, cues.DAY_TYPE] - expected[saturday, cues.DAY_TYPE] > 0.4
    assert abs(expected[friday, cues.DAY] - expected[saturday, cues.DAY]) < 0.2


def test_profiles_keep_local_time_when_the_clock_changes():
    hours = np.arange(30 * 24)  # London's clocks go forward on 29 March, at 01:00
    values = ((hours + (hours >= 28 * 24 + 1)) % 24 == 9) * 1.0
    origin = 28 * 24 - 2
    assert absorb(values, timezone="Europe/London")[1][origin, :, cues.DAY].argmax() == values[origin + 1 :].argmax()


def test_knots_and_levels_are_met_exactly_and_quantiles_stay_in_order():
    np.testing.assert_allclose(between_knots(np.array(KNOTS)), np.eye(len(KNOTS)), atol=1e-6)
    widths = np.array([3.0, 2, 1, 1, 4, 9])
    np.testing.assert_allclose(widths @ between_levels(LEVELS), [-6, -3, -1, 0, 1, 5, 14], atol=1e-5)
    assert (np.diff(widths @ between_levels((1e-4, 0.01, 0.25, 0.5, 0.95, 0.9999))) > 0).all()
