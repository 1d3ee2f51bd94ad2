"""A new model on old state."""

from datetime import timedelta

from statecast_models.series.states import States
from statecast_models.serving import folder
from tests.support.models import random_model
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare


def saved(pipeline, model):
    folder.save(model, pipeline.directory / model.fingerprint)
    return {"path": str(pipeline.directory / model.fingerprint)}


def with_statistics_of(earlier, model):
    later = Undisturbed(model)
    blank = States.blank(model.kind.layouts, 1).network
    later.states = {series: States(states.statistics, blank) for series, states in earlier.states.items()}
    return later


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


def test_a_model_on_another_grid_says_what_it_discards_and_repeats_nothing(pipeline, model, caplog):
    finer = random_model(step=timedelta(minutes=30))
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
