"""Writing states to the state topic: first states, sweeps, tombstones and markers."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from statecast.config import Config
from statecast.kafka.blobs import Blobs
from statecast.kafka.client import Outgoing
from statecast.recovery import codec
from statecast.runtime.latest import LatestKeeper
from statecast.runtime.partition import Live, Sweep
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast.runtime.transaction import Transaction
from statecast_models.core.arrays import Ints

_SLICE_BYTES = 8 << 20  # of swept states in one transaction
_MIN_SLICE = 64
_URGENT_SECONDS = 2.0
_MAX_ASIDE = 1_000  # offsets, which every marker lists until a sweep has passed them
_TOMBSTONE_COST = 1_500  # in bytes of the budget, for the time that one takes


class Checkpointer:
    def __init__(
        self, config: Config, index: SeriesIndex, store: StateStore, latest: LatestKeeper, topic_ids: Mapping[str, str]
    ) -> None:
        self._config, self._index, self._store, self._topic_ids = config, index, store, topic_ids
        self._latest = latest
        self._interval = config.checkpoint.interval.total_seconds()

    def write_first_states(self, partitions: Collection[Live], transaction: Transaction) -> None:
        """A replay creates no series, so a new one's state goes out with its first forecast.

        So does an inherited one's, because a replay would choose between that and the folder's state in another way.
        """
        by_source = {partition.source: partition for partition in partitions}
        for admitted in transaction.inputs:
            if len(rows := np.concatenate([admitted.created, admitted.inherited])):
                self._write_states(by_source[admitted.batch.source], rows, transaction)

    def _write_states(self, partition: Live, rows: Ints, transaction: Transaction) -> None:
        self._write(partition, self._keys(partition, rows), self._store.checkpoint(rows), transaction)
        transaction.messages += self._latest.write(rows)

    def write_marker(self, partition: Live, transaction: Transaction) -> None:
        topic_id, group = self._topic_ids[partition.source.topic], self._config.kafka.group_id
        marker = codec.Marker(partition.replay_from, partition.position, topic_id, group, tuple(partition.aside))
        self._write(partition, [codec.marker_key(partition.source)], [codec.encode_marker(marker)], transaction)
        transaction.messages += self._latest.mark(partition)

    def begin_sweep(self, partition: Live, now: float, *, urgent: bool) -> None:
        """Covers the series that have changed by now. It replaces a sweep that is under way."""
        rows = self._index.changed(partition.source, self._index.rows(partition.source))
        partition.sweep = Sweep(partition.position, now, rows, len(rows), urgent)

    def sweep(self, partitions: Collection[Live], budget: int, now: float, transaction: Transaction) -> None:
        """Begins the sweeps that are due, and writes a slice of each that is under way, within `budget` bytes."""
        for partition in partitions:
            too_far = partition.position - partition.replay_from >= self._config.checkpoint.max_replay_offsets
            too_far |= len(partition.aside) >= _MAX_ASIDE
            too_old = partition.behind_since is not None and now - partition.behind_since >= self._interval
            if partition.sweep is None and (too_far or too_old):
                self.begin_sweep(partition, now, urgent=too_far)

        sweeps = [(partition, partition.sweep) for partition in partitions if partition.sweep]
        for partition, sweep in sweeps:
            count = self._count_within(sweep.rows, min(budget, _SLICE_BYTES) // len(sweeps))
            if not sweep.urgent or transaction.counts.forecasts:  # which a large slice would hold up
                due = math.ceil(sweep.total * self._share_due(partition, sweep, now))
                count = min(count, max(due - (sweep.total - len(sweep.rows)), _MIN_SLICE))
            rows, sweep.rows = sweep.rows[:count], sweep.rows[count:]
            # A series may have expired since, and its row gone to another.
            self._write_states(partition, self._index.changed(partition.source, rows), transaction)
            if not len(sweep.rows):
                partition.end_sweep(sweep)

    def _share_due(self, partition: Live, sweep: Sweep, now: float) -> float:
        """A sweep aims to end within half of the interval, and an urgent one before a replay has grown by much."""
        if not sweep.urgent:
            return 2 * (now - sweep.began) / self._interval
        moved = (partition.position - sweep.position) / self._config.checkpoint.max_replay_offsets
        return max((now - sweep.began) / min(_URGENT_SECONDS, self._interval / 4), 8 * moved)

    def expire(self, partition: Live, rows: Ints, budget: int, transaction: Transaction) -> None:
        """Forgets as many of these series as fit the budget."""
        if not len(rows):
            return
        budget = min(budget, _SLICE_BYTES)
        rows = rows[: max(budget // _TOMBSTONE_COST, 1)]
        sizes = self._key_sizes(rows) * (1 + self._latest.most_tombstones) + _TOMBSTONE_COST
        rows = rows[: _fitting(sizes, budget)]
        self._write(partition, self._keys(partition, rows), [None] * len(rows), transaction)
        transaction.messages += self._latest.forget(rows)
        self._store.remove(partition.source, rows)
        transaction.counts.expired += len(rows)

    def _count_within(self, rows: Ints, budget: int) -> int:
        """How many of the first rows' records fit."""
        rows = rows[: budget // int(self._store.record_sizes.min())]
        return _fitting(self._key_sizes(rows) + self._store.sizes_of(rows) + self._latest.sizes_of(rows), budget)

    def _key_sizes(self, rows: Ints) -> Ints:
        return self._index.entries["key_size"][rows].astype(np.int64)

    def _keys(self, partition: Live, rows: Ints) -> list[bytes]:
        return [codec.state_key(partition.source.topic, series) for series in self._index.series[rows]]

    def _write(
        self,
        partition: Live,
        keys: list[bytes],
        values: Sequence[bytes | None],
        transaction: Transaction,
    ) -> None:
        if keys:
            transaction.messages.append(Outgoing(self._config.state_topic, partition.source.partition, keys, values))
            transaction.counts.state_bytes += int(Blobs.of(values).sizes.clip(0).sum())
            partition.must_commit = True  # only an offset in the same transaction fences a zombie's write


def _fitting(sizes: Ints, budget: int) -> int:
    """How many of the first, and one at least."""
    return max(int(np.searchsorted(np.cumsum(sizes), budget)), 1)
