"""Writes messages and the group's offsets in one transaction."""

from collections.abc import Iterable, Mapping

from kafka import structs

from statecast.kafka.client import Offset, Outgoing, TopicPartition
from statecast.kafka.deadline import Deadline
from statecast.kafka.kafka_python.producer import Producer
from statecast.kafka.producing import BaseTransactor


class KafkaPythonTransactor(BaseTransactor[Producer]):
    def _open(self, deadline: Deadline) -> Producer:
        return Producer(self._settings, self._settings.transactor, deadline)

    def _initialize(self, producer: Producer, deadline: Deadline) -> None:
        producer.complete(producer.transactions.initialize_transactions(), deadline)

    def _commit(
        self,
        producer: Producer,
        messages: Iterable[Outgoing],
        offsets: Mapping[TopicPartition, Offset],
        generation: structs.ConsumerGroupMetadata,
        deadline: Deadline,
    ) -> None:
        _transact(producer, messages, offsets, generation, deadline)

    def _abort(self, producer: Producer, deadline: Deadline) -> None:
        producer.complete(producer.transactions.begin_abort(), deadline)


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
