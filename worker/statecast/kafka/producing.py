"""The life of a producer in either library: when it is replaced, and what its failure means to the caller.

Both libraries' producers raise kafka-python's errors.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from kafka import errors, structs

from statecast.kafka.client import Aborted, Assignment, Offset, Outgoing, TopicPartition, Unavailable
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import describe, raise_if_lasting
from statecast.kafka.settings import Settings

_ABORT_SECONDS = 1.0


class _Closable(Protocol):
    def close(self) -> None: ...


P = TypeVar("P", bound=_Closable)


def _noting_topics(messages: Iterable[Outgoing], topics: set[str]) -> Iterator[Outgoing]:
    for outgoing in messages:
        topics.add(outgoing.topic)
        yield outgoing


class _Owner(ABC, Generic[P]):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: P | None = None

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close()


class BaseWriter(_Owner[P]):
    def write(self, messages: Iterable[Outgoing]) -> None:
        topics: set[str] = set()
        try:
            self._write(_noting_topics(messages, topics))
        except BaseException as error:
            self.close()
            if not isinstance(error, errors.KafkaError):
                raise
            raise_if_lasting(error, "take the messages", "Write", topics)
            servers = self._settings.network["bootstrap_servers"]
            raise Unavailable(f"Kafka at {servers} did not take all messages: {describe(error)}") from error

    @abstractmethod
    def _write(self, messages: Iterable[Outgoing]) -> None: ...


class BaseTransactor(_Owner[P]):
    """A producer serves until its first failure: kafka-python would carry its offsets into the next commit."""

    def prepare(self) -> None:
        if self._producer:
            return
        deadline = Deadline(self._settings.patience)
        try:
            producer = self._producer = self._open(deadline)
            self._initialize(producer, deadline)
        except BaseException as error:
            self.close()
            if not isinstance(error, errors.KafkaError):
                raise
            raise_if_lasting(error, f"begin transactions as {self._settings.transactor['transactional_id']}")
            servers = self._settings.network["bootstrap_servers"]
            raise Unavailable(f"Kafka at {servers} is not ready for transactions: {describe(error)}") from error

    def commit(
        self, messages: Iterable[Outgoing], offsets: Mapping[TopicPartition, Offset], assignment: Assignment
    ) -> None:
        generation = assignment.generation
        # A broker accepts generation -1 from anyone.
        if not isinstance(generation, structs.ConsumerGroupMetadata) or generation.generation_id < 0:
            raise Aborted("the assignment carries no generation of the group")
        if (producer := self._producer) is None:
            raise Aborted("the transactor is not prepared")
        began = time.monotonic()
        topics: set[str] = set()
        try:
            self._commit(
                producer, _noting_topics(messages, topics), offsets, generation, Deadline(self._settings.patience)
            )
        except BaseException as error:
            seconds = time.monotonic() - began
            self._abandon(producer)
            if not isinstance(error, errors.KafkaError):
                raise
            if re.search("OffsetCommit|commit offsets", str(error)):  # as either library puts it
                raise_if_lasting(error, "commit offsets", "Read", {source.topic for source in offsets})
            raise_if_lasting(error, "commit", "Write", topics)
            raise Aborted(self._explain(error, seconds)) from error

    @abstractmethod
    def _open(self, deadline: Deadline) -> P: ...

    @abstractmethod
    def _initialize(self, producer: P, deadline: Deadline) -> None: ...

    @abstractmethod
    def _commit(
        self,
        producer: P,
        messages: Iterable[Outgoing],
        offsets: Mapping[TopicPartition, Offset],
        generation: structs.ConsumerGroupMetadata,
        deadline: Deadline,
    ) -> None: ...

    @abstractmethod
    def _abort(self, producer: P, deadline: Deadline) -> None: ...

    def _abandon(self, producer: P) -> None:
        """The next `prepare` aborts the transaction in any case, but readers are held up until then."""
        try:
            with suppress(errors.KafkaError):
                self._abort(producer, Deadline(_ABORT_SECONDS))
        finally:
            self.close()

    def _explain(self, error: Exception, seconds: float) -> str:
        config = self._settings.transactor
        if isinstance(error, errors.CommitFailedError):
            return "the group has moved on to a new generation, so the commit was fenced"
        if not any(name in str(error) for name in ("ProducerFenced", "InvalidProducerEpoch")):
            return f"the transaction failed, or its outcome is unknown: {describe(error)}"
        # A broker fences a producer in the same way when its transaction times out.
        if seconds * 1000 >= config["transaction_timeout_ms"]:
            return f"the transaction took {seconds:.1f} s, which is longer than kafka.transaction_timeout"
        return (
            f"fenced by another process with the transactional id {config['transactional_id']}: "
            "give each worker its own kafka.instance_id"
        )
