"""Sorts the library's errors into those that may pass and those that need a person."""

import re
from collections.abc import Collection

from kafka import errors

from statecast.kafka.client import Forbidden, Refused

_MENDS = {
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
# Brokers that are starting, or were paused, refuse a topic with the error of a cluster that is too small.
_ALL_FENCED = "All brokers are currently fenced"
# In the words of either library, and of the OpenSSL beneath it. A connection that merely breaks is none of these.
_DENIALS = {
    r"certificate verify failed: ([^(]*mismatch[^(]*)": (
        "has a certificate for another name ({}): connect by that name, or set kafka.tls.check_hostname to false"
    ),
    r"certificate verify failed: (certificate (?:has expired|is not yet valid))": (
        "has a certificate that is out of date ({}): have it renewed, or correct this machine's clock"
    ),
    r"certificate verify failed:? ?([^(:]*)": (
        "has a certificate that is not trusted ({}): set kafka.tls.ca_file to its authority's"
    ),
    r"alert (bad certificate|certificate \w+|unknown ca|unsupported certificate)": (
        "refused this client's certificate, or the lack of one ({}): check kafka.tls.cert_file"
    ),
    r"alert (handshake failure|protocol version)": (
        "refused the TLS handshake ({}): it must offer TLS 1.2 or later, and may want kafka.tls.cert_file"
    ),
    r"(UnsupportedSaslMechanism|Unsupported SASL mechanism)": (
        "does not offer this kafka.sasl.mechanism on that listener ({}): choose one that it does"
    ),
    r"(?:.*SaslAuthenticationFailedError|SASL authentication error): (?!.*Local: )(.*?)(?: \(after \d|$)": (
        "refused the login ({}): check the credentials in kafka.sasl"
    ),
}


class Denied(errors.KafkaError):  # type: ignore[misc]
    """A login or a certificate was refused. Its argument is the whole line for a person."""


def denial(error: object, address: str = "") -> Denied | None:
    if isinstance(error, Denied):
        return error
    text = " ".join(str(error).split())
    for pattern, wording in _DENIALS.items():
        if match := re.search(pattern, text):
            cause = (match[1] or "verification failed").strip(" .")[:200]
            return Denied(f"{f'the broker at {address}' if address else 'a broker'} {wording.format(cause)}")
    return None


def check(error_code: int, detail: object = None) -> None:
    """Raises the library's error for a code in a response."""
    if error_code:
        kind = errors.for_code(error_code)
        raise kind(str(detail)) if detail else kind()


def describe(error: BaseException) -> str:
    if isinstance(error, errors.NodeNotReadyError):
        return "no broker can be reached"
    return " ".join(str(error).split())[:300] or type(error).__name__


def raise_if_lasting(
    error: BaseException, action: str, operation: str = "Describe", topics: Collection[str] = ()
) -> None:
    """Raises `Refused` if trying again cannot help. The action needs an ACL for `operation` on each of `topics`."""
    if denied := denial(error):
        raise Refused(denied.args[0]) from None
    # The library wraps some errors in a plain KafkaError, where only their name survives.
    text = str(error) if type(error) is errors.KafkaError else type(error).__name__
    if resource := re.search(r"(Topic|Group|Cluster|TransactionalId)AuthorizationFailed", text):
        named = set(re.findall(r"[\w.-]+", str(error))).intersection(topics) or set(topics)
        is_deletion = operation == "Delete"  # of the group's offsets
        acl = {
            "Topic": f"{'Read' if is_deletion else operation} on the topic {' or '.join(sorted(named))}".strip(),
            "Group": f"{'Delete' if is_deletion else 'Read'} on the group",
            "Cluster": f"{'Create' if operation == 'Create' else 'IdempotentWrite'} on the cluster",
            "TransactionalId": "Write on the transactional id",
        }[resource[1]]
        raise Forbidden(f"Kafka refused to {action}: no ACL allows {acl}") from error
    if operation == "Alter" and "InvalidRequestError" in text:  # from a service that manages its topics itself
        raise Refused(f"Kafka refused to {action} ({describe(error)}): use the service's own tools") from error
    if _ALL_FENCED in str(error):
        return
    for name, mend in _MENDS.items():
        if name in text:
            raise Refused(f"Kafka refused to {action} ({describe(error)}): {mend}") from error


def no_such_topic(topic: str) -> Refused:
    return Refused(f"the topic {topic} does not exist: create it, or correct its name")


def no_such_partition(topic: str, partitions: int, number: int) -> Refused:
    return Refused(f"the topic {topic} has {partitions} partitions, so none numbered {number}")
