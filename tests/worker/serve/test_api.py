import csv
import io
import json

import pytest
from fastapi.testclient import TestClient

from statecast.config import Config
from tests.support.serving import NOW, message

NAMES = ["<script>", "=1+1", "a/b?c&d=e#f", "泵" * 1000, 'q"\\\n{}', " @x;=1", "%2F+", ""]


def sensors(page):
    return [one["sensor"] for one in page["series"]]


def test_the_latest_forecast_is_its_message(new_desk):
    desk, level, temp = new_desk(), message(step=1, future_key=[1]), message(field="temp", reading=None, band=0)
    desk.add(temp, message(), level)
    assert desk.ask("forecast", sensor="tank") == {"forecasts": [json.loads(level), json.loads(temp)]}
    assert desk.ask("forecast", sensor="tank", field="temp") == {"forecasts": [json.loads(temp)]}
    past = desk.ask("history", sensor="tank", field="temp")
    assert (past["reading"], past["fields"], past["earlier"]["levels"]) == ([None], ["level", "temp"], None)


def test_the_fleet_is_searched_sorted_and_paged(new_desk):
    desk = new_desk(watches=[{"name": "full", "above": 90}])
    late, soon = message("Tank-4", median=[80, 80, 95]), message("tank-5", median=[95, 80, 80])
    desk.add(message("tank-2", anomaly=1), late, message("pump", step=-9), soon, message("tank-3", anomaly=7))
    assert sensors(desk.ask("series")) == ["tank-5", "Tank-4", "tank-3", "pump", "tank-2"]
    assert sensors(desk.ask("series", sort="anomaly", limit=2)) == ["tank-3", "tank-2"]
    assert sensors(desk.ask("series", sort="age", limit=1)) == ["pump"]
    page = desk.ask("series", search="LEV tank", sort="name", offset=1, limit=2)
    assert (page["total"], sensors(page)) == (4, ["tank-3", "Tank-4"])
    assert desk.ask("series", search="valve") == {"total": 0, "offset": 0, "limit": 50, "series": []}
    assert {"series": 5, "firing": 2, "anomalous": 1, "warming": 0}.items() <= desk.ask("status").items()


def test_earlier_forecasts_lie_over_what_came_true(new_desk):
    desk, effects = new_desk(), {"temp": {"effect": [1, -3], "known": 1}}
    readings = {0: 10, 1: 11.5, 2: 14, 4: 14, 5: 14}  # after a gap, the last is held
    for step, reading in readings.items():
        desk.add(message(step=step, median=[11 + step, 12 + step], reading=reading, held=step == 5, inputs=effects))
    past = desk.ask("history", sensor="tank", field="level")
    assert (past["time"], past["reading"]) == ([(NOW + 60 * step) * 1000 for step in readings], [*readings.values()])
    assert past["earlier"] == {
        "ahead": 1,
        "levels": [0.1, 0.9],
        "forecast": [None, 11, 12, None, 15],
        "low": [None, 10, 11, None, 14],
        "high": [None, 12, 13, None, 16],
        "count": 2,
        "mae": 1.25,
        "last_value_mae": 2,
        "coverage": 0.5,
        "expected_coverage": 0.8,
    }
    assert past["inputs"] == [{"name": "temp", "mean_effect": 2, "largest_effect": -3, "known_steps": 1}]
    further = desk.ask("history", sensor="tank", field="level", ahead=2)["earlier"]
    assert (further["forecast"], further["mae"]) == ([None, None, 12, 14, None], 1)
    assert desk.ask("history", sensor="tank", field="level", ahead=3)["earlier"]["mae"] is None

    table = list(csv.reader(io.StringIO(desk.get("/api/v1/history.csv?sensor=tank&field=level").text)))
    assert table[2][3:] == ["11.5", "false", "", "11.0", "10.0", "12.0"]
    assert [row[3:] for row in table[6:]] == [
        ["", "", "", "16.0", "15.0", "17.0"],
        ["", "", "", "17.0", "16.0", "18.0"],
    ]
    assert table[6][2] == past["latest"]["start"]


def test_awkward_names_come_through_whole(new_desk):
    desk = new_desk(watches=[{"name": NAMES[4], "above": 0}])
    desk.add(*(message(name, field=name) for name in NAMES))
    assert sorted(sensors(desk.ask("series"))) == sorted(NAMES)
    assert desk.gauges("watch_firing") == {(NAMES[4], name, name): 1 for name in NAMES}
    for name in NAMES:
        assert desk.ask("forecast", sensor=name, field=name)["forecasts"][0]["sensor"] == name
        assert name in sensors(desk.ask("series", search=name))
        response = desk.get("/api/v1/history.csv", params={"sensor": name, "field": name})
        cell = f"'{name}" if name in ("=1+1", " @x;=1") else name
        assert list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"))))[1][:2] == [cell, cell]
        assert response.headers["x-content-type-options"] == "nosniff"


def test_an_error_names_its_cause(new_desk):
    desk = new_desk()
    desk.add(message())
    for path, status, text in [
        ("forecast", 400, "the parameter sensor is required"),
        ("forecast?sensor=pump", 404, "there is no forecast of the sensor 'pump'"),
        ("history?sensor=tank&field=temp", 404, "the sensor 'tank' has no field 'temp', only 'level'"),
        ("series?limit=501", 400, "the parameter limit should be less than or equal to 500"),
        ("series?sort=up", 400, "the parameter sort should be 'attention', 'name', 'anomaly' or 'age'"),
        ("watches?watch=full", 404, "there is no watch 'full': the config has none"),
        ("forecasts", 404, "there is no path '/api/v1/forecasts'"),
    ]:
        response = desk.get(f"/api/v1/{path}")
        assert (response.status_code, response.json()["error"][: len(text)]) == (status, text)
    assert TestClient(desk.app, "http://localhost").delete("/api/v1/series").status_code == 405


def test_nothing_stale_is_shown_while_it_loads(new_desk):
    desk = new_desk(watches=[{"name": "full", "above": 0}])
    desk.add(message())
    desk.follower.is_ready, desk.follower.progress = False, 0.25
    assert [desk.get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/watches")] == [200, 503, 503]
    assert {"state": "loading", "progress": 0.25, "firing": 0}.items() <= desk.ask("status").items()
    assert (desk.gauges("watch_firing"), desk.gauges("serve_ready")) == ({}, {(): 0})


def test_only_expected_hosts_are_answered(new_desk):
    desk = new_desk(serve={"host": "0.0.0.0", "allowed_hosts": "Plant.example, *.svc"})
    expected = ["localhost:1", "10.1.2.3:9465", "[::1]:9465", "plant.example.", "PLANT.example:443", "a.b.svc"]
    others = ["other.example", "localhost.other.example", "127.0.0.1.example", "xsvc", "", "localhost@x", "localhost:x"]
    answered = [host for host in expected + others if desk.get("/readyz", headers={"Host": host}).status_code == 200]
    assert answered == expected
    assert "serve.allowed_hosts" in desk.get("/", headers={"Host": "other.example"}).json()["error"]


def test_data_needs_the_token_that_its_file_holds_now(new_desk, tmp_path):
    (path := tmp_path / "token").write_text("first\n")
    desk = new_desk(serve={"token": {"file": path}})

    def statuses(header):
        paths = "/api/v1/status", "/%61pi/v1/series", "/metrics", "/healthz", "/readyz"
        return [desk.get(one, headers={"Authorization": header}).status_code for one in paths]

    assert statuses("") == statuses("Bearer firs") == statuses(b"Bearer \xe9") == [401, 401, 401, 200, 200]
    assert statuses("Bearer first") == [200] * 5
    path.write_text("second")
    assert (statuses("Bearer first")[0], statuses("bearer second")[0]) == (401, 200)
    path.write_text("")
    assert statuses("Bearer ")[0] == 503


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"watches": [{"name": "a"}]}, "say what to watch for"),
        ({"watches": [{"name": "a", "above": 1, "below": 0}]}, "above and below are two watches"),
        ({"watches": [{"name": "a", "silent_for": "1h", "within": "1h"}]}, "are for above and below"),
        ({"watches": [{"name": "a", "above": True}]}, "write a number"),
        ({"watches": [{"name": "a", "above": 1}] * 2}, "two are named 'a'"),
        ({"watches": [{"name": "a", "silent_for": "30d"}]}, "could never fire"),
        ({"serve": {"allowed_hosts": ["https://a"]}}, "no protocol and no port"),
        ({"serve": {"token": "a b"}}, "ASCII without spaces"),
        ({"serve": {"latest_topic": "forecasts"}}, "would have two uses"),
    ],
)
def test_a_mistake_in_the_config_is_named(settings, text):
    with pytest.raises(ValueError, match=text):
        Config(**settings)


@pytest.mark.slow
def test_schemathesis_finds_no_fault(new_desk):
    import schemathesis
    from hypothesis import HealthCheck, given, settings
    from schemathesis import GenerationMode
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    conditions = [{"above": 40}, {"below": 0}, {"silent_for": "1s"}, {"anomaly_above": 4}]
    desk = new_desk(watches=[{"name": str(number)} | one for number, one in enumerate(conditions)])
    huge = message("huge", step=1, median=[1.7e308, -1.7e308], reading=-1.7e308, step_seconds=1e8)
    desk.add(
        *(message(name, step, field=name, reading=None) for name in NAMES for step in (-2, -1)), message("huge"), huge
    )
    schema = schemathesis.openapi.from_dict(desk.get("/openapi.json").json())
    schema.app = desk.app
    wanted = [not_a_server_error, checks.status_code_conformance, checks.response_schema_conformance]
    operations, statuses = [result.ok() for result in schema.get_all_operations()], set()
    for operation in operations:

        @settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
        @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
        def check(case):
            for sensor, field in [(None, None), ("huge", "level"), (NAMES[3], NAMES[3])]:
                if sensor and case.query:
                    case.query |= {"sensor": sensor, "field": field}
                statuses.add(case.call_and_validate(base_url="http://localhost", checks=wanted).status_code)

        check()
    assert (len(operations), statuses) == (6, {200, 400, 404})
