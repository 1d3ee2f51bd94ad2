"""Writes without transactions."""

from collections.abc import Iterable

from statecast.kafka.client import Outgoing
from statecast.kafka.deadline import Deadline
from statecast.kafka.librdkafka.producer import Producer
from statecast.kafka.librdkafka.settings import writer_settings
from statecast.kafka.producing import BaseWriter


class LibrdkafkaWriter(BaseWriter[Producer]):
    def _write(self, messages: Iterable[Outgoing]) -> None:
        """`messages` may go on for any time, so each is confirmed before the next is taken."""
        if self._producer is None:
            self._producer = Producer(self._settings, writer_settings(self._settings))
        for outgoing in messages:
            deadline = Deadline(self._settings.patience)
            self._producer.send(outgoing, deadline)
            self._producer.flush(deadline)
