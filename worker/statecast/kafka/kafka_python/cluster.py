"""Topics, watermarks and the group's offsets."""

import base64
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from kafka import errors
from kafka.admin import ConfigResourceType
from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest, DescribeGroupsRequest
from kafka.protocol.consumer import ListOffsetsRequest, OffsetDeleteRequest, OffsetFetchRequest, OffsetSpec

from statecast.config import KafkaConfig
from statecast.kafka.client import (
    Member,
    Offset,
    Reader,
    Refused,
    Topic,
    TopicPartition,
    Transactor,
    Unavailable,
    Watermarks,
    Writer,
)
from statecast.kafka.kafka_python.deadline import Deadline
from statecast.kafka.kafka_python.failures import check, describe, raise_if_lasting
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.member import KafkaPythonMember
from statecast.kafka.kafka_python.reader import KafkaPythonReader
from statecast.kafka.kafka_python.settings import REQUEST_SECONDS, client_settings
from statecast.kafka.kafka_python.transactor import KafkaPythonTransactor
from statecast.kafka.kafka_python.writer import KafkaPythonWriter

T = TypeVar("T")

_CONNECT_SECONDS = 8.0


class KafkaPythonCluster:
    """Sends the requests itself: the admin client drops error codes, and cannot ask for stable offsets."""

    def __init__(self, config: KafkaConfig) -> None:
        self._servers = config.bootstrap_servers
        self._group = config.group_id
        self._settings = client_settings(config)
        self._link: Link | None = None
        try:
            patience = min(self._settings.patience, _CONNECT_SECONDS)
            self._retry("connect", lambda link, deadline: link.describe([], deadline), patience)
        except Unavailable as error:
            raise Unavailable(
                f"no Kafka broker answers at {self._servers}: start one, or correct kafka.bootstrap_servers"
            ) from error
        except BaseException:
            self.close()
            raise

    def topic(self, name: str) -> Topic | None:
        return self._retry(f"describe the topic {name}", lambda link, deadline: _topic(link, name, deadline))

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> Topic:
        def create(link: Link, deadline: Deadline) -> Topic:
            cluster = link.describe([name], deadline)
            # Asking first spares a user who may not create topics a refusal.
            if cluster.topics[0].error_code:
                wanted = CreateTopicsRequest.CreatableTopic(
                    name=name, num_partitions=partitions, replication_factor=-1, configs=list(config.items())
                )
                request = CreateTopicsRequest(topics=[wanted], timeout_ms=int(REQUEST_SECONDS * 1000))
                (result,) = link.ask(request, deadline, cluster.controller_id).topics
                if result.error_code != errors.TopicAlreadyExistsError.errno:
                    check(result.error_code, result.error_message)
            for broker in cluster.brokers:
                check(link.describe([name], deadline, broker.node_id).topics[0].error_code, name)
            if (topic := _topic(link, name, deadline)) is None:
                raise errors.UnknownTopicOrPartitionError(name)
            _watermarks(link, name, range(topic.partitions), deadline)  # a leader is named before it serves
            return topic

        return self._retry(f"create the topic {name}", create)

    def watermarks(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Watermarks]:
        def fetch(link: Link, deadline: Deadline) -> dict[TopicPartition, Watermarks]:
            found: dict[TopicPartition, Watermarks] = {}
            for topic, numbers in _by_topic(partitions):
                found |= _watermarks(link, topic, numbers, deadline)
            return found

        return self._retry("list offsets", fetch)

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
                        offset = Offset(partition.committed_offset, partition.metadata or "")
                        source = TopicPartition(topic.name, partition.partition_index)
                        found[source] = offset if offset.position >= 0 else None
            return found

        return self._retry(f"read the offsets of the group {self._group}", fetch) if partitions else {}

    def group_size(self) -> int:
        def count(link: Link, deadline: Deadline) -> int:
            request = DescribeGroupsRequest(groups=[self._group])
            (group,) = self._ask_coordinator(link, request, deadline).groups
            if group.error_code != errors.GroupIdNotFoundError.errno:
                check(group.error_code, self._group)
            return len(group.members)

        return self._retry(f"describe the group {self._group}", count)

    def delete_offsets(self, partitions: Collection[TopicPartition]) -> None:
        def delete(link: Link, deadline: Deadline) -> None:
            topics = [(topic, [(number,) for number in numbers]) for topic, numbers in _by_topic(partitions)]
            request = OffsetDeleteRequest(group_id=self._group, topics=topics)
            response = self._ask_coordinator(link, request, deadline)
            codes = [partition.error_code for topic in response.topics for partition in topic.partitions]
            for code in [response.error_code, *codes]:
                if code not in (errors.GroupIdNotFoundError.errno, errors.UnknownTopicOrPartitionError.errno):
                    check(code)

        if partitions:
            self._retry(f"delete the offsets of the group {self._group}", delete)

    def member(self, topics: Sequence[str]) -> Member:
        return KafkaPythonMember(self._settings, topics)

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

    def _ask_coordinator(self, link: Link, request: Any, deadline: Deadline) -> Any:
        return link.ask(request, deadline, link.coordinator(self._group, deadline))

    def _retry(self, action: str, attempt: Callable[[Link, Deadline], T], patience: float | None = None) -> T:
        deadline = Deadline(patience or self._settings.patience)
        link = self._link = self._link or Link(self._settings)
        while True:
            try:
                return attempt(link, deadline)
            except errors.KafkaError as error:
                raise_if_lasting(error, action)
                # Giving up a little early keeps the cause, which a last try would turn into a timeout.
                if deadline.left < 0.2:
                    self.close()
                    raise Unavailable(
                        f"Kafka at {self._servers} did not {action}: {describe(error)}"
                    ) from error
            link.metadata.request_update()
            time.sleep(0.05)


def _topic(link: Link, name: str, deadline: Deadline) -> Topic | None:
    (found,) = link.describe([name], deadline).topics
    if found.error_code == errors.UnknownTopicOrPartitionError.errno:
        return None
    check(found.error_code, name)
    request = DescribeConfigsRequest(resources=[(ConfigResourceType.TOPIC, name, None)])
    (result,) = link.ask(request, deadline).results
    if result.error_code != errors.TopicAuthorizationFailedError.errno:
        check(result.error_code, name)
    config = {entry.name: entry.value for entry in result.configs if entry.value is not None}
    # As Kafka's own tools print it. Brokers before 2.8 have none.
    identity = base64.urlsafe_b64encode(found.topic_id.bytes).decode().rstrip("=") if found.topic_id else ""
    return Topic(name, identity, len(found.partitions), config)


def _watermarks(
    link: Link, topic: str, numbers: Collection[int], deadline: Deadline
) -> dict[TopicPartition, Watermarks]:
    leaders = link.leaders(topic, deadline)
    led: defaultdict[int, list[int]] = defaultdict(list)
    for number in numbers:
        if number not in leaders:
            raise Refused(f"the topic {topic} has {len(leaders)} partitions, so none numbered {number}")
        if leaders[number] < 0:
            raise errors.LeaderNotAvailableError(str(TopicPartition(topic, number)))
        led[leaders[number]].append(number)

    def offsets(which: int) -> dict[int, int]:
        found = {}
        for leader, its_numbers in led.items():
            partition = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
            wanted = [partition(partition_index=number, timestamp=which) for number in its_numbers]
            # Read uncommitted, or the latest offset is that of the first open transaction.
            request = ListOffsetsRequest(
                replica_id=-1, isolation_level=0, topics=[(topic, wanted)], max_version=7
            )
            for result in link.ask(request, deadline, leader).topics[0].partitions:
                check(result.error_code, TopicPartition(topic, result.partition_index))
                found[result.partition_index] = result.offset
        return found

    low, high = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
    return {TopicPartition(topic, number): Watermarks(low[number], high[number]) for number in numbers}


def _by_topic(partitions: Collection[TopicPartition]) -> list[tuple[str, list[int]]]:
    numbers = defaultdict(list)
    for topic, number in set(partitions):
        numbers[topic].append(number)
    return list(numbers.items())
