"""Writes without transactions."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from statecast.kafka.client import Outgoing
from statecast.kafka.deadline import Deadline
from statecast.kafka.kafka_python.producer import Producer
from statecast.kafka.producing import BaseWriter

# The library's buffer has no bound, so this is it: 30 MiB of full batches.
_UNCONFIRMED_BATCHES = 64


class KafkaPythonWriter(BaseWriter[Producer]):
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
