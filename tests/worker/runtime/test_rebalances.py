"""Workers that come and go."""

import threading
import time
from functools import partialmethod

import pytest
from kafka.errors import KafkaTimeoutError

from statecast.kafka.kafka_python import cluster
from statecast.kafka.kafka_python.transactor import KafkaPythonTransactor
from statecast.kafka.librdkafka.transactor import LibrdkafkaTransactor
from statecast.runtime import restore
from statecast.runtime.loop import Worker
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT

pytestmark = pytest.mark.both_clients


def live(*workers):
    return sorted(worker.metric("partitions", phase="live") for worker in workers)


def test_scaling_restores_only_the_partitions_that_move(new_pipeline, verdict):
    pipeline = new_pipeline(partitions=4).create_input()
    first = ThreadWorker(pipeline)
    pipeline.feed(10)
    pipeline.drain()
    assert first.metric("restores_total") == 4

    second = ThreadWorker(pipeline)
    pipeline.wait(lambda: live(first, second) == [2, 2])
    pipeline.feed(10)
    pipeline.drain()
    assert (first.metric("restores_total"), first.metric("replayed_messages_total")) == (4, 0)
    assert (second.metric("restores_total"), second.metric("replayed_messages_total")) == (2, 60)
    assert first.metric("series") == second.metric("series") == 6

    second.stop()
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT
    assert (first.metric("restores_total"), first.metric("replayed_messages_total")) == (6, 0)


def test_replicas_that_start_together_and_rebalance_in_mid_restore_all_finish(new_pipeline, verdict, monkeypatch):
    pipeline = new_pipeline(partitions=3).create_input()
    pipeline.feed(10)
    before = ThreadWorker(pipeline)
    pipeline.drain()
    before.crash()

    step, all_joined = restore.Restorer.step, threading.Event()

    def stall_after_the_first_record(restorer, timeout):
        if len(restorer._index) == 0 or all_joined.wait(timeout):
            step(restorer, timeout)

    monkeypatch.setattr(restore, "_POLL_MESSAGES", 1)
    monkeypatch.setattr(restore.Restorer, "step", stall_after_the_first_record)
    workers = []
    for _ in range(3):
        workers.append(ThreadWorker(pipeline))
        pipeline.wait(lambda: all(worker.metric("series") for worker in workers))
    assert live(*workers) == [0, 0, 0]
    all_joined.set()
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: live(*workers) == [1, 1, 1])


def test_live_partitions_flow_and_the_worker_is_alive_through_a_long_restore(pipeline, verdict, monkeypatch):
    first, second = ThreadWorker(pipeline), ThreadWorker(pipeline)
    pipeline.wait(lambda: live(first, second) == [1, 1])
    pipeline.feed(10)
    pipeline.drain()
    done = threading.Event()
    step = restore.Restorer.step
    monkeypatch.setattr(restore.Restorer, "step", lambda self, timeout: done.wait(timeout) and step(self, timeout))
    second.crash()
    pipeline.wait(lambda: first.get("/readyz") == (503, "restoring 1 partitions"))

    pipeline.feed(10)
    pipeline.wait(lambda: first.metric("forecasts_total") == 60)
    beat = first.health._beat
    pipeline.wait(lambda: first.health._beat > beat)
    assert first.get("/healthz") == (200, "ok")
    assert first.get("/readyz") == (503, "restoring 1 partitions")
    done.set()
    assert verdict(pipeline) == EXACT
    pipeline.wait(first.is_ready)


def test_a_worker_that_misses_its_poll_interval_rejoins(pipeline, verdict, monkeypatch):
    client_settings, commit = cluster.client_settings, Worker._commit
    evicted = threading.Event()

    def impatient(config):
        settings = client_settings(config)
        settings.group["max_poll_interval_ms"] = 4000
        return settings

    def stall_once(worker, live, transaction):
        if transaction.counts.forecasts:
            evicted.wait(90)
        commit(worker, live, transaction)

    monkeypatch.setattr(cluster, "client_settings", impatient)
    monkeypatch.setattr(Worker, "_commit", stall_once)
    worker = ThreadWorker(pipeline, kafka={"session_timeout": "3s"})
    pipeline.wait(worker.is_ready)
    pipeline.feed(10)
    pipeline.wait(lambda: pipeline.cluster.group_size() == 0)
    evicted.set()
    assert verdict(pipeline) == EXACT
    assert worker.metric("aborts_total")


def test_a_commit_whose_answer_was_lost_is_not_repeated(pipeline, verdict, monkeypatch):
    def commit_and_lose_the_answer(transactor, commit, producer, messages, *arguments):
        messages = list(messages)
        commit(transactor, producer, messages, *arguments)
        if any(outgoing.topic == pipeline.config.output.topic for outgoing in messages):
            raise KafkaTimeoutError("the answer was lost")

    for kind in (KafkaPythonTransactor, LibrdkafkaTransactor):
        monkeypatch.setattr(kind, "_commit", partialmethod(commit_and_lose_the_answer, kind._commit))
    worker = ThreadWorker(pipeline)
    for _ in range(3):
        pipeline.feed(5)
        pipeline.drain()
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: worker.metric("aborts_total") >= 3)


def test_slow_commits_do_not_leave_a_restore_without_time(pipeline, monkeypatch):
    commit, restore_until, deadlines, ends = Worker._commit, Worker._restore, [], []

    def slow(worker, live, transaction):
        commit(worker, live, transaction)
        time.sleep(0.2)  # four commit intervals
        ends.append(time.monotonic())

    def noted(worker, deadline):
        deadlines.extend(deadline - end for end in ends[-1:])
        restore_until(worker, deadline)

    monkeypatch.setattr(Worker, "_commit", slow)
    monkeypatch.setattr(Worker, "_restore", noted)
    ThreadWorker(pipeline)
    pipeline.wait(lambda: len(deadlines) > 2)
    assert min(deadlines) >= 0.2
