"""Avro as Confluent's serializer writes it, and a registry in trouble."""

import io
import ssl
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.serialization import MessageField

from statecast import formats
from statecast.config import Config
from statecast.kafka.client import Refused, TopicPartition, Unavailable
from statecast_models.core.errors import InputError
from tests.support.models import HOUR, START
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.writers import TEN, batch, decoder, readings, serializer

MOMENT, ONE = datetime(2026, 3, 1, 10, tzinfo=UTC), [("keyed", "value", TEN, 1)]


def record(name="Reading", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def logical(name, kind="long", /, **more):
    return {"type": kind, "logicalType": name, **more}


def connected(registry, **settings):
    sections = {"input": {"format": "avro"}, "schema_registry": {"url": registry.url} | settings}
    return formats.decoder_for(Config(model={"path": "unused"}, **sections), "UTC")


@pytest.fixture
def own():
    with closing(LocalRegistry()) as registry:
        yield registry


@pytest.mark.parametrize(
    ("kind", "time", "expected"),
    [
        (logical("timestamp-millis"), MOMENT, TEN),
        (logical("timestamp-millis"), datetime(1970, 1, 2, tzinfo=UTC), 24 * HOUR),
        (["null", logical("timestamp-micros")], MOMENT, TEN),
        (logical("timestamp-nanos"), TEN * 1000, TEN),
        (logical("local-timestamp-millis"), (TEN + HOUR) // 1000, TEN),
        (logical("date", "int"), date(2026, 3, 1), START - HOUR),
        ("long", TEN // 1000, TEN),
        ("string", "2026-03-01T10:00:00Z", TEN),
    ],
)
def test_every_type_of_time_is_read(registry, kind, time, expected):
    message = serializer(registry, record(time=kind, value="int"))({"time": time, "value": 1})
    assert decoder("avro", registry, zone="Europe/Berlin").decode(batch(message), 1).time.tolist() == [expected]


def test_every_type_of_value_is_read_and_other_fields_cannot_spoil_it(registry):
    cents = {"precision": 9, "scale": 2}
    values = record(
        "Values",
        a=logical("decimal", "bytes", **cents),
        b=logical("decimal", "fixed", name="Four", size=4, **cents),
        c="float",
        d="boolean",
        e=["null", "double"],
    )
    site = {"type": "enum", "name": "Site", "symbols": ["north"]}
    write = serializer(registry, record(sensor=site, values=values, never=logical("timestamp-millis")))
    data = {"a": Decimal("-12.34"), "b": Decimal("0.10"), "c": 0.5, "d": True, "e": None}
    decoded = decoder("avro", registry).decode(batch(write({"sensor": "north", "values": data, "never": 2**63 - 1})), 9)
    assert readings(decoded) == [
        ("north", name, TEN, value) for name, value in zip("abcde", [-12.34, 0.1, 0.5, 1, None], strict=True)
    ]


@pytest.mark.parametrize(
    "settings", [{}, {"schema.id.serializer": header_schema_id_serializer}], ids=["prefix", "header"]
)
@pytest.mark.parametrize(("kind", "key"), [("string", "keyed"), (record("Key", id="string"), {"id": "keyed"})])
def test_the_schemas_of_key_and_value_are_found_by_prefix_or_by_header(registry, settings, kind, key):
    headers = []
    key = serializer(registry, kind, **settings)(key, MessageField.KEY, headers)
    value = serializer(registry, record(value="double"), **settings)({"value": 1}, headers=headers)
    assert len(headers) == 2 * len(settings)
    assert readings(decoder("avro", registry).decode(batch(value, key=key, headers=headers), 1)) == ONE


def test_a_schema_may_refer_to_others(registry):
    inner = record("plant.Values", value="double")
    registry.add(inner, "values")
    prefix = registry.add(
        record(values="plant.Values"), references=[{"name": "plant.Values", "subject": "values", "version": 1}]
    )
    fastavro.schemaless_writer(stream := io.BytesIO(), inner, {"value": 1})
    assert readings(decoder("avro", registry).decode(batch(prefix + stream.getvalue()), 1)) == ONE


def _doubling(levels):
    schema = record("Level0", nothing="null")
    for level in range(1, levels):
        schema = record(f"Level{level}", one=schema, other=f"Level{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("schema", "payload", "reason"),
    [
        (record(value="int"), b"", "malformed"),
        (record(value="int"), b"\2\2", "malformed"),
        (record(value="string"), b"\xfe" * 9 + b"\0", "malformed"),
        (record(value=["null", "int"]), b"\x10", "malformed"),
        (record(value="bytes"), b"\x021", "bad_value"),
        (record(value="Missing"), b"\2", "unknown_schema"),
        ("{ not JSON", b"\2", "unknown_schema"),
        ({"type": "array", "items": "null"}, b"\xfe" * 8 + b"\1", "too_many_fields"),
        (_doubling(15), b"", "too_many_fields"),
        (_doubling(17), b"", "too_deep"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_read_within_limits_is_rejected(registry, schema, payload, reason):
    decoded = decoder("avro", registry).decode(batch(registry.add(schema) + payload), 1)
    assert [one.reason for one in decoded.rejections] == [reason]


def test_a_schema_of_another_kind_is_named(registry):
    message = registry.add({"type": "object"}, schemaType="JSON") + b"{}"
    assert "is 'JSON', not Avro" in decoder("avro", registry).decode(batch(message), 1).rejections[0].detail


def test_a_schema_is_fetched_once_and_a_missing_one_once_a_batch(own):
    avro, known, unknown = connected(own), own.add("int") + b"\2", b"\0\0\0\0\2\2"
    for _ in range(2):
        assert [one.reason for one in avro.decode(batch(known, unknown, unknown), 9).rejections] == [
            "unknown_schema"
        ] * 2
    assert own.requests == ["/schemas/ids/1"] + ["/schemas/ids/2"] * 4  # with its subject, and without
    own.add("long")
    assert readings(avro.decode(batch(unknown), 1)) == ONE


def test_an_id_is_looked_up_in_the_context_of_its_subject(own):
    with closing(LocalRegistry()) as values, closing(LocalRegistry()) as keys:
        own.contexts = {"readings-value": values, "readings-key": keys}
        (prefix,) = {own.add("boolean"), values.add("int"), keys.add("string")}
        avro, messages = connected(own), batch(prefix + b"\x54", key=prefix + b"\x08pump")
        assert readings(avro.decode(messages, 1)) == [("pump", "value", TEN, 42)]
        elsewhere = replace(batch(prefix + b"\1"), source=TopicPartition("other", 0))
        assert readings(avro.decode(elsewhere, 1)) == ONE


def test_a_schema_under_another_subject_is_found_and_a_denial_is_no_dead_letter(own):
    message = own.add("int", subject="named-by-its-record") + b"\2"
    with closing(LocalRegistry()) as empty:
        own.contexts = {"readings-value": empty}
        assert readings(connected(own).decode(batch(message), 1)) == ONE
    own.denied = {"readings-value"}
    assert readings(connected(own).decode(batch(message), 1)) == ONE
    with pytest.raises(Refused, match="denied access"):
        connected(own).decode(batch(b"\0\0\0\0\7\2"), 1)


def test_a_registry_from_before_guids_lacks_a_schema_that_one_names(own):
    answer = own.answer
    own.answer = lambda method, path, body: answer(method, path.replace("guids", "unknown"), body)
    decoded = connected(own).decode(batch(b"\2", headers=[("__value_schema_id", b"\1" + bytes(16))]), 1)
    assert [one.reason for one in decoded.rejections] == ["unknown_schema"]


def test_a_flood_of_unknown_ids_is_taken_in_parts(own, monkeypatch):
    monkeypatch.setattr("statecast.formats.input.avro._MAX_LOOKUPS", 3)
    decoded = connected(own).decode(batch(*(number.to_bytes(5) for number in (2**31, *range(50)))), 100)
    assert (decoded.messages, len(own.requests)) == (4, 6)


@pytest.mark.parametrize(
    "failure",
    [
        "hang up",
        (503, b"<html>"),
        (500, {"error_code": 50001}),
        (429, {}),
        (404, {"error_code": 404}),
        (200, b"<html>"),
        (200, {}),
    ],
    ids=str,
)
def test_an_outage_or_a_wrong_url_is_never_a_dead_letter(own, failure):
    avro, message = connected(own), own.add("int") + b"\2"
    own.failure = failure
    with pytest.raises(Unavailable, match=f"the schema registry at {own.url}"):
        avro.decode(batch(message), 1)
    own.failure = None
    assert readings(avro.decode(batch(message), 1)) == ONE


def test_a_refused_login_is_one_line_without_the_password_and_a_new_one_is_picked_up(own, tmp_path, caplog):
    caplog.set_level("DEBUG")
    own.login, file = "me:new:sécret", tmp_path / "password"
    file.write_text("hunter2\n")
    avro, message = connected(own, username="me", password={"file": file}), own.add("int") + b"\2"
    with pytest.raises(Refused, match=r"refused the login: check schema_registry\.username") as refused:
        avro.decode(batch(message), 1)
    assert not any(secret in f"{refused.value}{caplog.text}" for secret in ("hunter2", "bWU6aHVudGVyMg"))
    file.write_bytes("new:sécret".encode())
    assert readings(avro.decode(batch(message), 1)) == ONE


def test_mutual_tls_works_and_each_slip_is_named(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -passout pass:hunter2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key, "hunter2")
    tls.verify_mode = ssl.CERT_REQUIRED
    files = {"ca_file": certificate, "cert_file": certificate, "key_file": key}
    with closing(LocalRegistry(tls=tls)) as registry:
        messages = batch(registry.add("int") + b"\2")
        assert readings(connected(registry, **files, key_password="hunter2").decode(messages, 1)) == ONE
        with pytest.raises(Refused, match=r"set schema_registry\.ca_file"):
            connected(registry).decode(messages, 1)
        for slip in (files, {"ca_file": tmp_path / "absent.pem"}):
            with pytest.raises(InputError, match="cannot use the certificates or key"):
                connected(registry, **slip)


def test_a_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: name != "fastavro")
    with pytest.raises(InputError, match=r"\[avro\]"):
        connected(registry)
