"""Taking a partition: load its states, then replay in silence what they have not absorbed."""

import bisect
import logging
import time
from dataclasses import dataclass, field

from statecast import records, recovery
from statecast.absorb import Absorber
from statecast.batches import split
from statecast.config import Config
from statecast.kafka.client import Batch, Cluster, Offset, OutOfRange, TopicPartition, Watermarks
from statecast.metrics import Metrics
from statecast.partition import Partition
from statecast.records import Damaged, Marker, StateRecord, TooNew
from statecast.roster import Roster
from statecast.topics import Topics
from statecast_models.readings import Series

logger = logging.getLogger(__name__)

_POLL_MESSAGES = 4_000


@dataclass
class Restore:
    source: TopicPartition
    stable: Offset | None
    end: int  # the state partition's high watermark
    position: int  # in the state partition while loading, then in the input
    began: float = field(default_factory=time.monotonic)

    marker: Marker | None = None
    # Only the latest record of a key counts, so these are judged when all have been read.
    faults: dict[bytes | None, Damaged | TooNew] = field(default_factory=dict)
    other_model: set[Series] = field(default_factory=set)
    other_grid: set[Series] = field(default_factory=set)

    partition: Partition | None = None  # set when the states are loaded and replay begins
    replayed: int = 0

    @property
    def is_unfinished(self) -> bool:
        return self.partition is None or self.remaining > 0

    @property
    def remaining(self) -> int:
        return max((self.partition.position if self.partition else self.end) - self.position, 0)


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
            if log.low < log.high:
                self._reader.follow(self._state_of(source), log.low)

    def cancel(self, source: TopicPartition) -> None:
        self.active.pop(source, None)
        self._reader.drop(source)
        self._reader.drop(self._state_of(source))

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
        for batch in batches:
            restore = self.active[TopicPartition(self._config.input.topic, batch.source.partition)]
            (self._replay if restore.partition else self._load)(restore, batch)
            restore.position = batch.position
        for restore in self.active.values():
            if not restore.remaining:
                self._reader.drop(restore.source if restore.partition else self._state_of(restore.source))

    def finished(self, among: set[TopicPartition]) -> list[Partition]:
        """Hands over the partitions that are ready to publish."""
        partitions = []
        for source, restore in list(self.active.items()):
            if restore.partition and not restore.remaining and source in among:
                self.cancel(source)
                partitions.append(restore.partition)
                self._metrics.restores.inc()
                logger.info(
                    "took %s at offset %d: %d series restored and %d messages replayed in %.1f s",
                    source,
                    restore.partition.position,
                    len(self._roster.rows(source.partition)),
                    restore.replayed,
                    time.monotonic() - restore.began,
                )
        return partitions

    def close(self) -> None:
        self._reader.close()

    def _state_of(self, source: TopicPartition) -> TopicPartition:
        return TopicPartition(self._config.state_topic, source.partition)

    def _load(self, restore: Restore, batch: Batch) -> None:
        latest: dict[Series, StateRecord | None] = {}
        for key, value in dict(zip(batch.keys, batch.values, strict=True)).items():
            restore.faults.pop(key, None)
            try:
                match records.parse_key(key):
                    case TopicPartition() as source if source == restore.source:
                        restore.marker = None
                        restore.marker = None if value is None else records.decode_marker(value)
                    case (restore.source.topic, Series() as series):
                        latest[series] = None
                        latest[series] = (
                            None if value is None else self._roster.codec.checked(records.decode_state(value))
                        )
            except (Damaged, TooNew) as fault:
                if value is not None:
                    restore.faults[key] = fault

        number = restore.source.partition
        older = self._roster.find(number, list(latest))
        self._roster.remove(number, older[older >= 0])
        kept = {series: record for series, record in latest.items() if record}
        _, same_grid, same_model = self._roster.restore(number, kept)
        for unusable, usable in (
            (restore.other_grid, same_grid),
            (restore.other_model, same_model | ~same_grid),
        ):
            unusable.difference_update(latest)
            unusable.update(series for series, fits in zip(kept, usable, strict=True) if not fits)

    def _begin_replay(self, restore: Restore, log: Watermarks) -> None:
        source, topic_id = restore.source, self._topics.input.id
        offset = restore.stable.position if restore.stable else None
        self._report(restore)
        if records.marker_key(source) in restore.faults:
            offsets = self._roster.entries["offset"][self._roster.rows(source.partition)]
            oldest = int(offsets.min()) if len(offsets) else None
            restore.marker = recovery.rebuild_marker(source, topic_id, offset, oldest)

        # Producers may find an added partition before the group does, and none of their messages there is history.
        start = self._config.input.start if source.partition < self._topics.partitions_at_start else "earliest"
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
        self._reader.drop(self._state_of(source))
        if restore.remaining:
            self._reader.follow(source, restore.position)

    def _report(self, restore: Restore) -> None:
        for fault in restore.faults.values():
            if isinstance(fault, TooNew):
                raise fault
        state = self._state_of(restore.source)
        if restore.faults:
            key, fault = next(iter(restore.faults.items()))
            self._metrics.damaged_records.inc(len(restore.faults))
            text = "%s has %d damaged records, such as %.200r, where %s; a series with one starts afresh"
            logger.error(text, state, len(restore.faults), key, fault)
        if restore.other_grid:
            text = (
                "%d states in %s were made on another grid than this model's (%s): discarding their levels,"
                " profiles, place on the grid and LSTM state, and keeping only their offsets"
            )
            logger.warning(text, len(restore.other_grid), state, self._roster.forecaster.model.spec.grid)
        if restore.other_model:
            text = "%d states in %s are from another model: keeping their statistics, restarting their LSTM state"
            logger.info(text, len(restore.other_model), state)

    def _replay(self, restore: Restore, batch: Batch) -> None:
        batch, _ = split(batch, bisect.bisect_left(batch.offsets, restore.position + restore.remaining))
        self._absorber.replay(batch, time.time_ns() // 1_000_000)
        restore.replayed += len(batch.offsets)
        self._metrics.replayed.inc(len(batch.offsets))

    def _out_of_range(self, error: OutOfRange) -> None:
        restore = self.active[TopicPartition(self._config.input.topic, error.source.partition)]
        self._reader.follow(error.source, restore.position)  # so that it comes up again if the cluster fails us now
        low = self._topics.resume_after(error)
        if restore.partition:
            lost = min(low - restore.position, restore.remaining)
            if lost:
                self._metrics.lost.inc(lost)
                text = "retention removed %d offsets of %s that were to be replayed; the states go on as over a gap"
                logger.error(text, lost, error.source)
        restore.position = low
        if restore.remaining:
            self._reader.follow(error.source, low)
        else:
            self._reader.drop(error.source)
