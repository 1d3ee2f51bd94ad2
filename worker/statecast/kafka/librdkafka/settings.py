"""Every setting that librdkafka is given, derived from those that kafka-python has."""

import logging
from typing import Any

from statecast.kafka.librdkafka.securing import security_settings
from statecast.kafka.settings import BATCH_BYTES, Settings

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
        "connections.max.idle.ms": network["connections_max_idle_ms"],
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "logger": _log,
        "log_level": 0,
    }


def writer_settings(settings: Settings) -> dict[str, Any]:
    return network_settings(settings) | {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "request.timeout.ms": settings.network["request_timeout_ms"],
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
