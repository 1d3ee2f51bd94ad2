from collections import Counter
from functools import partial

import pytest

from tests.chaos.fleet import Fleet
from tests.chaos.run import FAULTS, deck, run_on


def test_a_deck_is_seeded_and_holds_every_kind_by_its_share():
    assert deck(1, 200) == deck(1, 200) != deck(2, 200)
    assert Counter(deck(1, 200)) == {fault: 2 * share for fault, share in FAULTS.items()}
    assert set(deck(1, len(FAULTS))) == set(FAULTS)


@pytest.mark.timeout(900)
def test_a_fault_of_each_kind_loses_repeats_and_alters_nothing(kafka, tmp_path):
    faults = [fault for fault in deck(1, len(FAULTS)) if fault is not Fleet.restart_brokers]  # there is only one
    try:
        report = run_on(kafka, 1, tmp_path, 1, faults)
    finally:
        kafka.start()
    assert report.passed, str(report)
    assert report.landed.total() >= len(faults)


@pytest.mark.timeout(900)
def test_so_it_is_with_the_ordering_stage(kafka, tmp_path):
    faults = [Fleet.freeze, partial(Fleet.kill, phase="committing"), Fleet.terminate, Fleet.freeze, Fleet.kill]
    report = run_on(kafka, 1, tmp_path, 1, faults, ordered=True)
    assert report.passed, str(report)
