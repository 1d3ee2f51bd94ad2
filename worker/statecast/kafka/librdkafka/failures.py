"""Turns librdkafka's errors into kafka-python's, so that one table says which of them need a person."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException
from kafka import errors

# Codes below zero are the library's own. The others are the protocol's, which kafka-python knows too.
_KINDS = {
    KafkaError._FENCED: errors.ProducerFencedError,
    KafkaError._MSG_TIMED_OUT: errors.KafkaTimeoutError,
    KafkaError._TIMED_OUT: errors.KafkaTimeoutError,
    KafkaError._UNSUPPORTED_FEATURE: errors.UnsupportedVersionError,
    KafkaError.ILLEGAL_GENERATION: errors.CommitFailedError,
    KafkaError.UNKNOWN_MEMBER_ID: errors.CommitFailedError,
}


def translate(error: KafkaError) -> Exception:
    code = error.code()
    kind = _KINDS.get(code) or (errors.for_code(code) if code > 0 else errors.KafkaError)
    translation: Exception = kind(error.str())
    return translation


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise translate(error.args[0]) from None
