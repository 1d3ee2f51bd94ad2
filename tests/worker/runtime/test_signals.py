"""Real processes and real signals. Each proof is run again with its safeguard removed, and must then fail."""

import pytest

from tests.support import sabotage
from tests.support.processes import WorkerProcess, statecast_forecast
from tests.support.verdict import EXACT, compare

QUICK_EVICTION = {"session_timeout": "4s"}
KAFKA_PYTHON = {"client": "kafka-python"}  # for patches of that adapter


def kill_between_checkpoints(pipeline, *patches):
    """The restarted worker has `patches`. It must load a checkpoint of 30 steps, and replay 10."""
    settings = {"kafka": QUICK_EVICTION | {"instance_id": "pod-0"}, "checkpoint": {"max_replay_offsets": 90}}
    pipeline.feed(30)
    first = WorkerProcess(pipeline, **settings)
    pipeline.drain()
    pipeline.wait(lambda: pipeline.to_replay() == 0)
    pipeline.feed(10)
    pipeline.drain()
    first.crash()
    assert pipeline.to_replay() == 60
    pipeline.feed(10)
    second = WorkerProcess(pipeline, *patches, **settings)
    pipeline.drain()
    return second


@pytest.mark.smoke
@pytest.mark.both_clients
def test_a_worker_killed_between_checkpoints_publishes_what_forecast_prints(pipeline):
    second = kill_between_checkpoints(pipeline)
    assert second.metric("replayed_messages_total") >= 60
    printed = statecast_forecast(pipeline)
    assert len(printed) == 50 * 6
    assert compare(pipeline.published(), printed) == EXACT


@pytest.mark.parametrize(
    ("patch", "harm"),
    [(sabotage.no_restore, "altered"), (sabotage.no_replay, "altered"), (sabotage.loud_replay, "repeated")],
)
@pytest.mark.both_clients
def test_a_kill_does_harm_without_restore_or_silent_replay(pipeline, verdict, patch, harm):
    kill_between_checkpoints(pipeline, patch)
    assert getattr(verdict(pipeline), harm) >= 60


def wake_a_zombie(pipeline, *patches, **kafka):
    """It holds forecasts that its successor has published meanwhile."""
    zombie = WorkerProcess(pipeline, *patches, kafka=QUICK_EVICTION | kafka)
    pipeline.feed(10)
    pipeline.drain()
    zombie.freeze_before_commit()
    pipeline.feed(10)
    zombie.await_frozen()
    before = zombie.probe.forecasts, zombie.probe.aborts
    WorkerProcess(pipeline)
    pipeline.drain()
    zombie.thaw()
    pipeline.wait(lambda: (zombie.probe.forecasts, zombie.probe.aborts) != before)
    return zombie


@pytest.mark.both_clients
def test_a_worker_stopped_past_the_session_timeout_is_fenced_and_then_rejoins(pipeline, verdict):
    zombie = wake_a_zombie(pipeline)
    assert zombie.probe.fenced
    pipeline.wait(lambda: zombie.metric("partitions", phase="live") == 1)
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT


def test_a_zombie_repeats_forecasts_without_fencing(pipeline, verdict):
    wake_a_zombie(pipeline, sabotage.no_fencing, **KAFKA_PYTHON)
    assert verdict(pipeline).repeated


def test_a_failed_send_aborts_the_transaction_and_loses_nothing(pipeline, verdict):
    pipeline.feed(10)
    worker = WorkerProcess(pipeline, sabotage.first_forecasts_expire, kafka=KAFKA_PYTHON)
    assert verdict(pipeline) == EXACT
    assert worker.probe.aborts


def test_a_failed_send_loses_forecasts_without_the_check(pipeline, verdict):
    pipeline.feed(10)
    WorkerProcess(pipeline, sabotage.first_forecasts_expire, sabotage.no_check_of_sends, kafka=KAFKA_PYTHON)
    assert verdict(pipeline).lost
