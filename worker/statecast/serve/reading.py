"""Filling the fleet from Kafka: each series' latest forecast, then a tail of the output topic, then what comes."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing

import numpy as np

from statecast.config import Config
from statecast.kafka import connect
from statecast.kafka.client import (
    Batch,
    Cluster,
    Forbidden,
    OutOfRange,
    Reader,
    Refused,
    Topic,
    TopicPartition,
    Unavailable,
    Undecodable,
)
from statecast.logs import Throttle
from statecast.memory import without_collections
from statecast.recovery import latest
from statecast.serve.columns import KEPT, Columns
from statecast.serve.fleet import Fleet
from statecast.serve.parsing import Parser

logger = logging.getLogger(__name__)

_POLL_MESSAGES = 4_000
_PAUSE_SECONDS = 0.2  # once it has caught up, since a few large polls cost less than many small ones
_LOOK_SECONDS = 3.0
_FRESH_SECONDS = 1.0  # how far behind it may be when it becomes ready
_TAIL, _INFLUX_TAIL = 250_000, 20_000
_MAX_UNSWEPT = 5_000_000  # offsets. A killed worker's partition may never be swept again
_CLOCK_SLACK_MS = 2_000


class Follower:
    """Its attributes say how the reading goes. It outlives any outage, and goes on from where it was."""

    def __init__(self, config: Config, fleet: Fleet, parser: Parser, stop: threading.Event) -> None:
        self.is_ready = self.has_topic = self.has_latest = False
        self.problem: str | None = None
        self.progress, self.lag, self.beat = 0.0, 0, time.monotonic()
        self._config, self._fleet, self._parser, self._stop = config, fleet, parser, stop
        self._throttle = Throttle(logger)
        self._topic_id: str | None = None
        self._positions: dict[TopicPartition, int] = {}  # in the output topic, once it has been found
        self._last_pass = math.inf  # seconds that it took to reach the topic's end, while it loads
        self._loaded = fleet.latest, list[bytes]()  # by row: the fleet's facts and messages before the tail

    @property
    def delay(self) -> str:
        """Why it is not ready."""
        return self.problem or f"loading the forecasts, {self.progress:.0%} done"

    def run(self) -> None:
        self._fleet.add(self._parsed([], [], [], KEPT))  # which compiles the kernels before it is ready
        while not self._stop.is_set():
            self.beat = time.monotonic()
            try:
                with closing(connect(self._config.kafka)) as cluster:
                    self._follow(cluster)
            except (Unavailable, Refused) as error:
                self.problem = getattr(error, "fact", str(error))
                self._throttle.warning("problem", "%s; trying again", self.problem)
                self._stop.wait(1)

    def _follow(self, cluster: Cluster) -> None:
        name, tail = self._config.output.topic, self._config.serve.tail
        while (topic := cluster.topic(name)) is None:
            self._throttle.warning("topic", "waiting for a worker to create the topic %s", name)
            self.has_topic, self.is_ready, self.problem, self.beat = False, True, None, time.monotonic()
            if self._stop.wait(0.5):
                return
        self.has_topic = True
        if self._topic_id is None:
            unswept = self._load_latest(cluster)
            if not self.is_ready:  # and so no row is free
                self._loaded = self._fleet.latest.copy(), list(map(self._fleet.history.latest, range(len(self._fleet))))
            usual = _INFLUX_TAIL if self._config.output.format == "influx" else _TAIL
            self._positions = _tail(cluster, topic, usual if tail is None else tail, unswept)
        elif topic.id and self._topic_id and topic.id != self._topic_id:
            self._positions = {}  # it was deleted and made again
        self._topic_id = topic.id
        logs = cluster.watermarks(topic.sources)
        self._positions = {source: self._positions.get(source, log.low) for source, log in logs.items()}
        ends = {source: log.high for source, log in logs.items()}

        began, lags = time.monotonic(), dict[TopicPartition, int]()
        look = began + _LOOK_SECONDS
        for batches, done in self._read(cluster, self._positions, ends):
            self._add(batches)
            self._positions.update({batch.source: batch.position for batch in batches})
            lags.update({batch.source: batch.lag for batch in batches})
            self.lag, self.progress = sum(lags.values()), max(self.progress, (1 + done) / 2)
            if done == 1 and not self.is_ready and not self._become_ready(time.monotonic() - began):
                return
            # A reader is silent in an outage, and knows nothing of new partitions.
            if time.monotonic() >= look:
                found = cluster.topic(name)
                if found is None or (found.id, found.partitions) != (topic.id, topic.partitions):
                    return
                self.problem, look = None, time.monotonic() + _LOOK_SECONDS
                if self.is_ready:
                    self._fleet.expire(time.time())
            if done == 1 and not any(batch.lag and not batch.blocked for batch in batches):
                self._stop.wait(_PAUSE_SECONDS)

    def _become_ready(self, took: float) -> bool:
        """Unless another pass gains on the topic's end: what came meanwhile is unread, and would look like silence."""
        if _FRESH_SECONDS < took < 0.75 * self._last_pass:
            self._last_pass = took
            return False
        self._restore_displaced()
        self._fleet.expire(time.time())
        self.is_ready, self.problem = True, None
        logger.info("ready, with %d series", len(self._fleet))
        return True

    def _restore_displaced(self) -> None:
        """Where the topic has grown, the tail may hold a sensor's forecasts from before that, and none from after."""
        facts, messages = self._loaded
        now = self._fleet.latest[: len(facts)]
        rows = np.flatnonzero((facts["origin"] > now["origin"]) & (facts["published"] > now["published"]))
        columns = self._parser.again([messages[row] for row in rows])
        columns.facts["published"], columns.facts["partition"] = facts["published"][rows], KEPT
        self._fleet.add(columns)
        self._loaded = facts[:0].copy(), []

    def _load_latest(self, cluster: Cluster) -> int | None:
        """Returns the time in milliseconds from which that topic may lack forecasts, if there is one."""
        name = self._config.latest_topic
        try:
            if (topic := cluster.topic(name)) is None:
                raise Forbidden("it does not exist")
            if not latest.is_compacted(topic):
                raise Forbidden("it is not compacted")
            return self._load(cluster, topic)
        except Forbidden as error:
            text = "going on without the topic %s, so a quiet series is missing until its next forecast: %s"
            logger.warning(text, name, error.fact)
            return None

    @without_collections()
    def _load(self, cluster: Cluster, topic: Topic) -> int | None:
        logs = cluster.watermarks(topic.sources)
        aside: dict[bytes, bytes | None] = {}  # the records that count only if they are their key's last
        starts, ends = ({source: log[side] for source, log in logs.items()} for side in (0, 1))
        for batches, done in self._read(cluster, starts, ends):
            records = [pair for batch in batches for pair in zip(batch.keys, batch.values, strict=True)]
            aside.update(
                (key, value) for key, value in records if key and key.startswith((latest.HELD, latest.UNSWEPT))
            )
            self._fleet.add(self._kept(records, latest.FORECAST))
            self.progress, self.problem = done / 2, None
            if done == 1:
                break
        held = self._kept(aside.items(), latest.HELD)
        self._fleet.add(held.where(self._fleet.is_news(held)))
        self.has_latest = True
        times = [latest.decode(value)[0] for key, value in aside.items() if value and key.startswith(latest.UNSWEPT)]
        return min(times, default=None)

    def _kept(self, records: Iterable[tuple[bytes | None, bytes | None]], kind: bytes) -> Columns:
        found = [(key, *latest.decode(value)) for key, value in records if key and value and key.startswith(kind)]
        is_influx = self._config.output.format == "influx"  # whose points may not have the sensor's exact name
        keys = [latest.sensor_of(key) if is_influx else None for key, _, _ in found]
        return self._parsed(keys, [message for _, _, message in found], [stamp for _, stamp, _ in found], KEPT)

    @without_collections()
    def _add(self, batches: list[Batch]) -> None:
        if batches := [batch for batch in batches if batch.offsets]:
            keys = [key for batch in batches for key in batch.keys]
            values = [value or b"" for batch in batches for value in batch.values]
            stamps = np.concatenate([batch.timestamps for batch in batches])
            partitions = np.repeat([one.source.partition for one in batches], [len(one.offsets) for one in batches])
            self._fleet.add(self._parsed(keys, values, stamps, partitions))
            self.problem = None

    def _parsed(self, keys: Sequence[bytes | None], values: list[bytes], stamps: object, partitions: object) -> Columns:
        columns, now = self._parser.parse(keys, values), time.time()
        seconds = np.asarray(stamps) / 1000
        columns.facts["published"] = np.where(seconds > 0, np.minimum(seconds, now), now)
        columns.facts["partition"] = partitions
        return columns

    def _read(
        self, cluster: Cluster, starts: Mapping[TopicPartition, int], ends: Mapping[TopicPartition, int]
    ) -> Iterator[tuple[list[Batch], float]]:
        """Each poll's batches until it is stopped, and how much of the way to `ends` is done, from 0 to 1."""
        left = {source: max(ends[source] - start, 0) for source, start in starts.items()}
        total = sum(left.values()) or 1
        with closing(cluster.reader()) as reader:
            for source, start in starts.items():
                reader.follow(source, start)
            heard, blocked = time.monotonic(), dict[TopicPartition, bool]()
            while not self._stop.is_set():
                self.beat, batches = time.monotonic(), self._poll(cluster, reader)
                for batch in batches:
                    if (rest := max(ends[batch.source] - batch.position, 0)) < left[batch.source]:
                        left[batch.source], heard = rest, time.monotonic()
                    blocked[batch.source] = batch.blocked
                if any(left.values()) and not batches and self.beat - heard > self._config.kafka.patience:
                    if silent := [source for source, rest in left.items() if rest and not blocked.get(source)]:
                        raise Unavailable(f"cannot read {silent[0]}: no broker sends it")
                    left = dict.fromkeys(left, 0)  # no worker's transaction stays open so long
                yield batches, 1 - sum(left.values()) / total

    def _poll(self, cluster: Cluster, reader: Reader) -> list[Batch]:
        try:
            return reader.poll(0.2, _POLL_MESSAGES)
        except OutOfRange as error:
            reader.follow(error.source, cluster.watermarks([error.source])[error.source].low)
        except Undecodable as error:
            self._throttle.error(
                "damage", "passing over %s at offset %d, which is damaged", error.source, error.position
            )
            reader.follow(error.source, error.position + 1)
        return []


def _tail(cluster: Cluster, topic: Topic, offsets: int, unswept: int | None) -> dict[TopicPartition, int]:
    """Where to begin: at about so many offsets from the end, and early enough for all that is not swept yet."""
    logs = cluster.watermarks(topic.sources)
    starts = {}
    # What a short partition does not need goes to the longer ones.
    for place, (source, log) in enumerate(sorted(logs.items(), key=lambda one: one[1].high - one[1].low)):
        share = min(offsets // (len(logs) - place), log.high - log.low)
        starts[source], offsets = log.high - share, offsets - share
    if unswept is not None:
        for source, start in cluster.offsets_since(logs, max(unswept - _CLOCK_SLACK_MS, 0)).items():
            starts[source] = min(starts[source], max(start, logs[source].high - _MAX_UNSWEPT // len(logs)))
    return starts
