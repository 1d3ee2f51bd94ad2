"""What stands still has a name, and costs no state."""

import time
from contextlib import closing

import pytest
from kafka import KafkaProducer

from statecast.config import Config
from statecast.kafka.client import TopicPartition, Unavailable
from statecast.monitoring.health import Health
from statecast.runtime import budget
from statecast.runtime.partition import Live, Loading, Partitions, Waiting
from statecast.runtime.status import Readiness
from tests.support import wire
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT

SOURCE = TopicPartition("readings", 0)


@pytest.mark.parametrize(
    ("partition", "is_in_group", "failure", "kind", "text"),
    [
        (Waiting(SOURCE), True, None, "restore", "readings[0] has waited 60 s at the group's offset"),
        (Loading(SOURCE, None, 3, 9), True, None, "restore", "offset 3 of the state topic"),
        (Live(SOURCE, None, 5, 5, 2, blocked=True), True, None, "open_transaction", "at offset 5, behind a trans"),
        (Live(SOURCE, None, 5, 5, 2), True, None, "fetch", "no message arrives"),
        (Waiting(SOURCE), False, None, "group", "the group's rebalance"),
        (Waiting(SOURCE), True, Unavailable("no broker answers"), "outage", "no broker answers"),
    ],
)
def test_each_stall_is_in_the_log_on_readyz_and_in_the_gauge(
    monkeypatch, caplog, partition, is_in_group, failure, kind, text
):
    health = Health(90)
    readiness = Readiness(Config(model={"path": "unused"}), Partitions({SOURCE: partition}), health)
    for now in (0, 60):
        assert failure or not health.is_stalled(kind)
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        readiness.report(is_in_group, failure)
    assert (health.is_stalled(kind), text in health.not_ready, text in caplog.text) == (True, True, True)


def test_input_that_moves_or_has_run_out_is_no_stall(monkeypatch):
    busy, idle = Live(SOURCE, None, 0, 0, 9, blocked=True), Live(SOURCE._replace(partition=1), None, 0, 0, 0)
    health = Health(90)
    readiness = Readiness(Config(model={"path": "unused"}), Partitions({SOURCE: busy, idle.source: idle}), health)
    for busy.position in range(0, 600, 60):
        monkeypatch.setattr(time, "monotonic", lambda: busy.position)
        readiness.report(True, None)
        assert health.not_ready is None


def test_an_open_transaction_upstream_is_named_with_its_true_lag_and_nothing_expires(new_pipeline, verdict, caplog):
    pipeline = new_pipeline(partitions=1).create_input()
    servers = pipeline.config.kafka.bootstrap_servers
    with closing(KafkaProducer(bootstrap_servers=servers, transactional_id=f"{pipeline.name}-upstream")) as upstream:
        upstream.init_transactions()
        pipeline.feed(5)
        upstream.begin_transaction()
        upstream.send(pipeline.input, b"never committed", partition=0).get(60)
        pipeline.feed(5)
        worker = ThreadWorker(pipeline, limits={"series_expiry": "1ms", "stall_after": "1500ms"})
        pipeline.wait(lambda: worker.metric("stalled", reason="open_transaction"))
        status, text = worker.get("/readyz")
        assert (status, "at offset 15, behind a transaction" in text) == (503, True)
        assert "describe-producers" in caplog.text
        gauges = "lag_offsets", "series", "series_expired_total"
        pipeline.wait(lambda: list(map(worker.metric, gauges)) == [16, 3, 0])
        upstream.abort_transaction()
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: worker.is_ready() and not worker.metric("stalled"))


def test_a_clock_that_is_ahead_expires_no_series_with_readings_in_the_backlog(new_pipeline, verdict, monkeypatch):
    pipeline = new_pipeline(partitions=1).create_input()
    first = ThreadWorker(pipeline)
    pipeline.feed(5)
    pipeline.drain()
    first.stop()

    ahead = [Message.of("fast0", step) for step in range(30)]
    stamp = time.time_ns() // 1_000_000 + 30 * 60_000
    records = [wire.Record(b"fast0", one.encode(), stamp) for one in ahead]
    wire.produce(pipeline.config.kafka, [(pipeline.sources[0], wire.batch(records))])
    pipeline.sent += ahead
    pipeline.feed(5)
    monkeypatch.setattr(budget, "MAX_BYTES", 5_000)  # so that the backlog takes several turns
    ThreadWorker(pipeline, limits={"series_expiry": "1ms"})
    assert verdict(pipeline) == EXACT
