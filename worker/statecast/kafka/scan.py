"""Reading a whole topic, outside the group."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import TypeVar

from statecast.kafka.client import Batch, Cluster, OutOfRange, Topic, TopicPartition, Unavailable

_PATIENCE = 60.0  # longer than a dead worker's transaction stays open
_T = TypeVar("_T")


def read_topic(
    cluster: Cluster,
    topic: Topic,
    stop: threading.Event,
    *,
    latest: int | None = None,
    since: int | None = None,
    positions: Mapping[TopicPartition, int] | None = None,
    follow: bool = False,
) -> Iterator[Batch]:
    """Committed messages up to each partition's present end.

    They start at its beginning, at its `latest` offsets, or at the first message stamped at or after `since`.
    A partition that `positions` names starts there instead.
    """
    logs = cluster.watermarks([TopicPartition(topic.name, number) for number in range(topic.partitions)])
    starts = {source: log.low if latest is None else max(log.low, log.high - latest) for source, log in logs.items()}
    if since is not None:
        starts = {source: log.high for source, log in logs.items()} | cluster.offsets_since(logs, since)
    starts.update(positions or {})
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
