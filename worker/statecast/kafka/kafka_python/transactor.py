"""Writes messages and the group's offsets in one transaction."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from kafka import errors, structs

from statecast.kafka.client import Aborted, Assignment, Offset, Outgoing, TopicPartition, Unavailable
from statecast.kafka.kafka_python.deadline import Deadline
from statecast.kafka.kafka_python.failures import describe, raise_if_lasting
from statecast.kafka.kafka_python.producer import Producer
from statecast.kafka.kafka_python.settings import Settings

_ABORT_SECONDS = 1.0


class KafkaPythonTransactor:
    """A producer serves until its first failure: the library would carry its offsets into the next commit."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: Producer | None = None

    def prepare(self) -> None:
        if self._producer:
            return
        deadline = Deadline(self._settings.patience)
        try:
            producer = self._producer = Producer(self._settings, self._settings.transactor, deadline)
            producer.complete(producer.transactions.initialize_transactions(), deadline)
        except BaseException as error:
            self.close()
            if not isinstance(error, errors.KafkaError):
                raise
            raise_if_lasting(error, "begin transactions")
            servers = self._settings.network["bootstrap_servers"]
            raise Unavailable(f"Kafka at {servers} is not ready for transactions: {describe(error)}") from error

    def commit(
        self, messages: Iterable[Outgoing], offsets: Mapping[TopicPartition, Offset], assignment: Assignment
    ) -> None:
        generation = assignment.generation
        # A broker accepts generation -1 from anyone.
        if not isinstance(generation, structs.ConsumerGroupMetadata) or generation.generation_id < 0:
            raise Aborted("the assignment carries no generation of the group")
        if (producer := self._producer) is None:
            raise Aborted("the transactor is not prepared")
        began = time.monotonic()
        try:
            _transact(producer, messages, offsets, generation, Deadline(self._settings.patience))
        except BaseException as error:
            seconds = time.monotonic() - began
            self._abandon(producer)
            if not isinstance(error, errors.KafkaError):
                raise
            raise_if_lasting(error, "commit")
            raise Aborted(self._explain(error, seconds)) from error

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close()

    def _abandon(self, producer: Producer) -> None:
        """The next `prepare` aborts the transaction in any case, but readers are held up until then."""
        try:
            with suppress(errors.KafkaError):
                producer.complete(producer.transactions.begin_abort(), Deadline(_ABORT_SECONDS))
        finally:
            self.close()

    def _explain(self, error: Exception, seconds: float) -> str:
        config = self._settings.transactor
        if isinstance(error, errors.CommitFailedError):
            return "the group has moved on to a new generation, so the commit was fenced"
        if not any(name in str(error) for name in ("ProducerFenced", "InvalidProducerEpoch")):
            return f"the transaction failed, or its outcome is unknown: {describe(error)}"
        # A broker fences a producer in the same way when its transaction times out.
        if seconds * 1000 >= config["transaction_timeout_ms"]:
            return f"the transaction took {seconds:.1f} s, which is longer than kafka.transaction_timeout"
        return (
            f"fenced by another process with the transactional id {config['transactional_id']}: "
            "give each worker its own kafka.instance_id"
        )


def _transact(
    producer: Producer,
    messages: Iterable[Outgoing],
    offsets: Mapping[TopicPartition, Offset],
    generation: object,
    deadline: Deadline,
) -> None:
    batches = list(producer.pack(messages, deadline))
    transactions = producer.transactions
    transactions.begin_transaction()
    producer.send(batches)
    # The library would commit although a batch had expired.
    for batch in batches:
        producer.confirm(batch, deadline)
    if offsets:
        positions = {
            structs.TopicPartition(*source): structs.OffsetAndMetadata(*offset) for source, offset in offsets.items()
        }
        producer.complete(transactions.send_offsets_to_transaction(positions, generation), deadline)
    producer.complete(transactions.begin_commit(), deadline)
