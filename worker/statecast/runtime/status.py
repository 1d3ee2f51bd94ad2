"""What the table of partitions means for readiness and the gauges."""

import time

from statecast.config import Config
from statecast.kafka.client import TopicPartition
from statecast.monitoring.health import Health
from statecast.monitoring.reports import Holding
from statecast.runtime.partition import Live, Loading, Partitions, Replaying, Waiting
from statecast.runtime.stalls import StallWatch


class Readiness:
    def __init__(self, config: Config, partitions: Partitions, health: Health) -> None:
        self._partitions, self._health, self._stalls = partitions, health, StallWatch(config)

    def report(self, is_in_group: bool, failure: str | None) -> None:
        self._health.beat()
        # During an outage or a rebalance, standing still proves nothing.
        stall = self._stalls.check(self._places() if is_in_group and not failure else {}, time.monotonic())
        if reason := failure or stall:
            self._health.set_not_ready(reason)
        elif not is_in_group:
            self._health.set_not_ready("joining the group")
        elif waiting := self._partitions.that_are(Waiting):
            self._health.set_not_ready(f"waiting for an open transaction on {min(one.source for one in waiting)}")
        elif restores := self._partitions.restores:
            self._health.set_not_ready(f"restoring {len(restores)} partitions")
        else:
            self._health.set_ready()

    def _places(self) -> dict[TopicPartition, str]:
        places = {}
        for source, partition in self._partitions.items():
            match partition:
                case Waiting():
                    places[source] = "the group's offset"
                case Loading():
                    places[source] = f"offset {partition.position} of the state topic"
                case Replaying():
                    places[source] = f"offset {partition.position} of the input"
        return places


def holding(partitions: Partitions, series: int, record_size: int) -> Holding:
    live, restores = partitions.that_are(Live), partitions.restores
    return Holding(
        series=series,
        state_bytes=series * record_size,
        live=len(live),
        restoring=len(restores),
        lag=sum(partition.lag for partition in live),
        to_restore=sum(restore.remaining for restore in restores),
        to_replay=sum(restore.remaining for restore in partitions.in_memory(Replaying)),
        unswept=sum(partition.position - partition.replay_from for partition in live),
        behind_since=min((one.behind_since for one in live if one.behind_since is not None), default=None),
    )
