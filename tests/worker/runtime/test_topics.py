"""Several input topics, which share one state topic."""

import json

import pytest

from statecast.kafka.client import TopicPartition
from statecast.runtime import restore
from statecast.runtime.restore import Restorer
from tests.support.pipeline import Message, Pipeline
from tests.support.processes import WorkerProcess
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare


class Inputs:
    """A pipeline of two partitions, and a second input topic of three. `settings` make a worker read both."""

    def __init__(self, first):
        self.first, self.second = first, Pipeline(first.config.kafka.bootstrap_servers, first.directory, 3)
        self.second.create_input().sensors = [f"t{number}" for number in range(6)]
        self.settings = {"input": {"topic": [first.input, self.second.input]}}
        self.config = "--config", first.config_file(**self.settings)

    def feed(self, steps):
        self.first.feed(steps)
        self.second.feed(steps)

    def drain(self):
        ends = self.first.ends() | self.second.ends()

        def drained():
            found = self.first.cluster.stable_offsets(ends)
            return all((one := found.get(source)) and one.position >= end for source, end in ends.items())

        self.first.wait(drained)

    def verdict(self, model):
        self.drain()
        return compare(self.first.published(), Undisturbed(model).forecast(self.first.sent + self.second.sent))


@pytest.fixture
def inputs(new_pipeline):
    inputs = Inputs(new_pipeline(partitions=2).create_input())
    yield inputs
    inputs.second.close()


def test_a_killed_worker_restores_and_replays_each_topic(inputs, model):
    kafka = {"session_timeout": "4s", "instance_id": "pod-0"}
    settings = inputs.settings | {"kafka": kafka, "checkpoint": {"max_replay_offsets": 40}}
    inputs.feed(20)
    first = WorkerProcess(inputs.first, **settings)
    inputs.drain()
    inputs.feed(5)
    inputs.drain()
    first.crash()
    inputs.feed(5)
    second = ThreadWorker(inputs.first, **settings)
    assert inputs.verdict(model) == EXACT
    assert second.metric("replayed_messages_total") >= 60
    assert inputs.first.cluster.topic(inputs.first.config.state_topic).partitions == 3


def test_partitions_of_one_number_may_have_different_owners(inputs, model, caplog):
    """As while a longer list of topics is rolled out."""
    old = ThreadWorker(inputs.first)
    inputs.feed(10)
    inputs.first.drain()
    new = ThreadWorker(inputs.first, **inputs.settings)
    inputs.feed(10)
    inputs.drain()
    assert (old.metric("partitions"), new.metric("partitions")) == (2, 3)
    old.crash()
    inputs.feed(10)
    assert inputs.verdict(model) == EXACT
    assert "ERROR" not in caplog.text


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_a_restore_that_begins_while_its_state_partition_is_half_read_misses_nothing(
    inputs, model, monkeypatch, client
):
    worker = ThreadWorker(inputs.first, **inputs.settings)
    inputs.feed(10)
    inputs.drain()
    worker.stop()
    begin, late, overlaps = Restorer.begin, inputs.second.input, []

    def begin_one_topic_late(restorer, offsets):
        begin(restorer, {source: offset for source, offset in offsets.items() if source.topic != late})
        early = restorer._partitions[TopicPartition(inputs.first.input, 0)]
        while early.position < early.end // 2:
            restorer.step(0.1)
        overlaps.append(early.remaining)
        begin(restorer, {source: offset for source, offset in offsets.items() if source.topic == late})
        monkeypatch.setattr(Restorer, "begin", begin)

    monkeypatch.setattr(restore, "_POLL_MESSAGES", 1)
    monkeypatch.setattr(Restorer, "begin", begin_one_topic_late)
    inputs.feed(5)
    ThreadWorker(inputs.first, kafka={"client": client}, **inputs.settings)
    assert inputs.verdict(model) == EXACT
    assert overlaps[0] > 0


def test_a_sensor_in_two_topics_is_reported_and_state_commands_cover_both(inputs, statecast, caplog):
    first, second = inputs.first, inputs.second
    inputs.feed(3)
    second.send([Message.of("s0", 3)])
    worker = ThreadWorker(first, **inputs.settings)
    inputs.drain()
    first.wait(lambda: worker.metric("series_spread_total") == 1)
    worker.stop()
    both = " and ".join(sorted([f"{first.input}[0]", f"{second.input}[0]"]))
    assert f"the sensor 's0' is on partitions {both}" in caplog.text
    caplog.clear()
    worker = ThreadWorker(first, **inputs.settings)
    first.wait(worker.is_ready)
    worker.stop()
    assert "send it to one topic" in caplog.text

    _, table, notes = statecast("state", "list", *inputs.config)
    assert table.splitlines()[-1].split("\t")[4:6] == [second.input, "2"]
    assert both in notes
    assert "13 series on 5 partitions" in notes
    shown = statecast("state", "show", "s0", "--json", *inputs.config)[1].splitlines()
    assert {json.loads(line)["topic"] for line in shown} == {first.input, second.input}
    first.wait(lambda: first.cluster.group_size() == 0)
    assert statecast("state", "reset", "--sensor", "s0", "--yes", *inputs.config)[1].startswith("Deleted 2 records")
    assert statecast("state", "reset", "--yes", *inputs.config)[1].startswith("Deleted 16 records")
    assert not any(first.cluster.stable_offsets(first.sources + second.sources).values())


def test_send_must_be_told_which_topic(inputs, statecast):
    data = inputs.first.directory / "pump.csv"
    data.write_text("time,value\n2026-03-01 00:00,1\n2026-03-01 01:00,2\n")
    for choice in ([], ["--topic", "another"]):
        code, _, error = statecast("send", data, *choice, *inputs.config)
        assert (code, f"--topic: {inputs.first.input}, {inputs.second.input}" in error) == (2, True)
    assert statecast("send", data, "--topic", inputs.second.input, *inputs.config)[0] == 0
    assert [sum(one.ends().values()) for one in (inputs.first, inputs.second)] == [0, 2]


def test_added_partitions_of_the_smaller_topic_are_read_and_reported(inputs, model, caplog):
    first = inputs.first
    ThreadWorker(first, **inputs.settings)
    inputs.feed(3)
    inputs.drain()
    first.partitions = first.cluster.add_partitions(first.input, 3).partitions
    first.feed(3, ["new2"])
    assert inputs.verdict(model) == EXACT
    assert f"{first.input} has 3 partitions, but its states were kept for 2" in caplog.text
