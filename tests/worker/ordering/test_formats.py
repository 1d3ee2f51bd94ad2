"""The stage's two stored formats. Never write the fixture again: it is what version 1 wrote."""

import json
import random
from base64 import b64decode
from pathlib import Path

import pytest

from statecast.kafka.client import Batch, Refused, TopicPartition
from statecast.ordering import journal
from statecast.ordering.messages import OrderedDecoder, as_json
from statecast.recovery.codec import Damaged, TooNew, seal
from tests.support.desk import Desk, Sent, passed_in

STORED = json.loads((Path(__file__).parents[2] / "fixtures/ordering-v1/topics.json").read_text())
MESSAGES = [(key.encode(), b64decode(value)) for key, value in STORED["ordered"]]


def decode(messages, inputs=("temp", "plan")):
    keys, values = map(list, zip(*messages, strict=True))
    return OrderedDecoder(inputs).decode(Batch(TopicPartition("ordered", 0), [], [], keys, values, 0, 0), 10_000)


def plain(passed):
    return json.loads(
        json.dumps([one._replace(known={k: list(v.items()) for k, v in one.known.items()}) for one in passed])
    )


def stored_desk():
    desk = Desk(**STORED["config"])
    desk.records = {key.encode(): b64decode(value) for key, value in STORED["stage"].items()}
    return desk


def test_messages_of_version_1_give_their_readings_whatever_the_order_of_the_inputs():
    assert plain(passed_in(decode(MESSAGES))) == STORED["passed"]
    assert plain(passed_in(decode(MESSAGES, ("new", "plan", "temp")))) == STORED["passed"]


def test_a_stage_of_version_1_goes_on_with_what_waited_stood_and_was_known():
    desk = stored_desk()
    desk.crash()
    desk.send(Sent(*one) for one in STORED["then"])
    desk.tick(1000)
    assert plain(desk.passed) == STORED["continued"]


def test_a_missing_or_newer_record_is_noticed():
    desk = stored_desk()
    desk.records = {journal.HEAD_KEY: desk.records[journal.HEAD_KEY]}
    with pytest.raises(Damaged):
        desk.crash()
    with pytest.raises(TooNew):
        journal.read_head(seal(b'{"version": 2}'))
    with pytest.raises(Refused, match="upgrade this worker"):
        decode([(b"a", b"\xffS\x02 and more")])


def test_a_message_that_is_cut_or_altered_never_disturbs_its_neighbours():
    rng, alone = random.Random(0), passed_in(decode(MESSAGES[:1]))
    for _ in range(300):
        key, value = rng.choice(MESSAGES)
        value = bytearray(value[: rng.choice([None, rng.randrange(len(value))])])
        if len(value) > 3:
            value[rng.randrange(3, len(value))] = rng.randrange(256)
        decoded = decode([(key, bytes(value)), (None, MESSAGES[0][1]), (key, None), MESSAGES[0]])
        assert {one.message for one in decoded.rejections} | set(decoded.message.tolist()) == {0, 1, 2, 3}
        assert passed_in(decoded)[-len(alone) :] == alone


def test_a_dead_letter_holds_the_readings_as_plain_json():
    desk = Desk(input={"rekey": True}, model={"step": "10s"})
    desk.send([Sent(0, "pump", 0, 1.5, "flow")])
    assert json.loads(as_json(*desk.messages[0])) == [
        {"sensor": "pump", "time": "2026-03-01T00:00:00Z", "values": {"flow": 1.5}}
    ]
    assert as_json(b"pump", b"noise") == b"noise"
