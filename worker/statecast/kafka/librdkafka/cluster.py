"""The cluster, with its producers on librdkafka."""

from statecast.kafka.client import Transactor, Writer
from statecast.kafka.kafka_python.cluster import KafkaPythonCluster
from statecast.kafka.librdkafka.transactor import LibrdkafkaTransactor
from statecast.kafka.librdkafka.writer import LibrdkafkaWriter


class LibrdkafkaCluster(KafkaPythonCluster):
    """Keeps the other adapter's member and reader.

    librdkafka's assignors are either not sticky, or rejoin in the background. Its consumer inflates a whole fetch at
    once, whatever that comes to, takes an open transaction for the end of the log, and cannot give the headers of a
    message if one of their keys is not UTF-8.
    """

    def transactor(self) -> Transactor:
        return LibrdkafkaTransactor(self._settings)

    def writer(self) -> Writer:
        return LibrdkafkaWriter(self._settings)
