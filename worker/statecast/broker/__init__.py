"""Apache Kafka on this machine's loopback interface, for the demo, tests and benchmarks."""

from statecast.broker.download import fetch_kafka
from statecast.broker.local import LocalKafka
from statecast.broker.ports import free_port

__all__ = ["LocalKafka", "fetch_kafka", "free_port"]
