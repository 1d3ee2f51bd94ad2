"""Every setting that the library is given."""

from datetime import timedelta
from typing import Any, NamedTuple

from statecast.config import KafkaConfig
from statecast.kafka.client import MAX_MESSAGE_BYTES
from statecast.kafka.security import Security

BATCH_BYTES = 480 << 10  # two fit one request
METADATA_SECONDS = 5.0  # between refreshes, which notice new partitions and a cluster gone silent


class Settings(NamedTuple):
    network: dict[str, Any]  # every connection is made with these
    group: dict[str, Any]
    writer: dict[str, Any]
    transactor: dict[str, Any]
    patience: float  # seconds that one call may wait for the cluster
    request_seconds: float  # that a broker may be silent on a request
    security: Security


def client_settings(config: KafkaConfig) -> Settings:
    patience = config.patience
    session_ms = _milliseconds(config.session_timeout)
    common = {
        "client_id": f"statecast-{config.instance_id}",
        "request_timeout_ms": round(config.request_seconds * 1000),
        "retry_backoff_ms": 10,
    }
    network = common | {
        "bootstrap_servers": config.bootstrap_servers,
        "metadata_max_age_ms": METADATA_SECONDS * 1000,
        "reconnect_backoff_max_ms": 500,
        "connections_max_idle_ms": 180_000,  # Azure drops a connection without a word after four idle minutes
        "socket_connection_setup_timeout_ms": 3000,
        "socket_connection_setup_timeout_max_ms": 6000,
        "receive_message_max_bytes": 128 << 20,
    }
    group = common | {
        "group_id": config.group_id,
        "enable_auto_commit": False,
        "session_timeout_ms": session_ms,
        # A member learns of a rebalance from its next heartbeat.
        "heartbeat_interval_ms": min(500, session_ms // 3),
        # Also how long a rebalance waits for a live member, whose turn may hold several slow calls.
        "max_poll_interval_ms": int(max(60, 5 * patience) * 1000),
    }
    writer = common | {
        "enable_idempotence": True,
        "metrics_enabled": False,
        "max_request_size": MAX_MESSAGE_BYTES,
        # Later than our own deadline, as the library forgets that a batch expired.
        "delivery_timeout_ms": int((patience + 3600) * 1000),
    }
    transactor = writer | {
        "transactional_id": f"{config.group_id}/{config.instance_id}",
        "transaction_timeout_ms": _milliseconds(config.transaction_timeout),
    }
    return Settings(network, group, writer, transactor, patience, config.request_seconds, Security(config))


def _milliseconds(duration: timedelta) -> int:
    return round(duration.total_seconds() * 1000)
