"""Public holidays, from the `holidays` library. No state holds a date, so any version of it will do."""

import warnings
from datetime import date
from functools import cache

import numpy as np

from statecast_models.core.arrays import Flags
from statecast_models.core.errors import InputError

# A model's probe lies in the 1970s, and must not depend on the library's version.
_FIRST_YEAR, _LAST_YEAR = 1980, 2100


def calendar_name(given: str) -> str:
    """As a model keeps it: `AU-VIC` for `au_vic`."""
    import holidays

    countries = holidays.list_supported_countries(include_aliases=False)
    country, _, region = given.strip().replace("_", "-").partition("-")
    country = "GB" if country.upper() == "UK" else country.upper()
    if country not in countries:
        raise InputError(f"{given!r} names no holidays: write a country's two letters, as in DE, or as in AU-VIC")
    regions = {name.upper(): name for name in countries[country]}
    if region and region.upper() not in regions:
        known = f"choose from {', '.join(regions.values())}" if regions else "its holidays are the same everywhere"
        raise InputError(f"{country} has no region {region!r}: {known}")
    return f"{country}-{regions[region.upper()]}" if region else country


@cache
def holiday_table(name: str) -> Flags:
    """Whether each day since the epoch is a holiday. None is before 1980 or after 2100."""
    import holidays

    country, _, region = name.partition("-")
    try:
        with warnings.catch_warnings(action="ignore"):  # of the years for which a lunar calendar is not known
            days = holidays.country_holidays(country, region or None, range(_FIRST_YEAR, _LAST_YEAR + 1))
    except NotImplementedError:
        raise InputError(f"the installed holidays library does not know {name}: upgrade it") from None
    first = date(1970, 1, 1)
    return np.isin(np.arange((date(_LAST_YEAR + 1, 1, 1) - first).days), [(day - first).days for day in days])
