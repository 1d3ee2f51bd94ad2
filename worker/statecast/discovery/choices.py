"""What the user has settled with flags, and what is to be told about the rest."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from statecast.config.messages import InputConfig, topic_name
from statecast_models.core.clock import zone_info
from statecast_models.core.durations import EpochUnit
from statecast_models.core.errors import InputError
from statecast_models.core.settings import explained

_SHOWN = 60  # characters of a name


@dataclass(frozen=True)
class Choices:
    """None leaves the choice to the sample. Empty text or an empty tuple says that there is no such thing."""

    topic: str
    messages: int = 20_000
    format: str | None = None
    readings: str | None = None
    sensor: tuple[str, ...] | None = None
    field: str | None = None
    values: tuple[str, ...] | None = None
    time: tuple[str, ...] | None = None  # one path, or a date's and a time's
    time_unit: EpochUnit = "auto"
    time_format: str | None = None
    timezone: str | None = None
    measurements: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    counters: tuple[str, ...] | None = None
    on_change: tuple[str, ...] | None = None
    group: str | None = None
    output_topic: str | None = None

    def checked(self) -> Self:
        """So that a slip in a flag is found before the topic is read."""
        # The group's name begins those of the worker's own topics.
        names = {
            "topic": self.topic,
            "group": self.group and f"{self.group}-dead-letters",
            "output-topic": self.output_topic,
        }
        for option, name in names.items():
            try:
                topic_name("any" if name is None else name)
            except ValueError:
                raise InputError(f"--{option} takes up to 200 letters, digits, '.', '_' and '-'") from None
        if self.output_topic == self.topic:
            raise InputError("forecasts cannot go to the topic of the readings: give another --output-topic")
        if self.time and len(self.time) > 2:
            raise InputError("--time takes one path, or a date's and a time's, as in day,hour")
        with explained("--time-format"):
            InputConfig(time_format=self.time_format)
        zone_info(self.timezone or "UTC")
        return self


@dataclass
class Remarks:
    facts: dict[str, str] = field(default_factory=dict)  # by heading
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by path or field
    notes: list[str] = field(default_factory=list)  # choices that could have gone another way
    warnings: list[str] = field(default_factory=list)  # what may make forecasts wrong, or cost readings


def short(name: str) -> str:
    return name if len(name) <= _SHOWN else name[: _SHOWN - 3] + "..."


def listing(names: Collection[str], most: int = 6) -> str:
    """As in `a, b and 3 more`."""
    shown = [short(name) for name in islice(names, most if len(names) > most + 1 else None)]
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def flag(name: str, *values: str) -> str:
    """As it is typed in a shell."""
    return f"--{name} {shlex.quote(','.join(values))}"
