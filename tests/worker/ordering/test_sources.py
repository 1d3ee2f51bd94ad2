from types import SimpleNamespace

import numpy as np
import pytest

from statecast.kafka.client import Batch, TopicPartition, Watermarks
from statecast.ordering import sources
from statecast.ordering.sources import Sources, arrival_times

WALL = 10**9


@pytest.mark.parametrize(
    ("stamps", "arrivals"),
    [
        ([1, 2, 2, 9], [1, 2, 2, 9]),
        ([5, 6, 3, 7, 8], [5, 6, 6, 7, 8]),  # a late reading, stamped with its own time
        ([1, 900, 901, 2, 3, 4, 5], [1, 1, 1, 2, 3, 4, 5]),  # a clock that is ahead
        ([10**7, 4, 10**7], [4, 4, 4]),  # or in the future
        ([-1, 4], [4, 4]),
    ],
)
def test_no_timestamp_holds_up_the_messages_behind_it(stamps, arrivals):
    assert (arrival_times(np.array(stamps) * 1000, WALL, True) // 1000).tolist() == arrivals


class Logs:
    """A cluster and its reader, where each partition is fetched at a pace of its own."""

    def __init__(self, stamps, paces):
        self.stamps, self.paces, self.cursors = stamps, paces, {}
        self.follow, self.drop = self.cursors.__setitem__, lambda source: self.cursors.pop(source, None)

    def watermarks(self, wanted):
        return {source: Watermarks(0, len(self.stamps[source])) for source in wanted}

    def poll(self, timeout, most):
        batches = []
        for source, at in self.cursors.items():
            if stamps := self.stamps[source][at : at + self.paces[source]]:
                end = self.cursors[source] = at + len(stamps)
                blank = [b""] * len(stamps)
                batches.append(Batch(source, [*range(at, end)], stamps, blank, blank, end, 0))
        return batches


def merge_all(stamps, paces, most, at_once=None):
    """The stamps that the messages are given, in the order in which they are taken."""
    names = [TopicPartition("readings", number) for number in range(len(stamps))]
    logs = Logs(dict(zip(names, stamps, strict=True)), dict(zip(names, paces, strict=True)))
    merger, taken, caught_up = Sources(logs, logs, SimpleNamespace()), [], None
    for number, name in enumerate(names, 1):
        merger.add(name, number, 0, False)
    while not caught_up:
        merger.fetch(most // 2)
        assert all(len(one.unread.offsets) <= sources._MAX_MESSAGES // 2 for one in merger.all.values())
        merged = merger.merge(most, has_clock=True)
        taken += (merged.stamp[:at_once] // 1000).tolist()
        caught_up = merger.move_past(merged, len(merged.stamp[:at_once]))
    return taken


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_wild_timestamp_at_the_end_of_a_fetch_moves_no_clock(partitions):
    stamps = [10**9 if n % 50 == 49 else 1000 * n + 1 for n in range(999)]
    taken = merge_all([stamps, stamps[::2]][:partitions], (50, 500)[:partitions], 50 * partitions)
    assert taken == sorted(taken)
    assert taken[-1] == stamps[-1]


def test_partitions_are_merged_by_timestamp_however_they_are_fetched_and_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(sources, "_MAX_MESSAGES", 300)
    rng = np.random.default_rng(0)
    stamps = [sorted(rng.integers(1, 10**6, size).tolist()) for size in (900, 40, 2000)]
    assert merge_all(stamps, (3, 50, 50), 30, 20) == sorted(stamp for some in stamps for stamp in some)
