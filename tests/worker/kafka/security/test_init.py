"""`statecast init` with a login."""

import stat
import uuid
from contextlib import closing

import pytest
import yaml

from statecast.config import KafkaConfig, load_config
from statecast.kafka import connect
from statecast.kafka.client import Outgoing
from tests.worker.kafka.security.secured import PASSWORD


@pytest.mark.parametrize("way", ["text", "file", "environment"])
def test_a_reader_of_the_topic_gets_a_config_that_logs_in_and_holds_no_secret(
    kafka, statecast, tmp_path, monkeypatch, way
):
    name = f"user-{uuid.uuid4().hex[:8]}"
    with closing(connect(KafkaConfig(bootstrap_servers=kafka.bootstrap_servers))) as cluster:
        cluster.create_topic(name, 1, {})
        with closing(cluster.writer()) as writer:
            writer.write([Outgoing(name, 0, [b"pump"], [b"1.5"])])
    kafka.set_password(name)
    kafka.allow(name, "TOPIC", name, "READ")
    (tmp_path / "new").mkdir()
    (tmp_path / "password").write_text(PASSWORD, "utf-8")
    given = {"text": {"password": PASSWORD}, "file": {"password": {"file": "password"}}, "environment": {}}[way]
    if not given:
        monkeypatch.setenv("STATECAST_KAFKA__SASL__PASSWORD", PASSWORD)
    base, out = tmp_path / "login.yaml", tmp_path / "new" / "statecast.yaml"
    base.write_text(yaml.safe_dump({"kafka": kafka.login(mechanism="SCRAM-SHA-512", username=name, **given)}))

    code, report, error = statecast("init", "--config", base, "--topic", name, "--out", out)
    assert (code, "may not ask whether" in report) == (0, True), error
    assert "hunter" not in report + error + out.read_text()
    with closing(connect(load_config(out).kafka)) as cluster:
        assert cluster.topic(name).partitions == 1
    assert [stat.S_IMODE(file.stat().st_mode) for file in out.parent.glob("*.secret")] == [0o600] * (way == "text")
