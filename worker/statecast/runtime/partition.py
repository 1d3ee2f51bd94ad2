"""The input partitions that a worker holds. Each goes from `Waiting` through `Loading` and `Replaying` to `Live`."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from statecast.kafka.client import Batch, Offset, TopicPartition
from statecast.recovery.codec import Damaged, Marker, TooNew
from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Series
from statecast_models.serving.moving import Kept


@dataclass
class Waiting:
    """Assigned, but the group's stable offset has yet to show who committed last."""

    source: TopicPartition
    kept: "Loading | Replaying | Live | None" = None  # from before a rebalance, in case nobody else has committed


@dataclass
class Loading:
    """Reading its states from the state topic."""

    source: TopicPartition
    stable: Offset | None  # the group's offset
    position: int  # in the state partition
    end: int  # that partition's high watermark
    began: float = field(default_factory=time.monotonic)

    marker: Marker | None = None
    # Only the latest record of a key counts, so these are judged when all have been read.
    faults: dict[bytes | None, Damaged | TooNew] = field(default_factory=dict)
    partly_kept: dict[Series, Kept] = field(default_factory=dict)

    @property
    def remaining(self) -> int:
        return max(self.end - self.position, 0)


@dataclass
class Replaying:
    """Absorbing, in silence, the input that was published but that its states do not hold."""

    source: TopicPartition
    stable: Offset | None
    position: int  # in the input
    then: "Live"  # what it becomes on reaching that position
    began: float  # of loading
    replayed: int = 0

    @property
    def remaining(self) -> int:
        return max(self.then.position - self.position, 0)


@dataclass
class Sweep:
    position: int  # the partition's when the sweep began; `replay_from` moves here when it ends
    began: float
    rows: Ints  # still to be written
    total: int
    urgent: bool  # at full speed, rather than spread over time


class LogEnd(NamedTuple):
    offset: int
    wall_ms: int  # all that was written before this time lies before `offset`


@dataclass
class Live:
    """Publishing."""

    source: TopicPartition
    stable: Offset | None  # the group's offset as this worker last read or committed it
    position: int  # every message before this offset has been absorbed
    replay_from: int
    lag: int
    skip_to: int | None = None
    notice: str | None = None
    aside: dict[int, str] = field(default_factory=dict)  # why, by offset, for the messages that a replay must not read

    must_commit: bool = True  # at first too, to put this worker's token on the offset
    sweep: Sweep | None = None
    behind_since: float | None = None  # when it first absorbed something that the checkpoint does not cover
    blocked: bool = False  # `position` stands at a producer's open transaction
    log_end: LogEnd | None = None  # for expiry

    @property
    def offset(self) -> int:
        """What to commit for the group. An operator's offset stands while the states catch up with it."""
        return self.position if self.skip_to is None else self.skip_to

    @property
    def is_swept(self) -> bool:
        return self.replay_from == self.position and self.skip_to is None

    def move_past(self, batch: Batch, now: float) -> None:
        self.move_to(batch.position, now)
        self.lag, self.blocked = batch.lag, batch.blocked

    def move_to(self, position: int, now: float) -> None:
        if position > self.position:
            self.position, self.must_commit = position, True
            if self.behind_since is None:
                self.behind_since = now

    def end_sweep(self, sweep: Sweep) -> None:
        self.replay_from, self.sweep, self.must_commit = sweep.position, None, True
        if self.skip_to is not None:
            self.position = self.replay_from = self.skip_to
            self.skip_to = None
        self.aside = {offset: why for offset, why in self.aside.items() if offset >= self.replay_from}
        self.behind_since = None if self.is_swept else sweep.began


Partition = Waiting | Loading | Replaying | Live
_Phase = TypeVar("_Phase", bound=Partition)


class Partitions(dict[TopicPartition, Partition]):
    """The one table of them."""

    def that_are(self, phase: type[_Phase]) -> list[_Phase]:
        return [partition for partition in self.values() if isinstance(partition, phase)]

    def in_memory(self, phase: type[_Phase]) -> list[_Phase]:
        """As `that_are`, with those that waiting partitions have kept. A restore goes on through a rebalance."""
        held = (one.kept if isinstance(one, Waiting) else one for one in self.values())
        return [partition for partition in held if isinstance(partition, phase)]

    @property
    def restores(self) -> list[Loading | Replaying]:
        return [*self.in_memory(Loading), *self.in_memory(Replaying)]

    def wait(self) -> None:
        """Every partition waits again, and keeps its memory meanwhile."""
        self.update({source: Waiting(source, one) for source, one in self.items() if not isinstance(one, Waiting)})

    def begin_replay(self, replaying: Replaying) -> None:
        is_waiting = isinstance(self[replaying.source], Waiting)
        self[replaying.source] = Waiting(replaying.source, replaying) if is_waiting else replaying
