"""Input that keeps coming whatever happens to the cluster."""

import random
import threading
import time

from kafka.errors import KafkaError

from statecast.kafka.client import Refused, Unavailable
from tests.chaos.bad_records import bad_record
from tests.support import wire
from tests.support.pipeline import Message

_STEP_SECONDS = 0.4
_SENSORS = 30
_WRITE_SECONDS = 10
_ODD_HEADERS = ((b"temp\xb0C", b"\xff"), (b"_schema_id", None))


class Feeder(threading.Thread):
    """Sensors with two fields, gaps and nulls, some of them new as time goes on, and odd and bad records."""

    def __init__(self, pipeline, seed):
        super().__init__(daemon=True)
        self.error = None
        self._pipeline, self._random, self._ending = pipeline, random.Random(seed), threading.Event()
        self.start()

    def run(self):
        try:
            step = 0
            while not self._ending.wait(_STEP_SECONDS):
                self._send(step)
                step += 1
            self._end()
        except Exception as error:
            self.error = error

    def finish(self):
        self._ending.set()
        self.join(180)
        assert not self.is_alive(), "the cluster takes no input"
        if self.error:
            raise self.error

    def _end(self):
        """A new worker blames a message that it cannot decode only once it has read another."""
        insist(self._pipeline.send, [Message.of(f"last{n}", 0) for n in range(self._pipeline.partitions)])

    def _send(self, step):
        chance, oldest = self._random.random, step // 100
        messages = [Message.of(f"s{n}", step, ("a", "b")) for n in range(oldest, oldest + _SENSORS) if chance() > 0.05]
        for message in messages:
            if chance() < 0.03:
                message.values["b"] = None
        odd = messages.pop() if chance() < 0.5 else None
        insist(self._pipeline.send, messages)
        if odd:
            self._send_oddly(odd, step)

    def _send_oddly(self, message, step):
        """A good reading and a bad record in one batch, with any codec, and headers that are not UTF-8."""
        pipeline, now = self._pipeline, time.time_ns() // 1_000_000
        passenger = Message(message.sensor, step + 1, {"a": 1000.0})
        pairs = [(message.sensor.encode(), message.encode()), bad_record(self._random, passenger)]
        self._random.shuffle(pairs)
        records = [wire.Record(*pair, now + self._random.choice([0, 1_800_000]), _ODD_HEADERS) for pair in pairs]
        batch = wire.batch(records, self._random.choice(list(wire.CODECS)))
        source = pipeline.sources[pipeline.partition_of(message.sensor)]
        insist(wire.produce, pipeline.config.kafka, [(source, batch)], _WRITE_SECONDS)
        pipeline.sent.append(message)


def insist(write, *arguments):
    """A write of unknown outcome may arrive twice, which must yield no second forecast."""
    while True:
        try:
            return write(*arguments)
        except (KafkaError, Refused, Unavailable):  # a broker that has just started may not know the topic
            time.sleep(0.1)
