"""A stage that wakes after it has lost its place, with a transaction that only its clock has caused."""

import json
import os
import signal
import time
from functools import partial

import pytest

from statecast.runtime.intake import Intake
from statecast.runtime.loop import Worker
from tests.support.ordered import read_ordered
from tests.support.processes import WorkerProcess
from tests.support.threads import ThreadWorker


def freeze_on_a_tick(keeps_its_offset):
    """It forecasts nothing, so no offset of the ordered topic fences it."""
    commit = Worker._commit

    def frozen_commit(worker, live, transaction):
        turn = transaction.ordered
        if turn and turn.output.held and not turn.output.readings and not any(one.must_commit for one in live):
            if not keeps_its_offset:
                turn.positions.clear()
            os.kill(os.getpid(), signal.SIGSTOP)
        commit(worker, live, transaction)

    Worker._commit, Intake.take = frozen_commit, lambda *_: time.sleep(0.05) or []


@pytest.mark.parametrize("keeps_its_offset", [True, False])
def test_a_tick_is_fenced_by_its_offset_and_by_nothing_else(new_pipeline, keeps_its_offset):
    pipeline = new_pipeline(model={"path": None, "step": "1s", "hold": "1h", "horizon": 2}).create_input()
    pipeline.write([json.dumps({"sensor": "valve", "time": time.time_ns() // 10**6, "value": 1}).encode()])
    zombie = WorkerProcess(pipeline, partial(freeze_on_a_tick, keeps_its_offset), kafka={"session_timeout": "4s"})
    zombie.await_frozen()
    successor = ThreadWorker(pipeline)
    pipeline.wait(lambda: successor.metric("ordering_held_steps_total"))
    zombie.thaw()

    def repeated():
        times = read_ordered(pipeline).time.tolist()
        return len(times) - len(set(times))

    if keeps_its_offset:
        pipeline.wait(lambda: zombie.probe.fenced)
        assert not repeated()
    else:
        pipeline.wait(repeated)
