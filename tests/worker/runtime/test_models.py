"""A new model on old state."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from statecast.recovery.codec import decode_state
from statecast_models.core.readings import Series
from statecast_models.series.states import States
from statecast_models.serving import folder
from statecast_models.serving.model import TrainingSeries
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.models import random_model
from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker, Undisturbed, borrowed
from tests.support.verdict import EXACT, compare


def saved(pipeline, model):
    folder.save(model, pipeline.directory / model.fingerprint)
    return {"path": str(pipeline.directory / model.fingerprint)}


def with_statistics_of(earlier, model):
    later = Undisturbed(model)
    blank = States.blank(model.kind.layouts, 1).network
    later.states = {series: States(states.statistics, blank) for series, states in earlier.states.items()}
    return later


def trained_on(model, messages):
    """With their final states in its folder. Also a run that goes on from those."""
    run = Undisturbed(model)
    run.forecast(messages)
    parts = zip(*(vars(states).values() for states in run.states.values()), strict=True)
    states = States(*map(np.concatenate, parts))
    return replace(model, trained=TrainingSeries(list(run.states), states, np.ones(len(run.states)))), run


@pytest.fixture(scope="module")
def finer():
    return random_model(step=timedelta(minutes=30))


def test_a_rolling_update_keeps_statistics_and_restarts_the_lstm(pipeline, model, caplog):
    successor = random_model(seed=1, units=12, horizon=4)
    old, start = Undisturbed(model), ThreadWorker(pipeline, checkpoint={"max_replay_offsets": 1})
    expected = old.forecast(pipeline.feed(30))
    pipeline.drain()
    pipeline.wait(lambda: pipeline.to_replay() == 0)

    update = ThreadWorker(pipeline, model=saved(pipeline, successor))
    pipeline.wait(lambda: start.metric("partitions", phase="live") == update.metric("partitions", phase="live") == 1)
    side_by_side = pipeline.feed(10)
    pipeline.drain()
    moved = {one["sensor"] for one in pipeline.published() if one["model"] == successor.fingerprint}
    assert len(moved) == 3
    new = with_statistics_of(old, successor)
    expected += new.forecast([one for one in side_by_side if one.sensor in moved])
    expected += old.forecast([one for one in side_by_side if one.sensor not in moved])

    start.stop()
    new.states |= {
        one: states for one, states in with_statistics_of(old, successor).states.items() if one[0] not in moved
    }
    expected += new.forecast(pipeline.feed(30))
    pipeline.drain()
    published = pipeline.published()
    assert compare(published, expected) == EXACT
    warmth = [one["warm"] for one in published if one["sensor"] == min(moved) and one["model"] == successor.fingerprint]
    assert (warmth[0], warmth[-1]) == (False, True)
    assert "keeping their statistics, restarting their LSTM state" in caplog.text

    cold = Undisturbed(successor).forecast(pipeline.sent[-180:])
    assert compare(published, cold).altered == 180


def test_a_model_on_another_grid_says_what_it_discards_and_repeats_nothing(pipeline, model, finer, caplog):
    worker = ThreadWorker(pipeline)
    expected = Undisturbed(model).forecast(pipeline.feed(10))
    pipeline.drain()
    worker.stop()
    expected += Undisturbed(finer).forecast(pipeline.feed(10))
    ThreadWorker(pipeline, model=saved(pipeline, finer))
    pipeline.drain()
    assert compare(pipeline.published(), expected) == EXACT
    assert "3 states in" in caplog.text
    assert "(step 30min, UTC, seasons 1d and 7d): discarding their levels, profiles" in caplog.text


def test_a_model_on_another_grid_goes_on_from_its_folder_as_check_says(pipeline, model, finer, statecast, monkeypatch):
    first = ThreadWorker(pipeline)
    for steps in (1, 29):
        pipeline.feed(steps)
        pipeline.drain()
    expected = Undisturbed(model).forecast(pipeline.sent)
    first.crash()  # so that the successor replays readings that its folder holds, and five steps that it does not
    known = [one for one in pipeline.sent if one.sensor != "s5"]
    successor, run = trained_on(finer, [one for one in known if one.step < 25])
    run.forecast([one for one in known if one.step >= 25])
    monkeypatch.setattr("tests.support.threads._idle", defaultdict(list))  # those hold the model without its states

    monkeypatch.setattr("statecast.operations.check.Forecaster", lambda *_: None)
    _, report, _ = statecast("check", "-c", pipeline.config_file(model=(path := saved(pipeline, successor))))
    assert re.search("note +the states of 5 series .* goes on from its state in the model's folder", report)
    assert re.search("warning +the states of 1 series .* start cold, such as 'value' of 's5'", report)

    ThreadWorker(pipeline, model=path)
    later = pipeline.feed(5)
    pipeline.drain()  # or the worker might borrow the forecaster of the next line
    expected += run.forecast([one for one in later if one.sensor != "s5"])
    published = [one for one in pipeline.published() if one["sensor"] != "s5"]
    assert compare(published, [one for one in expected if one["sensor"] != "s5"]) == EXACT
    assert all(one["warm"] for one in published if one["model"] == successor.fingerprint)


@pytest.mark.parametrize(("folder_steps", "is_taken"), [(29, False), (30, True), (31, False)])
def test_on_the_same_grid_the_folder_is_used_if_it_is_as_recent_and_not_ahead(
    model, monkeypatch, folder_steps, is_taken
):
    messages = [Message.of("s0", step) for step in range(33)]
    successor, from_folder = trained_on(model, messages[:folder_steps])
    before = Undisturbed(model)
    before.forecast(messages[:30])
    expected = (from_folder if is_taken else with_statistics_of(before, model)).forecast(messages[30:])
    with borrowed(model) as forecaster, monkeypatch.context() as patch:
        old = Bench(forecaster)
        old.absorb(as_records(messages[:30]))
        record = decode_state(*old.store.checkpoint(old.index.rows(SOURCE)))
        patch.setattr(forecaster, "model", successor)
        new = Bench(forecaster)
        new.store.restore(
            SOURCE, {Series("s0", "value"): replace(record, header=record.header._replace(model=b"another"))}
        )
        new.partition.position = 30
        assert compare(new.absorb(as_records(messages[30:])), expected) == EXACT
