"""A user who begins with no rights at all."""

import json
import shutil
import uuid
from contextlib import closing

import pytest
from kafka.admin import (
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePatternFilter,
    ResourceType,
)

from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.client import Forbidden, Offset, Outgoing
from statecast.operations.check.principal import likely_principal
from statecast.ordering.orderer import compile_kernels
from statecast.recovery.topics import STATE_SETTINGS
from statecast_models.serving import folder
from tests.conftest import CLIENTS
from tests.support.desk import rules_for
from tests.support.pipeline import eventually
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare
from tests.worker.kafka.security.administrator import run_printed_commands
from tests.worker.kafka.security.secured import PASSWORD


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    """It takes a compilation for each check, and tests/worker runs it."""
    monkeypatch.setattr("statecast.operations.check.Forecaster", lambda *_: None)


@pytest.fixture
def user(kafka):
    name = f"user-{uuid.uuid4().hex[:8]}"
    kafka.set_password(name)
    return name


def login(kafka, user, password=PASSWORD):
    return kafka.login(mechanism="SCRAM-SHA-512", username=user, password=password)


def test_record_train_run_and_tail_work_with_only_what_check_printed(kafka, user, new_pipeline, statecast, tmp_path):
    # The group's name must survive a shell, and the output topic's an option parser.
    pipeline = new_pipeline(
        kafka={"group_id": f"it's $(a) {user}; *"},
        checkpoint={"topic": f"{user}-state"},
        output={"topic": f"-{user}", "dead_letter_topic": f"{user}-dead"},
    ).create_input()
    pipeline.feed(80)
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "password").write_text(PASSWORD + "\n", "utf-8")
    secured = login(kafka, user, {"file": str(tmp_path / "password")})

    def run(*arguments, client=CLIENTS[0], code=0):
        result = statecast(*arguments, "--config", pipeline.config_file(kafka=secured | {"client": client}))
        assert result[0] == code, result
        assert "hunter" not in result[1] + result[2]
        return result[1]

    assert run_printed_commands(kafka, run("check", code=1), tmp_path) == 5
    report = run("check", code=1)
    assert "gave 480 readings of 6 series" in report
    assert run_printed_commands(kafka, report, tmp_path) == 3
    assert pipeline.cluster.topic(pipeline.config.state_topic).config.items() >= STATE_SETTINGS.items()
    anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    acls, _ = kafka.admin.describe_acls(
        ACLFilter(f"User:{user}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything)
    )
    assert {acl.operation.name for acl in acls} == {"READ", "WRITE", "DESCRIBE_CONFIGS"}

    for client in CLIENTS:
        run("record", "--out", tmp_path / f"{client}.csv", client=client)
    recorded = [sorted((tmp_path / f"{client}.csv").read_text().splitlines()) for client in CLIENTS]
    assert (len(recorded[0]), recorded[0]) == (481, recorded[1])
    (tmp_path / "recipe.yaml").write_text("{updates: 2, units: 4, horizon: 2}")
    trained = statecast(
        "train", tmp_path / "librdkafka.csv", "--out", tmp_path / "model", "--recipe", tmp_path / "recipe.yaml"
    )
    assert trained[0] == 0, trained

    for client in CLIENTS:  # the second restores what the first left
        assert run("check", client=client).count("kafka-") == 0
        pipeline.write([b"unreadable"])
        pipeline.feed(5)
        worker = ThreadWorker(pipeline, kafka=secured | {"client": client})
        pipeline.drain()
        worker.stop()
        tailed = run("tail", "--json", "--from-beginning", "--no-follow", client=client)
        expected = Undisturbed(folder.load(tmp_path / "model")).forecast(pipeline.sent)
        assert compare(list(map(json.loads, tailed.splitlines())), expected) == EXACT
    assert len(pipeline.dead_letters()) == 2


def test_a_worker_needs_no_right_to_create_topics_or_to_see_their_settings(
    kafka, user, client, new_pipeline, verdict, statecast
):
    pipeline = new_pipeline().create_input()
    config, secured = pipeline.config, login(kafka, user) | {"client": client}
    kafka.allow(user, "GROUP", pipeline.name, "READ")
    kafka.allow(user, "TRANSACTIONAL_ID", f"{pipeline.name}/", "WRITE", pattern="PREFIXED")
    for topic in (pipeline.input, config.state_topic):
        kafka.allow(user, "TOPIC", topic, "READ")
    written = {config.state_topic: STATE_SETTINGS, config.output.topic: {}, config.dead_letter_topic: {}}
    for topic in written:
        kafka.allow(user, "TOPIC", topic, "WRITE")
    error = str(ThreadWorker(pipeline, kafka=secured).failure())
    assert f"no ACL allows Create on the topic {config.state_topic};" in error

    for topic, settings in written.items():
        pipeline.cluster.create_topic(topic, 2, settings)
    pipeline.feed(5)
    pipeline.write([b"unreadable"])
    ThreadWorker(pipeline, kafka=secured)
    assert verdict(pipeline) == EXACT
    code, report, _ = statecast("check", "--config", pipeline.config_file(kafka=secured))
    assert (code, report.count("a worker runs without")) == (0, 4)


def test_each_missing_acl_is_named(kafka, user, client, new_pipeline):
    pipeline = new_pipeline().create_input()
    source, output = pipeline.sources[0], pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {}).name
    messages = [Outgoing(output, 0, [None], [b""])]
    config = pipeline.config_with(kafka=login(kafka, user) | {"client": client, "transaction_timeout": "60s"}).kafka

    def commit():
        with closing(cluster.transactor()) as transactor, closing(cluster.member([source.topic])) as member:
            transactor.prepare()
            transactor.commit(messages, {source: Offset(0, "t")}, eventually(member.poll))

    def read():
        with closing(cluster.reader()) as reader:
            reader.follow(source, 0)
            reader.poll(60, 1)

    def write():
        with closing(cluster.writer()) as writer:
            writer.write(messages)

    def lacks(acl, *actions):
        for action in actions:
            with pytest.raises(Forbidden, match=f"^Kafka refused to .*: no ACL allows {acl}; `statecast check` .*$"):
                action()

    with closing(connect(config)) as cluster:
        lacks(f"Describe on the topic {source.topic}", lambda: cluster.topic(source.topic))
        lacks("Write on the transactional id", commit)
        kafka.allow(user, "TRANSACTIONAL_ID", pipeline.name, "WRITE", pattern="PREFIXED")
        kafka.allow(user, "TOPIC", pipeline.name, "DESCRIBE", pattern="PREFIXED")
        lacks("Read on the group", commit)
        kafka.allow(user, "GROUP", pipeline.name, "READ")
        lacks(f"Write on the topic {output}", commit, write)
        kafka.allow(user, "TOPIC", output, "WRITE")
        lacks(f"Read on the topic {source.topic}", commit, read)
        lacks("Delete on the group", lambda: cluster.delete_offsets([source]))


def test_the_principal_of_a_certificate_or_token_is_the_one_that_the_broker_sees(kafka, endpoint):
    certificate, key = kafka.authority.issue("worker")
    kafka.authority.rename(certificate, r"1.2.840.113549.1.9.1=a@example.com,CN=pump #7=ü,O=Pumps\, Fans \+ Co,C=DE")
    tls = {"ca_file": kafka.authority.file, "cert_file": certificate, "key_file": key}
    for settings in ({"bootstrap_servers": kafka.address("MUTUAL"), "tls": tls}, kafka.client_credentials("robot")):
        config, topic = KafkaConfig(**settings), uuid.uuid4().hex
        kafka.allow(likely_principal(config).removeprefix("User:"), "TOPIC", topic, "READ")
        with closing(connect(config)) as cluster:
            assert cluster.topic_rights(topic) == {"Read", "Describe"}
    for token in ("opaque", endpoint.sign("*")):
        assert likely_principal(KafkaConfig(**kafka.login(mechanism="OAUTHBEARER", token=token))) is None


def test_the_printed_commands_mend_topics_that_are_set_up_wrongly(kafka, user, new_pipeline, statecast, tmp_path):
    pipeline = new_pipeline().create_input({"retention.ms": "1000"})
    shutil.rmtree(tmp_path / "model")
    pipeline.cluster.create_topic(pipeline.config.state_topic, 1, STATE_SETTINGS)
    kafka.allow(user, "TOPIC", pipeline.name, "READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS", pattern="PREFIXED")
    for kind in ("GROUP", "TRANSACTIONAL_ID"):
        kafka.allow(user, kind, pipeline.name, "ALL", pattern="PREFIXED")
    check = "check", "--config", pipeline.config_file(kafka=login(kafka, user))
    report = statecast(*check)[1]
    assert "keeps messages for 1s, but a restart replays up to 2h" in report
    assert "has 1 partition, and needs the input's 2" in report
    assert run_printed_commands(kafka, report, tmp_path) == 2
    (problem,) = (line for line in statecast(*check)[1].splitlines() if line.startswith("problem"))
    assert "no model at" in problem


def test_a_refused_login_ends_every_command_with_one_line(kafka, user, new_pipeline, statecast, tmp_path):
    config = "--config", new_pipeline().config_file(kafka=login(kafka, user, "hunter3"))
    for command in (["tail"], ["state", "list"], ["record", "--out", tmp_path / "none.csv"]):
        code, out, error = statecast(*command, *config)
        assert (code, out, error.count("\n")) == (1, "", 1)
        assert error.startswith(f"error: the broker at {kafka.address('LOGIN')} refused the login")
        assert "hunter" not in error


def test_the_ordering_stage_takes_over_with_only_what_check_printed(
    kafka, user, new_pipeline, verdict, statecast, tmp_path, caplog
):
    pipeline, settings = new_pipeline().create_input(), {"kafka": login(kafka, user), "input": {"rekey": True}}
    pipeline.feed(6)
    old = ThreadWorker(pipeline)
    pipeline.drain()
    for commands in (5, 2):  # the ACLs, and then the topics
        _, report, error = statecast("check", "--config", pipeline.config_file(**settings))
        assert run_printed_commands(kafka, report, tmp_path) == commands, report + error
    compile_kernels(rules_for(input=settings["input"]))  # before the wait begins
    new = ThreadWorker(pipeline, **settings)
    pipeline.wait(lambda: "waiting for the group's other workers" in caplog.text)
    old.stop()
    pipeline.feed(6)
    pipeline.wait(lambda: new.metric("forecasts_total") == 36)
    assert verdict(pipeline) == EXACT
