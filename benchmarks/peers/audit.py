"""Reads a pipeline's committed output, to prove that it did its work and to see when."""

import json
import time
from typing import Any

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from benchmarks.peers.workload import SAMPLED, Workload
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.errors import StatecastError

_TOLERANCE = 2e-3  # in the readings' unit: messages are rounded to 1e-4, and float32 sums depend on their order
_ANOMALY_TOLERANCE = 0.011  # one last digit


class Audit:
    """A sensor's nth output answers its nth reading, so only keys are looked at while the clock runs."""

    def __init__(self, servers: str, topic: str, partitions: int, workload: Workload) -> None:
        self.count = 0
        self._topic, self._workload = topic, workload
        self._numbers: dict[Any, int] = {key: number for number, key in enumerate(workload.keys)}
        self._arrivals: list[tuple[float, Ints]] = []
        self._samples: dict[bytes, list[bytes]] = {key: [] for key in workload.keys[:SAMPLED]}
        self._partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)]
        self._consumer = Consumer(
            {
                "bootstrap.servers": servers,
                "group.id": "audit",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 5,
            }
        )

    def begin(self) -> None:
        """Until now it has fetched nothing, and so has taken no CPU from the pipeline."""
        self._consumer.assign(self._partitions)

    def poll(self, timeout: float = 0.005) -> None:
        messages: list[Any] = self._consumer.consume(20_000, timeout)
        now = time.monotonic()
        if error := next(filter(None, map(Message.error, messages)), None):
            raise StatecastError(f"cannot read {self._topic}: {error.str()}")
        if messages:
            sensors = np.fromiter(map(self._numbers.__getitem__, map(Message.key, messages)), np.int64, len(messages))
            self._arrivals.append((now, sensors))
            self.count += len(messages)
            for at in np.flatnonzero(sensors < SAMPLED).tolist():
                self._samples[messages[at].key()].append(messages[at].value())

    def arrival_times(self, rounds: int) -> Floats:
        """Of each reading's output, in the order of the readings. Fails unless each has exactly one."""
        sensors = np.concatenate([sensors for _, sensors in self._arrivals])
        counts = np.bincount(sensors, minlength=self._workload.series)
        if (counts != rounds).any():
            raise StatecastError(
                f"{self._topic} should hold {rounds} messages for each sensor, but has {counts.min()} to {counts.max()}"
            )
        times = np.repeat([when for when, _ in self._arrivals], [len(sensors) for _, sensors in self._arrivals])
        return times[np.argsort(sensors, kind="stable")].reshape(-1, rounds).T.ravel()

    def check_forecasts(self, expected: dict[bytes, list[bytes]]) -> None:
        """The sampled sensors' first forecasts must be those."""
        for key, messages in expected.items():
            for wanted, found in zip(messages, self._samples[key], strict=False):
                (facts, numbers), (their_facts, their_numbers) = _parse(wanted), _parse(found)
                apart = abs(facts.pop("anomaly", -1) - their_facts.pop("anomaly", -1)) > _ANOMALY_TOLERANCE
                if apart or facts != their_facts or not np.allclose(numbers, their_numbers, 0, _TOLERANCE):
                    raise StatecastError(f"{self._topic} should hold {wanted.decode()}, but has {found.decode()}")

    def close(self) -> None:
        self._consumer.close()


def _parse(message: bytes) -> tuple[dict[str, Any], list[list[float]]]:
    facts = json.loads(message)
    quantiles = facts.pop("quantiles")
    numbers = [facts.pop("forecast"), *(quantiles[level] for level in sorted(quantiles))]
    return facts | {"quantiles": sorted(quantiles)}, numbers
