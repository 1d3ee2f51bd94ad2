"""The library's producer, with a deadline on every wait."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import repeat
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException
from kafka import errors

from statecast.kafka.client import Outgoing
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import no_such_partition, no_such_topic
from statecast.kafka.kafka_python import topics
from statecast.kafka.kafka_python.link import PROPAGATION_SECONDS, Link
from statecast.kafka.librdkafka.failures import translate, translated
from statecast.kafka.librdkafka.release import release
from statecast.kafka.settings import BATCH_BYTES, Settings

_BY_KEY = -1
_SLICE_SECONDS = 0.1  # of a wait in the library, where Python handles no signal
# The most that the record format adds.
_BATCH_OVERHEAD, _MESSAGE_OVERHEAD, _HEADER_OVERHEAD = 61, 36, 10


class _Destination(NamedTuple):
    partitions: int
    batch_limit: int


class Producer:
    """Raises kafka-python's errors. After any of them it is only fit to be closed."""

    def __init__(self, settings: Settings, config: dict[str, Any]) -> None:
        self._settings = settings
        self._destinations: dict[str, _Destination] = {}
        failures: deque[KafkaError] = deque()

        def note(error: KafkaError, _: object) -> None:
            # What the library purges after a failure says nothing of its cause.
            if not failures and error.code() not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
                failures.append(error)

        self._failures = failures
        with translated():
            # Keep no other reference to it: the library ends its threads with the last one.
            self.handle = confluent_kafka.Producer(config | {"on_delivery": note})

    def send(self, outgoing: Outgoing, deadline: Deadline) -> None:
        keys, values, headers = outgoing.keys, outgoing.values, outgoing.headers
        if len(keys) != len(values) or (headers is not None and len(headers) != len(values)):
            raise ValueError(f"the columns of the messages for {outgoing.topic} differ in length")
        if not len(values):
            return
        limit = self._destination(outgoing, deadline).batch_limit
        partition = _BY_KEY if outgoing.partition is None else outgoing.partition
        if headers is None and limit >= BATCH_BYTES + _BATCH_OVERHEAD:
            with translated():  # a loop in C
                deque(map(self.handle.produce, repeat(outgoing.topic), values, keys, repeat(partition)), 0)
        else:
            self._send_singly(outgoing, partition, limit, deadline)

    def flush(self, deadline: Deadline) -> None:
        """Returns when the cluster has acknowledged every message, or the library has given up the transaction."""
        with translated():
            while self.handle.flush(min(deadline.left, _SLICE_SECONDS)) and not self._failures:
                if not deadline.left:
                    raise deadline.missed()
        if self._failures:
            raise translate(self._failures[0])

    def complete(self, call: Callable[[confluent_kafka.Producer, float], None], deadline: Deadline) -> None:
        """Makes a transactional call on a thread of its own, since the library can ignore the call's timeout.

        A call that never returns keeps that thread and this producer's connections for good.
        """
        outcome: SimpleQueue[Exception | None] = SimpleQueue()
        arguments = call, self.handle, deadline.left, outcome
        threading.Thread(target=_call, args=arguments, name="kafka-transaction", daemon=True).start()
        del arguments  # a traceback through this frame would keep the producer alive
        try:
            error = outcome.get(timeout=deadline.left + _SLICE_SECONDS)
        except Empty:
            error = deadline.missed()
        if error is not None:
            self._raise_denial()
            raise error

    def close(self) -> None:
        """Gives up whatever is unsent. The library's own close would wait for it."""
        try:
            with suppress(KafkaException, errors.KafkaError):
                self.handle.purge(blocking=False)
                self.handle.poll(0)
        finally:
            release(lambda: delattr(self, "handle"))

    def _raise_denial(self) -> None:
        """A refused login or certificate shows as a timeout, until the library's events are served."""
        with suppress(KafkaException):
            self.handle.poll(0)

    def _send_singly(self, outgoing: Outgoing, partition: int, limit: int, deadline: Deadline) -> None:
        """The library has one batch size for all topics, and never splits a batch that one of them refuses."""
        small, room = limit < BATCH_BYTES + _BATCH_OVERHEAD, 0
        all_headers: Sequence[Any] = outgoing.headers or [[]] * len(outgoing.values)
        with translated():
            for key, value, headers in zip(outgoing.keys, outgoing.values, all_headers, strict=True):
                if small:
                    size = _MESSAGE_OVERHEAD + len(key or b"") + len(value or b"")
                    size += sum(_HEADER_OVERHEAD + len(name.encode()) + len(content) for name, content in headers)
                    if size > room:
                        self.flush(deadline)
                        room = limit - _BATCH_OVERHEAD
                    room -= size
                self.handle.produce(outgoing.topic, value, key, partition, headers=headers)

    def _destination(self, outgoing: Outgoing, deadline: Deadline) -> _Destination:
        topic, number = outgoing.topic, outgoing.partition or 0
        known = self._destinations.get(topic)
        if known is None or number >= known.partitions:
            partitions = self._count_partitions(topic, deadline)
            # Not with librdkafka's admin client, which takes a second to start under OAUTHBEARER.
            with closing(Link(self._settings)) as link:
                found = topics.find(link, topic, deadline)
            limit = int((found.config if found else {}).get("max.message.bytes", 2 * BATCH_BYTES))
            known = self._destinations[topic] = _Destination(partitions, limit)
        if not 0 <= number < known.partitions:
            raise no_such_partition(topic, known.partitions, number)
        return known

    def _count_partitions(self, topic: str, deadline: Deadline) -> int:
        """Brings the library up to date too. It would wait half a minute for a missing topic."""
        grace = Deadline(PROPAGATION_SECONDS)
        while deadline.left:
            try:
                found = self.handle.list_topics(topic, min(deadline.left, 1)).topics[topic]
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT):
                    raise translate(error.args[0]) from None
            else:
                if found.error is None:
                    return len(found.partitions)
                failure = translate(found.error)
                if isinstance(failure, errors.UnknownTopicOrPartitionError) and not grace.left:
                    raise no_such_topic(topic)
                if not isinstance(failure, errors.RetriableError):
                    raise failure
            self._raise_denial()
            time.sleep(0.05)
        raise deadline.missed()


def _call(call: Callable[[Any, float], None], handle: Any, seconds: float, outcome: "SimpleQueue[Any]") -> None:
    try:
        call(handle, seconds)
    except KafkaException as error:
        outcome.put(translate(error.args[0]))
    except Exception as error:  # a bug, which belongs to the caller
        outcome.put(error)
    else:
        outcome.put(None)
