"""Whether the topics exist, and are set up so that the worker's promise holds."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from statecast.config import Config
from statecast.kafka.client import Cluster, Forbidden, Topic
from statecast.operations.check.access import topics_for_serve
from statecast.operations.check.commands import Commands
from statecast.operations.check.findings import Finding, counted
from statecast.ordering.rules import feed_topics
from statecast.recovery import latest
from statecast.recovery.ordered import ordered_topic
from statecast.recovery.topics import (
    STATE_SETTINGS,
    compacted_letters,
    essential,
    ordering_topics,
    own_topics,
    require_compacted,
    require_replayable,
    without_latest,
    without_segments,
)
from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError

_HOUR_MS = 3_600_000
_ADVISED_RETENTION_MS = 24 * _HOUR_MS


class TopicChecks:
    """`found` has each topic that may be described: None where it does not exist."""

    def __init__(self, config: Config, cluster: Cluster, commands: Commands, is_ordered: bool) -> None:
        self._config, self._cluster, self._commands = config, cluster, commands
        self.found: dict[str, Topic | None] = {}
        self._ordering = ordering_topics(config) if is_ordered else {}
        written = *own_topics(config, []), *self._ordering, *topics_for_serve(config)
        for name in (*config.input.topics, *feed_topics(config), *written):
            try:
                self.found[name] = cluster.topic(name)
            except Forbidden:
                continue
        self.inputs = [topic for name in config.input.topics if (topic := self.found.get(name))]
        is_known = len(self.inputs) == len(config.input.topics)
        self._partitions = max(topic.partitions for topic in self.inputs) if is_known else None
        if self._partitions and (ordered := self.found.get(ordered_topic(config))):
            self._partitions = max(self._partitions, ordered.partitions)

    def findings(self, is_for_another: bool) -> Iterator[Finding]:
        """What this client may do to topics says nothing of another principal."""
        config = self._config
        for name in (*config.input.topics, *feed_topics(config)):
            if topic := self.found.get(name):  # the ordering stage never reads it twice
                yield from _or_ok("input", topic, [] if self._ordering else list(self._input(topic)))
            elif name in self.found:
                key = "input.topic" if name in config.input.topics else "the topic under `inputs`"
                yield Finding("problem", f"the input topic {name} does not exist: correct {key}, or start its producer")
            else:
                text = f"the input topic {name} cannot be seen: once it can, check again for the topics to create"
                yield Finding("problem", text)
        roles: list[tuple[str, Callable[[Topic], Iterator[Finding]]]] = [
            ("state", self._state),
            ("output", self._output),
            ("dead-letter", self._dead_letters),
            ("ordered", self._input),
            ("ordering stage's", self._compacted),
        ]
        own = own_topics(config, self.inputs) | self._ordering
        for (role, judge), (name, settings) in zip(roles, own.items(), strict=False):
            if topic := self.found.get(name):
                yield from _or_ok(role, topic, list(judge(topic)))
            elif self._partitions:  # or there is no telling how to create it
                fact = f"the {role} topic {name} {'does not exist' if name in self.found else 'cannot be seen'}"
                is_ours = name in self.found and not is_for_another
                partitions = 1 if judge == self._compacted else self._partitions
                yield from self._creatable(fact, name, partitions, settings, is_ours)
        for name in topics_for_serve(config):
            yield from self._latest(name, is_for_another)

    def _latest(self, name: str, is_for_another: bool) -> Iterator[Finding]:
        if (topic := self.found.get(name)) and not latest.is_compacted(topic):
            text = f"{without_latest(name)}: it is not compacted"
            yield Finding("warning", text, self._set(topic, "cleanup.policy", "compact"))
        elif not topic and self._partitions:
            is_ours = name in self.found and not is_for_another
            if not (is_ours and self._cluster.may_create_topic(name, self._partitions, essential(latest.SETTINGS))):
                command = self._commands.create(name, self._partitions, latest.SETTINGS)
                yield Finding("warning", f"{without_latest(name)}: they may not create it", (command,))

    def _creatable(
        self, fact: str, name: str, partitions: int, settings: dict[str, str], is_ours: bool
    ) -> Iterator[Finding]:
        if is_ours and self._cluster.may_create_topic(name, partitions, settings):
            yield Finding("ok", f"{fact}, and a worker may create it")
        elif (
            is_ours
            and essential(settings) != settings
            and self._cluster.may_create_topic(name, partitions, essential(settings))
        ):
            yield Finding("warning", f"{fact}, and the cluster refuses its settings: {without_segments(name)}")
        else:
            command = self._commands.create(name, partitions, settings)
            yield Finding("problem", f"{fact}, and a worker may not create it", (command,))

    def _input(self, topic: Topic) -> Iterator[Finding]:
        try:
            require_replayable(topic)
        except InputError as error:
            yield Finding("problem", str(error), self._set(topic, "cleanup.policy", "delete"))
        replayed_ms = 2 * self._config.checkpoint.interval // timedelta(milliseconds=1)
        kept = _number(topic, "retention.ms")
        if kept is not None and 0 <= kept < replayed_ms + _HOUR_MS:
            yield Finding(
                "problem" if kept <= replayed_ms else "warning",
                f"the input topic {topic.name} keeps messages for {_duration(kept)}, but a restart replays up to"
                f" {_duration(replayed_ms)} (twice checkpoint.interval), and any downtime comes on top",
                self._set(topic, "retention.ms", replayed_ms + _ADVISED_RETENTION_MS),
            )
        if (size := _number(topic, "retention.bytes")) is not None and size >= 0:
            text = f"the input topic {topic.name} keeps {size:,} bytes a partition, which must outlast any downtime"
            yield Finding("warning", text)

    def _compacted(self, topic: Topic) -> Iterator[Finding]:
        try:
            require_compacted(topic)
        except InputError as error:
            yield Finding("problem", str(error), self._set(topic, "cleanup.policy", "compact"))

    def _state(self, topic: Topic) -> Iterator[Finding]:
        subject = f"the state topic {topic.name}"
        yield from self._compacted(topic)
        if self._partitions and topic.partitions < self._partitions:
            fact = f"{subject} has {counted(topic.partitions, 'partition')}, and needs the input's {self._partitions}"
            if "Alter" in (self._cluster.topic_rights(topic.name) or ()):
                yield Finding("warning", f"{fact}: a worker will add them")
            else:
                yield Finding("problem", fact, (self._commands.grow(topic.name, self._partitions),))
        if (roll := _number(topic, "segment.ms")) and roll > _HOUR_MS:
            text = f"{subject} has segment.ms of {_duration(roll)}, so a restore reads that much of old checkpoints"
            yield Finding("warning", text, self._set(topic, "segment.ms", STATE_SETTINGS["segment.ms"]))
        if (kept := _number(topic, key := "delete.retention.ms")) is not None and kept < _HOUR_MS:
            text = f"{subject} has {key} of {_duration(kept)}, so a longer restore could revive a forgotten series"
            yield Finding("warning", text, self._set(topic, key, STATE_SETTINGS[key]))

    def _output(self, topic: Topic) -> Iterator[Finding]:
        if "compact" in topic.config.get("cleanup.policy", ""):
            text = f"the output topic {topic.name} is compacted, so it keeps the forecast of one field of each sensor"
            yield Finding("warning", text, self._set(topic, "cleanup.policy", "delete"))

    def _dead_letters(self, topic: Topic) -> Iterator[Finding]:
        if "compact" in topic.config.get("cleanup.policy", ""):
            yield Finding("warning", compacted_letters(topic), self._set(topic, "cleanup.policy", "delete"))

    def _set(self, topic: Topic, key: str, value: object) -> tuple[str]:
        return (self._commands.configure(topic.name, key, value),)


def _or_ok(role: str, topic: Topic, faults: list[Finding]) -> list[Finding]:
    facts = [counted(topic.partitions, "partition")]
    if "compact" in topic.config.get("cleanup.policy", ""):
        facts.append("is compacted")
    elif (kept := _number(topic, "retention.ms")) is not None:
        facts.append("keeps messages for " + ("ever" if kept < 0 else _duration(kept)))
    return faults or [Finding("ok", f"the {role} topic {topic.name} has {' and '.join(facts)}")]


def _number(topic: Topic, key: str) -> int | None:
    return int(topic.config[key]) if key in topic.config else None


def _duration(milliseconds: int) -> str:
    return format_duration(timedelta(milliseconds=min(milliseconds, 36_500 * 24 * _HOUR_MS))) if milliseconds else "0s"
