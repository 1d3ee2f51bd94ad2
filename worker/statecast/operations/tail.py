"""Reading a whole topic outside the group, and showing a forecast to a person."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import msgspec

from statecast.kafka.client import Batch, Cluster, OutOfRange, Topic, TopicPartition, Unavailable
from statecast.logs import printable

_BARS = "▁▂▃▄▅▆▇█"
_PATIENCE = 60.0  # longer than a dead worker's transaction stays open
_T = TypeVar("_T")


class ForecastMessage(msgspec.Struct):
    sensor: str
    field: str
    origin: str
    warm: bool
    forecast: list[float]
    quantiles: dict[float, list[float]] = {}
    anomaly: float | None = None


def read_topic(
    cluster: Cluster,
    topic: Topic,
    stop: threading.Event,
    *,
    latest: int | None = None,
    since: int | None = None,
    follow: bool = False,
) -> Iterator[Batch]:
    """Committed messages up to each partition's present end.

    They start at its beginning, at its `latest` offsets, or at the first message stamped at or after `since`.
    """
    logs = cluster.watermarks([TopicPartition(topic.name, number) for number in range(topic.partitions)])
    starts = {source: log.low if latest is None else max(log.low, log.high - latest) for source, log in logs.items()}
    if since is not None:
        starts = {source: log.high for source, log in logs.items()} | cluster.offsets_since(logs, since)
    unfinished = {source for source, log in logs.items() if follow or starts[source] < log.high}
    with closing(cluster.reader()) as reader:
        for source in unfinished:
            reader.follow(source, starts[source])
        heard = time.monotonic()
        while unfinished and not stop.is_set():
            try:
                batches = reader.poll(0.2, 5_000)
            except OutOfRange as error:
                reader.follow(error.source, cluster.watermarks([error.source])[error.source].low)
                continue
            for batch in batches:
                yield batch
                heard = time.monotonic()
                if not follow and batch.position >= logs[batch.source].high:
                    reader.drop(batch.source)
                    unfinished.discard(batch.source)
            if not follow and time.monotonic() - heard > _PATIENCE:
                raise Unavailable(f"cannot read {min(unfinished)} to its end: Kafka is down, or a transaction is open")


def patiently(call: Callable[[], _T], stop: threading.Event, tell: Callable[[str], None]) -> _T:
    """Waits out an outage of the schema registry, for as long as `read_topic` does one of Kafka."""
    deadline = None
    while True:
        try:
            return call()
        except Unavailable as error:
            if deadline is None:
                deadline = time.monotonic() + _PATIENCE
                tell(f"{error}; trying again")
            if time.monotonic() > deadline or stop.wait(0.5):
                raise


def describe(value: bytes) -> str:
    """One line: the next step with its band, the course of the whole horizon, and its end."""
    try:
        message = msgspec.json.decode(value, type=ForecastMessage)
        bands = [message.quantiles[level] for level in sorted(message.quantiles)]
        edges = [bands[0][0], bands[-1][0]] if bands else []
        first, last, *band = shown([message.forecast[0], message.forecast[-1], *edges])
    except (msgspec.DecodeError, UnicodeError, IndexError):
        return f"not a forecast: {value[:80]!r}"
    return printable(
        f"{message.origin}  {message.sensor}  {message.field}  next {first}"
        + (f" ({band[0]} to {band[1]})" if band else "")
        + f"  {sparkline(message.forecast)}  {last} in {len(message.forecast)} steps"
        + ("" if message.anomaly is None else f"  anomaly {message.anomaly:.1f}")
        + ("" if message.warm else "  (warming up)")
    )


def shown(values: Sequence[float]) -> list[str]:
    """With enough decimals to tell them apart."""
    spread = max(values) - min(values) or abs(values[0]) or 1.0
    decimals = 2 - math.floor(math.log10(min(spread, 1e300)))
    return [f"{value:.{max(decimals, 0)}f}" if decimals <= 9 else f"{value:.4g}" for value in values]


def sparkline(values: Sequence[float], low: float | None = None, high: float | None = None, width: int = 24) -> str:
    low, high = min(values) if low is None else low, max(values) if high is None else high
    picks = values[:: math.ceil(len(values) / width)]
    return "".join(_BARS[int(min(max((value - low) / (high - low or 1), 0), 0.999) * len(_BARS))] for value in picks)
