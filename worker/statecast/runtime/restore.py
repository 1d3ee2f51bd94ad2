"""Taking a partition: load its states, then replay in silence what they have not absorbed."""

import bisect
import logging
import time

from statecast.config import Config
from statecast.kafka.batches import split
from statecast.kafka.client import Batch, Cluster, Offset, OutOfRange, TopicPartition, Unavailable, Watermarks
from statecast.monitoring.metrics import Metrics
from statecast.recovery import codec
from statecast.recovery import resume as recovery
from statecast.recovery.topics import Topics
from statecast.runtime.absorb import Absorber
from statecast.runtime.loading import Restore, load, report
from statecast.runtime.partition import Partition
from statecast.runtime.series_index import Roster

logger = logging.getLogger(__name__)

_POLL_MESSAGES = 4_000


class Restorer:
    """Works a slice at a time, with a reader of its own, so that live partitions keep flowing."""

    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        topics: Topics,
        roster: Roster,
        absorber: Absorber,
        metrics: Metrics,
    ) -> None:
        self.active: dict[TopicPartition, Restore] = {}
        self._config, self._cluster, self._topics = config, cluster, topics
        self._roster, self._absorber, self._metrics = roster, absorber, metrics
        self._reader = cluster.reader()

    def begin(self, offsets: dict[TopicPartition, Offset | None]) -> None:
        """`offsets` must be stable, and fetched before this call: then the states that go with them are in the log."""
        logs = self._cluster.watermarks([self._state_of(source) for source in offsets])
        for source, stable in offsets.items():
            log = logs[self._state_of(source)]
            self.active[source] = Restore(source, stable, log.high, log.low)
        for state, log in logs.items():
            if log.low < log.high:
                # Another topic's partition of this number may be half loaded. To load a record again does no harm.
                for restore in self._loading(state):
                    restore.position = log.low
                self._reader.follow(state, log.low)

    def cancel(self, source: TopicPartition) -> None:
        self.active.pop(source, None)
        self._reader.drop(source)
        self._drop_if_unread(self._state_of(source))

    def step(self, timeout: float) -> None:
        loaded = [one for one in self.active.values() if not one.partition and not one.remaining]
        if loaded:
            logs = self._cluster.watermarks([restore.source for restore in loaded])
            for restore in loaded:
                self._begin_replay(restore, logs[restore.source])
        if not any(restore.remaining for restore in self.active.values()):
            return
        try:
            batches = self._reader.poll(timeout, _POLL_MESSAGES)
        except OutOfRange as error:
            self._out_of_range(error)
            return
        for place, batch in enumerate(batches):
            restores = self._readers_of(batch.source)
            if batch.source.topic == self._config.state_topic:
                load(self._roster, restores, batch)
            else:
                try:
                    self._replay(restores[0], batch)
                except Unavailable:  # the schema registry. To replay a message a second time changes nothing
                    for source in {unused.source for unused in batches[place:]}:
                        self._reader.follow(source, self._readers_of(source)[0].position)
                    raise
            for restore in restores:
                restore.position = batch.position
            if not any(restore.remaining for restore in restores):
                self._reader.drop(batch.source)

    def finished(self, among: set[TopicPartition]) -> list[Partition]:
        """Hands over the partitions that are ready to publish."""
        partitions = []
        for source, restore in list(self.active.items()):
            if restore.partition and not restore.remaining and source in among:
                self.cancel(source)
                partitions.append(restore.partition)
                series, seconds = len(self._roster.rows(source)), time.monotonic() - restore.began
                self._metrics.restored(series, seconds)
                logger.info(
                    "took %s at offset %d: %d series restored and %d messages replayed in %.1f s",
                    source,
                    restore.partition.position,
                    series,
                    restore.replayed,
                    seconds,
                )
        return partitions

    def close(self) -> None:
        self._reader.close()

    def _state_of(self, source: TopicPartition) -> TopicPartition:
        return TopicPartition(self._config.state_topic, source.partition)

    def _loading(self, state: TopicPartition) -> list[Restore]:
        """The restores that are reading this partition of the state topic: one per input topic at most."""
        loading = (one for one in self.active.values() if not one.partition and one.remaining)
        return [one for one in loading if one.source.partition == state.partition]

    def _readers_of(self, source: TopicPartition) -> list[Restore]:
        return self._loading(source) if source.topic == self._config.state_topic else [self.active[source]]

    def _drop_if_unread(self, state: TopicPartition) -> None:
        if not self._loading(state):
            self._reader.drop(state)

    def _begin_replay(self, restore: Restore, log: Watermarks) -> None:
        source, topic_id = restore.source, self._topics.ids[restore.source.topic]
        offset = restore.stable.position if restore.stable else None
        report(self._roster, restore, self._state_of(source))
        self._metrics.damaged_records.inc(len(restore.faults))
        self._absorber.keying.restored(source)
        if codec.marker_key(source) in restore.faults:
            offsets = self._roster.entries["offset"][self._roster.rows(source)]
            oldest = int(offsets.min()) if len(offsets) else None
            restore.marker = recovery.rebuild_marker(source, topic_id, offset, oldest)

        # Producers may find an added partition before the group does, and none of their messages there is history.
        is_added = source.partition >= self._topics.partitions_at_start[source.topic]
        start = "earliest" if is_added else self._config.input.start
        resume = recovery.decide(source, topic_id, restore.marker, offset, log, start)
        restore.partition = Partition(
            source,
            restore.stable,
            resume.next,
            resume.replay_from,
            log.high - resume.next,
            resume.skip_to,
            resume.notice,
        )
        restore.position = resume.replay_from
        if restore.remaining:
            self._reader.follow(source, restore.position)

    def _replay(self, restore: Restore, batch: Batch) -> None:
        batch, _ = split(batch, bisect.bisect_left(batch.offsets, restore.position + restore.remaining))
        self._absorber.replay(batch, time.time_ns() // 1_000_000)
        restore.replayed += len(batch.offsets)
        self._metrics.replayed.inc(len(batch.offsets))

    def _out_of_range(self, error: OutOfRange) -> None:
        restores = self._readers_of(error.source)
        self._reader.follow(error.source, restores[0].position)  # so that it comes up again if the cluster fails us now
        low = self._topics.resume_after(error)
        for restore in restores:
            if restore.partition and (lost := min(low - restore.position, restore.remaining)):
                self._metrics.lost.inc(lost)
                text = "retention removed %d offsets of %s that were to be replayed; the states go on as over a gap"
                logger.error(text, lost, error.source)
            restore.position = low
        if any(restore.remaining for restore in restores):
            self._reader.follow(error.source, low)
        else:
            self._reader.drop(error.source)
