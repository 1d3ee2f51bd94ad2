"""Sorts the library's errors into those that may pass and those that need a person."""

from kafka import errors

from statecast.kafka.client import Refused, TopicPartition

_MENDS = {
    "TopicAuthorizationFailedError": "grant access to the topic",
    "GroupAuthorizationFailedError": "grant access to the group",
    "ClusterAuthorizationFailedError": "grant access to the cluster",
    "TransactionalIdAuthorizationFailedError": "grant access to transactional ids that start with the group",
    "SaslAuthenticationFailedError": "check the credentials",
    "UnsupportedSaslMechanismError": "choose a mechanism that the brokers offer",
    "IncompatibleBrokerVersion": "use brokers of Kafka 2.5 or later",
    "UnsupportedVersionError": "use brokers of Kafka 2.5 or later",
    "InvalidSessionTimeoutError": "set kafka.session_timeout within the brokers' limits",
    "InvalidTransactionTimeoutError": "lower kafka.transaction_timeout to the brokers' limit",
    "InconsistentGroupProtocolError": "another program uses this group, so change kafka.group_id",
    "GroupMaxSizeReachedError": "run fewer workers, or raise the brokers' group.max.size",
    "GroupSubscribedToTopicError": "stop the group's workers first",
    "NonEmptyGroupError": "stop the group's workers first",
    "MessageSizeTooLargeError": "raise the topic's max.message.bytes",
    "RecordListTooLargeError": "raise the topic's segment.bytes",
    "InvalidRecordError": "check the topic's cleanup.policy",
    "InvalidTimestampError": "check this machine's clock",
    "InvalidTopicError": "choose another topic name",
    "InvalidConfigurationError": "correct the topic's settings",
    "InvalidPartitionsError": "choose another number of partitions",
    "InvalidReplicationFactorError": "create the topic yourself, or start more brokers",
    "PolicyViolationError": "create the topic yourself",
}


def check(error_code: int, detail: object = None) -> None:
    """Raises the library's error for a code in a response."""
    if error_code:
        kind = errors.for_code(error_code)
        raise kind(str(detail)) if detail else kind()


def describe(error: BaseException) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def raise_if_lasting(error: BaseException, action: str) -> None:
    """Raises `Refused` if trying again cannot help."""
    # The library wraps some errors in a plain KafkaError, where only their name survives.
    text = str(error) if type(error) is errors.KafkaError else type(error).__name__
    for name, mend in _MENDS.items():
        if name in text:
            raise Refused(f"Kafka refused to {action} ({describe(error)}): {mend}") from error


def no_such_topic(topic: str) -> Refused:
    return Refused(f"the topic {topic} does not exist: create it, or correct its name")


def no_such_partition(topic: str, partitions: int, number: int) -> Refused:
    return Refused(f"the topic {topic} has {partitions} partitions, so none numbered {number}")


def undecodable(source: TopicPartition, position: int, error: Exception) -> Refused:
    return Refused(
        f"cannot decode {source} after offset {position} ({describe(error)}): "
        "repair the log, or move the group's offset past it"
    )
