import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import kafka as client
import pytest

from statecast.broker.ports import free_port
from statecast.serve import reading
from statecast.serve.fleet import Fleet
from tests.support.pipeline import eventually
from tests.support.serving import Api, ThreadServer, message


def test_it_starts_before_the_topic_and_follows_what_is_done_to_it(new_pipeline, admin):
    pipeline = new_pipeline()
    topic = pipeline.config.output.topic
    with ThreadServer(pipeline.config) as server:
        assert {"series": 0, "topic_exists": False, "connected": True}.items() <= server.ask("status").items()
        pipeline.cluster.create_topic(topic, 1, {})
        pipeline.write([b"no forecast", None, message("泵" * 1000)], topic=topic)
        server.wait(lambda: server.count("series") == 1)
        assert server.count("passed_over") == 2
        assert server.ask("forecast", sensor="泵" * 1000)["forecasts"] == [json.loads(message("泵" * 1000))]

        pipeline.cluster.add_partitions(topic, 2)
        pipeline.new_writer()
        pipeline.write([message("added")], partition=1, topic=topic)
        server.wait(lambda: server.count("series") == 2)

        admin.delete_topics([topic])
        server.wait(lambda: not server.count("topic_exists"))
        pipeline.cluster.create_topic(topic, 1, {})
        pipeline.new_writer()
        pipeline.write([message(f"again{number}") for number in range(5)], topic=topic)
        server.wait(lambda: server.count("series") == 7)


def test_only_committed_forecasts_are_shown(new_pipeline, kafka):
    pipeline = new_pipeline()
    topic = pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {}).name
    producer = client.KafkaProducer(bootstrap_servers=kafka.bootstrap_servers, transactional_id=pipeline.name)
    with closing(producer), ThreadServer(pipeline.config) as server:
        producer.init_transactions()
        for name, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(topic, message(name)).get(60)
            end()
        server.wait(lambda: server.count("series"))
        assert [one["sensor"] for one in server.ask("series")["series"]] == ["committed"]


def test_a_bounded_tail_gives_replicas_the_same_watches_at_once(new_pipeline):
    pipeline, watches = new_pipeline(), [{"name": "full", "above": 90}]
    topic = pipeline.cluster.create_topic(pipeline.config.output.topic, 3, {}).name
    with ThreadServer(pipeline.config, watches) as first:
        pipeline.write(
            [message(step=step - 500, median=[95 if step == 490 else 89.9]) for step in range(500)], topic=topic
        )
        first.wait(lambda: first.metric("serve_forecasts_total") == 500)
        with ThreadServer(pipeline.config, watches, tail=100) as second:
            assert second.metric("watch_firing", watch="full", sensor="tank", field="level") == 1
            assert second.ask("watches") == first.ask("watches")
            assert second.metric("serve_forecasts_total") == 100


def test_what_comes_during_a_long_load_is_read_before_it_is_ready(new_pipeline, monkeypatch):
    pipeline, add, expire, held = new_pipeline(), Fleet.add, Fleet.expire, []
    topic = pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {}).name
    pipeline.write([message("first")], topic=topic)

    def slowly(fleet, columns):
        if ("first", "level") in columns.series:
            pipeline.write([message("meanwhile")], topic=topic)
            time.sleep(reading._FRESH_SECONDS)
        add(fleet, columns)

    monkeypatch.setattr(Fleet, "add", slowly)
    monkeypatch.setattr(Fleet, "expire", lambda fleet, now: held.append(len(fleet)) or expire(fleet, now))
    with ThreadServer(pipeline.config):
        assert held[0] == 2  # the first expiry is as it becomes ready


@pytest.mark.slow
def test_the_command_waits_for_kafka_without_a_model_and_ends_at_a_signal(tmp_path):
    api, path = Api(), tmp_path / "statecast.yaml"
    settings = {"kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"}, "serve": {"port": api.port}}
    path.write_text(json.dumps(settings | {"model": {"path": "missing"}}))
    command = [sys.executable, "-X", "importtime", "-m", "statecast", "serve", "--config", path]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            eventually(lambda: api.get("/healthz")[0] == 200 and api.count("problem"))
            assert api.get("/readyz") == (503, api.count("problem"))
            second = subprocess.run([sys.executable, *command[3:]], capture_output=True, text=True, timeout=120)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert second.stderr.endswith("Address already in use; change serve.port or .host\n")
    assert not [
        word
        for word in ("tensorflow", "keras", "Traceback", "statecast.runtime")
        if word in (tmp_path / "log").read_text()
    ]
