"""What librdkafka's consumer does not tell about a topic: its id."""

from concurrent.futures import Future
from typing import Any

from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient
from kafka import errors

from statecast.kafka.deadline import Deadline
from statecast.kafka.librdkafka.failures import translated
from statecast.kafka.librdkafka.release import release
from statecast.kafka.librdkafka.settings import network_settings
from statecast.kafka.settings import Settings


class Catalog:
    """Asks the cluster afresh each time. Raises kafka-python's errors."""

    def __init__(self, settings: Settings) -> None:
        with translated():
            self._admin = AdminClient(network_settings(settings))

    def topic_id(self, topic: str, deadline: Deadline) -> str | None:
        """None if there is no such topic."""
        answers = self._admin.describe_topics(TopicCollection([topic]), request_timeout=_seconds(deadline))
        try:
            return str(self._await(answers[topic], deadline).topic_id)
        except errors.UnknownTopicOrPartitionError:
            return None

    def discard_events(self) -> None:
        """The library queues one for every connection that fails."""
        with translated():
            self._admin.poll(0)

    def close(self) -> None:
        release(lambda: delattr(self, "_admin"))  # the library ends its threads with the last reference

    def _await(self, answer: Future[Any], deadline: Deadline) -> Any:
        try:
            with translated():
                return answer.result(deadline.left)
        except TimeoutError:
            raise deadline.missed() from None


def _seconds(deadline: Deadline) -> float:
    return max(deadline.left, 0.001)
