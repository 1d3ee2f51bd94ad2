from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from statecast_models.core.errors import InputError
from statecast_models.device.backends import open_backend
from statecast_models.evaluation.backtest import backtest
from statecast_models.kinds import kind_of
from statecast_models.kinds.trained.statistics import Statistics, signed_inputs
from statecast_models.series.grid import Steps
from statecast_models.series.states import StateTable
from statecast_models.training.episodes import WINDOW, Episodes
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe, load_recipe
from statecast_models.training.run import train
from statecast_models.training.trained_batches import TrainedBatcher
from tests.support.models import HOUR, START, daily_waves, forecast_all, table

SCRATCH = Recipe(start="scratch")


def test_training_learns_a_daily_rhythm_and_calibrates_its_band(trained, waves):
    figures = backtest(trained.model, open_backend(), table(waves), START + 1000 * HOUR, None).scores.figures()
    # Noise alone puts the best possible error at 0.71 of seasonal naive's.
    assert figures["model"]["mae"] < 0.8 * figures["seasonal_naive"]["mae"]
    assert figures["model"]["coverage"] == pytest.approx(0.8, abs=0.04)


def test_a_constant_series_that_starts_to_move_recovers(trained):
    moving = daily_waves(900, 1, seed=5)
    late = np.where(np.arange(900)[:, None] < 500, moving.mean(), moving)
    errors = [
        backtest(trained.model, open_backend(), table(values), START + 750 * HOUR, None).scores.figures()["model"]
        for values in (moving, late)
    ]
    assert errors[1]["mae"] < 1.8 * errors[0]["mae"]
    assert errors[1]["coverage"] > 0.7


@pytest.mark.slow
def test_a_million_steps_of_carried_state_neither_drift_nor_blow_up(trained):
    """The same weeks, over and over, must keep giving the same forecasts."""
    cycle = daily_waves(168 * 25, 1, seed=3)
    values = np.tile(cycle, (240, 1))
    made = forecast_all(trained.model, table(values))[2].reshape(240, len(cycle), 3, -1)
    assert np.abs(made[-1, :, 1] - made[20, :, 1]).max() < 1e-3 * cycle.std()
    widths = (made[:, :, 2] - made[:, :, 0]).mean(axis=(1, 2))
    assert widths[-20:].mean() == pytest.approx(widths[20:40].mean(), rel=0.02)


@pytest.mark.slow
def test_a_ramp_shows_no_off_by_one_and_the_same_seed_gives_the_same_model():
    readings = table(np.arange(1500.0))
    plan = make_plan(readings, Recipe(horizon=4, units=8, updates=200, seasons=(), quantiles=()), None, None)
    model = train(plan, open_backend()).model
    _, origin, made, _ = forecast_all(model, readings)
    assert made.shape[1:] == (1, 4)
    expected = (origin[-200:, None] - START) // HOUR + np.arange(1, 5)
    assert np.abs(made[-200:, 0] - expected).max() < 0.4
    assert train(plan, open_backend()).model.fingerprint == model.fingerprint


def episodes(values, train_until):
    plan = make_plan(table(values), Recipe(start="scratch", horizon=5), START + train_until * HOUR, None)
    return plan, Episodes(TrainedBatcher(plan.spec), plan.history, plan.training, 12, np.random.default_rng(0))


def test_training_batches_hold_nothing_from_the_validation_range():
    values = daily_waves(600, 3)
    changed = values.copy()
    changed[400:] = 1e6
    for ours, theirs in zip(episodes(values, 400)[1].training(), episodes(changed, 400)[1].training(), strict=True):
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(one, other)


def absorbed(spec, values):
    step = np.arange(len(values)) + START // HOUR
    return Statistics(spec).absorb(
        StateTable(kind_of(spec).layouts, 1).columns, Steps(step * 0, step, values, step < 0)
    )


def test_training_sees_the_inputs_that_serving_computes():
    values = daily_waves(600, 1)[:, 0]
    values[370:380] = np.nan
    plan, drawn = episodes(values, 400)
    served = absorbed(plan.spec, values)
    first = 399 - WINDOW  # the first validation episode warms up for a window before the range
    for window, batch in enumerate(drawn.validation()):
        at = slice(first + window * WINDOW, first + (window + 1) * WINDOW)
        np.testing.assert_array_equal(batch.inputs[0], served.inputs[at])
        np.testing.assert_array_equal(batch.shapes[0], served.shapes[at])
        assert batch.known[0].all() if window else not batch.known[0].any()
        if window:
            usual = served.scale[at] / batch.scale[0]
            np.testing.assert_allclose(batch.targets[0, :, 0] * usual + served.level[at], values[1:][at], rtol=1e-5)


def test_mirroring_the_inputs_equals_mirroring_the_series():
    values = daily_waves(600, 1)[:, 0] ** 3
    spec = episodes(values, 400)[0].spec
    upright, mirrored = absorbed(spec, values), absorbed(spec, -values)
    upright.inputs[:, signed_inputs(spec)] *= -1
    np.testing.assert_allclose(mirrored.inputs, upright.inputs, atol=1e-6)
    np.testing.assert_allclose(mirrored.shapes, -upright.shapes, atol=1e-6)


@pytest.mark.parametrize(("hours", "learned"), [(40, 0), (100, 1), (500, 2)])
def test_a_season_is_learned_only_from_two_of_it(hours, learned):
    assert make_plan(table(daily_waves(hours, 2)), SCRATCH, None, None).spec.learned_seasons == learned


def test_a_season_is_learned_only_if_some_series_follows_it():
    walks = np.random.default_rng(0).normal(size=(5000, 2)).cumsum(axis=0)
    assert make_plan(table(walks), SCRATCH, None, None).spec.learned_seasons == 0
    mixed = np.hstack([walks, daily_waves(5000, 1, noise=1)])
    assert make_plan(table(mixed), SCRATCH, None, None).spec.learned_seasons == 2


@pytest.mark.parametrize(
    ("hours", "recipe", "ends", "message"),
    [
        (10, {}, (None, None), "too little to train on"),
        (99, {}, (START, None), "no reading is before 2026-03-01T00:00:00Z"),
        (99, {}, (START + 9 * HOUR, START + HOUR), "validation cannot end before"),
        (99, {"bounds": {"level": [0, None]}}, (None, None), "names the field 'level'"),
        (99, {"seasons": ["1h"]}, (None, None), "must span two steps"),
        (99, {"step": "1s"}, (None, None), "far shorter"),
    ],
)
def test_an_impossible_plan_is_refused_by_its_cause(hours, recipe, ends, message):
    with pytest.raises(InputError, match=message):
        make_plan(table(daily_waves(hours, 1)), Recipe(**recipe), *ends)


def test_the_example_recipe_is_valid_with_its_optional_lines_too(tmp_path):
    example = Path(__file__).parents[3] / "models" / "recipe.yaml"
    assert load_recipe(example, {"horizon": 7, "seed": None}).horizon == 7
    lines = example.read_text().splitlines()[2:]
    (tmp_path / "all.yaml").write_text("\n".join(line.removeprefix("# ") if ":" in line else line for line in lines))
    assert load_recipe(tmp_path / "all.yaml", {}).model_fields_set == set(Recipe.model_fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit: 3", "unit: unknown key"),
        ("quantiles: [10, 90]", "between 0 and 1"),
        ("step: 60", "a number and a unit"),
        ("timezone: Mars/Base", "not a time zone"),
        ("bounds: {a: [1, 0]}", "lowest, highest"),
        ("horizon: [", "not valid YAML"),
        ("- 1", "key: value"),
        ("seed: 1\nseed: 2", "line 2: .*'seed' is given twice"),
        ("seed: 2026-02-30", "cannot be"),
        ("step: 1M", "a number and a unit"),
    ],
)
def test_a_bad_recipe_names_the_key_and_the_mend(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "recipe.yaml", {})


@pytest.mark.parametrize("start", ["pretrained", "scratch"])
@pytest.mark.parametrize("offset_hours", [-10, 0, 4])
def test_a_range_of_dates_ends_before_its_last_date_in_any_zone(offset_hours, start):
    readings = table(np.arange(60.0), step=24 * HOUR, start=START + offset_hours * HOUR)
    assert make_plan(readings, Recipe(start=start), int(readings.time[40]), None).training.sum() == 40


@pytest.mark.parametrize("aggregate", [None, "mean"])
@pytest.mark.parametrize(("early", "late"), [(1, 1), (0, 20), (3, 0), (5, 7)])
def test_strays_at_either_end_of_a_series_are_left_out(early, late, aggregate):
    hours = np.r_[np.arange(early) * 900 - START // HOUR, :300, 87_660 + np.arange(late) * 3]
    readings = replace(table(np.arange(len(hours))), time=START + hours * HOUR)
    plan = make_plan(readings, Recipe(aggregate=aggregate), None, None)
    assert (plan.strays, plan.readings.time.tolist()) == (early + late, (START + np.arange(300) * HOUR).tolist())


def test_a_plan_names_each_series_that_the_step_does_not_suit():
    values = np.full((3000, 3), np.nan)
    values[:, 0], values[::30, 1], values[::2, 2] = 1, 2, 3
    plan = make_plan(table(values, step=10_000_000, names=["pump", "tank", "fan"]), SCRATCH, None, None)
    (warning,) = plan.warnings()
    assert "10s is too short for 2 series" in warning
    assert "('tank', 'value') every 5min, ('fan', 'value') every 20s." in warning


def test_a_plan_finds_the_phase_of_readings_at_half_past():
    readings = table(np.arange(100.0), start=START + HOUR // 2)
    readings.time[:] += np.random.default_rng(0).integers(-2_000_000, 2_000_000, 100)
    plan = make_plan(readings, SCRATCH, None, None)
    assert (str(plan.spec.grid).split(", ")[:2], plan.warnings()) == (["step 1h", "phase 30min"], [])


def test_a_plan_warns_of_a_wild_last_time_a_slow_series_and_shared_steps():
    values = np.full((5000, 2), np.nan)
    values[:900, 0], values[-1, 0], values[:900:100, 1] = 1, 1, 2
    plan = make_plan(table(values, names=["quick", "slow"]), SCRATCH, None, None)
    assert plan.readings.time[-1] == START + 899 * HOUR
    slow, stray = plan.warnings()
    assert "('slow', 'value')" in slow
    assert "Left out 1 readings" in stray
    assert "aggregate" in make_plan(table(values), Recipe(step="2h"), None, None).warnings()[0]
