"""Writes the workload to a pipeline's input: all at once, or at a steady rate."""

import math
import time
from collections import deque
from collections.abc import Callable
from itertools import chain, cycle, islice, repeat

import numpy as np
from confluent_kafka import KafkaError, Producer

from benchmarks.peers.workload import Workload
from statecast_models.core.arrays import Floats
from statecast_models.core.errors import StatecastError


class Feed:
    def __init__(self, servers: str, topic: str, workload: Workload) -> None:
        self.rounds = 0  # written so far
        self._topic, self._workload = topic, workload
        self._failures: list[KafkaError] = []
        self._producer = Producer(
            {
                "bootstrap.servers": servers,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "linger.ms": 20,  # the broker shares the machine, and spends more on many small writes than the worker
                "log_level": 3,  # a new broker is slow with its first producer id, which is no news
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
            }
        )
        self._producer.list_topics(topic, 30)

    @property
    def readings(self) -> int:
        return self.rounds * self._workload.series

    def backlog(self, rounds: int) -> None:
        for values in self._workload.messages(self._take(rounds)):
            deque(map(self._producer.produce, repeat(self._topic), values, self._workload.keys), 0)
            self._producer.poll(0)
        self._flush()

    def paced(self, rate: float, seconds: float, pause: Callable[[], None]) -> Floats:
        """Whole rounds for about `seconds`, with a short `pause` between writes. Returns when each reading left."""
        rounds = self._take(math.ceil(rate * seconds / self._workload.series))
        values = list(chain.from_iterable(self._workload.messages(rounds)))  # ahead of time, as it is the dear part
        keys, times = cycle(self._workload.keys), np.empty(len(values))
        began, sent = time.monotonic(), 0
        while sent < len(values):
            now = time.monotonic()
            due = min(int((now - began) * rate), len(values))
            deque(map(self._producer.produce, repeat(self._topic), values[sent:due], islice(keys, due - sent)), 0)
            times[sent:due], sent = now, due
            self._producer.poll(0)
            pause()
        self._flush()
        return times

    def close(self) -> None:
        self._producer.purge()  # or closing would wait for what a failed run left unsent
        self._producer.close()

    def _take(self, rounds: int) -> range:
        self.rounds += rounds
        return range(self.rounds - rounds, self.rounds)

    def _flush(self) -> None:
        if self._producer.flush(60) or self._failures:
            raise StatecastError(f"Kafka did not take every reading for {self._topic}: {self._failures[:1]}")
