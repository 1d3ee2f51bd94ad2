"""Bad messages, and the bounds on what a worker holds."""

import json

import pytest

from statecast.kafka.client import Aborted
from statecast.kafka.producing import BaseTransactor
from statecast.runtime import budget, intake, loop, sweep
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline(partitions=1).create_input()


def size_of(messages):
    return sum(len(part or b"") for outgoing in messages for part in (*outgoing.keys, *outgoing.values))


@pytest.fixture
def transactions(monkeypatch):
    """The bytes in each."""
    sizes, commit = [], BaseTransactor.commit

    def measured(transactor, messages, *arguments):
        sizes.append(size_of(messages))
        commit(transactor, messages, *arguments)

    monkeypatch.setattr(BaseTransactor, "commit", measured)
    return sizes


def test_a_dead_letter_keeps_its_bytes_says_why_and_is_not_repeated_by_a_replay(pipeline, verdict):
    def reading(**parts):
        return json.dumps({"sensor": "s0", "time": 1, "value": 1} | parts).encode()

    bad = [
        ("malformed", b"\xff\x00 not JSON"),
        ("malformed", None),
        ("bad_sensor", reading(sensor=[])),
        ("bad_time", reading(time="yesterday")),
        ("bad_value", reading(value="high")),
        ("too_large", reading(note="x" * 1_000_000)),
        ("too_deep", reading(note=json.loads("[" * 17 + "]" * 17))),
        ("too_many_fields", json.dumps({"values": dict.fromkeys(map(str, range(1001)), 1)}).encode()),
    ]
    pipeline.feed(5)
    pipeline.write([value for _, value in bad])
    first = ThreadWorker(pipeline)
    pipeline.drain()
    pipeline.wait(lambda: first.metric("dead_letters_total", reason="malformed") == 2)
    first.crash()
    pipeline.feed(5)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT

    letters = pipeline.dead_letters()
    assert [(headers["reason"], value) for _, value, headers in letters] == bad
    for offset, (key, _, headers) in enumerate(letters, 15):
        assert (key, headers["topic"], headers["partition"]) == (b"key", pipeline.input, "0")
        assert int(headers["offset"]) == offset
        assert headers["detail"]


def test_a_dead_letter_too_large_for_its_topic_is_cut_and_says_so(pipeline, verdict):
    pipeline.cluster.create_topic(pipeline.config.dead_letter_topic, 1, {"max.message.bytes": "10000"})
    pipeline.write([b"x" * 50_000] * 3)
    pipeline.feed(2)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    letters = pipeline.dead_letters()
    assert [(value[:5000], headers["truncated_from"]) for _, value, headers in letters] == [(b"x" * 5000, "50000")] * 3


def test_idle_series_expire_for_good_and_return_as_new(pipeline, model):
    first = ThreadWorker(pipeline, limits={"series_expiry": "1s"})
    expected = Undisturbed(model).forecast(pipeline.feed(10))
    pipeline.wait(lambda: first.metric("series_expired_total") == 3)
    pipeline.wait(lambda: first.metric("series") == 0)
    assert pipeline.stored().states == []
    first.crash()

    second = ThreadWorker(pipeline)
    pipeline.wait(second.is_ready)
    assert (second.metric("replayed_messages_total"), second.metric("series")) == (30, 0)
    expected += Undisturbed(model).forecast(pipeline.feed(10))
    pipeline.drain()
    assert compare(pipeline.published(), expected) == EXACT


def test_series_past_the_cap_are_refused_and_a_replay_does_not_admit_them(pipeline, verdict):
    first = ThreadWorker(pipeline, limits={"max_series": 2})
    accepted = [message for message in pipeline.feed(5) if message.sensor != "s2"]
    pipeline.drain()
    first.crash()
    letters = pipeline.dead_letters()
    assert [(key, headers["reason"]) for key, _, headers in letters] == [(b"s2", "series_limit")] * 5
    assert "raise limits.max_series, or add workers" in letters[0][2]["detail"]

    accepted += pipeline.feed(5)
    ThreadWorker(pipeline, limits={"max_series": 3})
    assert verdict(pipeline, accepted) == EXACT


def test_a_backlog_is_taken_in_bounded_bites(pipeline, verdict, transactions, monkeypatch):
    monkeypatch.setattr(budget, "MAX_BYTES", 50_000)
    monkeypatch.setattr(intake, "_MAX_MESSAGES", 500)
    take, held = intake.Intake.take, []

    def measured(self, *deadlines):
        work = take(self, *deadlines)
        held.append(sum(len(batch.offsets) for _, batch in work))
        return work

    monkeypatch.setattr(intake.Intake, "take", measured)
    pipeline.feed(600)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert max(held) == 500
    assert max(transactions) < 60_000 < sum(transactions) / 5


def test_long_names_count_towards_the_size_of_every_transaction(pipeline, verdict, transactions, monkeypatch):
    monkeypatch.setattr(budget, "MAX_BYTES", 100_000)
    sensors = ["\x01" * 1000 + str(number) for number in range(40)]  # six bytes each in JSON
    pipeline.feed(3, sensors)
    first = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    first.stop()
    second = ThreadWorker(pipeline, limits={"series_expiry": "1ms"})
    pipeline.wait(lambda: second.metric("series_expired_total") == 40)
    assert max(transactions) < 130_000


def test_transactions_shrink_until_a_slow_link_can_carry_them_sweeps_too(pipeline, verdict, monkeypatch):
    monkeypatch.setattr(loop, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(budget, "MAX_BYTES", sweep._SLICE_BYTES // 16)
    commit = BaseTransactor.commit

    def slow(transactor, messages, *arguments):
        if size_of(messages) > 100_000:
            raise Aborted("it took too long")
        commit(transactor, messages, *arguments)

    monkeypatch.setattr(BaseTransactor, "commit", slow)
    sensors = [f"s{number}" for number in range(200)]
    pipeline.feed(2, sensors)
    running = ThreadWorker(pipeline, checkpoint={"max_replay_offsets": 400})
    pipeline.drain()
    pipeline.send([Message.of(sensor, 2) for sensor in sensors * 2])
    pipeline.drain()
    pipeline.wait(lambda: pipeline.to_replay() < 400)
    assert verdict(pipeline) == EXACT
    assert running.metric("aborts_total")


def test_a_compacted_dead_letter_topic_takes_a_message_without_a_key(pipeline, verdict, caplog):
    pipeline.cluster.create_topic(pipeline.config.dead_letter_topic, 1, {"cleanup.policy": "compact"})
    pipeline.write([b"noise"], [None])
    pipeline.feed(2)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    ((key, value, headers),) = pipeline.dead_letters()
    assert (key, value, headers["key_added"]) == (f"{pipeline.input}[0]@0".encode(), b"noise", "true")
    assert "keeps only the last letter of each key" in caplog.text


def test_no_forecast_is_sent_that_its_topic_would_refuse(pipeline, verdict):
    pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {"max.message.bytes": "2000"})
    long = Message.of("x" * 1000, 0).encode()
    pipeline.write([long])
    pipeline.feed(3)
    worker = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert [(value, told["reason"]) for _, value, told in pipeline.dead_letters()] == [(long, "forecast_too_large")]
    pipeline.wait(lambda: worker.metric("forecasts_withheld_total") == 1)


def test_a_state_topic_too_small_for_any_state_is_refused_at_the_start(pipeline):
    pipeline.cluster.create_topic(
        pipeline.config.state_topic, 1, {"cleanup.policy": "compact", "max.message.bytes": "600"}
    )
    assert "a state of this model takes" in str(ThreadWorker(pipeline).failure())
