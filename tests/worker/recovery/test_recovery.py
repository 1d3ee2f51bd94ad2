"""Where a partition resumes, decided with no broker."""

import pytest

from statecast.kafka.client import TopicPartition, Watermarks
from statecast.recovery.codec import Marker
from statecast.recovery.resume import InputRecreated, OtherOwner, decide, rebuild_marker, require_owner
from statecast_models.core.errors import StatecastError

SOURCE, LOG, MARKER = TopicPartition("readings", 0), Watermarks(5, 100), Marker(20, 50, "id")


@pytest.mark.parametrize(
    ("marker", "offset", "start", "resume", "notice"),
    [
        (None, None, "earliest", (5, 5, None), None),
        (None, None, "latest", (100, 100, None), None),
        (None, 30, "latest", (30, 30, None), "no marker"),
        (None, 300, "earliest", (100, 100, None), "no marker"),
        (MARKER, 50, "latest", (20, 50, None), None),
        (MARKER, None, "latest", (20, 50, None), "has no offset"),
        (MARKER, 0, "earliest", (20, 50, None), "moved back to 0"),
        (MARKER, 70, "earliest", (20, 50, 70), "skipping offsets 50 to 69"),
        (MARKER, 700, "earliest", (20, 50, 100), "skipping offsets 50 to 99"),
        (Marker(0, 100, "id"), 100, "earliest", (0, 100, None), None),
    ],
)
def test_the_marker_outranks_the_offset_which_outranks_the_configured_start(marker, offset, start, resume, notice):
    decided = decide(SOURCE, "id", marker, offset, LOG, start)
    assert (decided.replay_from, decided.next, decided.skip_to) == resume
    assert notice in decided.notice if notice else decided.notice is None


@pytest.mark.parametrize("marker", [Marker(20, 50, "another id"), Marker(20, 101, "id")])
def test_a_marker_of_another_log_is_refused(marker):
    with pytest.raises(InputRecreated, match="statecast state reset"):
        decide(SOURCE, "id", marker, 50, LOG, "earliest")


@pytest.mark.parametrize(("oldest", "replay_from"), [(None, 50), (9, 10), (49, 50), (80, 50)])
def test_a_rebuilt_marker_replays_whatever_any_state_may_lack(oldest, replay_from):
    assert rebuild_marker(SOURCE, "id", 50, oldest) == Marker(replay_from, 50, "id")


def test_with_neither_marker_nor_offset_nothing_is_guessed():
    with pytest.raises(StatecastError, match="nothing tells where publishing stopped"):
        rebuild_marker(SOURCE, "id", None, 9)


@pytest.mark.parametrize("none", ["", "AAAAAAAAAAAAAAAAAAAAAA"])
def test_topic_ids_are_compared_only_where_both_exist(none):
    assert decide(SOURCE, "id", Marker(20, 50, none), 50, LOG, "earliest").next == 50
    assert decide(SOURCE, none, MARKER, 50, LOG, "earliest").next == 50


def test_a_marker_that_names_no_group_is_anyones_but_no_reset_is_advised():
    require_owner(MARKER, "second", "states")
    assert "reset" not in decide(SOURCE, "id", MARKER, None, LOG, "earliest").notice
    with pytest.raises(OtherOwner, match="states belongs to the group 'first'"):
        require_owner(Marker(20, 50, "id", "first"), "second", "states")
