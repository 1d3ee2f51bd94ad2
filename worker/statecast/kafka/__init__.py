"""What Statecast needs from Kafka (`client`), and the libraries that provide it."""

from importlib.util import find_spec

from statecast.config import KafkaConfig
from statecast.kafka.client import Cluster
from statecast_models.core.errors import InputError


def connect(config: KafkaConfig) -> Cluster:
    """Raises `Unavailable` within ten seconds if no broker answers. A library is imported only if it is needed."""
    match config.client:
        case "kafka-python":
            from statecast.kafka.kafka_python.cluster import KafkaPythonCluster

            return KafkaPythonCluster(config)
        case "librdkafka":
            if find_spec("confluent_kafka") is None:
                raise InputError('kafka.client: librdkafka needs confluent-kafka: pip install ".[librdkafka]"')
            from statecast.kafka.librdkafka.cluster import LibrdkafkaCluster

            return LibrdkafkaCluster(config)
