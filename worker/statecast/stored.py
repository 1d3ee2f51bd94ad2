"""The state topic as an operator sees it: its latest records, and clearing them."""

import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from statecast import records
from statecast.config import Config
from statecast.kafka.client import Cluster, Outgoing, Refused, TopicPartition
from statecast.records import Damaged, Marker, StateRecord, TooNew
from statecast.tailing import read_topic
from statecast_models.readings import Series


@dataclass(frozen=True, order=True)
class Saved:
    series: Series
    partition: int
    record: StateRecord = field(compare=False)


@dataclass
class Contents:
    states: list[Saved] = field(default_factory=list)
    markers: dict[int, Marker] = field(default_factory=dict)
    unreadable: int = 0


def _latest(cluster: Cluster, config: Config, sensor: str | None) -> Iterator[tuple[int, bytes, bytes]]:
    """The partition, key and value of each record that compaction would keep, of one sensor or of all."""
    latest: dict[tuple[int, bytes], bytes] = {}
    prefix = b"" if sensor is None else records.state_key(config.input.topic, Series(sensor, ""))[: -len(b'""]')]
    if topic := cluster.topic(config.state_topic):
        for batch in read_topic(cluster, topic, threading.Event()):
            for key, value in zip(batch.keys, batch.values, strict=True):
                if key is not None and key.startswith(prefix):
                    latest.pop((batch.source.partition, key), None)
                    if value is not None:
                        latest[batch.source.partition, key] = value
    return ((partition, key, value) for (partition, key), value in latest.items())


def read_contents(cluster: Cluster, config: Config, sensor: str | None = None) -> Contents:
    contents = Contents()
    for partition, key, value in _latest(cluster, config, sensor):
        try:
            match records.parse_key(key):
                case TopicPartition(config.input.topic, number):
                    contents.markers[number] = records.decode_marker(value)
                case (config.input.topic, Series() as series):
                    contents.states.append(Saved(series, partition, records.decode_state(value)))
        except (Damaged, TooNew):
            contents.unreadable += 1
    contents.states.sort()
    return contents


def require_empty_group(cluster: Cluster, config: Config) -> None:
    if members := cluster.group_size():
        raise Refused(
            f"the group {config.kafka.group_id} has {members} live member{'s' * (members > 1)}: stop every worker"
            " first (a killed one counts until kafka.session_timeout has passed)"
        )


def reset(cluster: Cluster, config: Config, sensor: str | None = None) -> int:
    """Deletes one sensor's states, or every state, marker and offset. Returns the number of records deleted."""
    keys: dict[int, list[bytes]] = {}
    for partition, key, _ in _latest(cluster, config, sensor):
        keys.setdefault(partition, []).append(key)
    require_empty_group(cluster, config)  # as late as can be
    with closing(cluster.writer()) as writer:
        writer.write(Outgoing(config.state_topic, number, some, [None] * len(some)) for number, some in keys.items())
    # Last, so that a reset which is cut short leaves the workers where they were, and repeats no forecast.
    if sensor is None and (topic := cluster.topic(config.input.topic)):
        cluster.delete_offsets([TopicPartition(topic.name, number) for number in range(topic.partitions)])
    return sum(map(len, keys.values()))
