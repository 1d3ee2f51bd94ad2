"""Committing one transaction in a thread of its own, so that the loop can compute the next."""

import logging
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from statecast.kafka.client import Aborted, Assignment, Offset, TopicPartition, Transactor
from statecast.monitoring.metrics import Metrics
from statecast.monitoring.reports import Holding
from statecast.ordering.stage import Stage
from statecast.runtime.budget import Budget
from statecast.runtime.partition import Live, Partitions
from statecast.runtime.transaction import Transaction

logger = logging.getLogger(__name__)


@dataclass
class _Commit:
    transaction: Transaction
    touched: list[Live]
    offsets: dict[TopicPartition, Offset]
    began: float
    seconds: Future[float]


class Committer:
    """One commit is under way at most. The thread sends it and reports it. Only `settle` changes the partitions.

    `forget` gives up a partition's memory.
    """

    def __init__(
        self,
        transactor: Transactor,
        budget: Budget,
        partitions: Partitions,
        forget: Callable[[TopicPartition], None],
        stage: Stage | None,
        metrics: Metrics,
    ) -> None:
        self._transactor, self._budget, self._partitions = transactor, budget, partitions
        self._forget, self._stage, self._metrics = forget, stage, metrics
        self._thread = ThreadPoolExecutor(1, "commit")
        self._commit: _Commit | None = None
        self._last_seconds = 0.0

    @property
    def is_under_way(self) -> bool:
        return self._commit is not None

    @property
    def expected_end(self) -> float:
        """Of the commit under way, if it takes as long as the last."""
        return self._commit.began + self._last_seconds if self._commit else 0.0

    def prepare(self) -> None:
        self.settle()
        self._transactor.prepare()

    def begin(self, transaction: Transaction, touched: list[Live], assignment: Assignment, held: Holding) -> None:
        """With the offsets of `touched`, and of the ordering stage's sources. The last commit must be settled.

        `held` is for the gauges, which must not run ahead of Kafka.
        """
        assert self._commit is None
        token = uuid.uuid4().hex
        positions = {partition.source: partition.offset for partition in touched}
        positions |= transaction.ordered.positions if transaction.ordered else {}
        offsets = {source: Offset(position, token) for source, position in positions.items()}
        notices = [partition.notice for partition in touched if partition.notice]
        for partition in touched:
            partition.must_commit, partition.notice = False, None
        seconds = self._thread.submit(self._send, transaction, offsets, assignment, held, notices)
        self._commit = _Commit(transaction, touched, offsets, time.monotonic(), seconds)

    def settle_by(self, deadline: float) -> None:
        """Settles the commit if it ends by then."""
        if self._commit and wait([self._commit.seconds], max(deadline - time.monotonic(), 0)).done:
            self.settle()

    def settle(self) -> None:
        """Waits for the commit under way, if there is one. After `Aborted`, what was computed since is void too."""
        if (commit := self._commit) is None:
            return
        self._commit, transaction = None, commit.transaction
        try:
            self._last_seconds = commit.seconds.result()
        except Aborted:
            self._give_up(commit)
            raise
        self._budget.committed(max(transaction.size, transaction.counts.state_bytes), self._last_seconds)
        for partition in commit.touched:
            partition.stable = commit.offsets[partition.source]

    def close(self) -> None:
        """Lets a commit end, as it would be fenced once the worker has left the group."""
        self._thread.shutdown()

    def _send(
        self,
        transaction: Transaction,
        offsets: dict[TopicPartition, Offset],
        assignment: Assignment,
        held: Holding,
        notices: list[str],
    ) -> float:
        """Returns how many seconds that took."""
        began = time.monotonic()
        try:
            self._transactor.commit(transaction.messages, offsets, assignment)
        except Aborted:
            self._metrics.aborts.inc()
            raise
        finally:
            self._metrics.commit_seconds.observe(seconds := time.monotonic() - began)
        self._metrics.holding(held)
        self._metrics.committed(transaction.counts)
        if self._stage and transaction.ordered:  # whose next turn waits for this commit
            self._stage.committed(transaction.ordered)
        for notice in notices:
            logger.warning("%s", notice)
        return seconds

    def _give_up(self, commit: _Commit) -> None:
        """Memory is now ahead of Kafka, or may be. A smaller transaction stands a better chance next time."""
        self._budget.aborted()
        moved_since = [partition for partition in self._partitions.that_are(Live) if partition.must_commit]
        for source in {partition.source for partition in (*commit.touched, *moved_since)}:
            self._forget(source)
        if self._stage and commit.transaction.ordered:
            self._stage.forget()
