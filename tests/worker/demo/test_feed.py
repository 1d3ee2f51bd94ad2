import numpy as np
import pytest

from statecast.demo.feed import recorded, simulated
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series

HOUR = 3600 * 10**6


def feed_of(*hours_by_series):
    index = np.concatenate([np.full(len(hours), i) for i, hours in enumerate(hours_by_series)])
    hours = np.concatenate(hours_by_series)
    series = [Series(f"s{i}", "value") for i in range(len(hours_by_series))]
    readings = Readings(series, index, hours * HOUR, np.sin(hours))
    return recorded("file", readings[np.argsort(hours, kind="stable")], None, "UTC")


def test_the_plant_streams_on_from_the_end_of_its_past():
    feed = simulated()
    for steps in (1, 2):
        assert set(next(feed.ticks).time) == {feed.past.time[-1] + steps * HOUR}


def test_every_series_streams_from_the_first_tick_whatever_times_it_covers():
    feed = feed_of(np.arange(100), np.arange(500, 540), np.array([7]))
    first = next(feed.ticks)
    assert dict(zip(first.index, first.time // HOUR, strict=True)) == {0: 70, 1: 528}
    assert feed.left_out == 1


def test_each_series_keeps_its_own_step():
    feed = feed_of(np.arange(20), np.arange(20) * 6 + 1)
    assert [(next(feed.ticks).time // HOUR).tolist() for _ in range(2)] == [[14, 85], [15, 91]]


def test_each_step_is_either_past_or_streamed_once():
    feed = feed_of(np.arange(100).repeat(2))
    times = np.concatenate([feed.past.time, *(tick.time for tick in feed.ticks)])
    assert np.array_equal(times, np.arange(100) * HOUR)


def test_a_long_file_has_a_bounded_past():
    feed = feed_of(np.arange(200_000))
    assert len(feed.past) == next(feed.ticks).time[0] // HOUR == 5_000


def test_of_very_many_series_the_shortest_are_left_out():
    feed = feed_of(*[np.arange(30)] * 20, *[np.arange(40)] * 500)
    assert (feed.left_out, set(next(feed.ticks).index)) == (20, set(range(20, 520)))


def test_too_few_readings_are_the_users_mistake():
    with pytest.raises(InputError, match="too little to forecast"):
        feed_of(np.arange(4))
