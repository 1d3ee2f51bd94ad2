"""Which partitions a worker holds, as the group changes around it."""

import logging
import time

from statecast.kafka.client import Assignment, Cluster, Member, Offset, TopicPartition
from statecast.monitoring.metrics import Metrics
from statecast.recovery.topics import Topics
from statecast.runtime.intake import Intake
from statecast.runtime.partition import Partition
from statecast.runtime.restore import Restorer
from statecast.runtime.series_index import Roster
from statecast.runtime.sweep import Checkpointer

logger = logging.getLogger(__name__)


class Ownership:
    """A partition is waiting for its stable offset, being restored, or live.

    After a rebalance every partition waits again. It keeps its memory only if the stable offset still carries
    the token that this worker last saw there, which proves that nobody else has committed since.
    """

    def __init__(
        self,
        cluster: Cluster,
        topics: Topics,
        roster: Roster,
        restorer: Restorer,
        checkpointer: Checkpointer,
        intake: Intake,
        metrics: Metrics,
    ) -> None:
        self.assignment: Assignment | None = None
        self.held: dict[TopicPartition, Partition] = {}
        self._confirmed: set[TopicPartition] = set()
        self._cluster, self._topics, self._roster, self._restorer = cluster, topics, roster, restorer
        self._checkpointer, self._intake, self._metrics = checkpointer, intake, metrics
        self._member: Member = cluster.member(list(topics.inputs))

    @property
    def live(self) -> list[Partition]:
        return [partition for source, partition in self.held.items() if source in self._confirmed]

    @property
    def waiting(self) -> frozenset[TopicPartition]:
        return self.assignment.partitions - self._confirmed if self.assignment else frozenset()

    def update(self) -> None:
        """Call this between transactions only."""
        assignment = self._member.poll()
        if assignment is not self.assignment:
            self.assignment = None
            self._confirmed.clear()
            self._intake.follow([])
            if assignment:
                self._topics.refresh(assignment.partitions)
                self._metrics.rebalances.inc()
                logger.info("assigned %s", ", ".join(map(str, sorted(assignment.partitions))) or "no partition")
                for source in {*self.held, *self._restorer.active} - assignment.partitions:
                    self.drop(source)
            self.assignment = assignment
        if self.waiting:
            self._confirm(self._cluster.stable_offsets(self.waiting))
        for partition in self._restorer.finished(self._confirmed):
            self.held[partition.source] = partition
            if not partition.is_swept:
                partition.behind_since = time.monotonic()
                self._checkpointer.begin_sweep(partition, partition.behind_since, urgent=True)

    def drop(self, source: TopicPartition) -> None:
        """Forgets the partition. If it is still assigned, it will be taken again."""
        self.held.pop(source, None)
        self._confirmed.discard(source)
        self._restorer.cancel(source)
        self._intake.follow(self.live)
        self._roster.remove(source, self._roster.rows(source))

    def close(self) -> None:
        self._member.close()

    def _confirm(self, offsets: dict[TopicPartition, Offset | None]) -> None:
        for source, stable in list(offsets.items()):
            memory = self.held.get(source) or self._restorer.active.get(source)
            if memory and stable and stable.token and stable == memory.stable:
                self._confirmed.add(source)
                del offsets[source]
            else:
                self.drop(source)
        if offsets:
            self._restorer.begin(offsets)
            self._confirmed.update(offsets)
