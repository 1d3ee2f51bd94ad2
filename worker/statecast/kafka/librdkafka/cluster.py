"""The cluster, with a reader and producers on librdkafka."""

from statecast.kafka.client import Reader, Transactor, Writer
from statecast.kafka.kafka_python.cluster import KafkaPythonCluster
from statecast.kafka.librdkafka.reader import LibrdkafkaReader
from statecast.kafka.librdkafka.transactor import LibrdkafkaTransactor
from statecast.kafka.librdkafka.writer import LibrdkafkaWriter


class LibrdkafkaCluster(KafkaPythonCluster):
    """Keeps kafka-python's member: librdkafka's assignors are either not sticky, or rejoin in the background."""

    def reader(self) -> Reader:
        return LibrdkafkaReader(self._settings)

    def transactor(self) -> Transactor:
        return LibrdkafkaTransactor(self._settings)

    def writer(self) -> Writer:
        return LibrdkafkaWriter(self._settings)
