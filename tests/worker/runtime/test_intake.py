"""When a turn stops waiting for input, by a clock that only moves when told."""

from types import SimpleNamespace

import pytest

from statecast.runtime import intake
from statecast.runtime.partition import Live
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE


class Script:
    """A reader and a clock. Each arrival is a time and a number of messages."""

    lead = 0.015

    def __init__(self, arrivals):
        self.now, self._arrivals, self._position = 0.0, list(arrivals), 0

    def sleep(self, seconds):
        self.now += seconds

    def follow(self, source, position):
        pass

    def poll(self, timeout, max_messages):
        if not self._arrivals or self._arrivals[0][0] > self.now + timeout:
            self.now += timeout
            return []
        when, count = self._arrivals.pop(0)
        self.now, self._position = max(self.now, when), self._position + count
        return [batch_of([(b"k", b"1", 0)] * count, self._position - count)]


@pytest.mark.parametrize(
    ("first", "late", "taken", "ended"), [(1000, 0.22, 910, 0.22), (1000, 0.3, 10, 0.25), (100, 0.22, 10, 0.2)]
)
def test_only_a_steady_stream_waits_a_little_for_a_late_fetch(monkeypatch, first, late, taken, ended):
    script = Script([(0.05, first), (0.11, 10), (late, 900)])
    monkeypatch.setattr(intake, "time", SimpleNamespace(monotonic=lambda: script.now, sleep=script.sleep))
    subject = intake.Intake(script, None, None)
    subject.follow([Live(SOURCE, None, 0, 0, 0)])
    subject.take(0.1, 0)
    subject.keep([])
    ((_, batch),) = subject.take(0.2, 0)
    assert (len(batch.offsets), script.now) == (taken, pytest.approx(ended))


@pytest.mark.parametrize(
    ("interval", "last_turn", "expected"), [(0.1, 0, 0.1), (0.1, 0.03, 0.07), (0.1, 0.4, 0.05), (5, 0.03, 4.97)]
)
def test_a_busy_worker_gathers_for_less_of_the_interval_but_for_half_of_it_at_least(interval, last_turn, expected):
    assert intake.gathering_seconds(interval, last_turn) == pytest.approx(expected)
