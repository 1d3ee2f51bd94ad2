"""A worker that computes its next turn while a commit is under way."""

import threading
import time

import pytest

from statecast.kafka.client import Aborted, Unavailable
from statecast.kafka.producing import BaseTransactor
from statecast.recovery.topics import Topics
from statecast.runtime import loop
from statecast.runtime.absorb import Absorber
from statecast.runtime.commit import Committer
from statecast.runtime.partition import Partitions
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT

FIRST, SECOND = ["s0", "s2", "s4"], ["s1", "s3", "s5"]  # the sensors of each partition


class Gate:
    """Holds up the first commit that has forecasts, before it has sent anything."""

    def __init__(self, pipeline, monkeypatch):
        self.is_reached, self.computed = False, 0
        self._opened, self._failure = threading.Event(), None
        commit, absorb = BaseTransactor.commit, Absorber.absorb

        def held(transactor, messages, *arguments):
            if not self.is_reached and any(one.topic == pipeline.config.output.topic for one in messages):
                self.is_reached = True
                self._opened.wait(90)
                if self._failure:
                    raise self._failure
            commit(transactor, messages, *arguments)

        def counted(*arguments):
            transaction, rest = absorb(*arguments)
            self.computed += transaction.counts.forecasts
            return transaction, rest

        monkeypatch.setattr(BaseTransactor, "commit", held)
        monkeypatch.setattr(Absorber, "absorb", counted)

    def open(self, failure=None):
        self._failure = failure
        self._opened.set()


@pytest.fixture
def held_up(pipeline, monkeypatch):
    """A worker whose commit of one partition's 30 forecasts waits at the gate."""
    worker = ThreadWorker(pipeline)
    pipeline.drain()
    gate = Gate(pipeline, monkeypatch)
    pipeline.feed(10, FIRST)
    pipeline.wait(lambda: gate.is_reached)
    yield worker, gate
    gate.open()


@pytest.mark.both_clients
def test_one_turn_is_computed_during_a_commit_and_counted_only_after_its_own(pipeline, verdict, held_up):
    worker, gate = held_up
    pipeline.feed(10, FIRST)
    pipeline.wait(lambda: gate.computed == 60)
    pipeline.feed(10, FIRST)
    assert (worker.metric("forecasts_total"), worker.metric("series"), gate.computed) == (0, 0, 60)
    gate.open()
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: (worker.metric("forecasts_total"), worker.metric("series")) == (90, 3))
    assert (worker.metric("aborts_total"), worker.metric("restores_total")) == (0, 2)


@pytest.mark.parametrize("sensors", [FIRST, SECOND], ids=["the same partition", "another"])
def test_an_abort_voids_the_turn_that_was_computed_meanwhile(pipeline, verdict, held_up, sensors):
    worker, gate = held_up
    pipeline.feed(10, sensors)
    pipeline.wait(lambda: gate.computed == 60)
    gate.open(Aborted("refused"))
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: worker.metric("forecasts_total") == 60)
    assert (worker.metric("aborts_total"), gate.computed) == (1, 120)


def test_forecasts_are_lost_if_only_the_aborted_partitions_are_taken_again(pipeline, verdict, held_up, monkeypatch):
    give_up, (_, gate) = Committer._give_up, held_up

    def only_its_own(committer, commit):
        committer._partitions = Partitions()
        give_up(committer, commit)

    monkeypatch.setattr(Committer, "_give_up", only_its_own)
    pipeline.feed(10, SECOND)
    pipeline.wait(lambda: gate.computed == 60)
    gate.open(Aborted("refused"))
    assert verdict(pipeline).lost == 30


@pytest.mark.both_clients
def test_a_rebalance_waits_for_the_commit(pipeline, verdict, held_up, monkeypatch):
    worker, gate = held_up
    prepare, is_waiting = Committer.prepare, threading.Event()

    def noted(committer):
        if threading.current_thread() is worker:
            is_waiting.set()
        prepare(committer)

    monkeypatch.setattr(Committer, "prepare", noted)
    other = ThreadWorker(pipeline)
    pipeline.wait(is_waiting.is_set)
    gate.open()
    pipeline.wait(lambda: other.metric("partitions", phase="live") == 1)
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT
    assert worker.metric("aborts_total") == 0


def test_a_partition_that_fails_during_its_commit_is_taken_again_only_after_it(pipeline, verdict, held_up, monkeypatch):
    """Until the commit has sent its offsets, the group's old one looks stable."""
    worker, gate = held_up
    absorb, prepare, failed, is_waiting = Absorber.absorb, Committer.prepare, [], threading.Event()

    def fail_once(absorber, work, *arguments):
        if not failed and any(batch.offsets for _, batch in work):
            failed.append(True)
            raise RuntimeError("nobody foresaw this")
        return absorb(absorber, work, *arguments)

    monkeypatch.setattr(Absorber, "absorb", fail_once)
    monkeypatch.setattr(Committer, "prepare", lambda committer: is_waiting.set() or prepare(committer))
    pipeline.feed(10, FIRST)
    pipeline.wait(lambda: failed and is_waiting.is_set())
    gate.open()
    assert verdict(pipeline) == EXACT
    assert worker.metric("replayed_messages_total") == 30


def test_a_worker_that_is_stopped_during_a_commit_ends_it_and_sweeps(pipeline, verdict, held_up):
    worker, gate = held_up
    threading.Timer(0.5, gate.open).start()
    worker.stop()
    assert verdict(pipeline) == EXACT
    assert pipeline.to_replay() == 0


def test_an_abort_is_made_good_while_the_registry_holds_up_another_partition(pipeline, verdict, held_up, monkeypatch):
    worker, gate = held_up
    decode, refusals = Absorber.decode, []

    def decode_the_first_alone(absorber, batch, *arguments):
        if batch.source.partition and batch.offsets:
            refusals.append(True)
            raise Unavailable("the registry is away")
        return decode(absorber, batch, *arguments)

    with monkeypatch.context() as outage:
        outage.setattr(Absorber, "decode", decode_the_first_alone)
        pipeline.feed(10, SECOND)
        pipeline.wait(lambda: refusals)
        gate.open(Aborted("refused"))
        pipeline.wait(lambda: worker.metric("forecasts_total") == 30)
    assert verdict(pipeline) == EXACT


def test_a_worker_is_not_ready_before_it_has_committed_where_it_starts(pipeline, monkeypatch):
    commit, is_reached, opened = BaseTransactor.commit, threading.Event(), threading.Event()

    def held(*arguments):
        is_reached.set()
        opened.wait(90)
        commit(*arguments)

    monkeypatch.setattr(BaseTransactor, "commit", held)
    worker = ThreadWorker(pipeline, input={"start": "latest"})
    pipeline.wait(is_reached.is_set)
    time.sleep(0.5)  # ten commit intervals
    was_ready = worker.is_ready()
    opened.set()
    pipeline.wait(worker.is_ready)
    assert not was_ready


def test_nothing_is_absorbed_while_the_check_of_the_topics_fails(pipeline, verdict, monkeypatch):
    monkeypatch.setattr(loop, "_TOPIC_CHECK_SECONDS", 0.1)
    worker, failures = ThreadWorker(pipeline), []
    pipeline.wait(worker.is_ready)

    def fail(*_):
        failures.append(True)
        raise Unavailable("the topic no longer exists")

    with monkeypatch.context() as outage:
        outage.setattr(Topics, "refresh", fail)
        pipeline.wait(lambda: failures)
        pipeline.feed(5)
        seen = len(failures)
        pipeline.wait(lambda: len(failures) > seen + 2)
        assert worker.metric("forecasts_total") == 0
    assert verdict(pipeline) == EXACT
