"""An input's value at a series' steps."""

import numpy as np
import pytest

from statecast_models.core.kernels import bare_kernel
from statecast_models.kinds.informed.sampling import sample

MINUTE, NAN = 60_000_000, np.nan


@bare_kernel
def _sample(times, values, time, length, how, out):
    sample(times, values, time, length, how, out)


@pytest.mark.parametrize(
    ("points", "number", "spans", "expected"),
    [
        pytest.param({0: 10, 60: 16}, True, False, [10, 13, 16, 16, NAN], id="a line, then one more interval"),
        pytest.param({0: 0, 70: 1, 110: 0}, False, False, [0, 0, 1, 1, 0], id="a flag stands"),
        pytest.param({1: 0, 31: 1, 61: 0}, False, False, [0, 1, 0, 0, NAN], id="a late clock"),
        pytest.param({60: 5}, True, False, [NAN, NAN, 5, NAN, NAN], id="a lone point"),
        pytest.param({-30: 2, 0: 3, 900: 9}, True, False, [3, NAN, NAN, NAN, NAN], id="a hole"),
        pytest.param({0: 1, 10: 2, 20: 6, 30: 8, 60: 2}, True, True, [3, 8, 2, NAN, NAN], id="the mean of a span"),
        pytest.param({-5: 0, 6: 1, 75: 0, 84: 1, 87: 0}, True, True, [0.8, 1, 0.6, 0, NAN], id="a flag's share"),
        pytest.param({0: 2, 3: 12, 27: 2, 30: 5}, True, True, [10, 5, NAN, NAN, NAN], id="uneven points in a span"),
        pytest.param({}, True, False, [NAN] * 5, id="nothing"),
    ],
)
def test_half_hourly_values(points, number, spans, expected):
    times, values, out = np.array(list(points), np.int64) * MINUTE, np.array(list(points.values()), float), np.zeros(5)
    _sample(times, values, 0, 30 * MINUTE, (number, spans), out)
    np.testing.assert_array_equal(out, expected)
