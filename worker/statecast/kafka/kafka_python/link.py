"""The library's connections to a cluster, and the thread that serves them."""

import selectors
import threading
import time
import traceback
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check, no_such_topic
from statecast.kafka.kafka_python.securing import ConnectionWatch, security_settings
from statecast.kafka.kafka_python.streaming import is_streaming, keep_streaming
from statecast.kafka.settings import METADATA_SECONDS, Settings

# How long one broker may be ignorant of a topic that another has created.
PROPAGATION_SECONDS = 1.0


class _Selector(selectors.PollSelector):
    """The library registers a socket anew for every read and write.

    With epoll each is a system call, after which its thread must win the interpreter back from the worker's loop.
    """

    def get_key(self, fileobj: Any) -> selectors.SelectorKey:
        """By number, or the error for an unknown socket would ask the system for both its addresses."""
        return super().get_key(fileobj if (number := fileobj.fileno()) < 0 else number)


class Link:
    """Connects in the background. After a failure that lasts, close it and make another.

    The library consults the bootstrap addresses only once, so only a new link finds brokers that moved.
    """

    def __init__(self, settings: Settings) -> None:
        self.client = KafkaNetClient(**settings.network, **security_settings(settings.security), selector=_Selector)
        self.manager = self.client._manager
        self.metadata = self.client.cluster
        # The library accepts these settings and never passes them on.
        self.metadata.config.update(allow_auto_create_topics=False, retry_backoff_ms=50)
        self.request_seconds = settings.request_seconds
        self.attempts = ConnectionWatch(self.manager, settings.security)
        keep_streaming(self.manager)
        self.manager._build_transport = _closing_on_failure(self.manager._build_transport)
        self._loop = self.client._net
        self._born = time.monotonic()
        self.connected = self.manager.bootstrap_async()
        self._loop.start()

    @property
    def silent(self) -> bool:
        """Whether no broker has answered for longer than the loss of one could explain."""
        heard: float = max(self._born, self.metadata._last_successful_refresh_ms / 1000)
        now = time.monotonic()
        if now - heard <= METADATA_SECONDS + 2 * self.request_seconds:
            return False
        # On a slow link, the metadata waits behind a long response.
        return not any(is_streaming(connection, now) for connection in list(self.manager._conns.values()))

    def watch(self, topics: Collection[str]) -> None:
        """Keeps the metadata of exactly these topics fresh. The library's `set_topics` never forgets one."""
        if self.metadata._topics != set(topics):
            self.metadata._topics = set(topics)
            self.metadata.request_update()

    def send(self, request: Any, node: int | None = None) -> Any:
        """A future of the response of that broker, or of any."""
        return self.manager.call_soon(self.manager.send, request, node)

    def ask(self, request: Any, deadline: Deadline, node: int | None = None) -> Any:
        deadline.result(self.connected)
        return deadline.result(self.send(request, node))

    def describe(self, topics: Collection[str], deadline: Deadline, node: int | None = None) -> Any:
        """A fresh metadata response."""
        wanted = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        return self.ask(MetadataRequest(topics=wanted, allow_auto_topic_creation=False), deadline, node)

    def leaders(self, topic: str, deadline: Deadline) -> dict[int, int]:
        """The broker that leads each partition, or -1. Raises `Refused` if there is no such topic."""
        grace = Deadline(PROPAGATION_SECONDS)
        while True:
            (found,) = self.describe([topic], deadline).topics
            if found.error_code != errors.UnknownTopicOrPartitionError.errno:
                check(found.error_code, topic)
                return {partition.partition_index: partition.leader_id for partition in found.partitions}
            if not grace.left:
                raise no_such_topic(topic)
            time.sleep(0.1)

    def coordinator(self, group: str, deadline: Deadline) -> int:
        response = self.ask(FindCoordinatorRequest(key=group, key_type=0, max_version=3), deadline)
        check(response.error_code, group)
        return int(response.node_id)

    def hand_over(self) -> Any:
        """Ends our thread, and gives the client to a producer, whose own thread serves and closes it."""
        self._loop.stop()
        return self.client

    def disconnect(self) -> None:
        """Drops every connection. The library's own close waits for a peer to accept unsent bytes."""

        def abort() -> None:
            for connection in list(self.manager._conns.values()):
                connection.close(errors.Cancelled())
            self.manager.close()

        with suppress(RuntimeError):  # already closed
            self._loop.call_soon_threadsafe(abort)

    def close(self) -> None:
        def end() -> None:
            self._loop.stop()
            self._loop.drain()  # a closed loop would refuse the tasks that a pending `disconnect` makes
            self._loop.close()

        self.disconnect()
        # The library resolves names on its thread, which may therefore take any time to end.
        closing = threading.Thread(target=end, name="kafka-close", daemon=True)
        closing.start()
        closing.join(1)


def _closing_on_failure(connect: Any) -> Any:
    """The library leaves a socket that did not connect to the cycle collector, which a large heap delays."""

    async def guarded(*arguments: Any, **options: Any) -> Any:
        try:
            return await connect(*arguments, **options)
        except errors.KafkaError as error:
            cause: BaseException | None = error
            while cause is not None:
                traceback.clear_frames(cause.__traceback__)  # the frames hold the only reference
                cause = cause.__context__
            raise

    return guarded
