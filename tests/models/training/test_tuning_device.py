"""Tuning the pretrained network on either back end: `test_jax.py` runs this again where TensorFlow is absent."""

import numpy as np
import pytest

from statecast_models.device.backends import open_framework
from statecast_models.serving.shipped import pretrained
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.resume import ResumeFile
from tests.support.models import table
from tests.support.training import Counting, echoes


@pytest.fixture(scope="module")
def backend():
    return Counting()


def fitted(backend, values, out, progress=lambda *_: None, resume=False, **settings):
    from statecast_models.training.fit import fit
    from statecast_models.training.pretrained_objective import PretrainedObjective

    plan, random = make_plan(table(values), Recipe(horizon=2, **settings), None, None), np.random.default_rng(0)
    objective = PretrainedObjective(plan, plan.spec, backend, random)
    return fit(plan, objective, backend, random, progress, ResumeFile(plan, out, resume=resume), None)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights_which_are_all_new(backend, tmp_path):
    def interrupt(update, _):
        if update == 13:
            raise KeyboardInterrupt

    values = echoes(3000)
    values[500:570] = np.nan
    whole = fitted(backend, values, tmp_path / "whole", updates=20)
    with pytest.raises(KeyboardInterrupt):
        fitted(backend, values, tmp_path / "model", interrupt, updates=20)
    np.testing.assert_equal(vars(fitted(backend, values, tmp_path / "model", resume=True, updates=20)), vars(whole))
    assert whole.best_update == 20
    assert not any(np.array_equal(whole.weights[name], weight) for name, weight in pretrained().weights.items())


@pytest.mark.parametrize(
    ("values", "rate"),
    [
        pytest.param(echoes(3000), 1, id="harmful"),
        pytest.param(echoes(200), 0.001, id="too little to tell"),
        pytest.param(np.full(500, 7.0), 0.001, id="constant"),
    ],
)
def test_the_pretrained_weights_stay_where_no_gain_is_shown(backend, tmp_path, values, rate):
    result = fitted(backend, values, tmp_path / "model", updates=10, learning_rate=rate)
    assert result.best_update == 0
    np.testing.assert_equal(result.weights, pretrained().weights)


def test_a_gain_convinces_only_if_it_is_spread_over_the_validation_range():
    open_framework()
    from statecast_models.training.fit import Validation

    def convinces(gains):
        blocks = np.arange(len(gains)).repeat(10)
        return Validation(0.0, -gains[blocks]).convinces(Validation(0.0, np.zeros(len(blocks))), blocks)

    assert convinces(np.full(40, 1e-4))
    assert not convinces(np.r_[100.0, np.zeros(39)])
    by_chance = [convinces(gains) for gains in np.random.default_rng(0).normal(size=(400, 40))]
    assert 0 < np.mean(by_chance) < 0.05
