"""Choosing series by the names of their sensors and fields."""

import fnmatch
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated

from pydantic import BeforeValidator, Field

from statecast_models.core.settings import Section

MAX_NAMES, MAX_PATTERNS, _MAX_LENGTH = 10_000, 100, 1024  # of one list. Only a pattern costs time at each match
_SPECIAL = re.compile(r"[*?[]")


class Names:
    """Tells whether a name is among these names and shell patterns, with no backtracking.

    `?` and `[` occur in sensors' names, so each also stands for itself.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._exact = frozenset(patterns)
        wild = [pattern for pattern in self._exact if _SPECIAL.search(pattern)]
        starred = {fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", pattern)) for pattern in wild}
        self._starred = re.compile("|".join(starred) or "(?!)").match
        self._match = re.compile("|".join(starred | set(map(fnmatch.translate, wild))) or "(?!)").match

    def __contains__(self, name: str) -> bool:
        return name in self._exact or self._match(name) is not None

    def covers(self, pattern: str) -> bool:
        """Whether every name that the pattern matches is surely among these."""
        widened = re.sub(r"[?[].*", "*", pattern, flags=re.DOTALL)
        return pattern in self._exact or self._starred(widened) is not None


def _patterns(given: object) -> tuple[str, ...]:
    """Text is not split, because a sensor that is named by tags has commas in its name."""
    names = given if isinstance(given, list | tuple) else [given]
    if not names or not all(type(name) in (str, int) and 0 < len(str(name)) <= _MAX_LENGTH for name in names):
        raise ValueError('write a name, a pattern in quotes or a list of them, such as [tank-1, "pump-*"]')
    patterns = tuple(dict.fromkeys(map(str, names)))
    if len(patterns) > MAX_NAMES or sum(map(bool, map(_SPECIAL.search, patterns))) > MAX_PATTERNS:
        raise ValueError(f"write at most {MAX_NAMES:,} names, and at most {MAX_PATTERNS} of them as patterns")
    return patterns


_Patterns = Annotated[tuple[str, ...], BeforeValidator(_patterns)]


class Selector(Section):
    """The base of a section that applies to some of the series."""

    sensors: _Patterns = Field(default=("*",), description="Sensors' names, or shell patterns such as `tank-*`.")
    fields: _Patterns = Field(default=("*",), description="Of those sensors, these fields or patterns alone.")

    def takes(self, sensor: str, field: str) -> bool:
        return self.takes_sensor(sensor) and self.takes_field(field)

    def takes_sensor(self, sensor: str) -> bool:
        return sensor in self._sensors

    def takes_field(self, field: str) -> bool:
        return field in self._fields

    def covers(self, other: "Selector") -> bool:
        """Whether it surely takes every series that the other does."""
        return all(map(self._sensors.covers, other.sensors)) and all(map(self._fields.covers, other.fields))

    @cached_property
    def _sensors(self) -> Names:
        return Names(self.sensors)

    @cached_property
    def _fields(self) -> Names:
        return Names(self.fields)
