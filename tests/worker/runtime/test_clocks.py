"""Sensors whose clocks do not suit the model, on a live worker."""

import pytest

from tests.support.pipeline import Message
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline(partitions=1).create_input()


def test_a_series_comes_back_from_wild_timestamps_across_a_crash_and_a_slow_one_is_named(pipeline, verdict, caplog):
    pipeline.feed(30)
    pipeline.send([Message.of("s0", 87_660 + step) for step in range(3)])
    pipeline.feed(2)
    first = ThreadWorker(pipeline)
    pipeline.drain()
    first.crash()
    pipeline.feed(20)
    pipeline.send([Message.of("slow0", 6 * step) for step in range(20)])
    second = ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT._replace(out_of_order=1)  # the first origin after the wild ones
    pipeline.wait(lambda: second.metric("forecasts_total") == 3 * 20 - 2 + 20)
    assert second.metric("clock_jumps_undone_total") == 1
    assert caplog.text.count("('slow0', 'value') every 6h") == 1
