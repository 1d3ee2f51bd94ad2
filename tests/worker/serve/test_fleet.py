from tests.support.serving import NOW, message


def steps(desk, sensor="tank"):
    return [(time / 1000 - NOW) / 60 for time in desk.ask("history", sensor=sensor, field="level")["time"]]


def test_series_share_the_memory_and_keep_their_newest(new_desk):
    desk = new_desk(serve={"history": 100, "history_bytes": 1 << 20})
    desk.add(message("slow"), *(message(step=step) for step in range(250)))
    assert steps(desk) == list(range(150, 250))
    for step in range(20):
        desk.add(*(message(f"s{number}", step) for number in range(50 * step + 50)))
    history, rows = desk.fleet.history, range(len(desk.fleet))
    assert (1 << 19) < sum(history.points(row).nbytes + sum(map(len, history.messages(row))) for row in rows) < 1 << 20
    assert (steps(desk), steps(desk, "slow")) == (list(range(250 - history.depth, 250)), [0])


def test_time_that_goes_back_replaces_the_past_unless_it_is_read_out_of_turn(new_desk):
    desk = new_desk()
    desk.add(*(message(step=step) for step in (0, 1, 2, 3, 2)), published=NOW)
    assert steps(desk) == [0, 1, 2]
    desk.add(message(step=-1), published=NOW - 60, partition=1)
    assert steps(desk) == [0, 1, 2]
    desk.add(message(step=3), published=NOW + 60, partition=1)
    assert steps(desk) == [0, 1, 2, 3]


def test_an_expired_series_makes_room_and_leaves_nothing_behind(new_desk):
    desk = new_desk(serve={"max_series": 2}, limits={"series_expiry": "1h"}, watches=[{"name": "w", "above": 90}])
    desk.add(message("old", -61, median=[99]), message(), message("new"), b"{}", message(step=1))
    assert desk.gauges("serve_passed_over_total") == {("series_limit",): 1, ("not_a_forecast",): 1}
    assert desk.ask("series")["total"] == 2
    desk.fleet.expire(NOW)
    desk.add(message("new", 1))
    assert desk.gauges("watch_firing") == {("w", "new", "level"): 0, ("w", "tank", "level"): 0}
    assert [one["sensor"] for one in desk.ask("series")["series"]] == ["new", "tank"]
    assert (steps(desk, "new"), desk.get("/api/v1/forecast?sensor=old").status_code) == ([1], 404)
