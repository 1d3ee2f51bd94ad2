"""Slow links, and the limits of managed services, through a proxy in front of a real broker."""

import random
import socket
from collections import Counter

import pytest

from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.client import Offset, SettingRefused, Undecodable
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.pace import Pace
from statecast.kafka.librdkafka.settings import writer_settings
from statecast.kafka.settings import client_settings
from tests.support import wire
from tests.support.proxy import SlowLink
from tests.worker.kafka.harness import eventually, read_to, to, values_of


def through(harness, link, **settings):
    config = harness.config(**settings).model_copy(update={"bootstrap_servers": link.bootstrap_servers})
    return harness.own(connect(config))


def test_closing_a_link_that_is_still_dialling_logs_no_traceback(caplog):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        link = Link(client_settings(KafkaConfig(bootstrap_servers=address)))
        eventually(lambda: link.manager._bootstrap_wakeup._fut)  # it waits to try again
        link._loop.stop()  # as when closing overtakes the link's thread
        link.close()
    eventually(lambda: link._loop._closed)
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []


def test_fetches_are_sized_to_the_link():
    def settled(rate, latency=0.0):
        pace = Pace()
        for _ in range(10):
            pace.answered(pace.bytes, latency + pace.bytes / rate)
            pace.answered(100, 0.25)  # an idle fetch
        return pace.bytes

    assert [settled(1e9), settled(1e6), settled(1e3)] == [16 << 20, pytest.approx(2e6), 128 << 10]
    assert settled(1e6, latency=0.6) == pytest.approx(1.4e6, rel=0.01)


@pytest.mark.parametrize("client", ["librdkafka"])  # both have the same reader
class TestASlowLink:
    def test_a_backlog_on_eight_partitions_arrives_a_little_at_a_time(self, harness):
        sources = harness.topic(8)
        data = wire.batch([wire.Record(b"key", random.Random(0).randbytes(1000))] * 100)
        wire.produce(harness.config(), [(source, data) for source in sources for _ in range(7)])
        reader = harness.own(through(harness, harness.own(SlowLink(harness.broker, 1e6))).reader())
        for source in sources:
            reader.follow(source, 0)
        counts, sizes = Counter(), []

        def finished():
            batches = reader.poll(0.1, 100_000)
            counts.update({batch.source: len(batch.offsets) for batch in batches})
            sizes.append(sum(map(len, values_of(batches))))
            return counts == dict.fromkeys(sources, 700)

        eventually(finished, 90)
        assert max(sizes) < 2.5e6

    def test_a_batch_that_takes_longer_than_the_request_timeout_arrives(self, harness):
        source, value = harness.partition(), random.Random(0).randbytes(900_000)
        harness.write(to(source, value))
        cluster = through(harness, harness.own(SlowLink(harness.broker, 300_000)), request_timeout="1s")
        reader = harness.own(cluster.reader())
        reader.follow(source, 0)
        assert values_of(read_to(reader, source, 1)) == [value]


def test_damage_is_raised_only_after_all_before_it_and_can_be_skipped(harness):
    source, link = harness.partition(), harness.own(SlowLink(harness.broker))
    values = b"before", b"checksummed", b"after"
    wire.produce(harness.config(), [(source, wire.batch([wire.Record(None, value)])) for value in values])
    link.edits[b"checksummed"] = b"checksumMED"
    reader = harness.own(through(harness, link).reader())
    reader.follow(source, 0)
    assert values_of(read_to(reader, source, 1)) == [b"before"]
    with pytest.raises(Undecodable, match="move the group's offset past it") as caught:
        reader.poll(0, 10)
    assert (caught.value.source, caught.value.position) == (source, 1)
    reader.follow(source, 2)
    assert values_of(read_to(reader, source, 3)) == [b"after"]


def test_no_request_is_over_the_limit_of_event_hubs(harness):
    sources, link = harness.topic(8), harness.own(SlowLink(harness.broker))
    transactor = harness.transactor(through(harness, link, transaction_timeout="60s"))
    messages = [to(source, *[bytes(1000)] * 1040) for source in sources]
    transactor.commit(messages, {sources[0]: Offset(1, "")}, harness.assignment(sources[0]))
    assert 400_000 < link.largest_request < 1_046_528


@pytest.mark.parametrize(
    ("settings", "milliseconds", "patience"),
    [
        ({}, 5_000, 12),
        ({"request_timeout": "1min"}, 60_000, 60),
        ({"bootstrap_servers": "plant.servicebus.windows.net:9093"}, 30_000, 30),
        ({"bootstrap_servers": "plant.servicebus.windows.net:9093", "request_timeout": "45s"}, 45_000, 45),
    ],
)
def test_the_request_timeout_reaches_both_libraries(settings, milliseconds, patience):
    ours = client_settings(KafkaConfig(**settings))
    assert {one["request_timeout_ms"] for one in (ours.network, ours.group, ours.transactor)} == {milliseconds}
    assert (writer_settings(ours)["request.timeout.ms"], ours.patience) == (milliseconds, patience)


@pytest.mark.parametrize("code", [40, 42], ids=["INVALID_CONFIG", "INVALID_REQUEST"])
def test_a_refused_topic_setting_is_not_tried_again(harness, code):
    link, name = harness.own(SlowLink(harness.broker)), harness.name()
    before_the_code = name.encode() + bytes(16)
    link.edits[before_the_code + (40).to_bytes(2)] = before_the_code + code.to_bytes(2)
    cluster = through(harness, link)
    assert not cluster.may_create_topic(name, 1, {"segment.bytes": "1"})
    with pytest.raises(SettingRefused, match=rf"Error {code}\].*segment\.bytes"):
        cluster.create_topic(name, 1, {"segment.bytes": "1"})
    assert cluster.create_topic(name, 1, {}).partitions == 1
