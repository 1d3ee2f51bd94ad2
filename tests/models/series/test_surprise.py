"""The anomaly score and the sums behind live accuracy, for both kinds of model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from statecast_models.core.forecasts import TALLY
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.kinds import kind_of
from statecast_models.series.anomaly import MAX_SCORE, THRESHOLD
from statecast_models.series.states import States
from statecast_models.serving.forecaster import Forecaster
from tests.models.importers import networks
from tests.models.importers.networks import FIELDS, WINDOW
from tests.models.importers.serving import model_of, planned
from tests.support.models import HOUR, START, daily_waves
from tests.support.stale import stale


def forecaster_of(model):
    return Forecaster(replace(model, probe=None), open_backend("cpu"), 4, (Shape(1, 64),))


@pytest.fixture(scope="module")
def own(trained):
    return forecaster_of(trained.model)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Three fields in, and two targets out, of which the second is no input."""
    source = networks.saved(networks.windowed(), tmp_path_factory.mktemp("network") / "network.keras")
    scaler = {"min": 15, "max": 55}
    return forecaster_of(model_of(planned(source, scaler, scaler, fields=FIELDS, targets=("rpm", "wear"))))


def run(forecaster, values, polls=1, every=1):
    """For one sensor's `values [time, width]`: scores `[time, targets]`, medians `[time, targets, horizon]`, sums.

    Between polls, the state goes out of the table and comes back.
    """
    spec, series = forecaster.model.spec, [Series("s", "value")]
    values = np.reshape(values, (len(values), -1))
    step, lane = np.nonzero(~np.isnan(values))
    scores = np.full((len(values), spec.wiring.target_count), np.nan)
    medians, tally, states = np.full((*scores.shape, spec.horizon), np.nan), 0, States.blank(kind_of(spec).layouts, 1)
    for part in np.array_split(np.arange(len(step)), polls):
        row = forecaster.restore(series, states)
        given = row.repeat(len(part)), START + step[part] * HOUR, values[step[part], lane[part]]
        for made in forecaster.advance(forecaster.place(*given, lane=lane[part])[0], every):
            at = (made.origin - START) // HOUR, made.target
            scores[at], medians[at], tally = made.anomaly, made.values[:, spec.median], tally + made.tally
        states = forecaster.export(row)
        forecaster.release(row)
    return scores, medians, dict(zip(TALLY, tally, strict=True))


def skill(tally):
    return 1 - tally["scaled_error"] / tally["last_value_error"]


def as_documented(errors, values):
    """For readings that are not wild. `errors` is NaN where nothing was forecast."""
    scored = pd.Series(values).where(~np.isnan(errors))
    mean = scored.expanding().mean().shift().fillna(values[scored.first_valid_index() - 1])
    parts = pd.DataFrame({"error": errors, "distance": (scored - mean).abs()})
    return (parts / ((parts**4).expanding(8).mean().shift() / 3) ** 0.25).max(axis=1).to_numpy()


def test_the_score_is_as_documented_also_after_a_gap(own, waves):
    values = waves[:300, 0].copy()
    values[100:103] = values[200:212] = np.nan
    scores, medians, tally = run(own, values)
    errors = np.abs(values - np.roll(medians[:, 0, 0], 1))
    errors[:25], errors[103] = np.nan, abs(values[103] - medians[99, 0, 3]) / 2
    np.testing.assert_allclose(scores[:, 0], as_documented(errors, values), atol=1e-5)
    assert np.flatnonzero(np.isnan(scores[:, 0]) & ~np.isnan(values)).tolist() == [*range(33), 212]
    assert (tally["scored"], tally["band_readings"]) == (np.isfinite(errors).sum(), np.isfinite(errors).sum() - 1)
    assert tally["error"] == pytest.approx(np.nansum(errors) + errors[103])


def test_a_series_that_skips_every_other_step_is_scored_all_the_same(own, waves):
    values = waves[:600, 0].copy()
    values[1::2] = np.nan
    tally = run(own, values)[2]
    assert tally["scored"] == 300 - 25
    assert skill(tally) > 0


def test_an_imported_target_is_scored_on_its_own_readings_alone(imported, waves):
    values = waves[:80, :3].copy()
    values[50, 1] = values[60, 0] = np.nan
    scores, medians, tally = run(imported, values)
    errors = np.abs(values[:, 1] - np.roll(medians[:, 0, 0], 1))
    errors[:WINDOW] = np.nan
    np.testing.assert_allclose(scores[:, 0], as_documented(errors, values[:, 1]), atol=1e-5)
    assert np.isnan(scores[:, 1]).all()
    assert (tally["scored"], tally["band_readings"], tally["band_hits"]) == (80 - WINDOW - 1, 0, 0)
    assert tally["error"] == pytest.approx(np.nansum(errors))


@pytest.mark.parametrize("kind", ["own", "imported"])
def test_neither_polls_nor_restores_nor_every_change_a_score_or_a_sum(request, waves, kind):
    forecaster = request.getfixturevalue(kind)
    values = waves[:400, : forecaster.model.spec.wiring.width].copy()
    values[np.random.default_rng(0).random(values.shape) < 0.1] = values[150:260] = np.nan
    (scores, _, tally), (sparse, _, same) = run(forecaster, values), run(forecaster, values, polls=37, every=5)
    published = ~np.isnan(sparse)
    assert 30 < published.sum() < 70
    np.testing.assert_allclose(sparse[published], scores[published], atol=1e-4)
    assert same == pytest.approx(tally, rel=1e-4, abs=1e-4)


def test_a_spike_stands_out_and_a_wild_one_does_not_hide_the_next(own, waves):
    values = waves[:, 0].copy()
    values[400], values[1400] = 1e4, values[1400] + 6 * values.std()
    scores, _, tally = run(own, values)
    assert (np.nanmax(scores[:400]) < THRESHOLD, scores[400, 0], scores[1400, 0] > THRESHOLD) == (True, MAX_SCORE, True)
    assert tally["anomalies"] == (scores >= THRESHOLD).sum()


def test_neither_unit_nor_offset_matters(own, waves):
    (scores, _, tally), (others, _, other) = run(own, waves[:200, 0]), run(own, 8.6e8 + 1e3 * waves[:200, 0])
    np.testing.assert_allclose(others, scores, atol=1e-3)
    assert other == pytest.approx(tally | {"error": 1e3 * tally["error"]}, rel=1e-3)


def test_a_constant_series_is_no_surprise_until_it_moves(own):
    scores, _, tally = run(own, [7.0] * 60 + [7.1])
    assert (scores[33:, 0].tolist(), tally["scaled_error"]) == ([0] * 27 + [MAX_SCORE], 10)


@pytest.mark.parametrize("kind", ["own", "imported"])
def test_no_reading_makes_a_score_or_a_sum_undefined(request, kind):
    forecaster = request.getfixturevalue(kind)
    choices = [0, 0, 0, 1e-320, 1e-30, 1, 1e30, -1e30]
    values = np.random.default_rng(0).choice(choices, (60, forecaster.model.spec.wiring.width)).repeat(3, axis=0)
    scores, _, tally = run(forecaster, values)
    assert ((scores[33:, 0] >= 0) & (scores[33:, 0] <= MAX_SCORE)).all()
    assert all(0 <= total < np.inf for total in tally.values())


def test_a_stale_model_loses_its_skill_and_falls_back_on_the_last_value(own):
    values = daily_waves(600, 1, seed=5)
    good, bad = run(own, values)[2], run(forecaster_of(stale(own.model)), values)[2]
    assert skill(good) > 0.1 > -0.1 > skill(bad)
    assert good["fallback"] / good["scored"] < 0.1 < 0.5 < bad["fallback"] / bad["scored"]
    assert 0.7 < good["band_hits"] / good["band_readings"] < 0.9
