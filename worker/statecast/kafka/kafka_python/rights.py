"""Asking what this client is allowed, without trying it."""

from collections.abc import Mapping

from kafka import errors
from kafka.admin import ACLOperation
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.metadata import MetadataRequest

from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import check
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.topics import SETTING_ERRORS, request_creation


def on_topic(link: Link, name: str, deadline: Deadline) -> frozenset[str] | None:
    wanted = [MetadataRequest.MetadataRequestTopic(name=name)]
    request = MetadataRequest(topics=wanted, allow_auto_topic_creation=False, include_topic_authorized_operations=True)
    (found,) = link.ask(request, deadline).topics
    if found.error_code == errors.TopicAuthorizationFailedError.errno:
        return frozenset()
    if found.error_code != errors.UnknownTopicOrPartitionError.errno:
        check(found.error_code, name)
    return _named(found.authorized_operations)


def on_group(link: Link, group: str, deadline: Deadline) -> frozenset[str] | None:
    # Later versions answer for a group that does not exist yet with an error alone.
    request = DescribeGroupsRequest(groups=[group], include_authorized_operations=True, max_version=5)
    try:
        (found,) = link.ask(request, deadline, link.coordinator(group, deadline)).groups
        check(found.error_code, group)
    except errors.GroupAuthorizationFailedError:
        return frozenset()
    return _named(found.authorized_operations)


def may_create(link: Link, name: str, partitions: int, config: Mapping[str, str], deadline: Deadline) -> bool:
    try:
        request_creation(link, name, partitions, config, deadline, validate_only=True)
    except (errors.AuthorizationError, *SETTING_ERRORS):
        return False
    return True


def _named(codes: set[int] | None) -> frozenset[str] | None:
    if codes is None:
        return None
    return frozenset(one.name.title().replace("_", "") for one in ACLOperation if one in codes)
