"""When a turn stops waiting for input, by a clock that only moves when told."""

from types import SimpleNamespace

import pytest

from statecast.runtime import intake
from statecast.runtime.partition import Live
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE


class Script:
    """A reader and a clock. Each arrival is a time and a number of messages."""

    def __init__(self, arrivals, answer):
        self.answer = answer
        self.now, self._arrivals, self._position = 0.0, list(arrivals), 0

    def sleep(self, seconds):
        self.now += seconds

    def follow(self, source, position):
        pass

    def poll(self, timeout, max_messages, as_of):
        """A fetch takes `self.answer` seconds."""
        if as_of and self.now + timeout >= as_of + self.answer:
            self.now, timeout = max(self.now, as_of + self.answer), as_of - max(self.now, as_of + self.answer)
        elif as_of:
            self.now += timeout
            return []
        if not self._arrivals or self._arrivals[0][0] > self.now + timeout:
            self.now += max(timeout, 0)
            return []
        when, count = self._arrivals.pop(0)
        self.now, self._position = max(self.now, when), self._position + count
        return [batch_of([(b"k", b"1", 0)] * count, self._position - count)]


def after_a_take(monkeypatch, script):
    monkeypatch.setattr(intake, "time", SimpleNamespace(monotonic=lambda: script.now, sleep=script.sleep))
    subject = intake.Intake(script, None, None)
    subject.follow([Live(SOURCE, None, 0, 0, 0)])
    subject.take(0.1, 0)
    subject.keep([])
    return subject


@pytest.mark.parametrize(("answer", "taken", "ended"), [(0.005, 30, 0.205), (0.08, 30, 0.28), (3, 0, 0.3)])
def test_a_trickle_gathers_until_the_deadline_and_a_slow_fetch_is_not_waited_for(monkeypatch, answer, taken, ended):
    script = Script([(0.05, 100), (0.11, 10), (0.19, 20), (0.21, 900)], answer)
    subject = after_a_take(monkeypatch, script)
    work = subject.take(0.2, 0)
    assert (sum(len(batch.offsets) for _, batch in work), script.now) == (taken, pytest.approx(ended))
    assert subject.taken_at == pytest.approx(0.2)


@pytest.mark.parametrize(("first", "is_behind"), [(0, False), (100, False), (10_000, True)])
def test_a_take_that_was_nearly_full_means_that_more_is_waiting(monkeypatch, first, is_behind):
    assert after_a_take(monkeypatch, Script([(0.05, first)], 0)).is_behind == is_behind


@pytest.mark.parametrize(
    ("interval", "last_turn", "expected"), [(0.1, 0, 0.1), (0.1, 0.03, 0.07), (0.1, 0.4, 0.05), (5, 0.03, 4.97)]
)
def test_a_busy_worker_gathers_for_less_of_the_interval_but_for_half_of_it_at_least(interval, last_turn, expected):
    assert intake.gathering_seconds(interval, last_turn) == pytest.approx(expected)
