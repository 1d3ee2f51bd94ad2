"""The stage on Kafka. It belongs to whichever worker the group gives the stage's topic, and shares its transactions."""

import logging
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from statecast.formats.input.decoded import Rejection
from statecast.formats.input.zones import decoder_for_models
from statecast.kafka.client import Batch, Cluster, Outgoing, OutOfRange, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.ordering.absent import AbsentInputs
from statecast.ordering.journal import Position
from statecast.ordering.metrics import StageMetrics
from statecast.ordering.orderer import Output
from statecast.ordering.reading import Read, SourceDecoder
from statecast.ordering.rules import WITH_READINGS, Rules
from statecast.ordering.sources import Sources
from statecast.ordering.stored import Loader, Stored
from statecast.recovery import codec, resume
from statecast.recovery.resume import OtherSide
from statecast.recovery.topics import Topics
from statecast_models.core.durations import MICROSECOND

logger = logging.getLogger(__name__)

_BYTES_A_READING = 200  # of a transaction: its message, and the rows that it changes
_FEWEST_MESSAGES = 256
_LOAD_SECONDS = 0.2  # in one turn
_EXPIRY_SECONDS = (0.5, 60.0)  # the shortest and longest time between two looks
_FEW_OFFSETS = 100_000  # of the state topic, which are quick to read


@dataclass
class Turn:
    """The stage's part of a transaction."""

    output: Output = field(default_factory=Output)
    positions: dict[TopicPartition, int] = field(default_factory=dict)
    rejected: list[tuple[Batch, list[Rejection]]] = field(default_factory=list)
    filtered: int = 0  # readings
    empty: int = 0  # messages
    notices: list[str] = field(default_factory=list)
    is_first: bool = False  # since the stage was taken


class Stage:
    """After any rebalance or abort it is loaded again, so nothing has to tell whether its memory is still good."""

    def __init__(self, rules: Rules, cluster: Cluster, topics: Topics, metrics: StageMetrics) -> None:
        self._rules, self._config, self._cluster, self._topics = rules, rules.config, cluster, topics
        self._metrics = metrics
        layouts = {WITH_READINGS: rules.config.input} | rules.feeds
        configs = {topic: rules.config.model_copy(update={"input": layout}) for topic, layout in layouts.items()}
        self._decoder = SourceDecoder({topic: decoder_for_models(one, rules.models) for topic, one in configs.items()})
        self._reader, self._absent = cluster.reader(), AbsentInputs()
        self.loader: Loader | None = None
        self.sources = Sources(cluster, self._reader, self._skip_lost)
        self._stored: Stored | None = None
        self._next = Turn()
        self._most, self._next_expiry = _FEWEST_MESSAGES, 0.0

    @property
    def is_running(self) -> bool:
        return self._stored is not None and bool(self.sources.all)

    @property
    def is_busy(self) -> bool:
        """Whether it has more to do than wait for input."""
        return bool(self._stored and self.is_running and (self.sources.is_behind or self._stored.orderer.is_due))

    @property
    def lag(self) -> int:
        return sum(one.lag for one in self.sources.all.values())

    def turn(self, budget: int) -> Turn | None:
        """What must be committed, or else the stage forgotten. If it raises, nothing has changed."""
        if 0 < len(self.sources.all) < len(self._partitions):  # a source has grown, and the rules depend on that
            self.forget()
        if not (stored := self._stored or self._load()) or not (self.sources.all or self._take_sources(stored)):
            return None
        orderer, most = stored.orderer, min(self._most, budget // _BYTES_A_READING)
        self.sources.fetch(most)
        most = min(most, budget // max(self.sources.message_bytes, 1) + 1)  # each may become a dead letter
        merged = self.sources.merge(most, has_clock=orderer.clock > 0)
        read = self._decoder.read(merged, orderer.roster, budget // _BYTES_A_READING)

        turn, self._next, wall = self._next, Turn(), time.time_ns() // 1000
        count = orderer.take(read.arrivals, read.homes, wall, budget // 2, turn.output)
        taken = read.messages if count == len(read.homes) else int(read.arrivals.message[count])
        if len(merged.source) == most or taken < len(merged.source):  # so that little is decoded twice
            self._most = max(2 * taken if taken < len(merged.source) else 8 * taken, _FEWEST_MESSAGES)
        _count_unused(read, taken, turn)
        caught_up = self.sources.move_past(merged, taken)
        orderer.tick(caught_up, budget // 2, turn.output)
        if caught_up:
            self._expire(stored, caught_up)
            self._absent.warn(self._rules, orderer.roster)
        self._metrics.lag.set(self.lag)
        self._metrics.tell()
        return self._finish(stored, turn)

    def committed(self, turn: Turn) -> None:
        self._metrics.committed(turn.output.readings, turn.output.inputs, turn.output.held, turn.output.fates)
        self._metrics.waiting.set(self._stored.orderer.waiting if self._stored else 0)
        for notice in turn.notices:
            logger.warning("%s", notice)

    def forget(self) -> None:
        self.sources.close()
        self._reader.drop(self._topics.stage)
        self.sources = Sources(self._cluster, self._reader, self._skip_lost)
        self.loader, self._stored, self._next = None, None, Turn()
        for gauge in (self._metrics.active, self._metrics.waiting, self._metrics.lag):
            gauge.set(0)

    def close(self) -> None:
        self.forget()
        self._metrics.tell(at_once=True)
        self._reader.close()

    @property
    def _partitions(self) -> list[TopicPartition]:
        names = *self._config.input.topics, *self._rules.feeds
        return [source for name in names for source in self._topics.inputs[name].sources]

    def _load(self) -> Stored | None:
        self.loader = self.loader or Loader(self._cluster, self._reader, self._topics)
        deadline = time.monotonic() + _LOAD_SECONDS
        while not self.loader.read(max(deadline - time.monotonic(), 0)):
            if time.monotonic() >= deadline:
                return None
        self._stored, self.loader = self.loader.open(self._rules), None
        self._metrics.damaged.inc(bool(self._stored.damage))
        return self._stored

    def _take_sources(self, stored: Stored) -> bool:
        """False while an open transaction holds one's offset."""
        config, head, topics, partitions = self._config, stored.head, self._topics, self._partitions
        if len(offsets := self._cluster.stable_offsets(partitions)) < len(partitions):
            return False
        numbers, logs = head.numbers, self._cluster.watermarks(partitions)
        strange = [one for one in partitions if one not in numbers and one.topic in config.input.topics]
        if not head.is_open or any(offsets[one] for one in strange) or (stored.is_new and self._has_markers(strange)):
            raise OtherSide

        read = {source.topic for source in numbers}
        for source in partitions:
            is_feed, stable, topic_id = source.topic in self._rules.feeds, offsets[source], topics.ids[source.topic]
            was = head.positions[numbers[source] - 1] if source in numbers else None
            marker = codec.Marker(was.next, was.next, was.topic_id, head.group) if was else None
            if is_feed and was and (resume.is_recreated(topic_id, was.topic_id) or was.next > logs[source].high):
                marker = None  # no state depends on its offsets
            # All that is known ahead counts, however old it is, and so does all of a partition that was added.
            start = "earliest" if is_feed or source.topic in read else config.input.start
            offset = stable.position if stable and (marker or not is_feed) else None
            at = resume.decide(source, topic_id, marker, offset, logs[source], start)
            position = at.skip_to or at.next
            if not was:
                head.positions.append(Position(*source, position, topic_id))
            self.sources.add(source, numbers.get(source, len(head.positions)), position, is_feed)
            self._next.positions[source] = position
            self._next.notices += filter(None, [at.notice])
            if not is_feed:  # which tells a worker without the stage where the states are
                value = codec.encode_marker(codec.Marker(position, position, topic_id, head.group, is_ordered=True))
                record = Outgoing(config.state_topic, source.partition, [codec.marker_key(source)], [value])
                self._next.output.messages.append(record)
        self._next.is_first = True
        self._metrics.active.set(1)
        series, waiting = len(stored.orderer.roster.series.rows), stored.orderer.waiting
        logger.info("took the ordering stage, with %d series and %d waiting readings", series, waiting)
        return True

    def _has_markers(self, sources: list[TopicPartition]) -> bool:
        """Whether they may have been read without the stage, although the group has no offset there."""
        state, keys = self._topics.state, set(map(codec.marker_key, sources))
        if sum(log.high - log.low for log in self._cluster.watermarks(state.sources).values()) > _FEW_OFFSETS:
            return True
        latest: dict[bytes | None, bytes | None] = {}
        for batch in read_topic(self._cluster, state, threading.Event()):
            latest.update(pair for pair in zip(batch.keys, batch.values, strict=True) if pair[0] in keys)
        return any(latest.values())

    def _finish(self, stored: Stored, turn: Turn) -> Turn | None:
        for source, one in self.sources.all.items():
            kept = stored.head.positions[one.number - 1]
            if kept.next != one.position or source in turn.positions:
                kept.next = turn.positions[source] = one.position
                kept.topic_id = self._topics.ids[source.topic]
        if not (turn.positions or turn.output.messages or stored.orderer.roster.has_new_names):
            return None
        if not turn.positions:  # only an offset fences a zombie
            source, one = next(iter(self.sources.all.items()))
            turn.positions[source] = one.position
        turn.output.messages.append(stored.write(self._topics))
        return turn

    def _expire(self, stored: Stored, wall: int) -> None:
        if time.monotonic() >= self._next_expiry:
            expiry = self._config.limits.series_expiry
            self._next_expiry = time.monotonic() + float(np.clip(expiry.total_seconds() / 10, *_EXPIRY_SECONDS))
            stored.orderer.roster.expire(wall - expiry // MICROSECOND, wall)

    def _skip_lost(self, error: OutOfRange) -> int:
        position = self._topics.resume_after(error)
        if lost := position - error.position:
            logger.error("retention removed %d unread offsets of %s; going on as over a gap", lost, error.source)
            self._metrics.lost.inc(lost)
        return position


def _count_unused(read: Read, taken: int, turn: Turn) -> None:
    by_batch: defaultdict[int, list[Rejection]] = defaultdict(list)
    gave = np.zeros(taken, np.bool_)
    for message, batch, rejection in read.rejections:
        if message < taken:
            if id(batch) not in by_batch:
                turn.rejected.append((batch, by_batch[id(batch)]))
            by_batch[id(batch)].append(rejection)
            gave[message] = True
    filtered = read.filtered[read.filtered < taken]
    gave[filtered] = gave[read.arrivals.message[read.arrivals.message < taken]] = True
    turn.filtered, turn.empty = len(filtered), taken - int(gave.sum())
