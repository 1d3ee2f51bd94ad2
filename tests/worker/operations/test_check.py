"""`statecast check` on an open cluster. tests/worker/kafka/security has the ACLs, and runs the commands it prints."""

import re
import shlex
import shutil
from contextlib import closing
from datetime import timedelta

import pytest

from statecast.broker.ports import free_port
from statecast.kafka.kafka_python import cluster
from statecast_models.serving import folder
from tests.support.models import random_model
from tests.support.pipeline import Message, eventually
from tests.support.threads import ThreadWorker
from tests.worker.formats.registry import LocalRegistry


@pytest.fixture
def check(statecast, monkeypatch):
    """Returns the exit code and the report. The model's probe, which takes a compilation, runs only if asked for."""

    def check(pipeline, *options, probe=False, **settings):
        if not probe:
            monkeypatch.setattr("statecast.operations.check.Forecaster", lambda *_: None)
        return statecast("check", *options, "--config", pipeline.config_file(**settings))[:2]

    return check


def found(report, level, text):
    return re.search(f"^{level} +.*{text}", report, re.MULTILINE)


def test_a_fit_setup_shows_its_readings_and_is_left_as_it_was(pipeline, check, model):
    last = pipeline.feed(3)[-1]
    code, report = check(pipeline, probe=True)
    assert (code, report.splitlines()[-1]) == (0, "Fit to run.")
    assert found(report, "ok", f"gave {3 * len(pipeline.sensors)} readings")
    assert [last.sensor, "value", "2026-03-01T02:00:00Z", str(last.values["value"])] in map(
        str.split, report.splitlines()
    )
    assert found(report, "ok", f"the model {model.fingerprint} .* gives its test forecast")
    assert (pipeline.cluster.topic(pipeline.config.state_topic), pipeline.offsets()) == (None, {})


def test_a_running_worker_with_the_same_id_is_not_disturbed(pipeline, check):
    worker = ThreadWorker(pipeline, kafka={"instance_id": "pod-0"})
    pipeline.feed(2)
    pipeline.drain()
    assert found(check(pipeline, kafka={"instance_id": "pod-0"})[1], "ok", f"hold {len(pipeline.sensors)} series")
    pipeline.feed(2)
    pipeline.drain()
    assert (worker.metric("aborts_total"), worker.metric("rebalances_total")) == (0, 1)


def test_wrong_topics_get_a_command_each(new_pipeline, check):
    pipeline = new_pipeline().create_input({"cleanup.policy": "compact", "retention.bytes": "5000"})
    config = pipeline.config
    pipeline.cluster.create_topic(config.state_topic, 1, {"delete.retention.ms": "0"})
    for topic in (config.output.topic, config.dead_letter_topic):
        pipeline.cluster.create_topic(topic, 1, {"cleanup.policy": "compact"})
    code, report = check(pipeline)
    commands = [shlex.split(line) for line in report.splitlines() if line.startswith("kafka-configs.sh")]
    assert [(words[-3], words[-1]) for words in commands] == [
        (pipeline.input, "cleanup.policy=delete"),
        (config.state_topic, "cleanup.policy=compact"),
        (config.state_topic, "segment.ms=600000"),
        (config.state_topic, "delete.retention.ms=86400000"),
        (config.output.topic, "cleanup.policy=delete"),
        (config.dead_letter_topic, "cleanup.policy=delete"),
    ]
    assert (code, report.splitlines()[-1]) == (1, "Not fit to run: 2 problems, with 7 warnings.")


def test_another_principal_gets_every_command(pipeline, check):
    report = check(pipeline, "--principal", "User:CN=a b,O=c")[1]
    assert report.count("--allow-principal 'User:CN=a b,O=c'") == 5
    assert report.count("--create") == 3
    assert check(pipeline, "--principal", "someone") == (2, "")


def test_messages_in_another_format_are_a_problem_until_it_is_set(pipeline, check):
    pipeline.write([b"cpu,host=\x1b[2J idle=97.5 %d" % (1772359200 + 10 * step) for step in range(5)])
    code, report = check(pipeline)
    assert code == 1
    assert found(report, "problem", "gave no reading as json")
    assert found(report, "warning", "5 of them would be dead letters.*looks like input.format: influx")
    code, report = check(pipeline, input={"format": "influx"})
    assert (code, "\x1b" in report, "97.5" in report) == (0, False, True)
    assert found(report, "warning", "come every 10s, but the model's step is 1h, .* --aggregate")
    folder.save(random_model(step=timedelta(seconds=1)), pipeline.directory / "fast")
    report = check(pipeline, input={"format": "influx"}, model={"path": "fast"})[1]
    assert found(report, "warning", "the model's step is 1s, so it steps through gaps")


def test_spread_readings_states_and_added_partitions_are_reported(new_pipeline, check):
    pipeline = new_pipeline().create_input()
    for partition in range(2):
        pipeline.write([Message.of("pump", 9_000_000).encode()], [None], partition)
    worker = ThreadWorker(pipeline)
    pipeline.drain()
    worker.stop()
    pipeline.cluster.add_partitions(pipeline.input, 3)
    code, report = check(pipeline)
    assert code == 1
    assert found(report, "problem", r"READINGS ARE SPREAD.* 'pump' is on partitions \S+\[0\] and \S+\[1\]")
    for warning in ("STATES ARE SPREAD", "without a key", "states were kept for 2", "a reading is dated 3052"):
        assert found(report, "warning", warning)


def test_a_recreated_input_is_a_problem(pipeline, check, admin):
    worker = ThreadWorker(pipeline)
    pipeline.drain()
    worker.stop()
    admin.delete_topics([pipeline.input])
    eventually(lambda: pipeline.cluster.topic(pipeline.input) is None)
    assert found(check(pipeline)[1], "problem", "does not exist: correct input.topic")
    pipeline.create_input()
    assert found(check(pipeline)[1], "problem", "was recreated .* `statecast state reset`")


def test_the_registry_and_the_model_are_checked_with_no_broker(pipeline, check, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    shutil.rmtree(pipeline.config.model.path)
    settings = {"kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"}, "output": {"format": "avro"}}
    with closing(LocalRegistry()) as registry:
        settings["schema_registry"] = {"url": registry.url}
        assert found(check(pipeline, **settings)[1], "ok", "the schema registry answers")
    code, report = check(pipeline, **settings)
    assert code == 1
    for problem in ("no Kafka broker answers", "the schema registry .* does not answer", "no model at"):
        assert found(report, "problem", problem)
