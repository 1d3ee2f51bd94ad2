"""One input partition that a worker owns: how far it has read, and how far its checkpoint has come."""

from dataclasses import dataclass

from statecast.kafka.client import Offset, TopicPartition
from statecast_models.core.arrays import Ints


@dataclass
class Sweep:
    position: int  # the partition's when the sweep began; `replay_from` moves here when it ends
    began: float
    rows: Ints  # still to be written
    total: int
    urgent: bool  # at full speed, rather than spread over time


@dataclass
class Partition:
    source: TopicPartition
    stable: Offset | None  # the group's offset as this worker last read or committed it
    position: int  # every message before this offset has been absorbed
    replay_from: int
    lag: int
    skip_to: int | None = None
    notice: str | None = None

    must_commit: bool = True  # at first too, to put this worker's token on the offset
    sweep: Sweep | None = None
    behind_since: float | None = None  # when it first absorbed something that the checkpoint does not cover
    stream_time: int = 0  # the timestamp of the last message absorbed, in milliseconds
    next_expiry: float = 0.0

    @property
    def number(self) -> int:
        return self.source.partition

    @property
    def offset(self) -> int:
        """What to commit for the group. An operator's offset stands while the states catch up with it."""
        return self.position if self.skip_to is None else self.skip_to

    @property
    def is_swept(self) -> bool:
        return self.replay_from == self.position and self.skip_to is None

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
        self.behind_since = None if self.is_swept else sweep.began
