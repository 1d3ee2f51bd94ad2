"""The interface that a Kafka client library must provide.

Group membership is apart from reading. A `Member` only learns which partitions are ours, and a `Reader`
fetches them from offsets that we name. So no library moves a position behind our back, and a rebalance
never mixes with records in flight.

Every call returns or raises within a bounded time. No library's own exception escapes.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from statecast_models.core.errors import StatecastError

# Headers in which Confluent's serializers may name a schema. They are the only ones that a reader keeps.
KEY_SCHEMA_ID, VALUE_SCHEMA_ID = "__key_schema_id", "__value_schema_id"

MAX_RECORD_BYTES = 32 << 20  # of a key, value and headers, decompressed. A reader passes over a larger record
MAX_POLL_BYTES = 16 << 20  # of decoded messages in one reader, and so in one poll. One more record may come on top
# Of a request that writes, and so of a message. Azure Event Hubs hangs up on a request of over 1,046,528 bytes.
MAX_MESSAGE_BYTES = 1_000_000

# A group's members all speak one protocol. So the broker keeps apart workers that read the input, workers that read the
# ordering stage's topic, and a worker that moves the states between the two.
DIRECT, ORDERED, SWITCHING = PROTOCOLS = "sticky", "statecast-ordered", "statecast-switching"


class Unavailable(StatecastError):
    """The cluster did not answer, or not in time. The same call may work later."""


class Refused(StatecastError):
    """The cluster said no, and will again until a person changes something."""


class Forbidden(Refused):
    """An ACL is missing."""

    def __init__(self, fact: str) -> None:
        super().__init__(f"{fact}; `statecast check` lists the ACLs that a worker needs")
        self.fact = fact


class SettingRefused(Refused):
    """A topic was not created with the settings given, and might be without some of them."""


class Aborted(StatecastError):
    """A transaction failed, or its outcome is unknown."""


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]"


class OutOfRange(StatecastError):
    """A reader's position lies outside the log. The reader has dropped that partition, and kept the rest."""

    def __init__(self, source: TopicPartition, position: int) -> None:
        super().__init__(f"offset {position} is not in {source}")
        self.source = source
        self.position = position


class Undecodable(Refused):
    """The log is damaged at a reader's position. It has handed over all before that, and dropped the partition."""

    def __init__(self, source: TopicPartition, position: int, cause: str) -> None:
        mend = "repair the log, or move the group's offset past it"
        super().__init__(f"cannot decode {source} at offset {position} ({cause}): {mend}")
        self.source = source
        self.position = position


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # empty where the broker gives none
    partitions: int
    config: Mapping[str, str]  # defaults included; empty where we may not describe it

    @property
    def sources(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partitions)]


class Watermarks(NamedTuple):
    low: int
    high: int  # the high watermark, which may lie beyond open transactions


class Offset(NamedTuple):
    position: int  # the next offset to read
    token: str  # the commit's metadata


class Unread(NamedTuple):
    """Why a message comes without its value."""

    reason: Literal["too_large", "malformed"]
    detail: str


@dataclass(frozen=True)
class Batch:
    """Committed messages of one partition, as columns. It may be empty and only move `position`."""

    source: TopicPartition
    offsets: list[int]
    timestamps: list[int]  # milliseconds
    keys: list[bytes | None]
    values: list[bytes | None]
    position: int  # the next offset to read, past any transaction markers and aborted records
    lag: int  # offsets from `position` to the high watermark, as of the last fetch
    schema_ids: Mapping[int, Mapping[str, bytes]] = field(default_factory=dict)  # by offset, where there are any
    unread: Mapping[int, Unread] = field(default_factory=dict)  # by offset. Their values are None
    blocked: bool = False  # `position` stands at an open transaction, and all of `lag` waits for its end


@dataclass(frozen=True)
class Outgoing:
    """Messages for one topic, as columns, each stamped with the wall clock."""

    topic: str
    partition: int | None  # None: by the hash of each key
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[list[tuple[str, bytes]]] | None = None


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions of one generation of the group. Each generation has its own object."""

    partitions: frozenset[TopicPartition]
    generation: object  # the library's proof of membership, which fences a commit once it is stale


class Member(Protocol):
    """A place in the consumer group. It fetches no records and commits nothing."""

    is_barred: bool  # it waits for the members with another of the `PROTOCOLS` to leave

    def poll(self) -> Assignment | None:
        """Keeps the membership alive; None while the group rebalances or cannot be reached.

        It is quick while the group is stable. The member rejoins only inside this call, so an assignment
        stays good for a commit until the next call, unless the broker has evicted the member.
        Raises `Refused`.
        """

    def stays(self) -> bool:
        """Keeps the membership alive as `poll` does, but never rejoins. False where `poll` may end the assignment."""

    def close(self) -> None:
        """Leaves the group."""


class Reader(Protocol):
    """Reads committed records, outside any group. It never resets an offset by itself."""

    def follow(self, source: TopicPartition, position: int) -> None:
        """Reads `source` from `position` on, whether or not it was followed before."""

    def drop(self, source: TopicPartition) -> None:
        """Stops reading `source`, if it was followed."""

    def poll(self, timeout: float, max_messages: int, as_of: float | None = None) -> list[Batch]:
        """What has arrived, waiting up to `timeout` seconds for something. Empty during an outage.

        With `as_of`, a recent `time.monotonic()`, it asks only for what was there by then and fetches nothing ahead.
        It is empty at once when all of that has been returned.

        A partition with no new message yields a batch only if its position, lag or `blocked` has changed.
        Partitions take turns, and what is fetched ahead is bounded by bytes. Raises `OutOfRange`, also when
        the topic was deleted and created again, `Undecodable`, and `Refused` where it may not be read.
        """

    def close(self) -> None: ...


class Transactor(Protocol):
    """A transactional producer. Its id is the group and `kafka.instance_id`."""

    def prepare(self) -> None:
        """Settles whatever transaction this id left open. Free when already prepared.

        Raises `Unavailable` or `Refused`.
        """

    def commit(
        self, messages: Iterable[Outgoing], offsets: Mapping[TopicPartition, Offset], assignment: Assignment
    ) -> None:
        """Writes all of it in one transaction, or none.

        A stale assignment is fenced through `offsets`, so a commit without any is not.
        Raises `Aborted`, or `Refused` where trying again cannot help. Either way, `prepare` comes next.
        """

    def close(self) -> None: ...


class Writer(Protocol):
    """An idempotent producer without transactions."""

    def write(self, messages: Iterable[Outgoing]) -> None:
        """Returns when the cluster has acknowledged every message. Raises `Unavailable` or `Refused`."""

    def close(self) -> None: ...


class Cluster(Protocol):
    """One cluster, as seen by the configured group. Any method may raise `Unavailable` or `Refused`."""

    def topic(self, name: str) -> Topic | None:
        """Asks the cluster afresh. None only when it answered that there is no such topic."""

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> Topic:
        """Creates it with the cluster's default replication, unless someone just did, and awaits leaders.

        Raises `SettingRefused` where `config` may be the obstacle.
        """

    def add_partitions(self, name: str, total: int) -> Topic:
        """Grows it to `total` partitions, unless someone just did, and awaits leaders."""

    def watermarks(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Watermarks]: ...

    def offsets_since(self, partitions: Collection[TopicPartition], timestamp: int) -> dict[TopicPartition, int]:
        """The first offset stamped at or after these milliseconds. A partition with none is left out."""

    def stable_offsets(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Offset | None]:
        """The group's offsets, None where it has none. One held by an open transaction is left out."""

    def group_size(self) -> int:
        """How many members the group has now."""

    def has_group(self, name: str) -> bool:
        """Whether a group of this name has members or offsets."""

    def delete_offsets(self, partitions: Collection[TopicPartition]) -> None:
        """Makes the group, which must be empty, forget these offsets."""

    def topic_rights(self, name: str) -> frozenset[str] | None:
        """The operations allowed, as in `DescribeConfigs`, whether or not it exists. None if the cluster won't tell."""

    def group_rights(self) -> frozenset[str] | None: ...

    def may_create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> bool:
        """Creates nothing. False where an ACL, a policy or a refused setting stands in the way."""

    def member(self, topics: Sequence[str], protocol: str = DIRECT) -> Member: ...

    def reader(self) -> Reader: ...

    def transactor(self) -> Transactor: ...

    def writer(self) -> Writer: ...

    def close(self) -> None: ...
