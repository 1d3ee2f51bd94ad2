"""Which network a run starts from, and what the pretrained one is shown. Nothing here runs a network."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from statecast_models.core.errors import InputError
from statecast_models.core.spec import Spec
from statecast_models.device.batching import PAD
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.kinds.pretrained.statistics import Observed
from statecast_models.kinds.pretrained.weights import KNOTS
from statecast_models.series.states import StateTable
from statecast_models.serving.shipped import pretrained
from statecast_models.training.episodes import WINDOW, Episodes
from statecast_models.training.init_from import InitFrom
from statecast_models.training.plan import make_plan
from statecast_models.training.pretrained_batches import PretrainedBatcher
from statecast_models.training.recipe import load_recipe
from tests.support.models import HOUR, START, daily_waves, table

WAVES = table(daily_waves(200, 1))


def planned(recipe, readings=WAVES, init=None, until=None):
    return make_plan(readings, load_recipe(recipe, {}, init.settings if init else None), until, None, init=init)


def test_with_no_settings_every_variable_starts_as_it_is_shipped():
    plan, shipped = planned({}), pretrained(step="1h")
    assert plan.spec == shipped.spec
    np.testing.assert_equal(plan.start.kept, shipped.weights)
    assert plan.notes()[-1].startswith("Starting from the pretrained network")


def test_a_horizon_may_be_a_duration():
    assert planned({"horizon": "330min"}).spec == planned({"horizon": 6}).spec
    assert planned({"horizon": "6h", "units": 4}).spec.horizon == 6
    values = daily_waves(800, 2)
    values[np.arange(800) % 4 > 0, 1] = np.nan
    mixed = table(values, HOUR // 4)
    spec = planned({"horizon": "2h"}, mixed).spec
    assert (spec.grid.step, spec.reach, spec.horizon, spec.horizon_at(HOUR)) == (None, timedelta(hours=2), 8, 2)
    assert planned({}, mixed, InitFrom(pretrained(horizon="2h"))).spec == spec


def test_the_keys_that_need_no_training_reach_the_model():
    keys = {"step": "2h", "timezone": "Asia/Tokyo", "aggregate": "max", "seasons": ["8h", "1d", "7d"], "horizon": 5}
    keys |= {"counters": ["value"], "bounds": {"value": [0, None]}, "quantiles": [0.25]}
    plan = planned(keys, table(np.arange(200.0)))
    assert plan.spec == pretrained(**keys).spec
    assert "Not learning a season of 7d or more: the pretrained network follows two seasons." in plan.notes()


@pytest.mark.parametrize(
    "recipe",
    [
        {"start": "scratch"},
        {"layers": 1},
        {"units": 64},
        {"peepholes": False},
        {"activation": "tanh"},
        {"recurrent_activation": "sigmoid"},
    ],
)
def test_setting_the_shape_even_to_its_default_starts_from_scratch(recipe):
    plan = planned(recipe)
    assert plan.spec == Spec(grid=plan.spec.grid, learned_seasons=1)
    assert (plan.start.kept, plan.updates, plan.recipe.learning_rate, plan.recipe.dropout) == ({}, 300, 0.003, 0.1)


def test_tuning_is_gentler_unless_the_recipe_says_otherwise_or_variables_start_afresh():
    assert planned({}).recipe.learning_rate < 0.003
    plan = planned({"learning_rate": 0.003, "updates": 7})
    assert (plan.recipe.learning_rate, plan.updates) == (0.003, 7)
    assert planned({}, init=InitFrom(pretrained(), ["gates/*"])).recipe.learning_rate == 0.003


@pytest.mark.parametrize(
    ("step", "served"), [(50_000, False), (100_000, True), (168 * HOUR, True), (336 * HOUR, False)]
)
def test_a_step_that_the_pretrained_network_does_not_serve_starts_from_scratch(step, served):
    readings = table(np.arange(50.0), step=step)
    plan = planned({}, readings)
    assert (isinstance(plan.spec, PretrainedSpec), plan.spec.grid.step_us) == (served, step)
    assert ("because the pretrained network serves steps from 100ms to 7d" in plan.notes()[-1]) != served
    if not served:
        with pytest.raises(InputError, match="serves steps from 100ms to 7d"):
            planned({"start": "pretrained"}, readings)


def test_local_dates_stay_dates_unless_the_pretrained_network_is_asked_for():
    readings, zone = table(np.arange(50.0), step=24 * HOUR, start=START - HOUR), {"timezone": "Europe/Paris"}
    plan = planned(zone, readings)
    assert plan.spec.grid.counts_dates
    assert "because these steps are dates in Europe/Paris" in plan.notes()[-1]
    assert isinstance(planned(zone | {"start": "pretrained"}, readings).spec, PretrainedSpec)


def test_mixed_steps_stay_each_series_own_unless_one_is_given():
    values = np.full((3000, 2), np.nan)
    values[:, 0], values[::30, 1] = 1, 2
    readings = table(values, step=10_000_000)
    plan = planned({}, readings)
    placed = plan.history.placed
    assert (plan.spec.grid.step, plan.warnings(), placed.gap.any()) == (None, [], False)
    assert placed.length[plan.history.starts[:-1]].tolist() == [10_000_000, 300_000_000]
    assert plan.history.count(plan.training).tolist() == [2550, 85]
    assert planned({"step": "10s"}, readings).spec.grid.step == timedelta(seconds=10)


@pytest.mark.parametrize(
    ("recipe", "init", "cause"),
    [
        ({"start": "pretrained", "units": 8}, False, "has its own units: leave that out"),
        ({"start": "random"}, False, "'pretrained' or 'scratch'"),
        ({"start": "scratch"}, True, "was not made with `start: scratch`"),
        ({"units": 8}, True, "lstm_0/kernel is .* in the new network|is not in the new network"),
    ],
)
def test_a_start_that_contradicts_itself_is_refused(recipe, init, cause):
    with pytest.raises(InputError, match=cause):
        planned(recipe, init=InitFrom(pretrained()) if init else None)


def episodes(values, horizon=5, updates=12):
    plan, random = planned({"horizon": horizon}, table(values), until=START + 400 * HOUR), np.random.default_rng(0)
    return plan, Episodes(PretrainedBatcher(plan.spec, random), plan.history, plan.training, updates, random)


def test_training_batches_hold_nothing_from_the_validation_range():
    values = daily_waves(600, 3)
    changed = values.copy()
    changed[400:] = 1e6
    for ours, theirs in zip(episodes(values)[1].training(), episodes(changed)[1].training(), strict=True):
        np.testing.assert_equal(ours, theirs)


def test_training_sees_the_cues_that_serving_computes_and_stands_still_in_a_gap():
    values = daily_waves(600, 1)[:, 0]
    values[420:430] = np.nan
    plan, drawn = episodes(values)
    kind, placed = replace(plan.start.model, spec=plan.spec).kind, plan.history.placed
    steps = Observed(placed.row, placed.step, placed.length, placed.time, placed.value)
    served = kind.statistics.absorb(StateTable(kind.layouts, 1).columns, steps, np.arange(1, 6))
    for batch, hours in zip(drawn.validation(), drawn.validation_positions[:, 0], strict=True):
        observed = ~np.isnan(values[hours])
        at = np.searchsorted(placed.position, hours[observed])
        np.testing.assert_array_equal(batch.moves[0] != PAD, observed)
        np.testing.assert_array_equal(batch.inputs[0, observed], served.inputs[at])
        np.testing.assert_array_equal(batch.ahead[0, observed], served.ahead[at])
        changes = values[hours[:, None] + np.arange(1, 6)] - values[hours, None]
        known = ~np.isnan(changes) & (hours[:, None] >= 399)
        np.testing.assert_array_equal(batch.known[0], known)
        in_units = batch.targets[0, observed] / batch.scale[0, observed, None] * served.unit[at, None]
        np.testing.assert_allclose(in_units, np.where(known, changes, 0)[observed], rtol=1e-5)


def test_a_few_distances_at_a_time_cover_the_horizon_and_each_has_its_own_target():
    seen = []
    for batch in episodes(np.arange(600.0), horizon=20, updates=80)[1].training():
        distances = np.rint(np.exp(batch.knot_shares @ np.log(KNOTS[: batch.knot_shares.shape[1]])))
        whole = batch.targets[batch.known.all(axis=-1)]
        np.testing.assert_allclose(whole / whole[:, :1], np.tile(distances / distances[0], (len(whole), 1)), rtol=1e-5)
        assert batch.targets.shape[1:] == (WINDOW, 6)
        seen += distances.tolist()
    assert set(seen) == set(range(1, 21))
