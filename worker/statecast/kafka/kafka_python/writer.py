"""Writes without transactions."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from kafka import errors

from statecast.kafka.client import Outgoing, Unavailable
from statecast.kafka.kafka_python.deadline import Deadline
from statecast.kafka.kafka_python.failures import describe, raise_if_lasting
from statecast.kafka.kafka_python.producer import Producer
from statecast.kafka.kafka_python.settings import Settings

# The library's buffer has no bound, so this is it: 32 MiB of full batches.
_UNCONFIRMED_BATCHES = 64


class KafkaPythonWriter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: Producer | None = None

    def write(self, messages: Iterable[Outgoing]) -> None:
        try:
            self._write(messages)
        except BaseException as error:
            self.close()
            if not isinstance(error, errors.KafkaError):
                raise
            raise_if_lasting(error, "take the messages")
            servers = self._settings.network["bootstrap_servers"]
            raise Unavailable(f"Kafka at {servers} did not take all messages: {describe(error)}") from error

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close()

    def _write(self, messages: Iterable[Outgoing]) -> None:
        """`messages` may go on for any time, so each step has its own deadline."""
        patience = self._settings.patience
        if self._producer is None:
            self._producer = Producer(self._settings, self._settings.writer, Deadline(patience))
        unconfirmed: deque[Any] = deque()
        for outgoing in messages:
            for batch in self._producer.pack([outgoing], Deadline(patience)):
                self._producer.send([batch])
                unconfirmed.append(batch)
                if len(unconfirmed) > _UNCONFIRMED_BATCHES:
                    self._producer.confirm(unconfirmed.popleft(), Deadline(patience))
        for batch in unconfirmed:
            self._producer.confirm(batch, Deadline(patience))
