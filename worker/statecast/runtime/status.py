"""What the table of partitions means for readiness and the gauges."""

import logging
import time
from collections.abc import Iterator

from statecast.config import Config
from statecast.formats.input.decoded import Undecided
from statecast.logs import Throttle
from statecast.monitoring.health import Health, Stall
from statecast.monitoring.reports import Holding
from statecast.ordering.stage import Stage
from statecast.runtime.partition import Live, Loading, Partitions, Replaying, Waiting
from statecast.runtime.stalls import StallWatch, Standstill
from statecast_models.core.arrays import Ints

logger = logging.getLogger(__name__)

_SLACK_SECONDS = 20.0  # brokers look for timed-out transactions every ten seconds
_HANGING = (
    "most likely for a transaction that the brokers left open: see `kafka-transactions.sh find-hanging` and"
    " docs/guarantees.md"
)
_UPSTREAM = (
    "behind a transaction that a producer of the input has left open: `kafka-transactions.sh describe-producers` names"
    " it, and limits.stall_after allows for longer ones"
)
_SILENT = "but no message arrives: check the link to the partitions' leaders, and kafka.request_timeout"
_REBALANCE = "which waits for its slowest member: look for a worker that is stuck, or that keeps restarting"
_BARRED = (
    "waiting for the group's other workers to stop: the ordering stage is on for them and off here, or the other way"
    " round, or one of them is switching it"
)


def report_barred(health: Health, throttle: Throttle) -> None:
    """It counts as ready, or a rolling update would never stop the workers that it waits for."""
    throttle.warning("barred", _BARRED)
    health.beat()
    health.set_ready()


class Readiness:
    """A stall always has a name: in the log, on /readyz and in `statecast_stalled`."""

    def __init__(self, config: Config, partitions: Partitions, health: Health) -> None:
        self._partitions, self._health = partitions, health
        self._input_patience = config.limits.stall_after.total_seconds()
        self._own_patience = 2 * config.kafka.transaction_timeout.total_seconds() + _SLACK_SECONDS
        self._watch, self._throttle = StallWatch(), Throttle(logger)

    def report(self, is_in_group: bool, failure: Exception | None, stage: Stage | None = None) -> None:
        """`stage` is given by the worker that holds it."""
        self._health.beat()
        # During an outage, standing still proves nothing.
        stalls = self._watch.check([] if failure else self._standstills(is_in_group, stage), time.monotonic())
        for kind, reason in stalls.items():
            self._throttle.error(kind, "%s", reason)
        if failure:
            self._throttle.warning(type(failure).__name__, "%s; trying again", failure)
            cause: Stall = "decoder" if isinstance(failure, Undecided) else "outage"
            stalls[cause] = str(failure)

        if stalls:
            self._health.set_stalled(stalls)
        elif not is_in_group:
            self._health.set_not_ready("joining the group")
        elif waiting := self._partitions.that_are(Waiting):
            self._health.set_not_ready(f"waiting for an open transaction on {min(one.source for one in waiting)}")
        elif restores := self._partitions.restores:
            self._health.set_not_ready(f"restoring {len(restores)} partitions")
        elif stage and not stage.is_running:
            self._health.set_not_ready("taking the ordering stage")
        else:
            self._health.set_ready()

    def report_barred(self) -> None:
        self._watch.check([], time.monotonic())
        report_barred(self._health, self._throttle)

    def _of_stage(self, stage: Stage) -> Iterator[Standstill]:
        if not stage.is_running:
            place = f"offset {stage.loader.position} of its topic" if stage.loader else "the group's offsets"
            yield Standstill("restore", "the ordering stage", place, _HANGING, self._own_patience)
        for source, one in stage.sources.all.items():
            if one.unread.blocked and not one.unread.offsets:
                place = f"offset {one.position}"
                yield Standstill("open_transaction", str(source), place, _UPSTREAM, self._input_patience)
            elif not (one.is_fetched or one.judged):
                place = f"offset {one.position} with input to read"
                yield Standstill("fetch", str(source), place, _SILENT, self._input_patience)

    def _standstills(self, is_in_group: bool, stage: Stage | None) -> Iterator[Standstill]:
        if not is_in_group:
            yield Standstill("group", "this worker", "the group's rebalance", _REBALANCE, self._own_patience)
            return
        yield from self._of_stage(stage) if stage else ()
        for source, partition in self._partitions.items():
            match partition:
                case Waiting():
                    yield Standstill("restore", str(source), "the group's offset", _HANGING, self._own_patience)
                case Loading() | Replaying():
                    log = "the state topic" if isinstance(partition, Loading) else "the input"
                    place = f"offset {partition.position} of {log}"
                    yield Standstill("restore", str(source), place, _HANGING, self._own_patience)
                case Live(blocked=True):
                    place = f"offset {partition.position}"
                    yield Standstill("open_transaction", str(source), place, _UPSTREAM, self._input_patience)
        # Partitions take turns on a slow link, so one alone may wait long.
        flowing = [one for one in self._partitions.that_are(Live) if not one.blocked and one.skip_to is None]
        if behind := [one for one in flowing if one.lag]:
            place = f"offset {behind[0].position} with input to read"
            yield Standstill(
                "fetch",
                str(behind[0].source),
                place,
                _SILENT,
                self._input_patience,
                sum(one.position for one in behind),
            )


def holding(partitions: Partitions, series: Ints, record_sizes: Ints, stage: Stage | None = None) -> Holding:
    live, restores = partitions.that_are(Live), partitions.restores
    return Holding(
        series=series,
        state_bytes=int(series @ record_sizes),
        live=len(live),
        restoring=len(restores),
        lag=sum(partition.lag for partition in live) + (stage.lag if stage else 0),
        to_restore=sum(restore.remaining for restore in restores),
        to_replay=sum(restore.remaining for restore in partitions.in_memory(Replaying)),
        unswept=sum(partition.position - partition.replay_from for partition in live),
        behind_since=min((one.behind_since for one in live if one.behind_since is not None), default=None),
    )
