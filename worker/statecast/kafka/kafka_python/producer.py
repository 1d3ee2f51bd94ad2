"""The library's producer, fed whole batches, with a deadline on every wait."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors
from kafka.producer.future import FutureRecordMetadata

from statecast.kafka.client import Outgoing
from statecast.kafka.deadline import Deadline
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.packing import pack
from statecast.kafka.settings import Settings


class Producer:
    """Raises the library's errors. After any of them it is only fit to be closed."""

    def __init__(self, settings: Settings, config: dict[str, Any], deadline: Deadline) -> None:
        self._topics: set[str] = set()
        self._link = Link(settings)
        try:
            # The library would connect on our thread, and leak its sockets if that failed.
            deadline.result(self._link.connected)
            self._producer = KafkaProducer(kafka_client=lambda **_: self._link.hand_over(), **config)
        except BaseException:
            self._link.close()
            raise
        self.transactions = self._producer._transaction_manager
        self._sender = self._producer._sender
        self._queue = self._producer._accumulator
        split = self._queue.split_and_reenqueue
        self._queue.split_and_reenqueue = lambda batch: split(_with_record_futures(batch))
        # While a broker has all the requests that it may, the library would spin. An answer ends this wait at once.
        delay = self._link.client.connection_delay
        self._link.client.connection_delay = lambda node: max(delay(node), config["retry_backoff_ms"])

    def pack(self, messages: Iterable[Outgoing], deadline: Deadline) -> Iterator[Any]:
        return pack(messages, lambda outgoing: self._count_partitions(outgoing, deadline))

    def send(self, batches: Sequence[Any]) -> None:
        if self.transactions.is_transactional():
            with self.transactions._lock:  # so that one request adds them all
                for batch in batches:
                    self.transactions.maybe_add_partition_to_transaction(batch.topic_partition)
        for batch in batches:
            with self._queue._tp_lock(batch.topic_partition):
                self._queue._incomplete.add(batch)
                self._queue._batches[batch.topic_partition].append(batch)
        self._sender.wakeup()

    def confirm(self, batch: Any, deadline: Deadline) -> None:
        """Returns only if the cluster has acknowledged every message of a sent batch."""
        if not batch.produce_future.wait(deadline.left):
            raise errors.KafkaTimeoutError(f"no acknowledgement from {batch.topic_partition.topic} in time")
        if batch.produce_future.is_done:
            # The library completes this future successfully even when the batch failed.
            _, _, error_of_record = batch.produce_future.value
            if error_of_record is not None:
                failures = map(error_of_record, range(batch.record_count))
                # Only the culprit's error names the cause.
                raise next((e for e in failures if type(e) is not errors.KafkaError), error_of_record(0))
        else:
            for future in batch._record_futures:
                deadline.result(future)

    def complete(self, request: Any, deadline: Deadline) -> None:
        """Awaits the result of a call on `transactions`. The producer's own methods would wait for ever."""
        self._sender.wakeup()
        if not request.wait(timeout_ms=deadline.left * 1000):
            raise deadline.missed()

    def close(self) -> None:
        """Gives up whatever is unsent."""
        self._link.disconnect()
        self._sender.force_close()
        self._sender.join(1)
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)

    def _count_partitions(self, outgoing: Outgoing, deadline: Deadline) -> int:
        metadata, topic = self._link.metadata, outgoing.topic
        known = len(metadata.partitions_for_topic(topic) or ())
        if known > (outgoing.partition or 0):
            return known
        # This refuses a missing topic, for which the library would wait.
        count = len(self._link.leaders(topic, deadline))
        self._topics.add(topic)
        self._link.watch(self._topics)
        while len(metadata.partitions_for_topic(topic) or ()) < count:
            with suppress(errors.RetriableError):
                deadline.result(metadata.request_update())
            if not deadline.left:
                raise deadline.missed()
        return count


def _with_record_futures(batch: Any) -> Any:
    """A batch that is split is never completed itself. Only futures of its records follow the parts."""
    if not batch._record_futures:
        batch._record_futures = [
            FutureRecordMetadata(batch.produce_future, index, None, None, -1, -1, -1)
            for index in range(batch.record_count)
        ]
    return batch
