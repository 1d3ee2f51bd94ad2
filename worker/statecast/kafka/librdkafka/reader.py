"""Reads partitions with a consumer that is assigned by hand, and so joins no group."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Message
from kafka import errors

from statecast.kafka.batches import join, split
from statecast.kafka.client import Batch, OutOfRange, TopicPartition, Unavailable
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import describe, raise_if_lasting, undecodable
from statecast.kafka.librdkafka.catalog import Catalog
from statecast.kafka.librdkafka.columns import arrivals
from statecast.kafka.librdkafka.failures import translate, translated
from statecast.kafka.librdkafka.release import release
from statecast.kafka.librdkafka.settings import reader_settings
from statecast.kafka.settings import Settings

log = logging.getLogger(__name__)

# A wait in the library would end only with a full batch, or return to Python for every message.
_GATHER_SECONDS = 0.05
_VOUCH_SECONDS = 1.0
_MIN_HELD, _MAX_HELD = 1_024, 100_000  # messages
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE)
_UNDECODABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


@dataclass(eq=False)
class _Cursor:
    source: TopicPartition
    position: int
    lag: int | None = None  # as last reported
    held: Batch | None = None
    topic_id: str | None = None  # of the topic that has answered for this position
    vouched: bool = True  # whether all that is held is known to come from that topic
    end: KafkaError | None = None  # why nothing can follow what is held


class LibrdkafkaReader:
    lead = 0.0

    def __init__(self, settings: Settings) -> None:
        try:
            with translated():
                self._consumer = Consumer(reader_settings(settings))
            self._catalog = Catalog(settings)
        except errors.KafkaError as error:
            raise_if_lasting(error, "let us read")
            raise Unavailable(f"cannot begin to read: {describe(error)}") from None
        self._cursors: dict[TopicPartition, _Cursor] = {}  # in the order of their turns
        self._closed = False

    def follow(self, source: TopicPartition, position: int) -> None:
        self.drop(source)
        self._consumer.incremental_assign([confluent_kafka.TopicPartition(*source, position)])
        self._cursors[source] = _Cursor(source, position)

    def drop(self, source: TopicPartition) -> None:
        if self._cursors.pop(source, None):  # the library discards what it has fetched ahead
            self._consumer.incremental_unassign([confluent_kafka.TopicPartition(*source)])

    def poll(self, timeout: float, max_messages: int) -> list[Batch]:
        deadline = Deadline(timeout)
        while True:
            try:
                self._catalog.discard_events()
                self._collect(max_messages)
                if deadline.left and not self._held():
                    time.sleep(min(deadline.left, _GATHER_SECONDS))
                    self._collect(max_messages)
                self._vouch()
            except errors.KafkaError as error:
                self._raise_if_lasting(error)
                log.debug("will read again: %s", describe(error))
                time.sleep(min(deadline.left, _GATHER_SECONDS))
            self._raise_ends()
            batches = self._take(max_messages)
            if batches or not deadline.left:
                return batches

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._cursors.clear()
            self._catalog.close()
            release(self._close_consumer)

    def _close_consumer(self) -> None:
        with suppress(KafkaException, errors.KafkaError):
            self._consumer.close()

    def _raise_if_lasting(self, error: Exception) -> None:
        raise_if_lasting(error, "let us read", "Read", {source.topic for source in self._cursors})

    def _held(self) -> int:
        return sum(len(cursor.held.offsets) for cursor in self._cursors.values() if cursor.held)

    def _collect(self, max_messages: int) -> None:
        room = min(max(max_messages, _MIN_HELD), _MAX_HELD) - self._held()
        with translated():
            messages = self._consumer.consume(room, 0) if room > 0 else []
        trouble = []
        for arrival in arrivals(messages):
            if isinstance(arrival, Batch):
                self._hold(arrival)
            elif error := self._note(arrival):
                trouble.append(error)
        # Only now, so that a failure loses no other partition's messages.
        for error in trouble:
            self._raise_if_lasting(translate(error))
            log.debug("will fetch again: %s", error.str())

    def _hold(self, batch: Batch) -> None:
        cursor = self._cursors.get(batch.source)
        if cursor and cursor.end is None:
            cursor.held = join(cursor.held, batch) if cursor.held else batch
            cursor.vouched = False

    def _note(self, event: Message) -> KafkaError | None:
        """Returns an error that says nothing of a position."""
        error, source = event.error(), TopicPartition(event.topic() or "", event.partition() or 0)
        if error is None or (cursor := self._cursors.get(source)) is None:
            return error
        if error.code() == KafkaError._PARTITION_EOF:
            self._hold(Batch(source, [], [], [], [], event.offset() or 0, 0))
        elif error.code() in _OUT_OF_RANGE + _UNDECODABLE:
            cursor.end = cursor.end or error
        else:
            return error
        return None

    def _vouch(self) -> None:
        """The library reads on in a topic that was deleted and created again, so its id is checked after a fetch."""
        doubtful = [cursor for cursor in self._cursors.values() if not cursor.vouched]
        deadline = Deadline(_VOUCH_SECONDS)
        ids = {topic: self._catalog.topic_id(topic, deadline) for topic in {each.source.topic for each in doubtful}}
        for cursor in doubtful:
            topic_id = ids[cursor.source.topic]
            cursor.topic_id, cursor.vouched = cursor.topic_id or topic_id, True
            if topic_id not in (cursor.topic_id, None):
                cursor.held, cursor.end = None, KafkaError(KafkaError.OFFSET_OUT_OF_RANGE)

    def _raise_ends(self) -> None:
        for cursor in self._cursors.values():
            if cursor.end is not None and cursor.held is None:
                self.drop(cursor.source)
                if cursor.end.code() in _OUT_OF_RANGE:
                    raise OutOfRange(cursor.source, cursor.position)
                raise undecodable(cursor.source, cursor.position, translate(cursor.end))

    def _take(self, max_messages: int) -> list[Batch]:
        ready = [(cursor, cursor.held) for cursor in self._cursors.values() if cursor.held and cursor.vouched]
        # Shares matter only when not everything fits.
        busy = sum(bool(held.offsets) for _, held in ready)
        share = -(-max_messages // busy) if busy and self._held() > max_messages else max_messages
        batches = []
        for cursor, held in ready:
            if max_messages <= 0:
                break
            batch, cursor.held = held, None
            if len(held.offsets) > min(share, max_messages):
                batch, cursor.held = split(held, min(share, max_messages))
            max_messages -= len(batch.offsets)
            lag = max(0, self._high_watermark(cursor.source) - batch.position)
            if (batch.position, lag) != (cursor.position, cursor.lag):
                batches.append(replace(batch, lag=lag))
                cursor.position, cursor.lag = batch.position, lag
            if batch.offsets:
                self._cursors[cursor.source] = self._cursors.pop(cursor.source)
        return batches

    def _high_watermark(self, source: TopicPartition) -> int:
        return self._consumer.get_watermark_offsets(confluent_kafka.TopicPartition(*source), cached=True)[1]
