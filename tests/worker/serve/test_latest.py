"""A real worker keeps each series' latest forecast, and `serve` finds it with no worker left."""

import json
import time
from contextlib import closing

import pytest

from statecast.formats import forecasts_as_json
from statecast.recovery import latest
from tests.support.models import HOUR, START
from tests.support.pipeline import Message
from tests.support.serving import ThreadServer, message
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT
from tests.worker.formats.registry import LocalRegistry

QUIET, TODAY = "泵 a,b\n\\", int((time.time() * 1e6 - START) // HOUR)
SILENT = [{"name": "silent", "silent_for": "12h"}]


def quiet_then_busy(pipeline):
    """One sensor's last reading is a day old, and others have gone on since."""
    pipeline.step = TODAY - 54
    pipeline.feed(30, [QUIET])
    pipeline.feed(24, ["busy0", "busy1", "busy2"])


def last_published(pipeline):
    read, batches = forecasts_as_json(pipeline.config), pipeline.batches(pipeline.config.output.topic)
    return {
        key.decode(): json.loads(read(key, value))
        for one in batches
        for key, value in zip(one.keys, one.values, strict=True)
    }


def served(server):
    sensors = [one["sensor"] for one in server.ask("series")["series"]]
    return {sensor: server.ask("forecast", sensor=sensor)["forecasts"][0] for sensor in sensors}


def kept(pipeline):
    batches = pipeline.batches(pipeline.config.latest_topic)
    records = {key: value for one in batches for key, value in zip(one.keys, one.values, strict=True)}
    return [json.loads(key) for key, value in records.items() if value]


@pytest.mark.parametrize("output", ["json", "avro", "influx"])
def test_a_quiet_sensor_is_served_though_serve_never_ran_beside_a_worker(new_pipeline, output):
    with closing(LocalRegistry()) as registry:
        pipeline = new_pipeline(output={"format": output}, schema_registry={"url": registry.url}).create_input()
        quiet_then_busy(pipeline)
        worker = ThreadWorker(pipeline)
        pipeline.drain()
        worker.stop()
        with ThreadServer(pipeline.config, SILENT, tail=10) as server:
            assert [one["sensor"] for one in server.ask("watches")["firing"]] == [QUIET]
            assert served(server) == last_published(pipeline)
            assert server.metric("serve_forecasts_total") < 30
            assert server.count("passed_over") == 0


def test_what_a_killed_worker_had_not_kept_is_found_and_then_kept_by_the_next(new_pipeline):
    pipeline = new_pipeline(kafka={"session_timeout": "6s"}).create_input()
    worker = ThreadWorker(pipeline)
    pipeline.send([Message.of(sensor, TODAY - 60) for sensor in (QUIET, "busy0", "busy1", "busy2")])
    pipeline.drain()
    quiet_then_busy(pipeline)
    pipeline.drain()
    worker.crash()
    expected = last_published(pipeline)
    with ThreadServer(pipeline.config, tail=0) as server:
        assert served(server) == expected

    ThreadWorker(pipeline)
    pipeline.wait(lambda: all(kind == "forecast" for kind, *_ in kept(pipeline)))
    with ThreadServer(pipeline.config, tail=0) as server:
        assert served(server) == expected


def test_an_expired_series_leaves_the_topic(new_pipeline):
    pipeline = new_pipeline(limits={"series_expiry": "1s"}, checkpoint={"interval": "1s"}).create_input()
    pipeline.feed(2)
    worker = ThreadWorker(pipeline)
    pipeline.drain()
    pipeline.wait(lambda: worker.metric("series") == 0 and not kept(pipeline))
    assert sum(len(one.offsets) for one in pipeline.batches(pipeline.config.latest_topic)) >= 2 * len(pipeline.sensors)


def test_a_topic_of_that_name_which_is_not_compacted_is_left_alone(pipeline, verdict, caplog):
    pipeline.cluster.create_topic(name := pipeline.config.latest_topic, 1, {})
    pipeline.feed(3)
    ThreadWorker(pipeline)
    assert verdict(pipeline) == EXACT
    assert f"workers go without the topic {name}" in caplog.text
    assert not pipeline.batches(name)
    with ThreadServer(pipeline.config) as server:
        assert (server.count("series"), server.metric("serve_latest_topic_loaded")) == (len(pipeline.sensors), 0)


def test_a_worker_outlives_the_topics_deletion(pipeline, verdict, admin):
    pipeline.feed(2)
    ThreadWorker(pipeline)
    pipeline.drain()
    admin.delete_topics([pipeline.config.latest_topic])
    pipeline.feed(2, ["new0"])
    assert verdict(pipeline) == EXACT
    pipeline.wait(lambda: ["forecast", "new0", "value"] in kept(pipeline))


def test_the_first_version_is_read_and_held_steps_do_not_end_a_silence(new_pipeline):
    pipeline = new_pipeline()
    pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {})
    name = pipeline.cluster.create_topic(pipeline.config.latest_topic, 1, latest.SETTINGS).name
    day_old, held, fresh = message("valve", -1440), message("valve", -1, held=True), message("tank", -1)
    records = {
        b'["held","valve","level"]': (60, held),
        b'["forecast","valve","level"]': (86_400, day_old),
        b'["forecast","tank","level"]': (60, fresh),
        b'["held","tank","level"]': (120, message("tank", -2, held=True)),
    }
    values = [b"\1" + int((time.time() - age) * 1000).to_bytes(8) + text for age, text in records.values()]
    pipeline.write([*values, b"\2" + values[2][1:]], [*records, b'["forecast","later","level"]'], topic=name)
    with ThreadServer(pipeline.config, SILENT) as server:
        assert served(server) == {"valve": json.loads(held), "tank": json.loads(fresh)}
        assert [one["sensor"] for one in server.ask("watches")["firing"]] == ["valve"]
        assert server.count("passed_over") == 1


def test_a_tail_from_before_the_topic_grew_does_not_displace_the_latest(new_pipeline):
    pipeline = new_pipeline()
    output = pipeline.cluster.create_topic(pipeline.config.output.topic, 2, {}).name
    name = pipeline.cluster.create_topic(pipeline.config.latest_topic, 1, latest.SETTINGS).name
    pipeline.write([message(step=-9)], topic=output)
    time.sleep(0.01)  # since times are in milliseconds
    pipeline.write([message(step=-8), *(message("busy", step) for step in range(-8, 0))], partition=1, topic=output)
    value = b"\1" + int(time.time() * 1000).to_bytes(8) + message(step=-8)
    pipeline.write([value], [latest.series_key("tank", "level")], topic=name)
    with ThreadServer(pipeline.config, tail=4) as server:
        assert served(server)["tank"] == json.loads(message(step=-8))
        assert len(server.ask("history", sensor="tank", field="level")["time"]) == 2


def test_check_says_what_the_topic_needs_where_serve_is_configured(pipeline, statecast):
    name, path = pipeline.config.latest_topic, pipeline.config_file(serve={"port": 0})
    report = statecast("check", "--config", path, "--principal", "User:worker")[1]
    assert f"workers go without the topic {name}" in report
    assert [("--create" in line) for line in report.splitlines() if name in line and "kafka-" in line] == [False, True]
    assert name not in statecast("check", "--config", path)[1]
