"""Which partitions a worker holds, as the group changes around it."""

import logging

from statecast.kafka.client import Assignment, Cluster, Member, Offset, TopicPartition
from statecast.monitoring.metrics import Metrics
from statecast.recovery.topics import Topics
from statecast.runtime.partition import Partitions, Waiting
from statecast.runtime.restore import Restorer
from statecast.runtime.store import StateStore

logger = logging.getLogger(__name__)


class Ownership:
    """After a rebalance every partition waits again.

    It keeps its memory only if the stable offset still carries the token that this worker last saw there, which
    proves that nobody else has committed since.
    """

    def __init__(
        self,
        cluster: Cluster,
        member: Member,
        topics: Topics,
        partitions: Partitions,
        store: StateStore,
        restorer: Restorer,
        metrics: Metrics,
    ) -> None:
        self.assignment: Assignment | None = None
        self._cluster, self._topics, self._partitions = cluster, topics, partitions
        self._store, self._restorer, self._metrics = store, restorer, metrics
        self._member = member

    @property
    def is_barred(self) -> bool:
        return self._member.is_barred

    def is_steady(self) -> bool:
        """Whether `update` would have nothing to do. Unlike that, it may be called during a commit."""
        return not self._partitions.that_are(Waiting) and self._member.stays()

    def update(self) -> None:
        """Call this between transactions only."""
        assignment = self._member.poll()
        if assignment is not self.assignment:
            self.assignment = None
            self._partitions.wait()
            if assignment:
                self._accept(assignment)
        if self.assignment and (waiting := self._partitions.that_are(Waiting)):
            self._confirm(waiting, self._cluster.stable_offsets([partition.source for partition in waiting]))

    def forget(self, source: TopicPartition) -> None:
        """The partition will be taken again from what Kafka holds."""
        self._partitions[source] = Waiting(source)
        self._restorer.stop_reading(source)
        self._store.forget(source)

    def close(self) -> None:
        self._member.close()

    def _accept(self, assignment: Assignment) -> None:
        sources = {one for one in assignment.partitions if one.topic != self._topics.stage.topic}
        self._topics.refresh(sources)
        self._metrics.rebalances.inc()
        logger.info("assigned %s", ", ".join(map(str, sorted(assignment.partitions))) or "no partition")
        for source in self._partitions.keys() - sources:
            self.forget(source)
            del self._partitions[source]
        for source in sorted(sources):
            self._partitions.setdefault(source, Waiting(source))
        self.assignment = assignment

    def _confirm(self, waiting: list[Waiting], offsets: dict[TopicPartition, Offset | None]) -> None:
        """`offsets` lacks those that an open transaction holds, which go on waiting."""
        to_restore = {}
        for partition in waiting:
            if (source := partition.source) not in offsets:
                continue
            stable = offsets[source]
            if partition.kept and stable and stable.token and stable == partition.kept.stable:
                self._partitions[source] = partition.kept
            else:
                self.forget(source)
                to_restore[source] = stable
        if to_restore:
            self._restorer.begin(to_restore)
