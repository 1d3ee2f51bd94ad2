"""Input that keeps coming whatever happens to the cluster."""

import random
import threading

from statecast.kafka.client import Unavailable
from tests.support.pipeline import Message

_STEP_SECONDS = 0.4
_SENSORS = 30


class Feeder(threading.Thread):
    """Sensors with two fields, gaps and nulls, some of them new as time goes on, and some unreadable messages."""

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
        except Exception as error:
            self.error = error

    def finish(self):
        self._ending.set()
        self.join(180)
        assert not self.is_alive(), "the cluster takes no input"
        if self.error:
            raise self.error

    def _send(self, step):
        chance, oldest = self._random.random, step // 100
        messages = [Message.of(f"s{n}", step, ("a", "b")) for n in range(oldest, oldest + _SENSORS) if chance() > 0.05]
        for message in messages:
            if chance() < 0.03:
                message.values["b"] = None
        _insist(self._pipeline.send, messages)
        if chance() < 0.1:
            _insist(self._pipeline.write, [b"unreadable %d" % step], None, step % self._pipeline.partitions)


def _insist(write, *arguments):
    """A write of unknown outcome may arrive twice, which must yield no second forecast."""
    while True:
        try:
            return write(*arguments)
        except Unavailable:
            continue
