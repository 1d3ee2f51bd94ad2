"""Reads partitions with plain fetch requests, for both clients.

kafka-python's consumer hides how far it has got. Neither its consumer nor librdkafka's bounds what a fetch inflates to.
"""

import logging
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from kafka import errors
from kafka.protocol.consumer import FetchRequest, IsolationLevel

from statecast.kafka.client import MAX_POLL_BYTES, Batch, OutOfRange, TopicPartition, Undecodable
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check, describe, raise_if_lasting
from statecast.kafka.kafka_python.fetched import Fetched
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.pace import Pace
from statecast.kafka.settings import Settings

log = logging.getLogger(__name__)

_PARTITION_BYTES = 1 << 20  # all that is held ahead for a partition, unless one batch is larger
_MOST_SHARES = 3  # of those, for one of a few partitions whose last fetch was taken in one poll, as in a restore
_FETCHED_BYTES = 64 << 20  # held for all partitions as the brokers sent it, beyond which no more is asked for
_MAX_INFLATING = 2  # batches half read at once: a decompressor's window may be as large as 128 MiB
_WAIT_MS = 250  # an idle fetch, and so the longest that a newly followed partition waits for its first
_RETRY_SECONDS = 0.05


@dataclass(eq=False)
class _Cursor:
    source: TopicPartition
    position: int
    lag: int | None = None  # as last reported
    blocked: bool = False
    topic_id: UUID | None = None  # of the topic that has answered for this position
    fetching: bool = False
    asked: float = 0.0  # when its last fetch was sent
    not_before: float = 0.0
    fetched: Fetched | None = None
    is_taken_whole: bool = False  # its last fetch, by one poll
    out_of_range: bool = False
    damage: Exception | None = None  # at the position
    error: Exception | None = None


class _Fetch(NamedTuple):
    response: Any  # a future
    cursors: list[_Cursor]
    topic_ids: dict[str, UUID | None]


class KafkaPythonReader:
    """All state changes inside `poll`. The link's thread only completes futures, and times them for the pace."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._link: Link | None = None
        self._cursors: dict[TopicPartition, _Cursor] = {}  # in the order of their turns
        self._fetches: dict[int, _Fetch] = {}  # one per broker at most
        self._paces: defaultdict[int, Pace] = defaultdict(Pace)  # by broker
        self._answered = threading.Event()

    def follow(self, source: TopicPartition, position: int) -> None:
        self._cursors[source] = _Cursor(source, position)

    def drop(self, source: TopicPartition) -> None:
        self._cursors.pop(source, None)

    def poll(self, timeout: float, max_messages: int, as_of: float | None = None) -> list[Batch]:
        deadline = Deadline(timeout)
        while True:
            self._answered.clear()
            self._collect()
            self._raise_failures()
            batches = self._take(max_messages)
            self._request(as_of)
            if batches or not deadline.left:
                return batches
            if any(cursor.fetched for cursor in self._cursors.values()):  # there is more to pass over
                continue
            # An older fetch that is still unanswered is waiting for a message, so there is none.
            if as_of and not any(cursor.fetching and cursor.asked >= as_of for cursor in self._cursors.values()):
                return []
            is_asking = all(cursor.fetching for cursor in self._cursors.values())  # so there is nothing to try again
            self._answered.wait(min(deadline.left, _WAIT_MS / 1000 if is_asking else _RETRY_SECONDS))

    def close(self) -> None:
        self._fetches.clear()
        for cursor in self._cursors.values():
            cursor.fetching = False
        if link := self._link:
            self._link = None
            link.close()

    def _collect(self) -> None:
        for node, fetch in list(self._fetches.items()):
            if not fetch.response.is_done:
                continue
            del self._fetches[node]
            answers = _answers(fetch)
            for cursor in fetch.cursors:
                cursor.fetching = False
                try:
                    if fetch.response.failed():
                        raise fetch.response.exception
                    check(fetch.response.value.error_code)
                    if answer := answers.get(cursor.source):  # a throttled response has none
                        _accept(cursor, answer, fetch.topic_ids[cursor.source.topic])
                except errors.KafkaError as error:
                    cursor.error = error

    def _raise_failures(self) -> None:
        for cursor in self._cursors.values():
            if cursor.out_of_range:
                self.drop(cursor.source)
                raise OutOfRange(cursor.source, cursor.position)
            if cursor.damage:
                self.drop(cursor.source)
                raise Undecodable(cursor.source, cursor.position, describe(cursor.damage)) from cursor.damage
            if (error := cursor.error) is not None:
                cursor.error = None
                cursor.not_before = time.monotonic() + _RETRY_SECONDS
                raise_if_lasting(error, f"let us read {cursor.source}", "Read", [cursor.source.topic])
                log.debug("will fetch %s again: %s", cursor.source, describe(error))
                if self._link:
                    self._link.metadata.request_update()

    def _take(self, max_messages: int) -> list[Batch]:
        ready = [(cursor, cursor.fetched) for cursor in self._cursors.values() if cursor.fetched]
        self._decode(ready, _share(max_messages, sum(not fetched.exhausted for _, fetched in ready)))
        share = _share(max_messages, sum(fetched.has_messages for _, fetched in ready))
        batches = []
        for cursor, fetched in ready:
            if max_messages <= 0:
                break
            batch = fetched.take(min(share, max_messages))
            max_messages -= len(batch.offsets)
            if (batch.position, batch.lag, batch.blocked) != (cursor.position, cursor.lag, cursor.blocked):
                batches.append(batch)
                cursor.position, cursor.lag, cursor.blocked = batch.position, batch.lag, batch.blocked
            if batch.offsets:
                self._cursors[cursor.source] = self._cursors.pop(cursor.source)
            cursor.is_taken_whole &= fetched.exhausted
            if fetched.exhausted:
                cursor.fetched, cursor.damage = None, fetched.damage
        return batches

    def _decode(self, ready: list[tuple[_Cursor, Fetched]], share: int) -> None:
        """Within the bounds on memory. A partition that finds no room comes earlier in the next turn."""
        room = MAX_POLL_BYTES - sum(fetched.decoded_bytes for _, fetched in ready)
        inflating = sum(fetched.is_inflating for _, fetched in ready)
        for _, fetched in ready:
            inflating -= fetched.is_inflating
            room -= fetched.decode(share, room, may_inflate=inflating < _MAX_INFLATING)
            inflating += fetched.is_inflating

    def _request(self, as_of: float | None) -> None:
        link = self._connected_link()
        if link is None:
            return
        link.watch({source.topic for source in self._cursors})
        due = defaultdict(list)
        now = time.monotonic()
        for cursor in self._cursors.values():
            if cursor.fetching or cursor.fetched or cursor.damage or now < cursor.not_before:
                continue
            if as_of and cursor.asked >= as_of and (cursor.blocked or not cursor.lag):
                continue
            topic_id = link.metadata.topic_id(cursor.source.topic)
            leader = link.metadata.leader_for_partition(cursor.source)
            if cursor.source.topic in link.metadata.unauthorized_topics:
                cursor.error = errors.TopicAuthorizationFailedError(cursor.source.topic)
            elif leader is None or leader < 0:
                cursor.error = errors.LeaderNotAvailableError()
            elif cursor.topic_id and topic_id and cursor.topic_id != topic_id:
                cursor.out_of_range = True  # the position belongs to a topic that was deleted
            elif leader not in self._fetches:
                due[leader].append(cursor)
        # A partition that is being drained must not find its broker busy waiting on the idle ones.
        wait_ms = 0 if as_of or any(cursor.fetched for cursor in self._cursors.values()) else _WAIT_MS
        room = _FETCHED_BYTES - sum(cursor.fetched.fetched_bytes for cursor in self._cursors.values() if cursor.fetched)
        share = room // max(1, len(due) + len(self._fetches))
        for leader, cursors in due.items() if share > 0 else ():
            self._fetches[leader] = self._fetch(link, leader, cursors, wait_ms, share)

    def _fetch(self, link: Link, leader: int, cursors: list[_Cursor], wait_ms: int, max_bytes: int) -> _Fetch:
        pace = self._paces[leader]
        max_bytes = min(pace.bytes, max_bytes)  # a broker sends its first batch whole all the same
        shares = min(max(max_bytes // len(self._cursors) // _PARTITION_BYTES, 1), _MOST_SHARES)
        wanted = defaultdict(list)
        topic_ids: dict[str, UUID | None] = {}
        for cursor in cursors:
            cursor.fetching, cursor.asked = True, time.monotonic()
            topic, number = cursor.source
            topic_ids[topic] = cursor.topic_id or topic_ids.get(topic) or link.metadata.topic_id(topic)
            epoch = link.metadata.leader_epoch_for_partition(cursor.source)
            wanted[topic].append(
                FetchRequest.FetchTopic.FetchPartition(
                    partition=number,
                    current_leader_epoch=-1 if epoch is None else epoch,
                    fetch_offset=cursor.position,
                    partition_max_bytes=_PARTITION_BYTES * (shares if cursor.is_taken_whole else 1),
                )
            )
        request = FetchRequest(
            max_wait_ms=wait_ms,
            min_bytes=1,
            max_bytes=max_bytes,
            isolation_level=IsolationLevel.READ_COMMITTED,
            topics=[
                FetchRequest.FetchTopic(topic=topic, topic_id=topic_ids[topic], partitions=partitions)
                for topic, partitions in wanted.items()
            ],
            min_version=4,
            max_version=13 if all(topic_ids.values()) else 12,  # from 13 on, topics go by id
        )
        sent = time.monotonic()
        response = link.send(request, leader)
        response.add_callback(lambda answer: pace.answered(_size(answer), time.monotonic() - sent))
        response.add_errback(lambda _: pace.failed())
        return _Fetch(response.add_both(lambda _: self._answered.set()), cursors, topic_ids)

    def _connected_link(self) -> Link | None:
        if self._link and self._link.connected.failed():
            error = self._link.connected.exception
            self.close()
            raise_if_lasting(error, "connect")
            return None
        if self._link and self._link.silent:
            if self._link.connected.is_done:
                log.warning("no broker answers the reader, which will keep trying")
            self.close()
        self._link = self._link or Link(self._settings)
        return self._link if self._link.connected.succeeded() else None


def _share(messages: int, partitions: int) -> int:
    return -(-messages // max(1, partitions))


def _answers(fetch: _Fetch) -> dict[TopicPartition, Any]:
    names = {topic_id: name for name, topic_id in fetch.topic_ids.items()}
    return {
        TopicPartition(topic.topic or names[topic.topic_id], partition.partition_index): partition
        for topic in (fetch.response.value.responses if fetch.response.succeeded() else ())
        for partition in topic.partitions
    }


def _size(response: Any) -> int:
    return sum(len(partition.records or b"") for topic in response.responses for partition in topic.partitions)


def _accept(cursor: _Cursor, answer: Any, topic_id: UUID | None) -> None:
    if answer.error_code == errors.OffsetOutOfRangeError.errno:
        cursor.out_of_range = True
        return
    check(answer.error_code)
    cursor.topic_id, cursor.is_taken_whole = topic_id, True
    cursor.fetched = Fetched(cursor.source, cursor.position, answer)
