"""What an imported network is given when readings are missing, late or wild, against pandas and Keras."""

import keras
import numpy as np
import pandas as pd
import pytest

from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.evaluation.tracing import trace
from statecast_models.kinds import kind_of
from statecast_models.series import grid
from statecast_models.series.states import States
from statecast_models.serving.forecaster import Forecaster
from tests.models.importers import networks
from tests.models.importers.networks import FIELDS, WINDOW
from tests.models.importers.references import waves, windows
from tests.models.importers.serving import ONE_SHAPE, TOLERANCE, model_of, planned, readings_of
from tests.support.models import HOUR, START


def forecaster_of(network, folder, **settings):
    model = model_of(planned(networks.saved(network, folder / "m.keras"), **settings))
    return Forecaster(model, open_backend("cpu"), 4, ONE_SHAPE)


@pytest.fixture(scope="module")
def windowed(tmp_path_factory):
    return forecaster_of(networks.windowed(), tmp_path_factory.mktemp("w"), fields=FIELDS, targets=("load", "temp"))


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    return forecaster_of(networks.stateful(), tmp_path_factory.mktemp("s"))


def stream(forecaster, steps, lanes, values, cuts=(), every=1):
    """One sensor's readings. At each cut, its state is exported and restored into another row.

    Gives the forecasts' steps, outputs as the network lays them out, and warmth; and the outcomes by name.
    """
    spec, made, outcomes = forecaster.model.spec, [], 0
    states, targets = States.blank(kind_of(spec).layouts, 1), spec.wiring.target_count
    for part in np.split(np.arange(len(steps)), cuts):
        row = forecaster.restore([Series("s", "value")], states)
        placed, counts = forecaster.place(
            row.repeat(len(part)), START + steps[part] * HOUR, values[part], lane=lanes[part]
        )
        made += forecaster.advance(placed, every)
        states, outcomes = forecaster.export(row), outcomes + counts
        forecaster.release(row)
    origin, values, warm = (
        np.concatenate([getattr(one, name) for one in made]) for name in ("origin", "values", "warm")
    )
    outputs = values.reshape(-1, targets, spec.horizon).transpose(0, 2, 1).reshape(-1, targets * spec.horizon)
    named = {name: count for name, count in zip(grid.OUTCOMES, outcomes.tolist(), strict=True) if count}
    return (origin[::targets] - START) // HOUR, outputs, warm[::targets], named


def of_table(values):
    steps, lanes = np.nonzero(~np.isnan(values))
    return steps, lanes, values[steps, lanes]


def padded(values):
    """Held over gaps, after a window's worth of the first step."""
    return np.pad(pd.DataFrame(values).ffill().to_numpy(), [(WINDOW - 1, 0), (0, 0)], "edge")


def test_gaps_and_missing_fields_hold_the_last_value_and_a_window_is_cold_until_it_is_full(windowed):
    values = waves(3)
    values[20:25] = values[30, 1] = values[40:60, 2] = values[70, :2] = np.nan
    steps, outputs, warm, outcomes = stream(windowed, *of_table(values))
    assert steps.tolist() == [*range(20), *range(25, 120)]
    np.testing.assert_allclose(outputs, networks.on_windows(networks.windowed(), padded(values))[steps], **TOLERANCE)
    assert warm.tolist() == (steps >= WINDOW - 1).tolist()
    assert outcomes.keys() == {"applied"}


def test_a_stateful_network_walks_through_a_short_gap_and_restarts_after_a_long_one(stateful):
    values = waves(1, 340)
    values[30:126] = values[150:247] = np.nan  # 96 steps, then 97
    steps, outputs, warm, _ = stream(stateful, *of_table(values))
    held = pd.DataFrame(values).ffill().to_numpy()
    expected = np.vstack([networks.carried(networks.stateful(), part) for part in np.split(held, [247])])
    np.testing.assert_allclose(outputs, expected[steps], **TOLERANCE)
    assert steps[~warm].tolist() == [*range(24), *range(247, 271)]


def test_a_field_that_stays_away_stops_the_forecasts_until_it_returns(windowed):
    values = waves(3, 200)
    values[:5, 0] = values[20:150, 1] = np.nan
    steps, outputs, warm, outcomes = stream(windowed, *of_table(values))
    assert steps.tolist() == [*range(5, 20 + grid.MAX_GAP), *range(150, 200)]
    assert outcomes["incomplete"] == 200 - len(steps)
    values[20 + grid.MAX_GAP : 150] = np.nan  # to the network, those steps are a short gap
    expected = networks.on_windows(networks.windowed(), padded(values[5:]))
    np.testing.assert_allclose(outputs, expected[steps - 5], **TOLERANCE)
    assert steps[~warm].tolist() == [*range(5, 5 + WINDOW - 1)]


def test_a_field_that_comes_after_its_step_is_counted_and_then_held(windowed):
    steps, lanes, values = of_table(waves(3, 12))
    order = np.r_[:29, 30, 29, 31, 33:36]  # the last field of step 9 follows the first of step 10, which lacks it
    found, outputs, _, outcomes = stream(windowed, steps[order], lanes[order], values[order])
    seen = waves(3, 12)
    seen[9:11, 2] = seen[8:10, 2].copy()
    assert (found.tolist(), outcomes["earlier"]) == ([*range(12)], 1)
    np.testing.assert_allclose(outputs, networks.on_windows(networks.windowed(), padded(seen)), **TOLERANCE)


@pytest.mark.parametrize("wild", [[0], [0, 1, 2]], ids=["one-field", "all-fields"])
def test_one_wild_timestamp_does_not_stall_a_sensor(windowed, wild):
    steps, lanes, values = of_table(waves(3, 30))
    steps[(steps == 15) & np.isin(lanes, wild)] = 10_000
    found, outputs, warm, _ = stream(windowed, steps, lanes, values)
    assert found[found != 10_000].tolist() == [*range(15), *range(16, 30)]
    assert warm[15:].all() == (len(wild) == 1)  # a wild step that was never complete has done no harm
    np.testing.assert_allclose(outputs[-7:], networks.on_windows(networks.windowed(), waves(3, 30))[-7:], **TOLERANCE)


@pytest.mark.parametrize("kind", ["windowed", "stateful"])
@pytest.mark.parametrize("seed", range(6))
def test_forecasts_depend_on_the_readings_alone_however_they_are_cut_and_restored(request, kind, seed):
    forecaster, random = request.getfixturevalue(kind), np.random.default_rng(seed)
    steps = np.cumsum(random.choice([0, 1, 3, 150], 300, p=[0.55, 0.38, 0.06, 0.01]))
    steps += random.choice([0, -2, 5000], 300, p=[0.94, 0.05, 0.01])
    readings = steps, random.integers(forecaster.model.spec.wiring.width, size=300), random.normal(size=300)
    whole = stream(forecaster, *readings)
    cut = stream(forecaster, *readings, cuts=np.sort(random.integers(300, size=12)))
    assert len(whole[0]) > 50
    assert (cut[0].tolist(), cut[2].tolist(), cut[3]) == (whole[0].tolist(), whole[2].tolist(), whole[3])
    np.testing.assert_allclose(cut[1], whole[1], atol=1e-6)
    assert sum(whole[3].values()) == 300


@pytest.mark.parametrize("kind", ["windowed", "stateful"])
def test_every_leaves_out_forecasts_but_no_readings(request, kind):
    forecaster = request.getfixturevalue(kind)
    readings = of_table(waves(forecaster.model.spec.wiring.width, 40))
    steps, outputs, *_ = stream(forecaster, *readings, cuts=[7, 9, 12], every=12)
    assert steps.tolist() == [0, 12, 24, 36]
    np.testing.assert_allclose(outputs, stream(forecaster, *readings)[1][steps], atol=1e-6)


def test_a_state_that_overflows_restarts_at_once_and_publishes_nothing_but_numbers(tmp_path):
    forecaster = forecaster_of(networks.stateful(), tmp_path, scaler={"mean": 0, "std": 1e-10})
    values = waves(1, 60) * 1e-10
    values[30] = -1e30
    steps, outputs, warm, _ = stream(forecaster, *of_table(values))
    assert (steps.tolist(), forecaster.resets) == ([*range(30), *range(31, 60)], 1)
    np.testing.assert_allclose(
        outputs[30:] * 1e10, networks.carried(networks.stateful(), values[31:] * 1e10), **TOLERANCE
    )
    assert steps[warm].tolist() == [*range(24, 30), *range(55, 60)]


def test_a_trace_has_the_states_at_the_end_of_each_window(windowed):
    values = waves(3, 40)
    values[20:23] = np.nan
    traced = trace(windowed.model, open_backend("cpu"), readings_of(values, FIELDS), None, None).arrays()
    np.testing.assert_equal(traced["value"][0], values)
    sequence = windows(padded(values), WINDOW)
    for number, layer in enumerate(networks.windowed().layers[:2]):
        state, outputs = [keras.ops.zeros((40, layer.units))] * 2, []
        for step in range(WINDOW):
            h, state = layer.cell(sequence[:, step], state)
            outputs.append(h)
        sequence = np.stack(outputs, axis=1)
        for name, expected in zip("hc", state, strict=True):
            np.testing.assert_allclose(traced[f"lstm_{number}/{name}"][0], expected, **TOLERANCE)
