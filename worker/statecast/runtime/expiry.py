"""Which series have been idle for too long.

A backlog may hold their readings, and a message's timestamp is any device's to set. So the clock is the worker's own,
as it stood when it last looked at the end of the log, and counts only once the partition has been read that far.
"""

import time

import numpy as np

from statecast.config import LimitsConfig
from statecast.kafka.client import Cluster
from statecast.runtime.partition import Live, LogEnd
from statecast.runtime.series_index import SeriesIndex
from statecast_models.core.arrays import Ints

_LOOK_SECONDS = (0.5, 60.0)  # the shortest and longest time between two looks


class Expiry:
    def __init__(self, limits: LimitsConfig, cluster: Cluster, index: SeriesIndex) -> None:
        self._cluster, self._index = cluster, index
        self._seconds = limits.series_expiry.total_seconds()
        self._next_look = 0.0

    def look(self, partitions: list[Live]) -> None:
        """Notes where the logs end, every so often. Raises `Unavailable`."""
        if not partitions or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + min(max(self._seconds / 10, _LOOK_SECONDS[0]), _LOOK_SECONDS[1])
        wall_ms = time.time_ns() // 1_000_000
        logs = self._cluster.watermarks([partition.source for partition in partitions])
        for partition in partitions:
            high = logs[partition.source].high
            partition.lag = max(high - partition.position, 0)
            partition.log_end = partition.log_end or LogEnd(high, wall_ms)

    def due(self, partition: Live) -> Ints:
        """The rows to forget."""
        end = partition.log_end
        if end is None or partition.position < end.offset:
            return np.zeros(0, np.int64)
        rows = self._index.rows(partition.source)
        idle: Ints = rows[self._index.entries["seen"][rows] < end.wall_ms - self._seconds * 1000]
        if not len(idle):
            partition.log_end = None
        return idle
