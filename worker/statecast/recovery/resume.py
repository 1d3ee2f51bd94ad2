"""Where to resume a partition, decided from what Kafka holds. docs/guarantees.md gives the reasons."""

from dataclasses import dataclass
from typing import Literal

from statecast.kafka.client import TopicPartition, Watermarks
from statecast.recovery.codec import Marker
from statecast_models.core.errors import StatecastError

_NO_ID = ("", "A" * 22)  # the second is the zero UUID, as Kafka prints it


class InputRecreated(StatecastError):
    def __init__(self, topic: str, evidence: str) -> None:
        super().__init__(
            f"the topic {topic} was recreated or cut back ({evidence}), so the saved offsets mean nothing:"
            " stop every worker and run `statecast state reset`"
        )


class OtherOwner(StatecastError):
    def __init__(self, state_topic: str, owner: str, group: str) -> None:
        super().__init__(
            f"the state topic {state_topic} belongs to the group {owner!r}, and serves one group only:"
            f" give the group {group!r} a checkpoint.topic of its own"
        )


class OtherSide(Exception):
    """The states are behind the ordering stage and the config has none, or the other way round."""


def require_owner(marker: Marker | None, group: str, state_topic: str) -> None:
    if marker and marker.group not in ("", group):
        raise OtherOwner(state_topic, marker.group, group)


def is_recreated(topic_id: str, earlier_id: str) -> bool:
    """An upgrade of the brokers may give a topic its first id, so ids are compared only where both exist."""
    return topic_id != earlier_id and topic_id not in _NO_ID and earlier_id not in _NO_ID


@dataclass(frozen=True)
class Resume:
    replay_from: int
    next: int
    skip_to: int | None = None  # an operator moved the group's offset ahead to here
    notice: str | None = None  # to be logged once a commit has shown that this worker is not a stale one


def decide(
    source: TopicPartition,
    topic_id: str,
    marker: Marker | None,
    group_offset: int | None,
    log: Watermarks,
    start: Literal["earliest", "latest"],
) -> Resume:
    """`log` must have been asked for after the marker was read, or a newer owner's marker could lie beyond it."""
    if group_offset is not None:
        group_offset = min(group_offset, log.high)
    if marker is None and group_offset is not None:
        notice = f"the state topic has no marker for {source}; starting at the group's offset {group_offset}"
        return Resume(group_offset, group_offset, notice=f"{notice}, with nothing replayed")
    if marker is None:
        first = log.low if start == "earliest" else log.high
        return Resume(first, first)

    if is_recreated(topic_id, marker.topic_id):
        raise InputRecreated(source.topic, f"its id was {marker.topic_id} and is now {topic_id}")
    if marker.next > log.high:
        raise InputRecreated(source.topic, f"{source} ends at {log.high}, but {marker.next} had been reached")
    if group_offset is None or group_offset < marker.next:
        found = "has no offset" if group_offset is None else f"was moved back to {group_offset}"
        notice = f"the group {found} on {source}; carrying on from {marker.next} so that no forecast is repeated"
        if marker.group or group_offset is not None:
            notice += " (`statecast state reset` starts over)"
        else:
            notice += " (if these states are another group's, stop, and give this one a checkpoint.topic of its own)"
        return Resume(marker.replay_from, marker.next, notice=notice)
    if group_offset > marker.next:
        notice = f"the group was moved ahead on {source}; skipping offsets {marker.next} to {group_offset - 1}"
        return Resume(marker.replay_from, marker.next, group_offset, notice)
    return Resume(marker.replay_from, marker.next)


def rebuild_marker(source: TopicPartition, topic_id: str, group_offset: int | None, oldest: int | None) -> Marker:
    """Stands in for a damaged marker. `oldest` is the lowest offset in any state record.

    The group's offset was committed with the marker, and replaying more than is needed changes nothing.
    """
    if group_offset is None:
        raise StatecastError(
            f"the marker of {source} is damaged and the group has no offset there, so nothing tells where"
            " publishing stopped: set the group's offset, or run `statecast state reset`"
        )
    return Marker(group_offset if oldest is None else min(oldest + 1, group_offset), group_offset, topic_id)
