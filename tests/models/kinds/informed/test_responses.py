"""What inputs do to a forecast."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecast_models.core.errors import InputError
from statecast_models.core.known import Known
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.kinds.informed.influence import influence
from statecast_models.serving.offline import OfflineRun
from statecast_models.serving.shipped import pretrained
from tests.support.informed import HOUR, MONDAY, building, forecast, readings_of, wandering

TEMP, LOAD = building()
PLAIN, TOLD = pretrained(step="1h"), pretrained(step="1h", inputs=("temp",))


@pytest.fixture(scope="module")
def alone():
    return forecast(PLAIN, readings_of(load=LOAD))


@pytest.fixture(scope="module")
def told():
    return forecast(TOLD, readings_of(load=LOAD, temp=TEMP))


def test_a_bent_response_is_learned_with_no_training_and_its_band_holds(alone, told):
    assert told.error(LOAD, 500) < 0.35 * alone.error(LOAD, 500)
    low, high = told.values[500:-12, 0, 11], told.values[500:-12, 2, 11]
    assert np.mean((low <= LOAD[512:]) & (LOAD[512:] <= high)) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("step", [1_000_000, 300_000_000, HOUR, 24 * HOUR, 168 * HOUR])
def test_a_schedule_is_learned_at_any_step(step):
    random = np.random.default_rng(1)
    running = np.cumsum(random.random(900) < 0.1) % 2
    flow = 10.0 * running + random.normal(0, 0.5, 900)
    alone = forecast(pretrained(), readings_of(step, flow=flow))
    told = forecast(pretrained(inputs=("running",)), readings_of(step, flow=flow, running=running))
    assert told.error(flow, 450) < 0.25 * alone.error(flow, 450)


def test_an_effect_may_be_a_share_of_the_usual_reading():
    random, hour = np.random.default_rng(3), np.arange(2400) % 24
    cloud = 1 / (1 + np.exp(-2 * wandering(random, 2400, 10)))
    visits = np.isin(hour, (7, 8, 12, 17, 18)) * 100 * (1 - 0.8 * cloud) + random.normal(0, 1, 2400)
    made = forecast(pretrained(inputs=("cloud",)), readings_of(visits=visits, cloud=cloud))
    assert made.error(visits, 1500) < 0.5 * forecast(PLAIN, readings_of(visits=visits)).error(visits, 1500)


def test_a_response_that_reverses_is_learned_again():
    random = np.random.default_rng(4)
    temp = wandering(random, 4000, 10)
    load = np.where(np.arange(4000) < 2000, 8, -8) * temp + random.normal(0, 1, 4000)
    made = forecast(TOLD, readings_of(load=load, temp=temp))
    assert made.error(load, 3300) < 1.5 * made.error(load[:2000], 1300)


@pytest.mark.parametrize("kind", ["white", "wandering", "constant", "zero", "huge"])
def test_an_input_that_says_nothing_costs_at_most_two_per_cent(alone, kind):
    random, n = np.random.default_rng(2), len(LOAD)
    noise = {
        "white": random.normal(size=n),
        "wandering": wandering(random, n),
        "constant": np.full(n, 7.3),
        "zero": np.zeros(n),
        "huge": random.choice([-1e308, 1e-300, 0, 1e308], n),
    }[kind]
    assert forecast(TOLD, readings_of(load=LOAD, temp=noise)).error(LOAD, 30) < 1.02 * alone.error(LOAD, 30)


def test_the_unit_and_offset_of_an_input_do_not_matter(told):
    other = forecast(TOLD, readings_of(load=LOAD, temp=TEMP * 1.8 + 459.67))
    assert other.error(LOAD, 500) == pytest.approx(told.error(LOAD, 500), rel=0.02)


def test_one_wild_value_of_either_is_soon_forgotten(told):
    temp, load = TEMP.copy(), LOAD.copy()
    temp[600], load[650] = -9999, 400
    assert forecast(TOLD, readings_of(load=load, temp=temp)).error(LOAD, 1100) < 1.3 * told.error(LOAD, 1100)


def test_an_input_at_a_longer_step_is_interpolated(alone):
    times = MONDAY + HOUR * np.arange(len(TEMP))
    made = forecast(TOLD, readings_of(load=LOAD, temp=(times[::3], TEMP[::3])))
    assert (made.known[:-30] == 24).all()
    assert made.error(LOAD, 500) < 0.55 * alone.error(LOAD, 500)


def test_where_an_input_runs_out_its_effect_fades_and_the_band_widens(told):
    short = forecast(TOLD, readings_of(load=LOAD[:1200], temp=TEMP[:1206]))
    assert short.known[-8:, 0].tolist() == list(range(13, 5, -1))
    np.testing.assert_allclose(short.values[-1, :, :6], told.values[1199, :, :6], rtol=0.01)
    effect, (width, full) = (
        short.effects[-1, 0],
        (made.values[1199, 2] - made.values[1199, 0] for made in (short, told)),
    )
    assert effect[6] == pytest.approx(effect[5], rel=0.2)
    assert abs(effect[-1]) < 0.5 * abs(effect[5])
    assert width[6] > 1.2 * full[6]
    assert width[-1] > 2 * full[-1]


def test_through_a_long_outage_it_does_as_well_as_with_no_input_and_then_recovers(alone, told):
    temp = TEMP.copy()
    temp[600:1100] = np.nan
    made = forecast(TOLD, readings_of(load=LOAD, temp=temp))
    assert (made.known[600:1070] == 0).all()
    assert made.error(LOAD[:1070], 600) < 1.1 * alone.error(LOAD[:1070], 600)
    assert made.error(LOAD, 1300) < 1.5 * told.error(LOAD, 1300)


def test_bounds_hold_for_the_forecast_with_its_effects():
    made = forecast(pretrained(inputs=("temp",), bounds={"load": (100, 130)}), readings_of(load=LOAD, temp=TEMP))
    assert (made.values.min(), made.values.max()) == (100, 130)


def test_the_influence_is_told_in_the_units_of_both():
    run = OfflineRun(TOLD, open_backend(), readings_of(load=50 + 3 * TEMP + np.sin(LOAD * 99), temp=TEMP))
    list(run)
    (found,) = influence(run.forecaster.export(run.rows).statistics[0], ("temp",))
    low, high = found["at"]
    assert (high["effect"] - low["effect"]) / (high["value"] - low["value"]) == pytest.approx(3, rel=0.1)
    assert found["typical"] == pytest.approx(3 * 5, rel=0.3)


def _versions(random, count):
    """Each of `count` readings knows its own version of the temperature, for the steps around it."""
    times = np.arange(count)[:, None] + np.arange(-3, 28)
    values = TEMP[times + 3] + random.normal(0, 0.3, times.shape)
    start = np.arange(count)[:, None] * times.shape[1]
    return Known(start, start + times.shape[1], MONDAY + HOUR * times.ravel(), values.ravel())


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(150, 390), st.integers(0, 1000), st.sampled_from([None, "1h"]))
def test_a_forecast_depends_on_no_later_reading_and_no_later_version_of_an_input(cut, seed, step):
    random, steps, model = np.random.default_rng(seed), np.arange(400), pretrained(step=step, inputs=("temp",))
    known, load = _versions(random, 400), LOAD[3:403]

    def made(load, known):
        return forecast(model, Readings([Series("a", "load")], 0 * steps, MONDAY + HOUR * steps, load, None, known))

    later = np.where(
        np.arange(len(known.value)) < known.start[cut], known.value, random.normal(0, 50, len(known.value))
    )
    changed = made(np.where(steps < cut, load, -load), Known(known.start, known.end, known.time, later))
    first = made(load, known)
    assert np.abs(first.effects[cut - 1]).max() > 0
    np.testing.assert_array_equal(changed.values[:cut], first.values[:cut])
    assert not np.allclose(changed.values[cut], first.values[cut])


def test_a_sensor_takes_its_own_input_or_else_the_only_one_there_is():
    times, series = MONDAY + HOUR * np.arange(40), [Series("a", "load"), Series("weather", "temp"), Series("b", "load")]

    def known(series):
        index = np.tile(np.arange(len(series)), 40)
        run = OfflineRun(TOLD, open_backend(), Readings(series, index, times.repeat(len(series)), np.sin(index + 2.0)))
        ((places, made),) = run
        return {
            run.series[i].sensor: int(steps) for i, steps in zip(places[:2], made.effects.known[:2, 0], strict=True)
        }

    assert known(series) == {"a": 24, "b": 24}
    assert known([*series, Series("b", "temp")]) == {"a": 0, "b": 24}


def test_a_name_that_matches_nothing_and_a_field_that_is_its_own_input_are_refused():
    with pytest.raises(InputError, match=r"'temp' matches no field: the data has \['Temp', 'load'\]"):
        forecast(TOLD, readings_of(load=LOAD, Temp=TEMP))
    with pytest.raises(InputError, match="cannot be its own input"):
        forecast(TOLD, readings_of(temp=TEMP))
