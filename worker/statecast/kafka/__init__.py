"""What Statecast needs from Kafka (`client`), and the libraries that provide it."""

from statecast.config import KafkaConfig
from statecast.kafka.client import Cluster


def connect(config: KafkaConfig) -> Cluster:
    """Raises `Unavailable` within ten seconds if no broker answers. Only the chosen library is imported."""
    match config.client:
        case "kafka-python":
            from statecast.kafka.kafka_python.cluster import KafkaPythonCluster

            return KafkaPythonCluster(config)
