"""Holidays."""

from datetime import date

import numpy as np
import pytest

from statecast_models.core.calendars import calendar_name, holiday_table
from statecast_models.core.errors import InputError
from statecast_models.serving.shipped import pretrained
from tests.support.informed import HOUR, MONDAY, forecast, readings_of

# From Monday 8 January 2024 in Los Angeles. Day 42 is Washington's Birthday, and day 7 is Martin Luther King Day.
START, DAY = MONDAY + 8 * 24 * HOUR + 8 * HOUR, np.arange(8 * 24, 52 * 24) // 24
OPEN = (DAY % 7 < 5) & (DAY != 42) & (np.abs(np.arange(len(DAY)) % 24 - 12) < 5)
LOAD = 20 + 50 * OPEN + np.random.default_rng(0).normal(0, 1, len(DAY))


def _errors(**settings):
    """Of each day's forecast from the midnight before."""
    values = forecast(
        pretrained(timezone="America/Los_Angeles", **settings), readings_of(HOUR, START, load=LOAD)
    ).values
    errors = np.abs(values[23:-1:24, 1] - LOAD[24:].reshape(-1, 24)).mean(axis=1)
    return dict(zip(range(9, 52), errors, strict=True))


def test_the_very_first_holiday_is_expected_in_local_time_and_spoils_no_later_day():
    alone, told = _errors(), _errors(holidays="US")
    assert told[42] < 3 < 15 < alone[42]
    assert told[43] < 0.5 * alone[43]
    assert told[49] < 1.5 < alone[49]
    assert told[38] == pytest.approx(alone[38], abs=0.01)


@pytest.mark.parametrize(("given", "name"), [("au_vic", "AU-VIC"), (" de ", "DE"), ("UK-sct", "GB-SCT")])
def test_a_name_is_read_as_people_type_it(given, name):
    assert calendar_name(given) == name


@pytest.mark.parametrize(("given", "cause"), [("Australia", "two letters"), ("AU-XX", "choose from ACT, NSW")])
def test_an_unknown_name_is_refused_with_the_mend(given, cause):
    with pytest.raises(InputError, match=cause):
        pretrained(holidays=given)


def test_a_region_has_its_own_days():
    cup = (date(2014, 11, 4) - date(1970, 1, 1)).days
    assert (holiday_table("AU-VIC")[cup], holiday_table("AU-NSW")[cup]) == (True, False)
