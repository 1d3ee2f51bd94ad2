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
    inputs: tuple[str, ...] = ()  # fields that are known ahead: always read, and flags as 1 and 0
    inputs_may_lack: bool = False
    missing: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    units: tuple[str, ...] = ()  # to convert cells such as "1.2 kW" to
    encoding: str | None = None  # of text files; None is UTF-8, with or without a BOM
    start: str | None = None  # with `step`, for a file with no time column
    step: timedelta | None = None
    timezone: str = "UTC"  # reads times without an offset
    timezone_from: Literal["flag", "model"] | None = None  # None: a zone other than UTC counts as the flag's
    known_sensors: frozenset[str] = frozenset()  # a model's sensors: a column of them is the sensor column
    known_fields: frozenset[str] = frozenset()  # a model's fields: kept whenever present, in its spelling

    @property
    def timezone_is_given(self) -> bool:
        return self.timezone_from == "flag" or (self.timezone_from is None and self.timezone != "UTC")

    @property
    def wanted(self) -> frozenset[str]:
        """The names that are fields wherever they occur."""
        return self.known_fields.union(self.fields, self.inputs)
