"""The worker's four topics: creating the missing ones, and refusing those that would break its promise."""

import logging

from statecast.config import Config
from statecast.kafka.client import Cluster, OutOfRange, Refused, Topic, Unavailable
from statecast.recovery import InputRecreated
from statecast_models.errors import InputError, StatecastError

logger = logging.getLogger(__name__)

STATE_SETTINGS = {
    "cleanup.policy": "compact",
    # The cleaner leaves the active segment alone, and a restore reads every old checkpoint in it.
    "segment.ms": str(10 * 60 * 1000),
    "segment.bytes": str(64 << 20),
    # A restore that took longer than this could read a state and miss its tombstone.
    "delete.retention.ms": str(24 * 3600 * 1000),
}
_DEFAULT_MESSAGE_BYTES = 1 << 20
_HEADROOM = 4096  # for a dead letter's headers and its batch


class Topics:
    def __init__(self, config: Config, cluster: Cluster, found: Topic) -> None:
        """`found` is the input topic."""
        if "compact" in found.config.get("cleanup.policy", ""):
            raise InputError(
                f"the input topic {found.name} is compacted, so readings could vanish before they are replayed:"
                " set its cleanup.policy to delete"
            )
        self.input = found
        self.partitions_at_start = found.partitions
        self._cluster = cluster
        self._state = self._ensure(config.state_topic, STATE_SETTINGS)
        if (policy := self._state.config.get("cleanup.policy", "compact")) != "compact":
            raise InputError(
                f"the state topic {self._state.name} has cleanup.policy={policy}, so Kafka would delete states:"
                " set it to compact"
            )
        self._match_partitions()
        self._ensure(config.output.topic, {})
        size = min(_message_bytes(found), _DEFAULT_MESSAGE_BYTES) + 2 * _HEADROOM
        dead_letters = self._ensure(config.dead_letter_topic, {"max.message.bytes": str(size)})
        self.dead_letter_room = max(min(_message_bytes(dead_letters), size) - _HEADROOM, 0)

    def refresh(self, partitions: int = 0) -> None:
        """Notices what operators have done to the topics. The input is known to have that many `partitions`."""
        found, state = self._cluster.topic(self.input.name), self._cluster.topic(self._state.name)
        if found is None or state is None:
            # A broker that has just started may not know it yet; if it is gone, its return settles the matter.
            raise Unavailable(f"the topic {(self._state if found else self.input).name} no longer exists")
        if found.id != self.input.id:
            raise InputRecreated(found.name, f"its id was {self.input.id} and is now {found.id}")
        if state.id != self._state.id:
            raise StatecastError(f"the state topic {state.name} was recreated while in use: restart the worker")
        if found.partitions > self.input.partitions:
            self.input, self._state = found, state
        if partitions > self.input.partitions:
            raise Unavailable(f"not every broker knows of the new partitions of {found.name} yet")
        self._match_partitions()

    def resume_after(self, error: OutOfRange) -> int:
        """Where to read on after an offset was not found."""
        self.refresh()
        log = self._cluster.watermarks([error.source])[error.source]
        if error.position > log.high:
            # A new leader's high watermark can trail for a moment, but then the fetch would not have failed.
            raise InputRecreated(error.source.topic, f"{error.source} ends at {log.high}, before {error.position}")
        return max(error.position, log.low)

    def _ensure(self, name: str, settings: dict[str, str]) -> Topic:
        if topic := self._cluster.topic(name):
            return topic
        try:
            topic = self._cluster.create_topic(name, self.input.partitions, settings)
        except Refused as error:
            wanted = "".join(f", {key}={value}" for key, value in settings.items())
            raise Refused(f"{error}; have {name} created with {self.input.partitions} partitions{wanted}") from None
        logger.info("created the topic %s with %d partitions", name, topic.partitions)
        return topic

    def _match_partitions(self) -> None:
        had, needed = self._state.partitions, self.input.partitions
        if had >= needed:
            return
        logger.error(
            "%s has %d partitions, but its states were kept for %d: a sensor whose key now leads to another"
            " partition starts afresh there, and its old state stays until it expires",
            self.input.name,
            needed,
            had,
        )
        try:
            self._state = self._cluster.add_partitions(self._state.name, needed)
        except Refused as error:
            raise Refused(f"{error}; have {self._state.name} grown to {needed} partitions") from None


def _message_bytes(topic: Topic) -> int:
    return int(topic.config.get("max.message.bytes", _DEFAULT_MESSAGE_BYTES - 2 * _HEADROOM))
