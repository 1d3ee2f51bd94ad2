import json
from decimal import Decimal

import numpy as np
import pytest

from statecast.formats.output.decimals import lists, rounded


@pytest.mark.parametrize("seed", range(3))
def test_the_text_reads_back_as_the_rounded_values_at_any_size_and_scale(seed):
    random = np.random.default_rng(seed)
    scale = 10 ** random.uniform(-12, 12, 2000) * (random.random(2000) > 0.05)
    level = random.choice([-1, 0, 1], 2000) * 10 ** random.uniform(-12, 20, 2000)
    values = level[:, None, None] + scale[:, None, None] * random.normal(size=(2000, 3, 4))
    texts = lists(values, scale, [1, 0, 2], [b"],[", b"],[", b"]]"])
    assert [json.loads(b"[[" + text) for text in texts] == rounded(values, scale)[:, [1, 0, 2]].tolist()


def test_numbers_are_short_and_read_as_floats():
    values = np.array([0, -0.00001, 1, -10, 0.05, 9.99996, 100.25, -0.00012, 99999.5])
    assert lists(values[None, None], np.ones(1), [0], [b""])[0] == b"0.0,0.0,1.0,-10.0,0.05,10.0,100.25,-0.0001,99999.5"
    assert lists(values[None, None, :4] * 1e6, np.array([1e5]), [0], [b""])[0] == b"0.0,-10.0,1000000.0,-10000000.0"


@pytest.mark.parametrize("decimals", range(10))
def test_every_digit_is_right_on_both_sides_of_each_power_of_ten(decimals):
    wholes = [sign * (10**power + step) for power in range(15) for step in (-1, 0, 1) for sign in (1, -1)]
    wholes += [10**15 - 1, *range(9_999, 10**8, 10_000)]
    (text,) = lists(np.array([[wholes]]) / 10**decimals, np.array([2 * 10.0 ** (4 - decimals)]), [0], [b""])
    assert [Decimal(number).scaleb(decimals) for number in text.decode().split(",")] == wholes
