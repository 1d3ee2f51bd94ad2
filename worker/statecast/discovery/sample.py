"""Reading a topic backwards from its end, a stretch at a time, within bounds. No group is joined."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from math import ceil

from statecast.kafka.batches import split
from statecast.kafka.client import Batch, Cluster, OutOfRange, Reader, Topic, TopicPartition, Unavailable, Undecodable

Stretch = list[Batch]

_BYTES_A_MESSAGE = 800  # that a sample may take, on average
_FIRST, _GROWTH = 64, 8  # offsets
_GLIMPSES, _GLIMPSE_OFFSETS = 3, 500
_SILENCE = 30.0


def count(stretch: Stretch) -> int:
    return sum(len(batch.offsets) for batch in stretch)


def size(stretch: Stretch) -> int:
    return sum(len(part) for batch in stretch for part in (*batch.values, *batch.keys) if part)


class Sampler:
    """A stretch has about `messages` messages, or fewer where they are large."""

    def __init__(self, cluster: Cluster, reader: Reader, topic: Topic, messages: int) -> None:
        self._reader, self._messages, self.max_bytes = reader, messages, messages * _BYTES_A_MESSAGE
        self._logs = cluster.watermarks(topic.sources)
        self._front = {source: log.high for source, log in self._logs.items()}  # all from here on has been read
        self._stride = _FIRST
        self.offsets = sum(log.high - log.low for log in self._logs.values())
        self.read = 0  # messages
        self.blocked: set[TopicPartition] = set()  # by an open transaction

    @property
    def unread(self) -> int:
        return sum(front - self._logs[source].low for source, front in self._front.items())

    def earlier(self) -> Stretch:
        """The messages before those read last. It feels its way, as an offset may hold anything or nothing."""
        stretch: Stretch = []
        full = 0.0
        while self.unread and full < 0.8:
            before, found = self.unread, self._read(self._step_back())
            stretch = found + stretch
            gained = max(count(found) / self._messages, size(found) / self.max_bytes)
            full, density = full + gained, gained / (before - self.unread)
            room = (1 - full if full < 0.8 else 1) / density if density else self.offsets
            self._stride = max(1, min(self._stride * _GROWTH, int(room)))
        return stretch

    def glimpses(self) -> Iterator[Stretch]:
        """A few messages from each third of what is unread, which show what changes slowly."""
        for part in range(_GLIMPSES if self.unread else 0):
            spans = {}
            for source, front in self._front.items():
                start = self._logs[source].low + (front - self._logs[source].low) * part // _GLIMPSES
                end = self._logs[source].low + (front - self._logs[source].low) * (part + 1) // _GLIMPSES
                spans[source] = start, min(end, start + ceil(min(_GLIMPSE_OFFSETS, self._stride) / len(self._front)))
            yield self._read(spans)

    def _step_back(self) -> dict[TopicPartition, tuple[int, int]]:
        """A busy partition gives more, so that all go back about as long. A quiet one gives no less than its share."""
        spans = {}
        for source, (low, high) in self._logs.items():
            share = max((high - low) / self.offsets, 1 / len(self._logs))
            spans[source] = max(low, self._front[source] - ceil(self._stride * share)), self._front[source]
            self._front[source] = spans[source][0]
        return spans

    def _read(self, spans: dict[TopicPartition, tuple[int, int]]) -> Stretch:
        ends = {source: end for source, (start, end) in spans.items() if start < end}
        for source in ends:
            self._reader.follow(source, spans[source][0])
        stretch: Stretch = []
        heard, room, places = time.monotonic(), 2 * self.max_bytes, 4 * self._messages
        while ends and room > 0 and places > 0:
            try:
                batches = self._reader.poll(0.2, 5_000)
            except (OutOfRange, Undecodable) as error:
                ends.pop(error.source, None)
                continue
            for batch in batches:
                heard, end = time.monotonic(), ends[batch.source]
                if (wanted := split(batch, bisect_left(batch.offsets, end))[0]).offsets:
                    stretch.append(wanted)
                    room, places = room - size([wanted]), places - len(wanted.offsets)
                if batch.blocked:
                    self.blocked.add(batch.source)
                if batch.blocked or batch.position >= end:
                    self._reader.drop(batch.source)
                    del ends[batch.source]
            if time.monotonic() - heard > _SILENCE:
                raise Unavailable(f"cannot read {min(ends)}: its broker does not answer")
        for source in ends:
            self._reader.drop(source)
        self.read += count(stretch)
        return stretch
