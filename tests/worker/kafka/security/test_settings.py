"""What is wrong with the security settings or their files, found with no broker."""

import socket
from contextlib import closing

import pytest

from statecast.config import KafkaConfig, load_config
from statecast.kafka.failures import denial
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.security import Security
from statecast.kafka.settings import client_settings
from statecast_models.core.errors import InputError
from tests.worker.kafka.security.secured import PASSWORD, Authority

LOGIN = "sasl: {mechanism: plain, username: me, password: hunter2}"


@pytest.fixture
def load(tmp_path):
    def load(kafka):
        (tmp_path / "statecast.yaml").write_text(f"model: {{path: m}}\nkafka: {{{kafka}}}")
        return load_config(tmp_path / "statecast.yaml")

    return load


@pytest.mark.parametrize(
    ("text", "protocol"),
    [
        ("", "PLAINTEXT"),
        ("tls: {}", "SSL"),
        ("security_protocol: ssl", "SSL"),
        (LOGIN, "SASL_SSL"),
        (f"security_protocol: SASL_PLAINTEXT, {LOGIN}", "SASL_PLAINTEXT"),
    ],
)
def test_a_login_is_encrypted_unless_the_config_says_otherwise(load, text, protocol):
    config = load(text)
    assert config.kafka.protocol == protocol
    assert "hunter" not in f"{config!r} {config.model_dump_json()} {client_settings(config.kafka)}"


def test_the_environment_can_give_every_part_of_a_login(load, monkeypatch, tmp_path):
    (tmp_path / "secret").write_text("from a file\n")
    monkeypatch.setenv("STATECAST_KAFKA__SASL__PASSWORD__FILE", "secret")
    assert load(LOGIN).kafka.sasl.password.reveal() == "from a file"
    monkeypatch.setenv("STATECAST_KAFKA__SASL__PASSWORD", "[0123")
    with pytest.raises(InputError, match=r"both .*__FILE and .*__PASSWORD are set"):
        load(LOGIN)
    monkeypatch.delenv("STATECAST_KAFKA__SASL__PASSWORD__FILE")
    monkeypatch.setenv("STATECAST_KAFKA__SASL__MECHANISM", "SCRAM-SHA-256")
    monkeypatch.setenv("STATECAST_KAFKA__SASL__USERNAME", "me")
    assert load("").kafka.sasl.password.reveal() == "[0123"
    monkeypatch.setenv("STATECAST_KAFKA__SASL__USERNAME__FILE", "secret")
    with pytest.raises(InputError, match="matches no config key"):
        load("")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("security_protocol: SASL_SSL", "needs kafka.sasl.mechanism"),
        (f"security_protocol: SSL, {LOGIN}", "would ignore kafka.sasl"),
        ("security_protocol: PLAINTEXT, tls: {ca_file: a}", "would ignore kafka.tls"),
        ("sasl: {mechanism: GSSAPI}", "kafka.sasl.mechanism: .*'OAUTHBEARER'"),
        ("sasl: {mechanism: PLAIN, password: hunter2}", "PLAIN needs `username`"),
        ("sasl: {mechanism: OAUTHBEARER, client_secret: hunter2}", "needs `token_url` and `client_id`, or else"),
        ("sasl: {mechanism: OAUTHBEARER, token: hunter2, scope: a}", "`scope` does not go with `token`"),
        ("sasl: {mechanism: OAUTHBEARER, token_url: 'https://me:hunter2@a/'}", "keep the login out of the URL"),
        ("sasl: {mechanism: OAUTHBEARER, token: hunter2, extensions: {a_b: c}}", "names of letters alone"),
        ("tls: {key_password: hunter2}", "needs its `cert_file`"),
        ("group_id: '*'", "an ACL could not name this"),
    ],
)
def test_settings_that_do_not_fit_together_are_named(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(text)
    assert "hunter" not in str(caught.value)


def test_a_wrong_certificate_file_is_named(tmp_path):
    authority = Authority(tmp_path)
    (certificate, locked), (_, other_key) = authority.issue("a", PASSWORD), authority.issue("b")
    damaged, store = tmp_path / "damaged.pem", tmp_path / "store.jks"
    damaged.write_text(certificate.read_text().replace("MI", "!!"))
    store.write_bytes(b"\xfe\xed\xfe\xed")
    for tls, message in [
        ({"ca_file": tmp_path / "none"}, "ca_file: cannot read .*No such file"),
        ({"ca_file": store}, "ca_file: .* holds no certificate: .*Java key store"),
        ({"ca_file": damaged}, "ca_file: .* damaged certificate"),
        ({"cert_file": certificate}, "key_file: .* holds no private key"),
        ({"cert_file": certificate, "key_file": other_key}, "is not the key of the certificate"),
        ({"cert_file": certificate, "key_file": other_key.read_text()}, "key_file takes a file's path, not its"),
        ({"cert_file": certificate, "key_file": locked}, "is encrypted: set kafka.tls.key_password"),
        ({"cert_file": certificate, "key_file": locked, "key_password": "hunter2"}, "key_password does not open"),
    ]:
        with pytest.raises(InputError, match=message) as caught:
            Security(KafkaConfig(tls=tls))
        assert not any(part in str(caught.value) for part in ("hunter", "BEGIN", "\n"))


@pytest.mark.parametrize(
    "text",
    [
        "SASL authentication error: SaslAuthenticateRequest failed: Local: Broker transport failure (after 1ms)",
        "SASL SCRAM-SHA-512 mechanism handshake failed: Local: Timed out",
        "KafkaConnectionError: [SSL: UNEXPECTED_EOF_WHILE_READING] EOF occurred in violation of protocol",
    ],
)
def test_a_connection_that_breaks_during_a_login_is_no_refusal(text):
    assert denial(text) is None


def test_a_tls_handshake_that_is_never_answered_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = client_settings(KafkaConfig(bootstrap_servers=f"127.0.0.1:{server.getsockname()[1]}", tls={}))
        settings.network["socket_connection_setup_timeout_ms"] = 200
        server.settimeout(60)
        with closing(Link(settings)), server.accept()[0] as first, server.accept()[0]:
            first.settimeout(60)
            assert first.recv(1 << 16).startswith(b"\x16\x03")
            assert first.recv(1 << 16) == b""
