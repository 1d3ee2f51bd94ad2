"""Every way in, and every way to be turned away, on both clients."""

import json
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime

import pytest

from statecast.broker.ports import free_port
from statecast.config import KafkaConfig
from statecast.kafka import connect, oauth
from statecast.kafka.client import Offset, Outgoing, Refused, TopicPartition, Unavailable
from statecast.kafka.kafka_python import cluster as cluster_module
from statecast.kafka.librdkafka.writer import LibrdkafkaWriter
from statecast.kafka.oauth import Tokens
from statecast.kafka.settings import client_settings
from tests.conftest import CLIENTS
from tests.support.pipeline import eventually
from tests.worker.kafka.security.secured import ADMIN, PASSWORD, Authority

SCRAM_USER = "me=you,too"  # both signs must be escaped


def trusting(kafka, listener, **tls):
    return {"bootstrap_servers": kafka.address(listener), "tls": {"ca_file": kafka.authority.file} | tls}


def by_name(settings):
    return settings | {"bootstrap_servers": settings["bootstrap_servers"].replace("127.0.0.1", "localhost")}


def with_certificate(kafka, authority, password=None, **options):
    certificate, key = authority.issue("worker", password, **options)
    return trusting(kafka, "MUTUAL", cert_file=certificate, key_file=key, key_password=password)


def in_clear(kafka, mechanism):
    sasl = {"mechanism": mechanism, "username": ADMIN, "password": PASSWORD}
    return {"bootstrap_servers": kafka.address("CLEAR"), "security_protocol": "SASL_PLAINTEXT", "sasl": sasl}


def scram(kafka, mechanism):
    kafka.set_password(SCRAM_USER, mechanism)
    return kafka.login(mechanism=mechanism, username=SCRAM_USER, password=PASSWORD)


def token_file(kafka, directory):
    (directory / "token").write_text(kafka.endpoint.sign(ADMIN) + "\n")
    return kafka.login(mechanism="OAUTHBEARER", token={"file": directory / "token"}, extensions="logicalCluster=a")


WAYS_IN = {
    "tls": lambda kafka, _: trusting(kafka, "TLS"),
    "tls by another name": lambda kafka, _: by_name(trusting(kafka, "TLS", check_hostname=False)),
    "mutual tls": lambda kafka, _: with_certificate(kafka, kafka.authority, PASSWORD),
    "plain": lambda kafka, _: kafka.login(mechanism="PLAIN", username=ADMIN, password=PASSWORD),
    "plain in clear": lambda kafka, _: in_clear(kafka, "PLAIN"),
    "scram-sha-256": lambda kafka, _: scram(kafka, "SCRAM-SHA-256"),
    "scram-sha-512": lambda kafka, _: scram(kafka, "SCRAM-SHA-512"),
    "token file": token_file,
}
EXPIRED = {"not_before": datetime(2001, 1, 1), "not_after": datetime(2002, 1, 1)}
REFUSALS = {
    "wrong plain password": (
        lambda kafka, _: kafka.login(mechanism="PLAIN", username=ADMIN, password="hunter3"),
        r"refused the login \(Authentication failed: Invalid username or password\): check .* kafka\.sasl",
    ),
    "wrong scram password": (
        lambda kafka, _: (
            scram(kafka, "SCRAM-SHA-512")
            | {"sasl": {"mechanism": "SCRAM-SHA-512", "username": SCRAM_USER, "password": "hunter3"}}
        ),
        r"refused the login \(.*invalid credentials",
    ),
    "wrong mechanism": (lambda kafka, _: in_clear(kafka, "SCRAM-SHA-256"), "does not offer this kafka.sasl.mechanism"),
    "wrong client secret": (
        lambda kafka, _: kafka.client_credentials(ADMIN, "hunter3"),
        r"the token endpoint .* refused the login \(invalid_client\)",
    ),
    "untrusted endpoint": (
        lambda kafka, directory: kafka.client_credentials(ADMIN, token_ca_file=Authority(directory).file),
        "the token endpoint .* not trusted: set kafka.sasl.token_ca_file",
    ),
    "untrusted broker": (
        lambda kafka, _: {"bootstrap_servers": kafka.address("TLS"), "security_protocol": "SSL"},
        "has a certificate that is not trusted .*kafka.tls.ca_file",
    ),
    "broker of another name": (lambda kafka, _: by_name(trusting(kafka, "TLS")), "has a certificate"),
    "no client certificate": (lambda kafka, _: trusting(kafka, "MUTUAL"), "refused this client's certificate"),
    "foreign client certificate": (
        lambda kafka, directory: with_certificate(kafka, Authority(directory)),
        "refused this client's certificate",
    ),
    "expired client certificate": (
        lambda kafka, _: with_certificate(kafka, kafka.authority, **EXPIRED),
        "refused this client's certificate",
    ),
    "expired token": (
        lambda kafka, _: kafka.login(mechanism="OAUTHBEARER", token=kafka.endpoint.sign(ADMIN, -100)),
        r"refused the login \(.*invalid_token",
    ),
}


class Traffic:
    """A member, a transactor and a reader on a topic that is open to anyone who gets in."""

    def __init__(self, stack, kafka, client, settings):
        self.source = TopicPartition(f"{kafka.OPEN_PREFIX}{uuid.uuid4().hex[:8]}", 0)
        config = KafkaConfig(group_id=self.source.topic, client=client, transaction_timeout="60s", **settings)
        self.cluster = stack.enter_context(closing(connect(config)))
        self.cluster.create_topic(self.source.topic, 1, {})
        self._member = stack.enter_context(closing(self.cluster.member([self.source.topic])))
        self._transactor = stack.enter_context(closing(self.cluster.transactor()))
        self._reader = stack.enter_context(closing(self.cluster.reader()))
        self._reader.follow(self.source, 0)

    def round_trip(self, value):
        self._transactor.prepare()
        assignment = eventually(self._member.poll)
        self._transactor.commit([Outgoing(*self.source, [None], [value])], {self.source: Offset(1, "t")}, assignment)
        return self.read()

    def read(self):
        return eventually(lambda: [one for batch in self._reader.poll(0.05, 10) for one in batch.values], pause=0)


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_transaction_is_committed_and_read_back(kafka, client, tmp_path, way):
    value = bytes(range(256)) * 2_000  # many TLS records
    with ExitStack() as stack:
        assert Traffic(stack, kafka, client, WAYS_IN[way](kafka, tmp_path)).round_trip(value) == [value]


def test_clients_outlive_their_token_and_an_outage_of_its_endpoint(kafka, endpoint):
    endpoint.lifetime = 6
    settings = kafka.client_credentials(ADMIN, scope="read write", audience="kafka")

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda client: Traffic(stack, kafka, client, settings), CLIENTS))
        assert [traffic.round_trip(b"before") for traffic in both] == [[b"before"]] * 2
        endpoint.answer = 503, b""
        time.sleep(endpoint.lifetime + 2)
        endpoint.answer = None
        cluster = stack.enter_context(closing(connect(KafkaConfig(bootstrap_servers=kafka.bootstrap_servers))))
        stack.enter_context(closing(cluster.writer())).write(Outgoing(*one.source, [None], [b"after"]) for one in both)
        assert list(pool.map(Traffic.read, both)) == [[b"after"]] * 2
    assert endpoint.requests[-1] == {"grant_type": "client_credentials", "scope": "read write", "audience": "kafka"}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_is_one_line_that_names_it(kafka, client, tmp_path, capfd, case):
    settings, message = REFUSALS[case]
    config = KafkaConfig(**settings(kafka, tmp_path), transaction_timeout="60s")

    def write_with_librdkafka():
        """Directly, or `connect` would meet the refusal first."""
        with closing(LibrdkafkaWriter(client_settings(config))) as writer:
            writer.write([Outgoing("any", 0, [None], [b""])])

    with pytest.raises(Refused, match=message) as caught:
        write_with_librdkafka() if client == "librdkafka" else connect(config)
    assert "\n" not in str(caught.value)
    assert "hunter" not in "".join(traceback.format_exception(caught.value, limit=0))
    assert capfd.readouterr() == ("", "")


def test_a_listener_of_another_protocol_or_an_absent_token_endpoint_is_told_from_no_broker(kafka, monkeypatch):
    def failure(settings):
        with pytest.raises(Unavailable) as caught:
            connect(KafkaConfig(**settings))
        return str(caught.value)

    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 3)
    mismatches = {"TLS": "PLAINTEXT", "OPEN": "SSL", "CLEAR": "PLAINTEXT"}
    cases = [{"bootstrap_servers": kafka.address(one), "security_protocol": other} for one, other in mismatches.items()]
    cases.append(kafka.client_credentials(ADMIN, token_url=f"http://127.0.0.1:{free_port()}/"))
    with ThreadPoolExecutor() as pool:
        *listeners, endpoint = pool.map(failure, cases)
    for message, protocol in zip(listeners, mismatches.values(), strict=True):
        assert f"accepts a connection, but does not answer as Kafka over {protocol}" in message
    assert endpoint.startswith("the token endpoint http://127.0.0.1")


def test_a_token_is_shared_renewed_early_and_kept_through_an_outage(kafka, endpoint, monkeypatch):
    tokens, clock = Tokens(KafkaConfig(**kafka.client_credentials(ADMIN)).sasl), [0]
    monkeypatch.setattr(oauth, "time", type("Clock", (), {"time": lambda: clock[0]}))

    def at(seconds, status=200):
        clock[0], endpoint.answer = seconds, (status, b'{"access_token": "t%d", "expires_in": "100"}' % seconds)
        return tokens.current()

    assert [at(0), at(49), at(50), at(100, 503), at(129, 503)] == ["t0", "t0", "t50", "t50", "t50"]
    with pytest.raises(Unavailable, match="HTTP 503"):
        at(150, 503)
    assert (at(152), len(endpoint.requests)) == ("t152", 6)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (400, json.dumps({"error": "invalid_scope"}), "correct kafka.sasl.scope"),
        (400, json.dumps({"error": "hunter"}), "HTTP 400 and no token"),
        (302, "", "HTTP 302 and no token"),
        (200, "<html>hunter", "HTTP 200 and no token"),
        (200, json.dumps({"access_token": "hunter\x01auth=x"}), "HTTP 200 and no token"),
        (200, '{"a": ' + "[" * 500_000, "HTTP 200 and no token"),
    ],
    ids=["scope", "unknown", "redirect", "html", "control", "huge"],
)
def test_an_answer_without_a_token_is_refused_and_not_quoted(kafka, endpoint, status, body, message):
    endpoint.answer = status, body.encode()
    with pytest.raises(Refused, match=message) as caught:
        Tokens(KafkaConfig(**kafka.client_credentials(ADMIN)).sasl).current()
    assert "hunter" not in str(caught.value)


def test_a_token_file_is_read_at_each_login(kafka, tmp_path):
    tokens = Tokens(KafkaConfig(**token_file(kafka, tmp_path)).sasl)
    (tmp_path / "token").write_text("")
    with pytest.raises(Unavailable, match="is empty"):
        tokens.current()
    (tmp_path / "token").write_text("Bearer hunter")
    with pytest.raises(Refused, match="the token alone"):
        tokens.current()
    (tmp_path / "token").write_text("newer")
    assert tokens.current() == "newer"
