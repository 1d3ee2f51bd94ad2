"""Requests about topics. Each function is one attempt, and is safe to repeat."""

import base64
from collections import defaultdict
from collections.abc import Collection, Mapping

from kafka import errors
from kafka.admin import ConfigResourceType
from kafka.protocol.admin import CreatePartitionsRequest, CreateTopicsRequest, DescribeConfigsRequest
from kafka.protocol.consumer import ListOffsetsRequest, OffsetSpec

from statecast.kafka.client import Refused, SettingRefused, Topic, TopicPartition, Watermarks
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check, describe, no_such_partition
from statecast.kafka.kafka_python.link import Link

# Amazon MSK Express answers a setting that it manages itself with the first.
SETTING_ERRORS = (errors.InvalidRequestError, errors.InvalidConfigurationError, errors.PolicyViolationError)


def create(link: Link, name: str, partitions: int, config: Mapping[str, str], deadline: Deadline) -> Topic:
    # Asking first spares a user who may not create topics a refusal.
    if link.describe([name], deadline).topics[0].error_code:
        try:
            request_creation(link, name, partitions, config, deadline)
        except SETTING_ERRORS as error:
            kind = SettingRefused if config else Refused
            raise kind(f"Kafka refused to create the topic {name} ({describe(error)}): create it yourself") from error
    return _served(link, name, 1, deadline)


def request_creation(
    link: Link, name: str, partitions: int, config: Mapping[str, str], deadline: Deadline, validate_only: bool = False
) -> None:
    wanted = CreateTopicsRequest.CreatableTopic(
        name=name, num_partitions=partitions, replication_factor=-1, configs=list(config.items())
    )
    request = CreateTopicsRequest(topics=[wanted], timeout_ms=_timeout_ms(link), validate_only=validate_only)
    (result,) = link.ask(request, deadline, link.describe([], deadline).controller_id).topics
    if result.error_code != errors.TopicAlreadyExistsError.errno:
        check(result.error_code, result.error_message)


def grow(link: Link, name: str, total: int, deadline: Deadline) -> Topic:
    if len(link.leaders(name, deadline)) < total:
        wanted = CreatePartitionsRequest.CreatePartitionsTopic(name=name, count=total, assignments=None)
        request = CreatePartitionsRequest(topics=[wanted], timeout_ms=_timeout_ms(link), validate_only=False)
        (result,) = link.ask(request, deadline, link.describe([], deadline).controller_id).results
        if result.error_code != errors.InvalidPartitionsError.errno:  # it has that many already
            check(result.error_code, result.error_message)
    return _served(link, name, total, deadline)


def find(link: Link, name: str, deadline: Deadline) -> Topic | None:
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


def watermarks(
    link: Link, topic: str, numbers: Collection[int], deadline: Deadline
) -> dict[TopicPartition, Watermarks]:
    low, high = list_offsets(link, topic, numbers, (OffsetSpec.EARLIEST, OffsetSpec.LATEST), deadline)
    return {source: Watermarks(low[source], high[source]) for source in low}


def list_offsets(
    link: Link, topic: str, numbers: Collection[int], timestamps: Collection[int], deadline: Deadline
) -> list[dict[TopicPartition, int]]:
    """For each timestamp in turn, the offset in each partition; -1 where no message is that late."""
    leaders = link.leaders(topic, deadline)
    led: defaultdict[int, list[int]] = defaultdict(list)
    for number in numbers:
        if number not in leaders:
            raise no_such_partition(topic, len(leaders), number)
        if leaders[number] < 0:
            raise errors.LeaderNotAvailableError(str(TopicPartition(topic, number)))
        led[leaders[number]].append(number)

    def offsets(which: int) -> dict[TopicPartition, int]:
        found = {}
        for leader, its_numbers in led.items():
            partition = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
            wanted = [partition(partition_index=number, timestamp=which) for number in its_numbers]
            # Read uncommitted, or the latest offset is that of the first open transaction.
            request = ListOffsetsRequest(replica_id=-1, isolation_level=0, topics=[(topic, wanted)], max_version=7)
            for result in link.ask(request, deadline, leader).topics[0].partitions:
                source = TopicPartition(topic, result.partition_index)
                check(result.error_code, source)
                found[source] = result.offset
        return found

    return [offsets(timestamp) for timestamp in timestamps]


def _timeout_ms(link: Link) -> int:
    return round(link.request_seconds * 1000)


def _served(link: Link, name: str, partitions: int, deadline: Deadline) -> Topic:
    """The topic, if every broker knows at least that many partitions of it and all their leaders answer."""
    views = [link.describe([name], deadline, broker.node_id).topics[0] for broker in link.metadata.brokers()]
    topic = find(link, name, deadline)
    if topic is None or any(len(view.partitions) < partitions for view in views):
        raise errors.UnknownTopicOrPartitionError(name)
    watermarks(link, name, range(topic.partitions), deadline)
    return topic
