"""The worker's loop: fetch, absorb, sweep, commit."""

import logging
import threading
import time
from contextlib import ExitStack, closing, suppress

from statecast.config import Config
from statecast.formats import encoder_for
from statecast.formats.input.zones import decoder_for_models
from statecast.kafka.client import Aborted, Assignment, Batch, Cluster, Member, TopicPartition, Unavailable
from statecast.memory import keep_freed_buffers, without_collections
from statecast.monitoring.health import Health
from statecast.monitoring.metrics import Metrics
from statecast.monitoring.reports import Holding
from statecast.ordering.messages import OrderedDecoder
from statecast.ordering.stage import Stage
from statecast.recovery.model import Models
from statecast.recovery.resume import OtherSide
from statecast.recovery.topics import Topics
from statecast.runtime.absorb import Absorber
from statecast.runtime.budget import Budget
from statecast.runtime.commit import Committer
from statecast.runtime.expiry import Expiry
from statecast.runtime.intake import Intake, gathering_seconds
from statecast.runtime.ownership import Ownership
from statecast.runtime.partition import Live, Partitions
from statecast.runtime.quarantine import Quarantine, Tainted
from statecast.runtime.restore import Restorer
from statecast.runtime.spread_watch import SpreadWatch
from statecast.runtime.status import Readiness, holding
from statecast.runtime.sweep import Checkpointer
from statecast.runtime.transaction import Transaction
from statecast_models.serving.pool import Pool

logger = logging.getLogger(__name__)

_TOPIC_CHECK_SECONDS = 5.0
_RETRY_SECONDS = 0.5
_IDLE_SECONDS = 0.3  # of a turn with nothing to do but wait for input
_MAX_RESTORE_SECONDS = 1.0  # in one turn, where the commit interval is shorter


class Worker:
    """It closes `member` and `stage`. With `reads_ordered` its partitions are the ordered topic's."""

    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        topics: Topics,
        models: Models,
        pool: Pool,
        metrics: Metrics,
        health: Health,
        member: Member,
        reads_ordered: bool,
        stage: Stage | None = None,
    ) -> None:
        self._config, self._topics, self._metrics, self._health = config, topics, metrics, health
        self._partitions = partitions = Partitions()
        decoder, stopwatch = decoder_for_models(config, models.of_entry), metrics.stopwatch
        if reads_ordered:
            decoder = OrderedDecoder(pool.inputs)
        parts = decoder, models, pool, [encoder_for(config, model) for model in models]
        self._absorber = absorber = Absorber(config, topics, *parts, metrics.watchlist, stopwatch)
        self._quarantine, self._spread = Quarantine(absorber), SpreadWatch(absorber.index, topics)
        self._expiry = Expiry(config.limits, cluster, absorber.index)
        self._checkpointer = Checkpointer(config, absorber.index, absorber.store, absorber.latest, topics.ids)
        self._stage = stage
        self._staged_in: Assignment | None = None  # the assignment under which it holds the stage
        self._budget = Budget(config.kafka.transaction_timeout.total_seconds())
        with ExitStack() as stack:
            if stage:
                stack.callback(stage.close)
            transactor = stack.enter_context(closing(cluster.transactor()))
            self._intake = stack.enter_context(closing(Intake(cluster.reader(), topics, metrics)))
            restorer = Restorer(config, cluster, topics, partitions, absorber, self._quarantine, metrics)
            self._restorer = stack.enter_context(closing(restorer))
            ownership = Ownership(cluster, member, topics, partitions, absorber.store, restorer, metrics)
            self._ownership = stack.enter_context(closing(ownership))
            committer = Committer(transactor, self._budget, partitions, ownership.forget, stage, metrics)
            self._committer = stack.enter_context(closing(committer))
            self.close = stack.pop_all().close
        self._readiness = Readiness(config, partitions, health)
        self._enter = stopwatch.enter
        keep_freed_buffers()
        self._next_commit = self._next_topic_check = self._live_seconds = 0.0
        self._are_topics_in_doubt = False

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Then it sweeps, so that the next start has nothing to replay."""
        while not stop.is_set():
            try:
                self._turn()
                self._report(None)
            except Tainted as error:
                for source in error.sources:
                    self._ownership.forget(source)
            except OtherSide:
                self._forget_all()
                raise
            except (Aborted, Unavailable) as error:
                self._report(error)
                stop.wait(_RETRY_SECONDS)
        self._health.set_not_ready("stopping")
        try:
            with suppress(Aborted):  # the partitions that it did not touch can still be swept
                self._committer.settle()
            self._last_sweep()
        except (Aborted, Unavailable) as error:
            logger.warning("stopping without a last sweep, so the next start will replay: %s", error)

    def finish(self, source: TopicPartition, end: int) -> None:
        """Restores its one partition, forecasts it up to `end` if that is further, sweeps, and forgets it."""
        try:
            while not (isinstance(live := self._partitions.get(source), Live) and live.position >= end):
                try:
                    self._turn(is_reading=end > 0)
                except Tainted:
                    self._ownership.forget(source)
            self._last_sweep()
        finally:
            self._forget_all()

    def _turn(self, is_reading: bool = True) -> None:
        self._follow_the_group()
        # Restores get as much time as the live partitions took, or a busy worker would hardly get on with them.
        self._restore(max(self._next_commit, time.monotonic() + min(self._live_seconds, _MAX_RESTORE_SECONDS)))

        live = self._partitions.that_are(Live)
        work = self._fetch(live if is_reading else [])
        now = time.monotonic()
        transaction = self._absorb(work, now)  # decode, admit, forecast, publish
        self._sweep(live, now, transaction)
        computing = time.monotonic() - now
        if self._held_stage or any(partition.must_commit for partition in live):
            self._enter("commit")
            self._committer.settle()  # the last turn's, which may have been under way until now
        self._order(transaction)
        self._commit(live, transaction)
        self._check_topics()
        self._await_commit(computing)

        self._live_seconds = time.monotonic() - now
        if transaction.outage:
            raise transaction.outage

    def _follow_the_group(self) -> None:
        self._enter("group")
        self._committer.settle_by(0)
        if not (self._committer.is_under_way and self._ownership.is_steady()):
            self._committer.prepare()
            self._ownership.update()
        if self._stage and (assignment := self._ownership.assignment) is not self._staged_in:
            self._stage.forget()
            self._staged_in = assignment if assignment and self._topics.stage in assignment.partitions else None
        for partition in self._restorer.finish():
            if not partition.is_swept:
                partition.behind_since = time.monotonic()
                self._checkpointer.begin_sweep(partition, partition.behind_since, urgent=True)
        if self._are_topics_in_doubt:
            self._check_topics()
        self._expiry.look(self._partitions.that_are(Live))

    def _restore(self, deadline: float) -> None:
        self._enter("restore")
        while self._restorer.has_work:
            with without_collections():
                self._restorer.step(max(deadline - time.monotonic(), 0))
            if time.monotonic() >= deadline:
                break

    def _fetch(self, live: list[Live]) -> list[tuple[Live, Batch]]:
        self._enter("fetch")
        is_settled = self._ownership.assignment is not None and len(live) == len(self._partitions)
        is_idle = is_settled and not any(partition.sweep or partition.must_commit for partition in live)
        is_idle &= not self._committer.is_under_way
        if stage := self._held_stage:  # whose own reader cannot end this wait
            is_idle, self._next_commit = False, 0 if stage.is_busy else self._next_commit
        self._intake.follow(live)
        work = self._intake.take(self._next_commit, time.monotonic() + _IDLE_SECONDS if is_idle else 0)
        interval = self._config.output.commit_interval.total_seconds()
        self._next_commit = self._intake.taken_at + gathering_seconds(interval, self._live_seconds)
        return work

    @without_collections()
    def _absorb(self, work: list[tuple[Live, Batch]], now: float) -> Transaction:
        work, unscreened = self._quarantine.screen_all(work, self._budget.bytes)
        with self._quarantine.guarding([batch for _, batch in work]):
            transaction, rest = self._absorber.absorb(work, self._budget.bytes, now, time.time_ns() // 1_000_000)
        self._intake.keep(rest + unscreened)
        transaction.counts.spread = self._spread.created(transaction.inputs)
        self._absorber.warn_of_misfits()
        return transaction

    def _sweep(self, live: list[Live], now: float, transaction: Transaction) -> None:
        self._enter("sweep")
        self._checkpointer.write_first_states(live, transaction)
        for partition in live:
            idle = self._expiry.due(partition)
            self._checkpointer.expire(partition, idle, self._budget.bytes // len(live), transaction)
        self._checkpointer.sweep(live, self._budget.bytes, now, transaction)

    def _order(self, transaction: Transaction) -> None:
        """The ordering stage's turn. What it writes is forecast in a later one, by whoever holds that partition."""
        self._enter("order")
        if not (stage := self._held_stage):
            return
        try:
            turn = stage.turn(self._budget.bytes)
        except Unavailable as error:  # the partitions that have moved on must still commit
            transaction.outage = error
            return
        if turn:
            transaction.add_ordered(turn)
            for batch, rejections in turn.rejected:
                transaction.add_dead_letters(self._absorber.dead_letters.publish(batch, rejections), rejections)

    def _commit(self, live: list[Live], transaction: Transaction) -> None:
        """Begins to commit the transaction, with the marker and offset of every partition that it touches."""
        self._enter("commit")
        touched = [partition for partition in live if partition.must_commit]
        if (touched or transaction.ordered) and (assignment := self._ownership.assignment):
            for partition in touched:
                self._checkpointer.write_marker(partition, transaction)
            self._committer.begin(transaction, touched, assignment, self._holding())
            # Until a partition has an offset, `input.start: latest` may yet mean a later one, so it is not ready.
            if any(one.stable is None for one in touched) or (transaction.ordered and transaction.ordered.is_first):
                self._committer.settle()

    def _await_commit(self, computing: float) -> None:
        """Until the next batch is due. That is taken no sooner than it can follow this one, or it would only age."""
        self._enter("commit")
        if not (self._intake.is_behind or (self._held_stage and self._held_stage.is_busy)):
            due = max(self._next_commit, self._committer.expected_end - computing)
            self._committer.settle_by(due)

    def _last_sweep(self) -> None:
        self._committer.settle()
        deadline = time.monotonic() + self._config.kafka.session_timeout.total_seconds()
        held = self._partitions.in_memory
        while any(not one.is_swept for one in held(Live)) and len(self._partitions.that_are(Live)) < len(held(Live)):
            if time.monotonic() > deadline:
                raise Unavailable("the group is still rebalancing")
            time.sleep(0.05)
            self._ownership.update()

        live = [partition for partition in self._partitions.that_are(Live) if not partition.is_swept]
        for partition in live:
            self._checkpointer.begin_sweep(partition, time.monotonic(), urgent=True)
        while any(partition.sweep for partition in live):
            self._committer.prepare()
            transaction = Transaction()
            self._checkpointer.sweep(live, self._budget.bytes, time.monotonic(), transaction)
            self._commit(live, transaction)
            self._committer.settle()
            self._health.beat()

    @property
    def _held_stage(self) -> Stage | None:
        return self._stage if self._staged_in else None

    def _forget_all(self) -> None:
        for source in list(self._partitions):
            self._ownership.forget(source)

    def _check_topics(self) -> None:
        """It takes several round trips, which hold up no forecast while a commit is under way."""
        if time.monotonic() >= self._next_topic_check:
            self._enter("group")
            self._are_topics_in_doubt = True  # until a check passes, no turn may begin
            self._topics.refresh()
            self._are_topics_in_doubt = False
            self._next_topic_check = time.monotonic() + _TOPIC_CHECK_SECONDS

    def _report(self, failure: Exception | None) -> None:
        if self._ownership.is_barred and not failure:
            self._readiness.report_barred()
        else:
            self._readiness.report(self._ownership.assignment is not None, failure, self._held_stage)
        if not self._committer.is_under_way:
            self._metrics.holding(self._holding())

    def _holding(self) -> Holding:
        store = self._absorber.store
        return holding(self._partitions, store.counts.copy(), store.record_sizes, self._held_stage)
