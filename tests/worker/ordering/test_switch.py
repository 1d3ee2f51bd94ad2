"""Switching the stage on and off keeps every state, and loses and repeats no forecast."""

import itertools

from statecast.runtime import switch
from tests.support import ordered
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT

ON = {"input": {"rekey": True, "lateness": "5h"}}


def forecast_all(pipeline):
    pipeline.wait(lambda: pipeline.cluster.topic(pipeline.config.output.topic))
    pipeline.wait(lambda: len(pipeline.published()) >= len(pipeline.sent))


def test_on_and_off_after_a_crash_and_then_after_a_stop(pipeline, verdict):
    crash, stop = ThreadWorker.crash, ThreadWorker.stop
    for settings, end in (({}, crash), (ON, crash), ({}, stop), (ON, stop)):
        pipeline.feed(6)
        worker = ThreadWorker(pipeline, **settings)
        forecast_all(pipeline)
        if settings:  # this one waits behind a hole
            pipeline.send([Message.of("s1", pipeline.step + 1)])
            ordered.drain(pipeline)
            pipeline.step += 2
        end(worker)
    pipeline.feed(1)
    ThreadWorker(pipeline)
    forecast_all(pipeline)
    assert verdict(pipeline) == EXACT
    assert {one.source.topic for one in pipeline.stored().states} == {pipeline.input}


def test_in_a_rolling_update_new_workers_are_ready_but_wait_for_the_old(pipeline, verdict, caplog):
    old = [ThreadWorker(pipeline)]
    for settings in (ON, {}):
        pipeline.feed(6)
        forecast_all(pipeline)
        caplog.clear()
        new = [ThreadWorker(pipeline, **settings), ThreadWorker(pipeline, **settings)]
        pipeline.wait(lambda new=new: all(one.is_ready() for one in new))
        pipeline.feed(6)
        forecast_all(pipeline)
        assert "waiting for the group's other workers to stop" in caplog.text
        assert sum(one.metric("forecasts_total") for one in new) == 0
        for worker in old:
            worker.stop()
        old = new
    pipeline.feed(6)
    forecast_all(pipeline)
    assert verdict(pipeline) == EXACT


def test_a_switch_that_is_cut_short_can_be_finished_either_way(pipeline, verdict, monkeypatch):
    commit, left = switch.Switch._commit, None

    def commit_or_die(*arguments):
        if left is not None and next(left) <= 0:
            raise ZeroDivisionError
        commit(*arguments)

    monkeypatch.setattr(switch, "_BYTES", 1)
    monkeypatch.setattr(switch.Switch, "_commit", commit_or_die)
    for settings, commits in (({}, 0), (ON, 4), ({}, 2), (ON, 0), ({}, 4), (ON, 3), ({}, 0)):
        pipeline.feed(3)
        left = itertools.count(commits, -1) if commits else None
        worker = ThreadWorker(pipeline, **settings)
        if commits:
            assert isinstance(worker.failure(), ZeroDivisionError)
        else:
            forecast_all(pipeline)
            worker.crash()
    assert verdict(pipeline) == EXACT


def test_a_series_that_was_spread_keeps_its_latest_state(pipeline, verdict):
    worker = ThreadWorker(pipeline)
    pipeline.write([Message.of("s0", -9).encode()], partition=1)
    pipeline.drain()
    pipeline.feed(5, ["s0"])
    pipeline.drain()
    worker.stop()
    pipeline.feed(5, ["s0"])
    ThreadWorker(pipeline, **ON)
    pipeline.wait(lambda: len(pipeline.published()) == 11)
    assert verdict(pipeline) == EXACT._replace(unexpected=1)
    assert len(pipeline.stored().states) == 1
