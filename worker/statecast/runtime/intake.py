"""Reading the live partitions, no further ahead than the worker can absorb."""

import logging
import time
from collections.abc import Collection

from statecast.kafka.batches import join
from statecast.kafka.client import Batch, OutOfRange, Reader, TopicPartition
from statecast.monitoring.metrics import Metrics
from statecast.recovery.topics import Topics
from statecast.runtime.partition import Live

logger = logging.getLogger(__name__)

_MAX_MESSAGES, _MAX_BYTES = 16_384, 16 << 20  # held at once
_ANSWER_SECONDS = 0.1  # for a turn's one fetch. A later answer waits for the next turn


def gathering_seconds(interval: float, last_turn: float) -> float:
    """From one take to the next. Its oldest reading is then committed about `interval` after it arrived.

    A smaller batch is also quicker to compute and commit. The floor spares a slow cluster, whatever a turn costs.
    """
    return max(interval - last_turn, interval / 2)


class Intake:
    def __init__(self, reader: Reader, topics: Topics, metrics: Metrics) -> None:
        self._reader, self._topics, self._metrics = reader, topics, metrics
        self.taken_at = 0.0  # up to when the last take gathered
        self._is_full = False  # the last take came near its limits
        self._followed: dict[TopicPartition, Live] = {}
        self._backlog: dict[TopicPartition, Batch] = {}
        self._keeping_up = False  # the last take found messages, and was far from full

    @property
    def is_behind(self) -> bool:
        """Whether the next take will probably find a batch waiting."""
        return self._is_full or bool(self._backlog)

    def follow(self, partitions: Collection[Live]) -> None:
        """Reads these partitions, each from its position, and no others. One that is skipping ahead must wait."""
        wanted = {partition.source: partition for partition in partitions if partition.skip_to is None}
        for source, partition in self._followed.items():
            if wanted.get(source) is not partition:  # it is gone, or has been restored since
                self._reader.drop(source)
                self._backlog.pop(source, None)
        for source, partition in wanted.items():
            if self._followed.get(source) is not partition:
                self._reader.follow(source, partition.position)
        self._followed = wanted

    def take(self, deadline: float, idle_deadline: float) -> list[tuple[Live, Batch]]:
        """What has arrived by the deadline; or, if nothing has, the first to arrive by `idle_deadline`.

        It stays here until `keep` says what is left. That comes first next time, and is topped up without waiting.
        """
        messages = sum(len(batch.offsets) for batch in self._backlog.values())
        size = sum(map(_size, self._backlog.values()))
        idle_deadline, as_of = max(deadline, idle_deadline), None
        if self._backlog:
            deadline = 0
        elif self._keeping_up:  # a fetch returns with the first message, so let a trickle gather, and ask once
            time.sleep(max(deadline - time.monotonic(), 0))
            as_of = time.monotonic()
            deadline = idle_deadline = as_of + _ANSWER_SECONDS
        while messages < _MAX_MESSAGES and size < _MAX_BYTES:
            timeout = max((deadline if self._backlog else idle_deadline) - time.monotonic(), 0)
            try:
                batches = self._reader.poll(timeout, _MAX_MESSAGES - messages, as_of)
            except OutOfRange as error:
                self._skip_lost(error)
                break
            for batch in batches:
                self._add(batch)
                messages += len(batch.offsets)
                size += _size(batch)
            if not (timeout and batches):
                break
        self.taken_at = as_of or time.monotonic()
        self._is_full = messages >= _MAX_MESSAGES // 2 or size >= _MAX_BYTES // 2
        self._keeping_up = messages > 0 and not self._is_full
        return [(self._followed[source], batch) for source, batch in self._backlog.items()]

    def keep(self, batches: list[Batch]) -> None:
        self._backlog = {}
        for batch in batches:
            self._add(batch)

    def close(self) -> None:
        self._reader.close()

    def _add(self, batch: Batch) -> None:
        earlier = self._backlog.get(batch.source)
        self._backlog[batch.source] = join(earlier, batch) if earlier else batch

    def _skip_lost(self, error: OutOfRange) -> None:
        if error.source in self._backlog:  # absorb what did arrive first; the error will come again
            self._reader.follow(error.source, error.position)
            return
        partition = self._followed.pop(error.source)  # `follow` picks it up again, wherever it then stands
        lost = self._topics.resume_after(error) - partition.position
        if lost > 0:
            logger.error("retention removed %d unread offsets of %s; going on as over a gap", lost, error.source)
            self._metrics.lost.inc(lost)
            partition.move_to(partition.position + lost, time.monotonic())


def _size(batch: Batch) -> int:
    return sum(map(len, filter(None, batch.keys))) + sum(map(len, filter(None, batch.values)))
