"""What the API answers. The OpenAPI document is made from these.

Times are RFC 3339 in UTC, but in a column they are milliseconds since the epoch. Durations are seconds.
"""

from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic takes that of `typing` only from Python 3.12 on

from statecast.config.watches import Kind

Column = list[float | None]
Message = dict[str, Any]


class Error(TypedDict):
    error: str


class Status(TypedDict):
    """`connected` is false while Kafka or the schema registry cannot be read, and `problem` then says why."""

    state: Literal["loading", "ready"]
    progress: float
    connected: bool
    problem: str | None
    topic: str
    topic_exists: bool
    series: int
    warming: int
    anomalous: int
    firing: int
    watches: int
    lag: int
    passed_over: int
    now: str
    version: str


class WatchState(TypedDict):
    """`value` is what `limit` is compared with: the forecast's extreme, the seconds of silence, or the score.

    `crossed` says that the latest reading itself is past the limit, and not only its forecast.
    """

    watch: str
    kind: Kind
    sensor: str
    field: str
    firing: bool
    since: str | None
    limit: float
    value: float | None
    crossed: bool
    crosses_at: str | None
    seconds_to_limit: float | None


class WatchSummary(TypedDict):
    """A watch of the config, with how many series it covers and for how many it fires."""

    name: str
    kind: Kind
    sensors: list[str]
    fields: list[str]
    limit: float
    within_seconds: float | None
    quantile: float | None
    series: int
    firing: int


class WatchPage(TypedDict):
    watches: list[WatchSummary]
    total: int
    offset: int
    limit: int
    firing: list[WatchState]


class Sparkline(TypedDict):
    """The last readings, and the latest forecast thinned to a few values."""

    time: list[float]
    reading: Column
    forecast: Column
    low: Column
    high: Column


class SeriesSummary(TypedDict):
    """`heard` and `age_seconds` are of the last reading that was not held."""

    sensor: str
    field: str
    origin: str
    step_seconds: float
    reading: float | None
    held: bool
    warm: bool
    anomaly: float | None
    heard: str
    age_seconds: float
    next: float
    sparkline: Sparkline
    watches: list[WatchState]


class SeriesPage(TypedDict):
    total: int
    offset: int
    limit: int
    series: list[SeriesSummary]


class LatestForecasts(TypedDict):
    """Each is a forecast message as it was published, in JSON."""

    forecasts: list[Message]


class Earlier(TypedDict):
    """What was forecast `ahead` steps before each time, and how it did on the `count` readings that were not held."""

    ahead: int
    levels: list[float] | None
    forecast: Column
    low: Column
    high: Column
    count: int
    mae: float | None
    last_value_mae: float | None
    coverage: float | None
    expected_coverage: float | None


class InputSummary(TypedDict):
    """How far an input moves the latest forecast: on average in either direction, and at most."""

    name: str
    mean_effect: float | None
    largest_effect: float
    known_steps: int


class SeriesHistory(TypedDict):
    """`time`, `reading`, `anomaly`, `held` and those of `earlier` are the columns of one table, oldest first."""

    sensor: str
    field: str
    series: SeriesSummary
    fields: list[str]
    latest: Message
    time: list[float]
    reading: Column
    anomaly: Column
    held: list[bool]
    earlier: Earlier
    inputs: list[InputSummary]
