"""Every setting that librdkafka is given, derived from those that kafka-python has."""

import logging
from typing import Any

from statecast.kafka.librdkafka.securing import security_settings
from statecast.kafka.settings import REQUEST_SECONDS, Settings

BATCH_BYTES = 512 << 10  # half of a broker's default limit

# The library would write to stderr, past our formatter. Whatever matters also reaches us as an error.
_log = logging.Logger("librdkafka", logging.CRITICAL + 1)


def network_settings(settings: Settings) -> dict[str, Any]:
    """Every connection is made with these. Raises kafka-python's errors if there is no token to be had."""
    network = settings.network
    return security_settings(settings) | {
        "bootstrap.servers": network["bootstrap_servers"],
        "client.id": network["client_id"],
        "allow.auto.create.topics": False,
        "topic.metadata.refresh.interval.ms": int(network["metadata_max_age_ms"]),
        "retry.backoff.ms": network["retry_backoff_ms"],
        "reconnect.backoff.max.ms": network["reconnect_backoff_max_ms"],
        "socket.connection.setup.timeout.ms": network["socket_connection_setup_timeout_ms"],
        "socket.timeout.ms": network["request_timeout_ms"],
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "logger": _log,
        "log_level": 0,
    }


def reader_settings(settings: Settings) -> dict[str, Any]:
    return network_settings(settings) | {
        "group.id": settings.group["group_id"],  # the library wants one, though a reader neither joins nor commits
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
        "check.crcs": True,
        # The only word of a position beyond trailing markers. It comes with the next idle fetch.
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 100,
        "fetch.error.backoff.ms": 50,
        "fetch.max.bytes": 16 << 20,
        "receive.message.max.bytes": settings.network["receive_message_max_bytes"],
        "queued.min.messages": 50_000,
        "queued.max.messages.kbytes": 16 << 10,
        "fetch.queue.backoff.ms": 10,  # by default a full queue stops fetching for a second
    }


def writer_settings(settings: Settings) -> dict[str, Any]:
    return network_settings(settings) | {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "request.timeout.ms": int(REQUEST_SECONDS * 1000),
        # A flush sends at once, so until then only full batches leave.
        "linger.ms": 500,
        "batch.size": BATCH_BYTES,
        "batch.num.messages": 1_000_000,
        # The broker judges a message's size, and the caller bounds what is queued.
        "message.max.bytes": 1_000_000_000,
        "queue.buffering.max.messages": 0,
        "delivery.report.only.error": True,
    }


def transactor_settings(settings: Settings) -> dict[str, Any]:
    timeout_ms = max(settings.transactor["transaction_timeout_ms"], 1000)  # the least that the library takes
    return writer_settings(settings) | {
        "transactional.id": settings.transactor["transactional_id"],
        "transaction.timeout.ms": timeout_ms,
        "socket.timeout.ms": min(settings.network["request_timeout_ms"], timeout_ms),
    }
