from datetime import timedelta

import numpy as np
import pytest

from tests.models.datafile.reading import hour, lines, read, refusal, values


def column(cells, separator=","):
    return lines(f"time{separator}value", *(f'{hour(n)}{separator}"{cell}"' for n, cell in enumerate(cells)))


@pytest.mark.parametrize("spoiler", [[], ["broken"]])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), (",", ",")])
def test_numbers_round_trip_exactly(tmp_path, separator, mark, spoiler):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=200) * 10.0 ** random.integers(-20, 20, 200)).tolist()
    cells = [repr(number).replace(".", mark) for number in numbers] + spoiler
    assert values(read(tmp_path, column(cells, separator))) == numbers


@pytest.mark.parametrize(
    "cell",
    ["-1,234.5", "-1.234,5", "-1\xa0234,5", "-1'234.5", "(1234.5)", "1234.5-", "\u22121234.5", "-1234.5 %"],
)
def test_spreadsheet_spellings_are_numbers(tmp_path, cell):
    assert values(read(tmp_path, column([cell]))) == [-1234.5]


@pytest.mark.parametrize(
    ("separator", "cell", "as_point", "as_comma"), [(",", "1,234", 1234, 1.234), (";", "1.234", 1.234, 1234)]
)
def test_a_mark_before_three_digits_needs_a_choice(tmp_path, separator, cell, as_point, as_comma):
    text = column([950, cell], separator)
    message = refusal(tmp_path, text)
    assert all(part in message for part in ("line 3", cell, "--decimal"))
    assert values(read(tmp_path, text, decimal=".")) == [950, as_point]
    assert values(read(tmp_path, text, decimal=",")) == [950, as_comma]


def test_another_column_settles_the_mark(tmp_path):
    assert values(read(tmp_path, lines("time;a;b", f"{hour(0)};1.234;2,5"))) == [1234, 2.5]


def test_one_column_of_decimal_commas_is_not_two(tmp_path):
    dataset = read(tmp_path, lines("level", "1,5", "2,25"), start="2024-03-10", step=timedelta(hours=1))
    assert values(dataset) == [1.5, 2.25]


def test_blanks_and_sentinels_are_gaps_and_not_losses(tmp_path):
    dataset = read(tmp_path, column([1, "", "NA", "-200.0", "off", "null", 2]), missing=("-200", "off"))
    assert (values(dataset), dataset.report.unusable) == ([1, 2], 0)


def test_infinity_and_errors_are_losses(tmp_path):
    dataset = read(tmp_path, column([1, "inf", "#DIV/0!", "1e999", 2]))
    assert (values(dataset), dataset.report.unusable) == ([1, 2], 3)
