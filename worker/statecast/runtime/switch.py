"""Switching the ordering stage on or off: one worker moves the states between the sources and the ordered topic.

It works in a group that admits no worker that forecasts. Each transaction leaves things so that a switch either way can
finish them: a state is on one side, the stage is closed, and the sources' markers say that they are its.
"""

import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statecast.kafka.client import (
    SWITCHING,
    Aborted,
    Assignment,
    Batch,
    Cluster,
    Member,
    Offset,
    Outgoing,
    TopicPartition,
    Unavailable,
)
from statecast.kafka.scan import read_topic
from statecast.logs import Throttle
from statecast.monitoring.health import Health
from statecast.ordering.journal import Position
from statecast.ordering.orderer import Output
from statecast.ordering.roster import partition_of
from statecast.ordering.rules import Rules
from statecast.ordering.stored import Loader, Stored
from statecast.recovery import codec, resume
from statecast.recovery.codec import Damaged, Marker
from statecast.recovery.ordered import ordered_topic
from statecast.recovery.topics import Topics
from statecast.runtime.loop import Worker
from statecast.runtime.status import report_barred
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.readings import Series

logger = logging.getLogger(__name__)

_BYTES = 2 << 20  # of one transaction
_RETRY_SECONDS = 0.5


class _Copy(NamedTuple):
    seen: int
    source: TopicPartition
    offset: int  # of its record


@dataclass
class _Survey:
    markers: dict[TopicPartition, Marker | None] = field(default_factory=dict)  # None where it is damaged
    copies: defaultdict[Series, list[_Copy]] = field(default_factory=lambda: defaultdict(list))


class _Stopped(Exception):
    pass


class _OneAtATime:
    """A `Member` that is given the one partition that is being finished."""

    is_barred = False

    def __init__(self, tend: Callable[[], Assignment], source: TopicPartition) -> None:
        self._tend, self._assignment = tend, Assignment(frozenset([source]), tend().generation)

    def poll(self) -> Assignment:
        self._tend()
        return self._assignment

    def stays(self) -> bool:
        return False

    def close(self) -> None:
        """The membership is the switch's."""


class Switch:
    """`topics` must be those of the stage, whichever way it goes."""

    def __init__(
        self,
        rules: Rules,
        cluster: Cluster,
        topics: Topics,
        new_worker: Callable[[Member, bool], Worker],
        health: Health,
        stop: threading.Event,
    ) -> None:
        self._rules, self._config, self._cluster, self._topics = rules, rules.config, cluster, topics
        self._new_worker, self._health, self._stop = new_worker, health, stop
        self._ordered = topics.inputs[ordered_topic(rules.config)]
        self._assignment: Assignment | None = None
        self._member, self._transactor = cluster.member([topics.stage.topic], SWITCHING), cluster.transactor()

    def run(self) -> None:
        """Until it is done, or another worker has the job, or `stop` is set."""
        way, throttle = "on" if self._rules.is_on else "off", Throttle(logger)
        with closing(self._member), closing(self._transactor), suppress(_Stopped):
            while not self._stop.is_set():
                try:
                    self._health.beat()
                    self._assignment = self._member.poll()
                    if self._member.is_barred:
                        report_barred(self._health, throttle)
                        continue
                    self._health.set_not_ready(f"switching the ordering stage {way}")
                    if self._assignment:
                        if self._topics.stage in self._assignment.partitions:
                            (self._switch_on if self._rules.is_on else self._switch_off)(self._load())
                        return
                except (Aborted, Unavailable) as error:
                    throttle.warning("switch", "%s; trying again to switch the ordering stage %s", error, way)
                    self._stop.wait(_RETRY_SECONDS)

    def _switch_on(self, stored: Stored) -> None:
        head, topics = stored.head, self._topics
        sources = [source for name in self._config.input.topics for source in topics.inputs[name].sources]
        if head.is_open and not stored.is_new and head.numbers.keys() >= set(sources):
            return
        survey, offsets = self._survey(), self._offsets(sources)
        direct = [one for one in sources if not ((marker := survey.markers.get(one)) and marker.is_ordered)]
        if behind := [one for one in direct if one in survey.markers and _is_behind(survey.markers[one], offsets[one])]:
            survey, offsets = self._finish(dict.fromkeys(behind, 0)), self._offsets(sources)

        logs, read = self._cluster.watermarks(sources), {one.topic for one in survey.markers}
        for source in (one for one in sources if one not in head.numbers):
            start = "earliest" if source.topic in read else self._config.input.start
            topic_id = topics.ids[source.topic]
            at = resume.decide(source, topic_id, survey.markers.get(source), offsets[source], logs[source], start)
            head.positions.append(Position(*source, at.skip_to or at.next, topic_id))
        head.is_open, own = False, [one for one in head.positions if one.source in sources]
        for one in own:
            one.next = max(one.next, marker.next if (marker := survey.markers.get(one.source)) else 0)
        ends = self._begin_ordered(survey)
        self._commit([*self._markers(own, is_ordered=True), stored.write(topics)])

        def place(series: Series, _: TopicPartition) -> TopicPartition:
            return TopicPartition(self._ordered.name, partition_of(series.sensor, head.partitions))

        numbers, moved = head.numbers, 0
        for records, homes in self._moves(survey, place, ends):
            homes = {series: source for series, source in homes.items() if source in numbers}
            places = np.array([numbers[source] for source in homes.values()], np.int64)
            stored.orderer.roster.adopt(list(homes), places, time.time_ns() // 1000)
            self._commit([*records, stored.write(topics)])
            moved += len(homes)
        head.is_open = True
        self._commit([stored.write(topics)], {one.source: one.next for one in own if not offsets[one.source]})
        logger.info("switched the ordering stage on, and moved %d states behind it", moved)

    def _begin_ordered(self, survey: _Survey) -> dict[TopicPartition, int]:
        """Gives each partition of the ordered topic a marker. Returns where each is to be read on."""
        offsets, logs = self._offsets(self._ordered.sources), self._cluster.watermarks(self._ordered.sources)
        ends = {source: offsets[source] or log.low for source, log in logs.items()}
        ends |= {source: marker.next for source in logs if (marker := survey.markers.get(source))}
        new = {source: end for source, end in ends.items() if source not in survey.markers}
        positions = (Position(*source, end, self._topics.ids[source.topic]) for source, end in new.items())
        self._commit(list(self._markers(positions, is_ordered=False)), new)
        return ends

    def _switch_off(self, stored: Stored) -> None:
        head, topics, is_flushed = stored.head, self._topics, False
        survey = self._survey()
        flagged = {source: marker for source, marker in survey.markers.items() if marker and marker.is_ordered}
        if not flagged:
            return
        head.is_open = False
        while not is_flushed:
            output = Output()
            is_flushed = stored.orderer.flush(_BYTES, output)
            self._commit([*output.messages, stored.write(topics)])
        logs = self._cluster.watermarks(self._ordered.sources)
        survey = self._finish({source: log.high for source, log in logs.items()})

        # Where the stage's own record is lost, the group's offsets are the next best.
        positions = {one.source: one for one in head.positions if one.source in flagged}
        for source, offset in self._offsets([one for one in flagged if one not in positions]).items():
            positions[source] = Position(*source, max(flagged[source].next, offset or 0), flagged[source].topic_id)
        table, first = stored.orderer.roster.series, topics.inputs[self._config.input.topics[0]]
        homes: dict[tuple[str, str], TopicPartition] = {}
        for row in np.argsort(table["record"]["seen"]).tolist():
            if number := table["record"]["home"][row]:
                name = table["name"][row]
                homes[name] = homes[name[0], WHOLE_SENSOR] = head.positions[number - 1].source

        def place(series: Series, source: TopicPartition) -> TopicPartition:
            if source.topic != self._ordered.name:
                return source
            own = None if series.field.startswith(WHOLE_SENSOR) else homes.get(series)
            guess = TopicPartition(first.name, partition_of(series.sensor, first.partitions))
            return own or homes.get((series.sensor, WHOLE_SENSOR), guess)

        moved = 0
        for records, some in self._moves(survey, place, {source: one.next for source, one in positions.items()}):
            self._commit(records)
            moved += len(some)
        forgotten = Outgoing(*topics.stage, list(stored.keys), [None] * len(stored.keys))
        self._commit([*self._markers(positions.values(), is_ordered=False), forgotten])
        logger.info("switched the ordering stage off, and moved %d states to the input's partitions", moved)

    def _moves(
        self,
        survey: _Survey,
        place: Callable[[Series, TopicPartition], TopicPartition],
        ends: dict[TopicPartition, int],
    ) -> Iterator[tuple[list[Outgoing], dict[Series, TopicPartition]]]:
        """For each transaction, its records and where its series were. Of a series' several states the latest stays.

        A state that moves has absorbed all that lies before `ends` in its new partition.
        """
        wanted: dict[tuple[int, int], tuple[Series, _Copy, TopicPartition]] = {}
        for series, copies in survey.copies.items():
            if (target := place(series, (best := max(copies)).source)) != best.source or len(copies) > 1:
                wanted[best.source.partition, best.offset] = series, best, target
        records: defaultdict[int, dict[bytes, bytes | None]] = defaultdict(dict)
        homes, size = {}, 0
        for batch in self._read_states() if wanted else ():
            for offset, value in zip(batch.offsets, batch.values, strict=True):
                if value and (move := wanted.pop((batch.source.partition, offset), None)):
                    series, best, target = move
                    for _, source, _ in survey.copies[series]:
                        records[source.partition][codec.state_key(source.topic, series)] = None
                    moved = value if target == best.source else codec.with_offset(value, ends.get(target, 0) - 1)
                    records[target.partition][codec.state_key(target.topic, series)] = moved
                    homes[series], size = best.source, size + len(value)
                if size >= _BYTES or (size and not wanted):
                    topic = self._config.state_topic
                    yield [Outgoing(topic, n, list(one), list(one.values())) for n, one in records.items()], homes
                    records, homes, size = defaultdict(dict), {}, 0
        if wanted:
            raise Unavailable("the state topic changed while its states were being moved")

    def _survey(self) -> _Survey:
        names, survey = {*self._config.input.topics, self._ordered.name}, _Survey()
        latest: dict[tuple[int, bytes | None], tuple[int, bytes | int] | None] = {}
        for batch in self._read_states():
            for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
                latest[batch.source.partition, key] = None
                with suppress(Damaged):  # its series starts afresh, as it would in a restore
                    if value and key:
                        is_state = key.endswith(b'"]')
                        kept = codec.decode_state(value).header.seen if is_state else value
                        latest[batch.source.partition, key] = offset, kept
        for (partition, key), found in latest.items():
            with suppress(Damaged):
                match codec.parse_key(key), found:
                    case TopicPartition() as source, (_, bytes(value)):
                        survey.markers[source] = None
                        survey.markers[source] = marker = codec.decode_marker(value)
                        resume.require_owner(marker, self._config.kafka.group_id, self._config.state_topic)
                    case (topic, Series() as series), (offset, int(seen)) if topic in names:
                        survey.copies[series].append(_Copy(seen, TopicPartition(topic, partition), offset))
        return survey

    def _finish(self, ends: dict[TopicPartition, int]) -> _Survey:
        """Has each partition restored, forecast up to its end if that is further, and swept."""
        self._transactor.close()  # a worker's has the same id
        for source, end in ends.items():
            member = _OneAtATime(self._tend, source)
            with closing(self._new_worker(member, source.topic == self._ordered.name)) as worker:
                worker.finish(source, end)
        return self._survey()

    def _markers(self, positions: Iterable[Position], *, is_ordered: bool) -> Iterator[Outgoing]:
        for one in positions:
            marker = Marker(one.next, one.next, one.topic_id, self._config.kafka.group_id, is_ordered=is_ordered)
            key, value = codec.marker_key(one.source), codec.encode_marker(marker)
            yield Outgoing(self._config.state_topic, one.partition, [key], [value])

    def _load(self) -> Stored:
        self._topics.refresh()
        self._transactor.prepare()
        with closing(self._cluster.reader()) as reader:
            loader = Loader(self._cluster, reader, self._topics)
            while not loader.read(0.2):
                self._tend()
        return loader.open(self._rules)

    def _read_states(self) -> Iterator[Batch]:
        for batch in read_topic(self._cluster, self._topics.state, self._stop):
            self._tend()
            yield batch
        self._tend()

    def _offsets(self, sources: list[TopicPartition]) -> dict[TopicPartition, int | None]:
        if len(found := self._cluster.stable_offsets(sources) if sources else {}) < len(sources):
            raise Unavailable("an open transaction holds the group's offsets")
        return {source: offset and offset.position for source, offset in found.items()}

    def _commit(self, messages: list[Outgoing], positions: dict[TopicPartition, int] | None = None) -> None:
        """Only an offset fences a zombie, so one of the ordered topic's is committed again."""
        first, token = self._ordered.sources[0], uuid.uuid4().hex
        positions = {first: self._offsets([first])[first] or 0} | (positions or {})
        self._transactor.prepare()
        self._transactor.commit(messages, {one: Offset(at, token) for one, at in positions.items()}, self._tend())

    def _tend(self) -> Assignment:
        """Keeps the membership alive."""
        self._health.beat()
        if self._stop.is_set():
            raise _Stopped
        if not self._assignment or self._member.poll() is not self._assignment:
            raise Aborted("the group is rebalancing")
        return self._assignment


def _is_behind(marker: Marker | None, offset: int | None) -> bool:
    return marker is None or marker.replay_from < max(marker.next, offset or 0)
