"""What a model is, apart from its weights."""

import hashlib
import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, model_validator

from statecast_models.core.activations import Activation
from statecast_models.core.arrays import Ints
from statecast_models.core.calendars import calendar_name
from statecast_models.core.clock import SECOND, zone_info
from statecast_models.core.durations import MICROSECOND, Duration, format_duration, parse_duration
from statecast_models.core.errors import InputError
from statecast_models.core.fields import Wiring
from statecast_models.core.known import HOLIDAYS, MAX_INPUTS
from statecast_models.core.settings import Section

MAX_HORIZON = 1024  # steps
MAX_SEASONS = 3
SHORTEST_STEP = timedelta(milliseconds=100)  # of the pretrained network
USUAL_SEASONS = timedelta(days=1), timedelta(weeks=1), timedelta(days=365, hours=6)
USUAL_PERIODS = tuple(season // MICROSECOND for season in USUAL_SEASONS)


def _without_median(levels: tuple[float, ...]) -> tuple[float, ...]:
    if not all(0 < level < 1 for level in levels):
        raise ValueError(f"each must lie between 0 and 1, as in [0.1, 0.9], but got {list(levels)}")
    return tuple(sorted(set(levels) - {0.5}))


def _ordered(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if low is not None and high is not None and low > high:
        raise ValueError(f"write [lowest, highest], but got {list(bounds)}")
    return bounds


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the input {twice[0]!r} is named twice")
    return names


def parse_reach(given: object) -> int | timedelta:
    """A horizon as people write it: a number of steps, or a duration."""
    text = str(given).strip()
    if isinstance(given, timedelta) or re.fullmatch(r"[\d.]+ ?[a-zA-Z]+", text):
        return parse_duration(given)
    if not (whole := re.fullmatch(r"\+?(\d{1,9})(\.0*)?", text)) or not 1 <= int(whole[1]) <= MAX_HORIZON:
        raise InputError(f"a horizon is 1 to {MAX_HORIZON} steps, or a duration such as 6h, but not {text[:40]!r}")
    return int(whole[1])


def format_reach(reach: int | timedelta) -> int | str:
    return format_duration(reach) if isinstance(reach, timedelta) else reach


def steps_of(reach: int | timedelta, step: timedelta) -> int:
    """The fewest steps that reach so far."""
    if not isinstance(reach, timedelta):
        return reach
    if (steps := -(-reach // step)) > MAX_HORIZON:
        raise InputError(
            f"a horizon of {format_duration(reach)} is {steps:,} steps of {format_duration(step)}, and {MAX_HORIZON:,}"
            f" are the most: shorten it to {format_duration(MAX_HORIZON * step)}, or set a longer step and an aggregate"
        )
    return steps


def unwritten_at(default: object) -> Any:
    """A key that the manifest leaves out at its default, so that it changes the fingerprint only where it is used."""
    return Field(default, exclude_if=lambda value: value == default)


Aggregate = Literal["mean", "sum", "min", "max", "last"]
Bounds = Annotated[tuple[float | None, float | None], AfterValidator(_ordered)]
Counters = Annotated[tuple[str, ...], AfterValidator(lambda names: tuple(sorted(set(names))))]
Holidays = Annotated[str, AfterValidator(calendar_name)]
Horizon = Annotated[int, Field(ge=1, le=MAX_HORIZON)]
Inputs = Annotated[tuple[str, ...], Field(max_length=MAX_INPUTS), AfterValidator(_distinct)]
Layers = Annotated[int, Field(ge=1, le=8)]
Quantiles = Annotated[tuple[float, ...], Field(max_length=33), AfterValidator(_without_median)]
Reach = Annotated[int | timedelta, PlainValidator(parse_reach), PlainSerializer(format_reach)]
Seasons = Annotated[
    tuple[Duration, ...], Field(max_length=MAX_SEASONS), AfterValidator(lambda all: tuple(sorted(set(all))))
]
Timezone = Annotated[str, AfterValidator(lambda name: zone_info(name).key)]
Units = Annotated[int, Field(ge=1, le=1024)]


class Grid(Section):
    """Everything that a series' statistics depend on. They survive a change of model while this stays."""

    step: Duration
    timezone: Timezone = "UTC"
    aggregate: Aggregate | None = None
    seasons: Seasons = ()
    counters: Counters = ()
    phase: Duration | None = unwritten_at(None)  # how far each step is after a multiple of the step since the epoch

    @model_validator(mode="after")
    def _seasons_span_steps(self) -> Self:
        if self.seasons and self.seasons[0] < 2 * self.step:
            season, step = format_duration(self.seasons[0]), format_duration(self.step)
            raise ValueError(f"a season must span two steps or more, but {season} at a step of {step} does not")
        if self.phase and self.phase >= self.step:
            raise ValueError("the phase must be shorter than the step")
        return self

    @property
    def step_us(self) -> int:
        return self.step // MICROSECOND

    @property
    def phase_us(self) -> int:
        return self.phase // MICROSECOND if self.phase else 0

    def time_of(self, steps: Ints) -> Ints:
        return steps * self.step_us + self.phase_us

    @property
    def counts_dates(self) -> bool:
        """Whether a step stands for a date, wherever that date's midnight is."""
        return self.step >= timedelta(days=1) and not self.aggregate and not self.phase

    def step_at(self, time: int) -> int:
        """The first step that is not before `time`."""
        time -= self.phase_us
        return (time + (self.step_us // 2 if self.counts_dates else self.step_us - 1)) // self.step_us

    def edge(self, time: int) -> int:
        """`time` as the bound of a range, to compare the times of steps with."""
        return self.step_at(time) * self.step_us + self.phase_us

    @property
    def fingerprint(self) -> str:
        return self.fingerprint_in(self.timezone)

    def fingerprint_in(self, timezone: str) -> str:
        parts = (self.step_us, timezone, self.aggregate, self.counters, *([self.phase_us] if self.phase else []))
        seasons = tuple(season // MICROSECOND for season in self.seasons)
        return hashlib.sha256(repr((parts, seasons)).encode()).hexdigest()[:8]

    def __str__(self) -> str:
        parts = [f"step {format_duration(self.step)}", self.timezone]
        if self.phase:
            parts.insert(1, f"phase {format_duration(self.phase)}")
        return ", ".join([*parts, *_treatment(self)])


class OpenGrid(Section):
    """A grid that leaves each series its own phase, and its own step unless one is given."""

    step: Duration | None = None
    timezone: Timezone = "UTC"
    aggregate: Aggregate | None = None
    seasons: Seasons | None = None  # None: `USUAL_SEASONS`. A series takes the two shortest that suit its step
    counters: Counters = ()

    @model_validator(mode="after")
    def _has_a_step_to_aggregate(self) -> Self:
        if self.aggregate and not self.step:
            raise ValueError(f"an aggregate needs a step to take the {self.aggregate} of: set step too")
        if self.step and not SHORTEST_STEP <= self.step <= timedelta(weeks=1):
            raise ValueError(f"the pretrained network serves steps from 100ms to 7d, not {format_duration(self.step)}")
        return self

    @property
    def step_us(self) -> int | None:
        return self.step // MICROSECOND if self.step else None

    @property
    def counts_dates(self) -> bool:
        """Never, since a daily series' phase is the time of day of its readings."""
        return False

    def edge(self, time: int) -> int:
        return time

    @property
    def fingerprint(self) -> str:
        """A state names its own step and seasons, and follows a change of them."""
        return hashlib.sha256(repr(("open", self.timezone, self.aggregate, self.counters)).encode()).hexdigest()[:8]

    def __str__(self) -> str:
        step = f"step {format_duration(self.step)}" if self.step else "each series on its own step"
        return ", ".join([step, self.timezone, *_treatment(self)])


AnyGrid = Grid | OpenGrid


def _treatment(grid: AnyGrid) -> list[str]:
    parts = [f"{grid.aggregate} of each step"] if grid.aggregate else []
    if grid.seasons:
        parts.append(f"seasons {' and '.join(map(format_duration, grid.seasons))}")
    if grid.counters:
        parts.append(f"counters {list(grid.counters)}")
    return parts


def trial_times(grid: AnyGrid, steps: Ints) -> Ints:
    """Times for made-up readings on these steps: a second apart, where the grid has no step."""
    return grid.time_of(steps) if isinstance(grid, Grid) else steps * (grid.step_us or SECOND)


def periods_of(grid: AnyGrid) -> tuple[int, ...]:
    """The seasons that a series may have, in microseconds and shortest first."""
    return USUAL_PERIODS if grid.seasons is None else tuple(season // MICROSECOND for season in grid.seasons)


class Outlook(Section):
    """What any model forecasts. Each kind adds its `grid`."""

    horizon: Horizon = 24
    quantiles: Quantiles = (0.1, 0.9)  # beside the median, which is always forecast

    @property
    def levels(self) -> tuple[float, ...]:
        """Every quantile that is forecast, the median too, from low to high."""
        return tuple(sorted((*self.quantiles, 0.5)))

    @property
    def median(self) -> int:
        return self.levels.index(0.5)

    @property
    def wiring(self) -> Wiring:
        return Wiring()

    def horizon_at(self, step: Ints | int) -> Ints | int:
        """Of a series with a step of so many microseconds."""
        return self.horizon

    @property
    def asked(self) -> int | timedelta:
        """The horizon, as a recipe would give it."""
        return self.horizon

    @property
    def ahead(self) -> str:
        if isinstance(self.asked, timedelta):
            return format_duration(self.asked)
        return f"{self.horizon} step{'s' * (self.horizon > 1)}"


class Foresight(Section):
    """What a model is told ahead of time."""

    holidays: str | None = unwritten_at(None)  # as `Holidays` gave it. Whether it is still known shows when it is used
    inputs: Inputs = unwritten_at(())

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        if self.holidays and HOLIDAYS in self.inputs:
            raise ValueError(f"an input named {HOLIDAYS} would be taken for the calendar's: rename it, or use only one")
        return self


class Spec(Outlook, Foresight):
    grid: Grid
    layers: Layers = 1
    units: Units = 64
    peepholes: bool = unwritten_at(False)
    activation: Activation = unwritten_at("tanh")
    recurrent_activation: Activation = unwritten_at("sigmoid")
    # How many of the grid's seasons, shortest first, the training data showed.
    learned_seasons: int = Field(0, ge=0, le=MAX_SEASONS)
    bounds: dict[str, Bounds] = Field(default_factory=dict)  # by field


def usual_seasons(step: timedelta) -> tuple[timedelta, ...]:
    """The two shortest of a day, a week and a year that span several steps."""
    return tuple(season for season in USUAL_SEASONS if season >= 2 * step)[:2]
