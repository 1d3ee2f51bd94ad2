"""Taking a partition: load its states, then replay in silence what they have not absorbed."""

import bisect
import logging
import time

from statecast.config import Config
from statecast.kafka.batches import split
from statecast.kafka.client import (
    Batch,
    Cluster,
    Offset,
    OutOfRange,
    TopicPartition,
    Unavailable,
    Undecodable,
    Watermarks,
)
from statecast.monitoring.metrics import Metrics
from statecast.recovery import codec, resume
from statecast.recovery.topics import Topics
from statecast.runtime.absorb import Absorber
from statecast.runtime.budget import MAX_BYTES
from statecast.runtime.loading import load, report
from statecast.runtime.partition import Live, Loading, Partitions, Replaying
from statecast.runtime.quarantine import Quarantine, Tainted
from statecast.runtime.spread_watch import SpreadWatch

logger = logging.getLogger(__name__)

_POLL_MESSAGES = 16_384  # as in a full turn, which is about how long a step holds up the live partitions


class Restorer:
    """Works a slice at a time, with a reader of its own, so that live partitions keep flowing."""

    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        topics: Topics,
        partitions: Partitions,
        absorber: Absorber,
        quarantine: Quarantine,
        metrics: Metrics,
    ) -> None:
        self._config, self._cluster, self._topics, self._partitions = config, cluster, topics, partitions
        self._absorber, self._index, self._metrics = absorber, absorber.index, metrics
        self._quarantine, self._spread = quarantine, SpreadWatch(absorber.index, topics)
        self._reader = cluster.reader()

    @property
    def has_work(self) -> bool:
        return any(isinstance(one, Loading) or one.remaining for one in self._partitions.restores)

    def begin(self, offsets: dict[TopicPartition, Offset | None]) -> None:
        """`offsets` must be stable, and fetched before this call: then the states that go with them are in the log."""
        logs = self._cluster.watermarks([self._state_of(source) for source in offsets])
        for source, stable in offsets.items():
            log = logs[self._state_of(source)]
            self._partitions[source] = Loading(source, stable, log.low, log.high)
        for state, log in logs.items():
            if log.low < log.high:
                # Another topic's partition of this number may be half loaded. To load a record again does no harm.
                for loading in self._loading(state):
                    loading.position = log.low
                self._reader.follow(state, log.low)

    def step(self, timeout: float) -> None:
        if loaded := [one for one in self._partitions.in_memory(Loading) if not one.remaining]:
            logs = self._cluster.watermarks([loading.source for loading in loaded])
            for loading in loaded:
                self._begin_replay(loading, logs[loading.source])
        if not self.has_work:
            return
        try:
            batches = self._reader.poll(timeout, _POLL_MESSAGES)
        except OutOfRange as error:
            self._out_of_range(error)
            return
        except Undecodable as error:
            self._give_up_skipped(error)
            return
        for place, batch in enumerate(batches):
            try:
                self._take(batch)
            except (Unavailable, Tainted):  # to replay a message a second time changes nothing
                for source in {unused.source for unused in batches[place:]}:
                    self._read_on(source)
                raise

    def finish(self) -> list[Live]:
        """Makes live the partitions that have replayed everything, and returns them."""
        finished = [one for one in self._partitions.that_are(Replaying) if not one.remaining]
        for one in finished:
            self._partitions[one.source] = one.then
            series, seconds = len(self._index.rows(one.source)), time.monotonic() - one.began
            self._metrics.restored(series, seconds)
            text = "took %s at offset %d: %d series restored and %d messages replayed in %.1f s"
            logger.info(text, one.source, one.then.position, series, one.replayed, seconds)
        return [one.then for one in finished]

    def stop_reading(self, source: TopicPartition) -> None:
        """For a partition whose restore is no longer in the table."""
        self._reader.drop(source)
        if not self._loading(self._state_of(source)):
            self._reader.drop(self._state_of(source))

    def close(self) -> None:
        self._reader.close()

    def _state_of(self, source: TopicPartition) -> TopicPartition:
        return TopicPartition(self._config.state_topic, source.partition)

    def _loading(self, source: TopicPartition) -> list[Loading]:
        """Those that read this partition of the state topic: one per input topic at most."""
        loading = self._partitions.in_memory(Loading)
        return [one for one in loading if one.remaining and self._state_of(one.source) == source]

    def _readers_of(self, source: TopicPartition) -> list[Loading | Replaying]:
        replaying = (one for one in self._partitions.in_memory(Replaying) if one.remaining and one.source == source)
        return [*self._loading(source), *replaying]

    def _read_on(self, source: TopicPartition) -> None:
        """Points the reader at where this partition's restores stand."""
        if readers := self._readers_of(source):
            self._reader.follow(source, readers[0].position)
        else:
            self._reader.drop(source)

    def _take(self, batch: Batch) -> None:
        readers = self._readers_of(batch.source)
        match readers:
            case [Replaying() as replaying]:
                self._replay(replaying, batch)
            case _:
                load(self._absorber.store, self._loading(batch.source), batch)
        for reader in readers:
            reader.position = batch.position
        if not any(reader.remaining for reader in readers):
            self._reader.drop(batch.source)

    def _begin_replay(self, loading: Loading, log: Watermarks) -> None:
        source, topic_id, marker = loading.source, self._topics.ids[loading.source.topic], loading.marker
        offset = loading.stable.position if loading.stable else None
        resume.require_owner(marker, self._config.kafka.group_id, self._config.state_topic)
        if marker and marker.is_ordered:
            raise resume.OtherSide
        report(loading, self._state_of(source), self._absorber.models)
        self._metrics.damaged_records.inc(len(loading.faults))
        self._spread.restored(source)
        if codec.marker_key(source) in loading.faults:
            offsets = self._index.entries["offset"][self._index.rows(source)]
            marker = resume.rebuild_marker(source, topic_id, offset, int(offsets.min()) if len(offsets) else None)

        # Producers may find an added partition before the group does, and none of their messages there is history.
        is_added = source.partition >= self._topics.partitions_at_start[source.topic]
        start = "earliest" if is_added or self._topics.is_ordered else self._config.input.start
        at = resume.decide(source, topic_id, marker, offset, log, start)
        live = Live(source, loading.stable, at.next, at.replay_from, log.high - at.next, at.skip_to, at.notice)
        live.aside = dict.fromkeys(marker.aside if marker else (), "it was set aside before this restore")
        self._partitions.begin_replay(Replaying(source, loading.stable, at.replay_from, live, loading.began))
        self._read_on(source)

    def _replay(self, replaying: Replaying, batch: Batch) -> None:
        live = replaying.then
        rest, _ = split(batch, bisect.bisect_left(batch.offsets, live.position))
        while rest.offsets:
            known = len(live.aside)
            sound, rest = self._quarantine.screen(live, rest, MAX_BYTES, [batch])
            if len(live.aside) > known:
                offset = sound.offsets[0]
                logger.error("replaying %s without offset %d: %s", live.source, offset, live.aside[offset])
            with self._quarantine.guarding([sound]):
                self._absorber.replay(sound, live.aside, time.time_ns() // 1_000_000)
            replaying.replayed += len(sound.offsets)
            self._metrics.replayed.inc(len(sound.offsets))

    def _give_up_skipped(self, error: Undecodable) -> None:
        """An operator who moves the offset past a damaged log must not be held up by a replay that lies in it."""
        match self._readers_of(error.source):
            case [Replaying() as replaying] if replaying.then.skip_to is not None:
                text = "giving up %d offsets that were to be replayed, and the states go on as over a gap: %s"
                logger.error(text, replaying.remaining, error)
                self._metrics.lost.inc(replaying.remaining)
                replaying.position = replaying.then.position
            case _:
                raise error

    def _out_of_range(self, error: OutOfRange) -> None:
        self._read_on(error.source)  # so that it comes up again if the cluster fails us now
        low = self._topics.resume_after(error)
        for reader in self._readers_of(error.source):
            if isinstance(reader, Replaying) and (lost := min(low - reader.position, reader.remaining)):
                self._metrics.lost.inc(lost)
                text = "retention removed %d offsets of %s that were to be replayed; the states go on as over a gap"
                logger.error(text, lost, error.source)
            reader.position = low
        self._read_on(error.source)
