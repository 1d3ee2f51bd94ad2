"""The state topic as an operator sees it: its latest records, and clearing them."""

import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from statecast.config import Config
from statecast.kafka.client import Cluster, Outgoing, Refused, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.ordering.rules import is_asked_for
from statecast.recovery import codec, resume
from statecast.recovery.codec import Damaged, Marker, StateRecord, TooNew
from statecast.recovery.ordered import ordered_topic, stage_topic
from statecast_models.core.readings import Series


@dataclass(frozen=True, order=True)
class Saved:
    series: Series
    source: TopicPartition
    record: StateRecord = field(compare=False)


@dataclass
class Contents:
    states: list[Saved] = field(default_factory=list)
    markers: dict[TopicPartition, Marker] = field(default_factory=dict)
    unreadable: int = 0

    def spread(self) -> dict[Series, list[TopicPartition]]:
        """The series that have a state on several partitions."""
        groups = (
            (series, [one.source for one in saved]) for series, saved in groupby(self.states, attrgetter("series"))
        )
        return {series: sources for series, sources in groups if len(sources) > 1}


def _topics(config: Config) -> tuple[str, ...]:
    """Those that the group's states may be kept under."""
    return *config.input.topics, ordered_topic(config)


def _latest(
    cluster: Cluster, config: Config, sensor: str | None, *, markers_only: bool = False
) -> Iterator[tuple[int, bytes, bytes]]:
    """The partition, key and value of each record that compaction would keep, of one sensor or of all."""
    latest: dict[tuple[int, bytes], bytes] = {}
    prefixes = tuple(
        b"" if sensor is None else codec.state_key(topic, Series(sensor, ""))[: -len(b'""]')]
        for topic in _topics(config)
    )
    if topic := cluster.topic(config.state_topic):
        for batch in read_topic(cluster, topic, threading.Event()):
            for key, value in zip(batch.keys, batch.values, strict=True):
                if key is not None and key.startswith(prefixes) and not (markers_only and key.endswith(b'"]')):
                    latest.pop((batch.source.partition, key), None)
                    if value is not None:
                        latest[batch.source.partition, key] = value
    return ((partition, key, value) for (partition, key), value in latest.items())


def read_contents(cluster: Cluster, config: Config, sensor: str | None = None) -> Contents:
    contents = Contents()
    for partition, key, value in _latest(cluster, config, sensor):
        try:
            match codec.parse_key(key):
                case TopicPartition() as source if source.topic in _topics(config):
                    contents.markers[source] = codec.decode_marker(value)
                case (topic, Series() as series) if topic in _topics(config):
                    contents.states.append(Saved(series, TopicPartition(topic, partition), codec.decode_state(value)))
        except (Damaged, TooNew):
            contents.unreadable += 1
    contents.states.sort()
    is_ordered = any(marker.is_ordered for marker in contents.markers.values())
    markers = contents.markers.items()
    contents.markers = {one: marker for one, marker in markers if (one.topic == ordered_topic(config)) == is_ordered}
    return contents


def require_empty_group(cluster: Cluster, config: Config) -> None:
    if members := cluster.group_size():
        raise Refused(
            f"the group {config.kafka.group_id} has {members} live member{'s' * (members > 1)}: stop every worker"
            " first (a killed one counts until kafka.session_timeout has passed)"
        )


def _foreign_topics(cluster: Cluster, config: Config) -> tuple[bytes, ...]:
    """How the keys begin that another group keeps here. Raises if those are of this group's input."""
    prefixes = set()
    for _, key, value in _latest(cluster, config, None, markers_only=True):
        with suppress(Damaged, TooNew):
            topic, marker = codec.parse_key(key)[0], codec.decode_marker(value)
            if topic in _topics(config):
                resume.require_owner(marker, config.kafka.group_id, config.state_topic)
            elif marker.group not in ("", config.kafka.group_id):
                prefixes.add(key[: key.index(b",") + 1])
    return tuple(prefixes)


def _without_stage(cluster: Cluster, config: Config, deletions: list[Outgoing]) -> list[Outgoing]:
    """These, and what makes the ordering stage start over. Markers stay, to pass over all that it has written."""
    ordered, own, records = cluster.topic(ordered_topic(config)), cluster.topic(stage_topic(config)), []
    logs = cluster.watermarks(ordered.sources) if ordered and deletions else {}
    for source, log in logs.items():
        marker = Marker(log.high, log.high, ordered.id if ordered else "", config.kafka.group_id)
        key, value = codec.marker_key(source), codec.encode_marker(marker)
        records.append(Outgoing(config.state_topic, source.partition, [key], [value]))
    kept = set(map(codec.marker_key, logs))
    for one in deletions:
        keys = [key for key in one.keys if key not in kept]
        records.append(Outgoing(one.topic, one.partition, keys, [None] * len(keys)))
    if own:
        keys = list({key for batch in read_topic(cluster, own, threading.Event()) for key in batch.keys})
        records.append(Outgoing(own.name, 0, keys, [None] * len(keys)))
    return records


def reset(cluster: Cluster, config: Config, sensor: str | None = None) -> int:
    """Deletes one sensor's states, or every state, marker and offset. Returns the number of records deleted."""
    foreign = _foreign_topics(cluster, config)
    keys: dict[int, list[bytes]] = {}
    for partition, key, _ in _latest(cluster, config, sensor):
        if not key.startswith(foreign):
            keys.setdefault(partition, []).append(key)
    records = [Outgoing(config.state_topic, number, some, [None] * len(some)) for number, some in keys.items()]
    first = codec.marker_key(TopicPartition(ordered_topic(config), 0))
    if sensor is None and (is_asked_for(config) or first in keys.get(0, ())):
        records = _without_stage(cluster, config, records)
    require_empty_group(cluster, config)  # as late as can be
    with closing(cluster.writer()) as writer:
        writer.write(records)
    # Last, so that a reset which is cut short leaves the workers where they were, and repeats no forecast.
    if sensor is None:
        inputs = filter(None, map(cluster.topic, config.input.topics))
        cluster.delete_offsets([source for topic in inputs for source in topic.sources])
    return sum(map(len, keys.values()))
