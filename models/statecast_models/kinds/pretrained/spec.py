"""What a model on the pretrained network is, apart from its weights."""

import hashlib
from datetime import timedelta
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from statecast_models.core.durations import MICROSECOND, Duration, format_duration
from statecast_models.core.settings import Section
from statecast_models.core.spec import Aggregate, Bounds, Counters, Outlook, Seasons, Timezone, Units


class OpenGrid(Section):
    """A grid that leaves each series its own phase, and its own step unless one is given."""

    step: Duration | None = None
    timezone: Timezone = "UTC"
    aggregate: Aggregate | None = None
    seasons: Seasons | None = None  # None: a day, a week and a year. A series takes the two shortest that suit its step
    counters: Counters = ()

    @model_validator(mode="after")
    def _has_a_step_to_aggregate(self) -> Self:
        if self.aggregate and not self.step:
            raise ValueError(f"an aggregate needs a step to take the {self.aggregate} of: set step too")
        if self.step and not timedelta(milliseconds=100) <= self.step <= timedelta(weeks=1):
            raise ValueError(f"the pretrained network serves steps from 100ms to 7d, not {format_duration(self.step)}")
        return self

    @property
    def step_us(self) -> int | None:
        return self.step // MICROSECOND if self.step else None

    @property
    def fingerprint(self) -> str:
        """A state names its own step and seasons, and follows a change of them."""
        return hashlib.sha256(repr(("open", self.timezone, self.aggregate, self.counters)).encode()).hexdigest()[:8]

    def __str__(self) -> str:
        parts = [f"step {format_duration(self.step)}" if self.step else "each series on its own step", self.timezone]
        if self.aggregate:
            parts.append(f"{self.aggregate} of each step")
        if self.seasons:
            parts.append(f"seasons {' and '.join(map(format_duration, self.seasons))}")
        if self.counters:
            parts.append(f"counters {list(self.counters)}")
        return ", ".join(parts)


class PretrainedSpec(Outlook):
    grid: OpenGrid = OpenGrid()  # type: ignore[assignment]
    bounds: dict[str, Bounds] = Field(default_factory=dict)  # by field
    version: PositiveInt  # of the shipped weights that these are, or began as
    units: Units
    context: Units
    hidden: Units
