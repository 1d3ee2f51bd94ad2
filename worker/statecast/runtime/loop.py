"""The worker's loop: poll, decode, forecast, publish, sweep, commit."""

import logging
import threading
import time
import uuid
from contextlib import ExitStack, closing

from statecast.config import Config
from statecast.formats import encoder_for
from statecast.kafka.client import Aborted, Cluster, Offset, Unavailable
from statecast.logs import Throttle
from statecast.monitoring.health import Health
from statecast.monitoring.metrics import Metrics
from statecast.recovery.topics import Topics
from statecast.runtime.absorb import MAX_TRANSACTION_BYTES, Absorber
from statecast.runtime.intake import Intake
from statecast.runtime.ownership import Ownership
from statecast.runtime.partition import Partition
from statecast.runtime.restore import Restorer
from statecast.runtime.series_index import Roster
from statecast.runtime.stalls import StallWatch
from statecast.runtime.sweep import Checkpointer
from statecast.runtime.transaction import Transaction
from statecast_models.serving.forecaster import Forecaster

logger = logging.getLogger(__name__)

_TOPIC_CHECK_SECONDS = 5.0
_RETRY_SECONDS = 0.5
_IDLE_SECONDS = 0.3  # of a turn with nothing to do but wait for input
_MAX_RESTORE_SECONDS = 1.0  # in one turn, where the commit interval is shorter


class Worker:
    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        topics: Topics,
        forecaster: Forecaster,
        metrics: Metrics,
        health: Health,
    ) -> None:
        self._config, self._topics, self._metrics, self._health = config, topics, metrics, health
        self._roster = Roster(forecaster, encoder_for(config, forecaster.model), metrics.watchlist)
        self._checkpointer = Checkpointer(config, self._roster, topics.ids)
        self._absorber = Absorber(config, topics, self._roster, self._checkpointer, metrics.stopwatch)
        with ExitStack() as stack:
            self._transactor = stack.enter_context(closing(cluster.transactor()))
            self._intake = stack.enter_context(closing(Intake(cluster.reader(), topics, metrics)))
            restorer = Restorer(config, cluster, topics, self._roster, self._absorber, metrics)
            self._restorer = stack.enter_context(closing(restorer))
            ownership = Ownership(cluster, topics, self._roster, restorer, self._checkpointer, self._intake, metrics)
            self._ownership = stack.enter_context(closing(ownership))
            self.close = stack.pop_all().close
        self._throttle, self._stalls = Throttle(logger), StallWatch(config)
        self._budget = MAX_TRANSACTION_BYTES
        self._next_commit = self._next_topic_check = self._live_seconds = 0.0

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Then it sweeps, so that the next start has nothing to replay."""
        while not stop.is_set():
            try:
                self._turn()
                self._report(None)
            except (Aborted, Unavailable) as error:
                self._throttle.warning(type(error).__name__, "%s; trying again", error)
                self._report(str(error))
                stop.wait(_RETRY_SECONDS)
        self._health.set_not_ready("stopping")
        try:
            self._last_sweep()
        except (Aborted, Unavailable) as error:
            logger.warning("stopping without a last sweep, so the next start will replay: %s", error)

    def _turn(self) -> None:
        enter = self._metrics.stopwatch.enter
        enter("group")
        self._transactor.prepare()
        self._ownership.update()
        self._check_topics()
        enter("restore")
        # Restores get as much time as the live partitions took, or a busy worker would hardly get on with them.
        self._restore(max(self._next_commit, time.monotonic() + min(self._live_seconds, _MAX_RESTORE_SECONDS)))

        enter("fetch")
        live = self._ownership.live
        self._intake.follow(live)
        work = self._intake.take(self._next_commit, time.monotonic() + _IDLE_SECONDS if self._is_idle(live) else 0)
        now, wall_ms = time.monotonic(), time.time_ns() // 1_000_000
        self._next_commit = now + self._config.output.commit_interval.total_seconds()
        transaction = Transaction()
        self._intake.put_back(self._absorber.absorb(work, self._budget, now, wall_ms, transaction))
        for partition in live:
            self._checkpointer.expire(partition, self._budget // len(live), now, wall_ms, transaction)
        self._checkpointer.sweep(live, self._budget, now, transaction)
        enter("commit")
        self._commit(live, transaction)
        self._live_seconds = time.monotonic() - now
        if transaction.outage:
            raise transaction.outage

    def _is_idle(self, live: list[Partition]) -> bool:
        assignment = self._ownership.assignment
        settled = assignment is not None and len(live) == len(assignment.partitions)
        return settled and all(partition.sweep is None and not partition.must_commit for partition in live)

    def _restore(self, deadline: float) -> None:
        while any(restore.is_unfinished for restore in self._restorer.active.values()):
            self._restorer.step(max(deadline - time.monotonic(), 0))
            if time.monotonic() >= deadline:
                break

    def _commit(self, live: list[Partition], transaction: Transaction) -> None:
        """Commits the transaction, with the marker and offset of every partition that it touches."""
        touched = [partition for partition in live if partition.must_commit]
        assignment = self._ownership.assignment
        if not touched or assignment is None:
            return
        token = uuid.uuid4().hex
        offsets = {partition.source: Offset(partition.offset, token) for partition in touched}
        for partition in touched:
            self._checkpointer.write_marker(partition, transaction)
        try:
            with self._metrics.commit_seconds.time():
                self._transactor.commit(transaction.messages, offsets, assignment)
        except Aborted:
            # Memory is now ahead of Kafka, or may be. A smaller transaction stands a better chance next time.
            self._metrics.aborts.inc()
            self._budget = max(self._budget // 2, MAX_TRANSACTION_BYTES // 64)
            for partition in touched:
                self._ownership.drop(partition.source)
            raise

        self._budget = min(self._budget + self._budget // 8, MAX_TRANSACTION_BYTES)
        self._metrics.committed(transaction)
        for partition in touched:
            if partition.notice:
                logger.warning("%s", partition.notice)
            partition.stable, partition.must_commit, partition.notice = offsets[partition.source], False, None

    def _last_sweep(self) -> None:
        deadline = time.monotonic() + self._config.kafka.session_timeout.total_seconds()
        ownership = self._ownership
        while any(not held.is_swept for held in ownership.held.values()) and len(ownership.live) < len(ownership.held):
            if time.monotonic() > deadline:
                raise Unavailable("the group is still rebalancing")
            time.sleep(0.05)
            ownership.update()

        live = [partition for partition in ownership.live if not partition.is_swept]
        for partition in live:
            self._checkpointer.begin_sweep(partition, time.monotonic(), urgent=True)
        while any(partition.sweep for partition in live):
            self._transactor.prepare()
            transaction = Transaction()
            self._checkpointer.sweep(live, self._budget, time.monotonic(), transaction)
            self._commit(live, transaction)
            self._health.beat()

    def _check_topics(self) -> None:
        if time.monotonic() >= self._next_topic_check:
            self._topics.refresh()
            self._next_topic_check = time.monotonic() + _TOPIC_CHECK_SECONDS

    def _report(self, failure: str | None) -> None:
        ownership, restores = self._ownership, list(self._restorer.active.values())
        self._health.beat()
        places = dict.fromkeys(ownership.waiting, "the group's offset") | {
            restore.source: f"offset {restore.position} of " + ("the input" if restore.partition else "the state topic")
            for restore in restores
        }
        # During an outage or a rebalance, standing still proves nothing.
        stall = self._stalls.check({} if failure or not ownership.assignment else places, time.monotonic())
        if reason := failure or stall:
            self._health.set_not_ready(reason)
        elif ownership.assignment is None:
            self._health.set_not_ready("joining the group")
        elif ownership.waiting:
            self._health.set_not_ready(f"waiting for an open transaction on {min(ownership.waiting)}")
        elif restores:
            self._health.set_not_ready(f"restoring {len(restores)} partitions")
        else:
            self._health.set_ready()
        self._metrics.holding(self._roster, ownership.live, restores)
