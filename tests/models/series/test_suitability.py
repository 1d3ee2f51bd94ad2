import numpy as np
import pytest

from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import Grid, OpenGrid
from statecast_models.series.suitability import PaceWatch, explain, misfits
from tests.support.models import START

MINUTE = 60_000_000


@pytest.mark.parametrize(
    ("minutes", "aggregate", "pace"),
    [
        ([10], None, None),
        ([10, 10, 20, 0, 10, 500], None, None),
        ([10] * 99 + [0.1] * 30, None, None),
        ([20], None, 20),
        ([60] * 9 + [600], "mean", 60),
        ([1, 1, 0], None, 1),
        ([1], "mean", None),
    ],
)
def test_a_file_and_a_stream_agree_on_what_a_step_of_ten_minutes_does_not_suit(minutes, aggregate, pace):
    on, series = Grid(step="10min", aggregate=aggregate), Series("tank", "level")
    time, row = START + (np.cumsum(np.resize(minutes, 1000)) * MINUTE).astype(np.int64), np.zeros(1000, np.int64)
    assert misfits(Readings([series], row, time, np.ones(1000)), on) == ([(series, pace * MINUTE)] if pace else [])
    watch, told = PaceWatch(on, 1), []
    for part in np.array_split(np.arange(1000), 70):
        watch.add(row[part], time[part])
        told += watch.take().values()
    assert told == pytest.approx([pace * MINUTE] if pace else [])


@pytest.mark.parametrize(("pace", "count"), [("W", 0), ("M", 1)])
def test_months_are_too_slow_for_any_step_that_is_inferred(pace, count):
    time = np.arange(600, 624).astype(f"datetime64[{pace}]").astype("datetime64[us]").astype(np.int64)
    readings = Readings([Series("gas", "use")], np.zeros(24, np.int64), time, np.ones(24))
    warnings = explain(misfits(readings, OpenGrid()), OpenGrid())
    assert sum("('gas', 'use') every 31d. Give them a model" in one for one in warnings) == len(warnings) == count


def test_a_row_that_is_given_to_another_series_starts_afresh():
    watch, row = PaceWatch(Grid(step="1min"), 1), np.full(20, 3)
    watch.grow(4)
    for _ in range(2):
        watch.add(row, np.arange(20) * 5 * MINUTE)
        assert list(watch.take()) == [3]
        watch.forget(row[:1])
    watch.add(row, np.arange(20) * 5 * MINUTE)
    watch.forget(row[:1])
    assert not watch.take()


def test_a_warning_names_series_as_text_and_counts_the_rest():
    found = [(Series(f"\x1b{i}", "v"), 300_400_000) for i in range(23)] + [(Series("quick", "v"), 20_000)]
    slow, fast = explain(found, Grid(step="10s"))
    assert "('\\x1b19', 'v') every 5min and 3 more." in slow
    assert "too long for 1 series" in fast
    assert "('quick', 'v') every 20ms." in fast
