"""Noticing a partition that a transaction has held up for longer than any should live."""

import logging
from collections.abc import Mapping

from statecast.config import Config
from statecast.kafka.client import TopicPartition
from statecast.logs import Throttle

logger = logging.getLogger(__name__)

_SLACK_SECONDS = 20.0  # brokers look for timed-out transactions every ten seconds


class StallWatch:
    def __init__(self, config: Config) -> None:
        self._patience = 2 * config.kafka.transaction_timeout.total_seconds() + _SLACK_SECONDS
        self._since: dict[tuple[TopicPartition, str], float] = {}
        self._throttle = Throttle(logger)

    def check(self, places: Mapping[TopicPartition, str], now: float) -> str | None:
        """`places` says where each partition that is not live stands. Returns why one is stuck, if one is."""
        self._since = {place: self._since.get(place, now) for place in places.items()}
        for (source, place), since in self._since.items():
            if now - since > self._patience:
                reason = (
                    f"{source} has waited {now - since:.0f} s at {place}, most likely for a transaction that the"
                    " brokers left open: see `kafka-transactions.sh find-hanging` and docs/guarantees.md"
                )
                self._throttle.error("stall", "%s", reason)
                return reason
        return None
