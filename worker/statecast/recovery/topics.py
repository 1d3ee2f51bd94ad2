"""The worker's topics: creating the missing ones, and refusing those that would break its promise."""

import logging
from collections.abc import Collection

from statecast.config import Config
from statecast.kafka.client import (
    MAX_MESSAGE_BYTES,
    Cluster,
    OutOfRange,
    Refused,
    SettingRefused,
    Topic,
    TopicPartition,
    Unavailable,
)
from statecast.recovery import latest
from statecast.recovery.ordered import ordered_topic, stage_topic
from statecast.recovery.resume import InputRecreated, is_recreated
from statecast_models.core.errors import InputError, StatecastError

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
_LETTER_BYTES = 1_044_000  # nearly any input, whole, and still a request that Azure Event Hubs takes
_FRAMING = 256  # of a batch with one message


def essential(settings: dict[str, str]) -> dict[str, str]:
    """Without those that only make a restore quicker, and that some services, such as MSK Express, do not allow."""
    return {key: value for key, value in settings.items() if not key.startswith("segment.")}


def require_replayable(topic: Topic) -> None:
    if "compact" in topic.config.get("cleanup.policy", ""):
        raise InputError(
            f"the input topic {topic.name} is compacted, so readings could vanish before they are replayed:"
            " set its cleanup.policy to delete"
        )


def require_compacted(topic: Topic) -> None:
    if (policy := topic.config.get("cleanup.policy", "compact")) != "compact":
        raise InputError(
            f"the state topic {topic.name} has cleanup.policy={policy}, so Kafka would delete states: set it to compact"
        )


def own_topics(config: Config, inputs: Collection[Topic]) -> dict[str, dict[str, str]]:
    """The topics that a worker writes, with the settings to create them with."""
    size = min(max(map(_message_bytes, inputs), default=_DEFAULT_MESSAGE_BYTES), _DEFAULT_MESSAGE_BYTES)
    return {
        config.state_topic: STATE_SETTINGS,
        config.output.topic: {},
        config.dead_letter_topic: {"max.message.bytes": str(size + 2 * _HEADROOM)},
    }


def ordering_topics(config: Config) -> dict[str, dict[str, str]]:
    """As `own_topics`, for the ordering stage. The second has one partition."""
    return {ordered_topic(config): {"cleanup.policy": "delete"}, stage_topic(config): STATE_SETTINGS}


class Topics:
    """With `is_ordered`, the forecaster reads the ordered topic, which joins the `inputs`."""

    def __init__(self, config: Config, cluster: Cluster, inputs: Collection[Topic], is_ordered: bool = False) -> None:
        for topic in () if is_ordered else inputs:
            require_replayable(topic)
        self.is_ordered, self.stage = is_ordered, TopicPartition(stage_topic(config), 0)
        self.subscribed = list(ordering_topics(config) if is_ordered else config.input.topics)
        self._stateful = list(config.input.topics)
        self.inputs = {topic.name: topic for topic in inputs}
        self.ids = {topic.name: topic.id for topic in inputs}
        self.partitions_at_start = {topic.name: topic.partitions for topic in inputs}
        self._cluster = cluster
        if is_ordered:
            self._open_ordering(config)
        settings = own_topics(config, inputs)
        self._state = self._ensure(config.state_topic, settings[config.state_topic])
        require_compacted(self._state)
        for topic in inputs:
            if not is_ordered and topic.partitions > self._state.partitions and self._was_read(topic):
                _report_growth(topic, self._state.partitions)
        self._match_partitions()
        self.latest: Topic | None = None  # which only `serve` needs. Before the output, for which that waits
        self.latest_room = 0
        self._open_latest(config.latest_topic)
        output = self._ensure(config.output.topic, settings[config.output.topic])
        wanted = settings[config.dead_letter_topic]
        letters = self._ensure(config.dead_letter_topic, wanted)

        # The bytes of key and value that each takes in one message.
        self.state_room, self.output_room = (_room(topic) - _FRAMING for topic in (self._state, output))
        size = min(_message_bytes(letters), int(wanted["max.message.bytes"]), _LETTER_BYTES)
        self.dead_letter_room = max(size - _HEADROOM, 0)
        policy = letters.config.get("cleanup.policy")  # None where we may not know
        self.letters_need_keys = policy is None or "compact" in policy
        if policy and self.letters_need_keys:
            logger.warning("%s", compacted_letters(letters))

    @property
    def state(self) -> Topic:
        return self._state

    def require_room_for_states(self, size: int) -> None:
        if size + _FRAMING > self.state_room:
            raise InputError(
                f"a state of this model takes {size:,} bytes, but a record in {self._state.name} may have only"
                f" {self.state_room:,}: use a smaller model, or raise a lower max.message.bytes"
            )

    def refresh(self, known: Collection[TopicPartition] = ()) -> None:
        """Notices what operators have done to the topics. The `known` partitions of the input do exist."""
        inputs, state = [self._find(name) for name in self.inputs], self._find(self._state.name)
        for found in inputs:
            if is_recreated(found.id, self.ids[found.name]):
                raise self._recreated(found.name, f"its id was {self.ids[found.name]} and is now {found.id}")
        if is_recreated(state.id, self._state.id):
            raise StatecastError(f"the state topic {state.name} was recreated while in use: restart the worker")
        self.ids.update({found.name: found.id for found in inputs if found.id})
        if state.id and state.partitions >= self._state.partitions:
            self._state = state
        for found in inputs:
            if found.partitions > self.inputs[found.name].partitions:
                if not self.is_ordered:
                    _report_growth(found, self.inputs[found.name].partitions)
                self.inputs[found.name], self._state = found, state
        for source in known:
            if source.partition >= self.inputs[source.topic].partitions:
                raise Unavailable(f"not every broker knows of the new partitions of {source.topic} yet")
        self._match_partitions()
        if self.latest and not (self._may_write(self.latest.name) and self._cluster.topic(self.latest.name)):
            self._open_latest(self.latest.name)

    def resume_after(self, error: OutOfRange) -> int:
        """Where to read on after an offset was not found."""
        self.refresh()
        log = self._cluster.watermarks([error.source])[error.source]
        if error.position > log.high:
            # A new leader's high watermark can trail for a moment, but then the fetch would not have failed.
            raise self._recreated(error.source.topic, f"{error.source} ends at {log.high}, before {error.position}")
        return max(error.position, log.low)

    @property
    def _partitions(self) -> int:
        """A record goes to the state partition with its input partition's number, whatever the topic."""
        return max(self.inputs[name].partitions for name in self._stateful)

    def _recreated(self, name: str, evidence: str) -> StatecastError:
        if self.is_ordered and name not in self._stateful:  # no state depends on its offsets
            return StatecastError(f"the topic {name} was recreated or cut back while in use: restart the worker")
        return InputRecreated(name, evidence)

    def _find(self, name: str) -> Topic:
        if topic := self._cluster.topic(name):
            return topic
        # A broker that has just started may not know it yet; if it is gone, its return settles the matter.
        raise Unavailable(f"the topic {name} no longer exists")

    def _open_latest(self, name: str) -> None:
        try:
            topic = self._ensure(name, latest.SETTINGS)
            if not latest.is_compacted(topic):
                raise Refused("it is not compacted: set its cleanup.policy to compact, or change serve.latest_topic")
            if not self._may_write(name):
                raise Refused("no ACL allows Write on it")
            self.latest, self.latest_room = topic, _room(topic) - _FRAMING
        except Refused as error:
            self.latest = None
            logger.warning("%s: %s", without_latest(name), getattr(error, "fact", error))

    def _may_write(self, name: str) -> bool:
        rights = self._cluster.topic_rights(name)
        return rights is None or "Write" in rights

    def _was_read(self, topic: Topic) -> bool:
        first = TopicPartition(topic.name, 0)
        return self._cluster.stable_offsets([first]) != {first: None}

    def _open_ordering(self, config: Config) -> None:
        (name, settings), (own_name, own_settings) = ordering_topics(config).items()
        ordered, own = self._ensure(name, settings), self._ensure(own_name, own_settings, 1)
        require_replayable(ordered)
        require_compacted(own)
        self.inputs[name], self.ids[name], self.partitions_at_start[name] = ordered, ordered.id, ordered.partitions
        self._stateful.append(name)
        self.stage_room = _room(own) - _FRAMING

    def _ensure(self, name: str, settings: dict[str, str], partitions: int = 0) -> Topic:
        if topic := self._cluster.topic(name):
            return topic
        partitions = partitions or self._partitions
        try:
            topic = self._create(name, partitions, settings)
        except Refused as error:
            wanted = "".join(f", {key}={value}" for key, value in settings.items())
            raise Refused(f"{error}; have {name} created with {partitions} partitions{wanted}") from None
        logger.info("created the topic %s with %d partitions", name, topic.partitions)
        return topic

    def _create(self, name: str, partitions: int, settings: dict[str, str]) -> Topic:
        try:
            return self._cluster.create_topic(name, partitions, settings)
        except SettingRefused as error:
            if essential(settings) == settings:
                raise
            topic = self._cluster.create_topic(name, partitions, essential(settings))
            if settings is not latest.SETTINGS:
                logger.warning("%s: %s", without_segments(name), error)
            return topic

    def _match_partitions(self) -> None:
        if self._state.partitions < self._partitions:
            try:
                self._state = self._cluster.add_partitions(self._state.name, self._partitions)
            except Refused as error:
                raise Refused(f"{error}; have {self._state.name} grown to {self._partitions} partitions") from None


def without_segments(name: str) -> str:
    return f"{name} goes without segment.ms and segment.bytes, so a restore may read more old checkpoints"


def without_latest(name: str) -> str:
    return f"workers go without the topic {name}, so `serve` loses a quiet series when it restarts"


def compacted_letters(topic: Topic) -> str:
    return (
        f"the dead-letter topic {topic.name} is compacted, so it keeps only the last letter of each key, and one"
        " without a key is given one: set its cleanup.policy to delete"
    )


def growth(topic: Topic, had: int) -> str:
    return (
        f"{topic.name} has {topic.partitions} partitions, but its states were kept for {had}: a sensor whose key now"
        " leads to another partition starts afresh there, and its old state stays until it expires"
    )


def _report_growth(topic: Topic, had: int) -> None:
    logger.error("%s", growth(topic, had))


def _room(topic: Topic) -> int:
    return min(_message_bytes(topic), MAX_MESSAGE_BYTES)


def _message_bytes(topic: Topic) -> int:
    return int(topic.config.get("max.message.bytes", _DEFAULT_MESSAGE_BYTES - 2 * _HEADROOM))
