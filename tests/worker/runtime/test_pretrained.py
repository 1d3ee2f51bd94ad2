"""A worker with no model of its own."""

import json
from collections import defaultdict

from statecast_models.core.clock import format_time
from statecast_models.serving import shipped
from tests.support.pipeline import Message
from tests.support.processes import WorkerProcess
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare

PRETRAINED = {"path": None}


def test_mixed_steps_and_a_change_of_cadence_are_exactly_once_through_a_kill(new_pipeline, statecast):
    pipeline = new_pipeline(model=PRETRAINED).create_input()
    hours = {
        "hourly0": range(120),
        "quarters1": [quarter / 4 for quarter in range(480)],
        "offset2": [0.5 + hour for hour in range(0, 120, 2)],
        "changed3": [*range(30), *range(30, 120, 2)],  # its streak spans the kill
        "late4": [37, 39, 49, 51, 53, 55, 57],  # waits for its step in the checkpoint, and in the replay
    }
    messages = sorted((Message.of(name, hour) for name, own in hours.items() for hour in own), key=lambda one: one.step)

    def send(since, until):
        pipeline.send([one for one in messages if since <= one.step < until])
        pipeline.drain()

    settings = {"kafka": {"session_timeout": "4s", "instance_id": "pod-0"}}
    first = ThreadWorker(pipeline, **settings)
    send(0, 44)
    first.stop()
    second = WorkerProcess(pipeline, **settings)
    send(44, 50)
    second.crash()
    assert pipeline.to_replay() > 0
    third = ThreadWorker(pipeline, **settings)
    send(50, 120)
    assert third.metric("replayed_messages_total") > 0
    third.stop()

    published, steps = pipeline.published(), defaultdict(list)
    assert len(published) == len(messages)
    assert compare(published, Undisturbed(shipped.pretrained()).forecast(messages)) == EXACT
    for one in published:
        steps[one["sensor"]].append(one["step_seconds"] / 3600)
    assert {name: list(dict.fromkeys(own)) for name, own in steps.items()} == {
        "hourly0": [1],
        "quarters1": [0.25],
        "offset2": [2],
        "changed3": [1, 2],
        "late4": [2],
    }

    listed = statecast("state", "list", "--json", "--config", pipeline.config_file())[1].splitlines()
    last = {one.sensor: format_time(one.time) for one in messages}
    assert {one["sensor"]: (one["origin"], one["step_seconds"]) for one in map(json.loads, listed)} == {
        name: (last[name], own[-1] * 3600) for name, own in steps.items()
    }


def test_a_worker_moves_to_the_pretrained_network_and_back_and_repeats_nothing(pipeline, model, statecast, caplog):
    def serve(steps, **settings):
        """The forecasts of one worker, whose input begins with readings that the one before has had."""
        before = {json.dumps(one) for one in pipeline.published()} if pipeline.sent else set()
        pipeline.send(pipeline.sent[-12:])
        fresh = pipeline.feed(steps)
        worker = ThreadWorker(pipeline, **settings)
        pipeline.drain()
        worker.stop()
        made = [one for one in pipeline.published() if json.dumps(one) not in before]
        assert sorted((one["sensor"], one["origin"]) for one in made) == sorted(
            (one.sensor, format_time(one.time)) for one in fresh
        )
        return fresh, made

    def error(forecasts):
        def actual(one, ahead):
            return Message.of(one["sensor"], origins[one["origin"]] + ahead).values["value"]

        origins = {format_time(one.time): one.step for one in pipeline.sent}
        return sum(abs(value - actual(one, k)) for one in forecasts for k, value in enumerate(one["forecast"], 1))

    serve(200)
    report = statecast("check", "-c", pipeline.config_file(model=PRETRAINED))[1]
    assert "the states of 6 series would be converted for this model: each keeps its levels and seasonal" in report
    assert "start cold" not in report
    fresh, moved = serve(10, model=PRETRAINED)
    assert "3 states in" in caplog.text
    assert "keeping their statistics, converted for the pretrained network" in caplog.text
    assert error(moved) < error(Undisturbed(shipped.pretrained()).forecast(fresh))

    config = pipeline.config_file(model=PRETRAINED)
    shown = json.loads(statecast("state", "show", "s0", "--json", "--config", config)[1])
    assert (shown["readings"], shown["step_seconds"]) == (210, 3600)
    assert (
        "each series on its own step, UTC, 24 steps ahead) gives its test forecast"
        in statecast("check", "-c", config)[1]
    )

    serve(3)
    assert "discarding their levels, profiles, recent readings and LSTM state, and keeping their place" in caplog.text
    assert len(pipeline.published()) == 213 * 6
