"""Writes messages and the group's offsets in one transaction."""

import struct
from collections.abc import Iterable, Mapping

import confluent_kafka
from kafka.structs import ConsumerGroupMetadata

from statecast.kafka.client import Offset, Outgoing, TopicPartition
from statecast.kafka.deadline import Deadline
from statecast.kafka.librdkafka.failures import translated
from statecast.kafka.librdkafka.producer import Producer
from statecast.kafka.librdkafka.settings import transactor_settings
from statecast.kafka.producing import BaseTransactor


class LibrdkafkaTransactor(BaseTransactor[Producer]):
    def _open(self, deadline: Deadline) -> Producer:
        return Producer(self._settings, transactor_settings(self._settings))

    def _initialize(self, producer: Producer, deadline: Deadline) -> None:
        producer.complete(confluent_kafka.Producer.init_transactions, deadline)

    def _commit(
        self,
        producer: Producer,
        messages: Iterable[Outgoing],
        offsets: Mapping[TopicPartition, Offset],
        generation: ConsumerGroupMetadata,
        deadline: Deadline,
    ) -> None:
        with translated():
            producer.handle.begin_transaction()
        for outgoing in messages:
            producer.send(outgoing, deadline)
        producer.flush(deadline)
        if offsets:
            positions = [confluent_kafka.TopicPartition(*source, *offset) for source, offset in offsets.items()]
            group = group_metadata(generation)
            producer.complete(lambda handle, left: handle.send_offsets_to_transaction(positions, group, left), deadline)
        # The library refuses this if any message was not delivered.
        producer.complete(confluent_kafka.Producer.commit_transaction, deadline)

    def _abort(self, producer: Producer, deadline: Deadline) -> None:
        producer.complete(confluent_kafka.Producer.abort_transaction, deadline)


def group_metadata(generation: ConsumerGroupMetadata) -> bytes:
    """As `Consumer.consumer_group_metadata` writes it. The last byte says that the member is not static."""
    names = f"{generation.group_id}\0{generation.member_id}\0".encode()
    return b"CGMDv2:" + struct.pack("=i", generation.generation_id) + names + b"\1"
