"""Reading the source partitions as one log, in the order of Kafka's timestamps.

The stage notes where every partition ends, and takes nothing beyond that cut before it has taken all within it. So a
partition that is slow to fetch cannot be overtaken, and once a cut is taken, the clock may move to when it was made.
"""

import bisect
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statecast.kafka import batches
from statecast.kafka.client import Batch, Cluster, OutOfRange, Reader, TopicPartition
from statecast_models.core.arrays import Ints
from statecast_models.core.clock import SECOND
from statecast_models.core.kernels import kernel

logger = logging.getLogger(__name__)

_MAX_MESSAGES, _MAX_BYTES = 1 << 17, 48 << 20  # held at once, of all partitions together
_POLL_MESSAGES = 1 << 14
_FETCH_SECONDS, _IDLE_CUT_SECONDS = 0.05, 0.25
_WITNESSES = 32  # later messages, most of which must be earlier to show that a timestamp is wild
_WILD_MS, _FUTURE_MS = 1_000, 60_000


@dataclass
class Source:
    number: int  # from one, among all that the stage has ever read
    unread: Batch  # fetched, and not yet taken
    is_feed: bool  # of inputs alone
    size: int = 0
    is_followed: bool = False
    end: int = 0  # of the cut

    @property
    def position(self) -> int:
        return self.unread.offsets[0] if self.unread.offsets else self.unread.position

    @property
    def is_fetched(self) -> bool:
        """Nobody can wait for a producer's open transaction."""
        return self.unread.position >= self.end or self.unread.blocked

    @property
    def judged(self) -> int:
        """How many of its unread messages lie within the cut, and have all the witnesses that they will get."""
        within = bisect.bisect_left(self.unread.offsets, self.end)
        return max(within - _WITNESSES, 0) if self.is_followed and not self.is_fetched else within

    @property
    def lag(self) -> int:
        return max(self.unread.position + self.unread.lag, self.end) - self.position


class Merged(NamedTuple):
    """Messages in order. Those of one source are its first."""

    sources: list[Source]
    source: Ints  # [messages] into `sources`
    stamp: Ints  # [messages] in microseconds, never falling


class Sources:
    """`on_gap` is told of a position that retention has removed, and answers where to go on."""

    def __init__(self, cluster: Cluster, reader: Reader, on_gap: Callable[[OutOfRange], int]) -> None:
        self.all: dict[TopicPartition, Source] = {}
        self._cluster, self._reader, self._on_gap = cluster, reader, on_gap
        self._cut_ms: int | None = None
        self._next_cut = 0.0

    def add(self, source: TopicPartition, number: int, position: int, is_feed: bool) -> None:
        self.all[source] = Source(number, Batch(source, [], [], [], [], position, 0), is_feed)

    def close(self) -> None:
        for source in self.all:
            self._reader.drop(source)

    @property
    def is_behind(self) -> bool:
        """What lies beyond the cut can wait for the next turn, or a steady flow would never let the worker rest."""
        return any(one.judged for one in self.all.values())

    @property
    def message_bytes(self) -> int:
        """Of an unread message on average, in the source that has the largest."""
        return max(one.size // max(len(one.unread.offsets), 1) for one in self.all.values())

    def fetch(self, wanted: int) -> None:
        """Raises `Unavailable`, and loses nothing by it."""
        self._poll(0)
        sources = self.all.values()
        if self._cut_ms is None and (any(one.unread.offsets for one in sources) or time.monotonic() >= self._next_cut):
            wall_ms = time.time_ns() // 1_000_000
            for source, log in self._cluster.watermarks(self.all).items():
                self.all[source].end = log.high
            self._cut_ms, self._next_cut = wall_ms, time.monotonic() + _IDLE_CUT_SECONDS
        deadline, share = time.monotonic() + _FETCH_SECONDS, wanted // len(self.all) + 1
        while any(one.is_followed and not one.is_fetched and one.judged < share for one in sources):
            if not self._poll(max(deadline - time.monotonic(), 0)):
                break

    def merge(self, most: int, has_clock: bool) -> Merged:
        """The next messages, as far as their order is sure. In one millisecond, inputs come first."""
        sources = sorted(self.all.values(), key=lambda one: not one.is_feed) if self._cut_ms else []
        stamps, sure = [np.zeros(0, np.int64)], self._cut_ms or 0
        for one in sources:
            within = one.judged
            given = np.array(one.unread.timestamps[: min(within, most) + _WITNESSES], np.int64)
            stamps.append(arrival_times(given, self._cut_ms or 0, has_clock)[: min(within, most)])
            if within > most or not one.is_fetched:
                sure = min(sure, int(stamps[-1][-1]) if within else -1)
        stamp = np.concatenate(stamps)
        order = np.argsort(stamp, kind="stable")[: min(np.count_nonzero(stamp <= sure), most)]
        source = np.repeat(np.arange(len(sources)), [len(one) for one in stamps[1:]])
        return Merged(sources, source[order], stamp[order] * (SECOND // 1000))

    def move_past(self, merged: Merged, messages: int) -> int | None:
        """If that ends the cut, returns when it was made, in microseconds."""
        counts = np.bincount(merged.source[:messages], minlength=len(merged.sources))
        for one, count in zip(merged.sources, counts.tolist(), strict=True):
            if count:
                one.size -= one.size * count // len(one.unread.offsets)
                one.unread = batches.split(one.unread, count)[1]
        waits = (one for one in self.all.values() if one.position < one.end)
        if self._cut_ms is None or any(one.unread.offsets or not one.unread.blocked for one in waits):
            return None
        wall_ms, self._cut_ms = self._cut_ms, None
        return wall_ms * (SECOND // 1000)

    def _poll(self, timeout: float) -> bool:
        for source, one in self.all.items():
            fill = max(len(one.unread.offsets) / _MAX_MESSAGES, one.size / _MAX_BYTES) * len(self.all)
            if one.is_followed and fill >= 1:
                self._reader.drop(source)
            elif not one.is_followed and fill < 0.5:
                self._reader.follow(source, one.unread.position)
            else:
                continue
            one.is_followed = not one.is_followed
        try:
            fetched = self._reader.poll(timeout, _POLL_MESSAGES)
        except OutOfRange as error:
            one = self.all[error.source]
            one.is_followed = False
            one.unread = replace(one.unread, position=self._on_gap(error))
            return False
        for batch in fetched:
            one = self.all[batch.source]
            one.unread = batches.join(one.unread, batch)
            one.size += sum(map(len, filter(None, batch.keys))) + sum(map(len, filter(None, batch.values)))
        return bool(fetched)


@kernel
def arrival_times(stamps: Ints, wall_ms: int, has_clock: bool) -> Ints:
    """A producer may stamp a message by a sensor's clock. One that is far ahead came right after the one before it."""
    arrival, lowest, first = np.zeros(len(stamps), np.int64), wall_ms + _FUTURE_MS, 0 if has_clock else wall_ms
    for i in range(len(stamps) - 1, -1, -1):
        earlier, witnesses = 0, min(_WITNESSES, len(stamps) - 1 - i)
        if stamps[i] - _WILD_MS > lowest:
            for j in range(i + 1, i + 1 + witnesses):
                earlier += 0 < stamps[j] < stamps[i] - _WILD_MS
        if 0 < stamps[i] <= wall_ms + _FUTURE_MS and 2 * earlier <= witnesses:
            arrival[i] = first = min(stamps[i], wall_ms)
            lowest = min(lowest, stamps[i])
    for i in range(len(stamps)):
        arrival[i] = first = max(first, arrival[i])
    return arrival
