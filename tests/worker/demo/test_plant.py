import numpy as np

from statecast.demo.plant import CHILLER, Plant, weather

WEEK = 7 * 24
A_MONDAY = 4 * 24  # hours from the epoch


def test_the_readings_do_not_depend_on_how_they_are_asked_for():
    whole, plant = Plant(1000).advance(30), Plant(1000)
    parts = [plant.advance(steps) for steps in (20, 1, 9)]
    for column in ("index", "time", "value"):
        assert np.array_equal(np.concatenate([getattr(part, column) for part in parts]), getattr(whole, column))


def test_every_series_follows_its_rhythm_but_never_repeats_exactly():
    values = Plant(0).advance(4 * WEEK).value.reshape(4 * WEEK, -1)
    assert (values > 0).all()
    for series in np.delete(values.T, Plant.series.index(CHILLER), 0):
        assert 0.8 < np.corrcoef(series[WEEK:], series[:-WEEK])[0, 1] < 0.999


def test_the_weather_explains_how_the_chiller_differs_from_the_week_before():
    power = Plant(0).advance(4 * WEEK).value.reshape(4 * WEEK, -1)[:, Plant.series.index(CHILLER)]
    degrees = weather(0, 4 * WEEK).value
    assert np.corrcoef(power[WEEK:] - power[:-WEEK], degrees[WEEK:] - degrees[:-WEEK])[0, 1] > 0.9


def test_the_plant_rests_at_night_and_on_sundays():
    power = Plant(A_MONDAY).advance(WEEK).value.reshape(7, 24, -1)[:, :, Plant.series.index(("main-meter", "kw"))]
    assert power[:5, 12].min() > 2 * max(power[:, 1].max(), power[6, 12])
