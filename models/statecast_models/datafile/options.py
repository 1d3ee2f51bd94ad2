"""What a person can say about their files. `--help` imports this, so it must not need pandas."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class DataOptions:
    time_column: str | None = None  # "Date,Time" names several
    sensor_column: str | None = None  # "site,device" names several
    sensor: str | None = None  # the one sensor's name, where there is no sensor column
    fields: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    start: str | None = None  # with `step`, for a file with no time column
    step: timedelta | None = None
    timezone: str = "UTC"  # reads times without an offset
    known_sensors: frozenset[str] = frozenset()  # a model's sensors: a column of them is the sensor column
    known_fields: frozenset[str] = frozenset()  # a model's fields: kept whenever present, in its spelling
