"""Topics, watermarks and the group's offsets."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from kafka import errors
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import OffsetDeleteRequest, OffsetFetchRequest

from statecast.config import KafkaConfig
from statecast.kafka.client import (
    DIRECT,
    Member,
    Offset,
    Reader,
    Topic,
    TopicPartition,
    Transactor,
    Unavailable,
    Watermarks,
    Writer,
)
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check, describe, raise_if_lasting
from statecast.kafka.kafka_python import rights, topics
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.member import KafkaPythonMember
from statecast.kafka.kafka_python.reader import KafkaPythonReader
from statecast.kafka.kafka_python.transactor import KafkaPythonTransactor
from statecast.kafka.kafka_python.writer import KafkaPythonWriter
from statecast.kafka.settings import client_settings

T = TypeVar("T")

_CONNECT_SECONDS = 8.0


class KafkaPythonCluster:
    """Sends the requests itself: the admin client drops error codes, and cannot ask for stable offsets."""

    def __init__(self, config: KafkaConfig) -> None:
        self._servers = config.bootstrap_servers
        self._group = config.group_id
        self._settings = client_settings(config)
        first = Link(self._settings)
        self._link: Link | None = first
        try:
            patience = min(self._settings.patience, _CONNECT_SECONDS)
            self._retry("connect", lambda link, deadline: link.describe([], deadline), patience=patience)
        except Unavailable as error:
            silence = f"no Kafka broker answers at {self._servers}: start one, or correct kafka.bootstrap_servers"
            raise Unavailable(first.attempts.explain() or silence) from error
        except BaseException:
            self.close()
            raise

    def topic(self, name: str) -> Topic | None:
        return self._retry(
            f"describe the topic {name}", lambda link, deadline: topics.find(link, name, deadline), [name]
        )

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> Topic:
        return self._retry(
            f"create the topic {name}",
            lambda link, deadline: topics.create(link, name, partitions, config, deadline),
            [name],
            "Create",
        )

    def add_partitions(self, name: str, total: int) -> Topic:
        return self._retry(
            f"add partitions to the topic {name}",
            lambda link, deadline: topics.grow(link, name, total, deadline),
            [name],
            "Alter",
        )

    def watermarks(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Watermarks]:
        def fetch(link: Link, deadline: Deadline) -> dict[TopicPartition, Watermarks]:
            found: dict[TopicPartition, Watermarks] = {}
            for topic, numbers in _by_topic(partitions):
                found |= topics.watermarks(link, topic, numbers, deadline)
            return found

        return self._retry("list offsets", fetch, _names(partitions))

    def offsets_since(self, partitions: Collection[TopicPartition], timestamp: int) -> dict[TopicPartition, int]:
        def fetch(link: Link, deadline: Deadline) -> dict[TopicPartition, int]:
            found: dict[TopicPartition, int] = {}
            for topic, numbers in _by_topic(partitions):
                # Timestamps below zero have meanings of their own.
                found |= topics.list_offsets(link, topic, numbers, [max(timestamp, 0)], deadline)[0]
            return {source: offset for source, offset in found.items() if offset >= 0}

        return self._retry("list offsets", fetch, _names(partitions))

    def stable_offsets(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Offset | None]:
        def fetch(link: Link, deadline: Deadline) -> dict[TopicPartition, Offset | None]:
            request = OffsetFetchRequest(
                group_id=self._group,
                topics=_by_topic(partitions),
                require_stable=True,
                min_version=7,
                max_version=7,
            )
            response = self._ask_coordinator(link, request, deadline)
            check(response.error_code, self._group)
            found: dict[TopicPartition, Offset | None] = {}
            for topic in response.topics:
                for partition in topic.partitions:
                    if partition.error_code != errors.UnstableOffsetCommitError.errno:
                        check(partition.error_code, topic.name)
                        # confluent-kafka commits a token with its terminating zero.
                        offset = Offset(partition.committed_offset, (partition.metadata or "").removesuffix("\0"))
                        source = TopicPartition(topic.name, partition.partition_index)
                        found[source] = offset if offset.position >= 0 else None
            return found

        action = f"read the offsets of the group {self._group}"
        return self._retry(action, fetch, _names(partitions)) if partitions else {}

    def group_size(self) -> int:
        return len(self._describe_group(self._group).members)

    def has_group(self, name: str) -> bool:
        group = self._describe_group(name)
        return not group.error_code and group.group_state != "Dead"

    def delete_offsets(self, partitions: Collection[TopicPartition]) -> None:
        def delete(link: Link, deadline: Deadline) -> None:
            wanted = [(topic, [(number,) for number in numbers]) for topic, numbers in _by_topic(partitions)]
            request = OffsetDeleteRequest(group_id=self._group, topics=wanted)
            response = self._ask_coordinator(link, request, deadline)
            codes = [partition.error_code for topic in response.topics for partition in topic.partitions]
            for code in [response.error_code, *codes]:
                if code not in (errors.GroupIdNotFoundError.errno, errors.UnknownTopicOrPartitionError.errno):
                    check(code)

        if partitions:
            self._retry(f"delete the offsets of the group {self._group}", delete, _names(partitions), "Delete")

    def topic_rights(self, name: str) -> frozenset[str] | None:
        return self._retry(f"describe the topic {name}", lambda link, deadline: rights.on_topic(link, name, deadline))

    def group_rights(self) -> frozenset[str] | None:
        group = self._group
        return self._retry(f"describe the group {group}", lambda link, deadline: rights.on_group(link, group, deadline))

    def may_create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> bool:
        return self._retry(
            f"create the topic {name}",
            lambda link, deadline: rights.may_create(link, name, partitions, config, deadline),
        )

    def member(self, topics: Sequence[str], protocol: str = DIRECT) -> Member:
        def protocol_in_use() -> str | None:
            group = self._describe_group(self._group)
            return str(group.protocol_data) if group.members else None

        return KafkaPythonMember(self._settings, topics, protocol, protocol_in_use)

    def reader(self) -> Reader:
        return KafkaPythonReader(self._settings)

    def transactor(self) -> Transactor:
        return KafkaPythonTransactor(self._settings)

    def writer(self) -> Writer:
        return KafkaPythonWriter(self._settings)

    def close(self) -> None:
        if link := self._link:
            self._link = None
            link.close()

    def _describe_group(self, name: str) -> Any:
        def ask(link: Link, deadline: Deadline) -> Any:
            (group,) = link.ask(DescribeGroupsRequest(groups=[name]), deadline, link.coordinator(name, deadline)).groups
            if group.error_code != errors.GroupIdNotFoundError.errno:
                check(group.error_code, name)
            return group

        return self._retry(f"describe the group {name}", ask)

    def _ask_coordinator(self, link: Link, request: Any, deadline: Deadline) -> Any:
        return link.ask(request, deadline, link.coordinator(self._group, deadline))

    def _retry(
        self,
        action: str,
        attempt: Callable[[Link, Deadline], T],
        names: Collection[str] = (),
        operation: str = "Describe",
        patience: float | None = None,
    ) -> T:
        """`operation` on the topics with these `names` is what an ACL must allow."""
        deadline = Deadline(patience or self._settings.patience)
        link = self._link = self._link or Link(self._settings)
        while True:
            try:
                return attempt(link, deadline)
            except errors.KafkaError as error:
                raise_if_lasting(error, action, operation, names)
                # Giving up a little early keeps the cause, which a last try would turn into a timeout.
                if deadline.left < 0.2:
                    self.close()
                    cause = link.attempts.no_token or describe(error)
                    raise Unavailable(f"Kafka at {self._servers} did not {action}: {cause}") from error
            link.metadata.request_update()
            time.sleep(0.05)


def _names(partitions: Collection[TopicPartition]) -> set[str]:
    return {source.topic for source in partitions}


def _by_topic(partitions: Collection[TopicPartition]) -> list[tuple[str, list[int]]]:
    numbers = defaultdict(list)
    for topic, number in set(partitions):
        numbers[topic].append(number)
    return list(numbers.items())
