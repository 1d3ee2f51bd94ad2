"""A schema registry, through Confluent's client. No exception of that library escapes."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from statecast.config.messages import SchemaRegistryConfig
from statecast.formats.input.decoded import Unreadable, shown
from statecast.kafka.client import Refused, Unavailable
from statecast_models.core.errors import InputError

_TIMEOUT_SECONDS = 3  # well inside the group's session
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema. A bare 404 is a wrong URL, or a proxy's answer
_MAX_REFERENCES = 100


class _NotFound(Exception):
    pass


class Registry:
    """Its methods raise `Unavailable` or `Refused`."""

    def __init__(self, config: SchemaRegistryConfig) -> None:
        self._config = config
        with self._client():
            pass

    def schemas(self, identity: int | uuid.UUID, subject: str | None = None) -> list[Any]:
        """The Avro schemas that this one refers to, each before its first use, and then itself."""
        try:
            with self._client() as client:
                schema = _by_id(client, identity, subject) if isinstance(identity, int) else _by_guid(client, identity)
                found = [*_references(client, schema, set()), schema]
                if not all(isinstance(one.schema_str, str) for one in found):
                    raise ValueError("the answer holds no schema")
        except _NotFound:
            detail = f"the registry has no schema {identity}: schema_registry.url must be the one that producers use"
            raise Unreadable("unknown_schema", detail) from None
        if schema.schema_type not in (None, "AVRO"):
            raise Unreadable("unknown_schema", f"schema {identity} is {shown(schema.schema_type)}, not Avro")
        try:
            return [json.loads(one.schema_str or "") for one in found]
        except (ValueError, RecursionError):
            raise Unreadable("unknown_schema", f"schema {identity} is not valid Avro") from None

    def register(self, subject: str, text: str) -> int:
        """It looks first, so that one who may only read can use a schema that an administrator registered."""
        schema = Schema(text, "AVRO")
        try:
            try:
                with self._client() as client:
                    identity = client.lookup_schema(subject, schema).schema_id
            except _NotFound:
                with self._client() as client:
                    identity = client.register_schema(subject, schema)
        except _NotFound:
            identity = None
        except Refused as error:
            raise Refused(f"cannot register the schema of forecasts as {subject}: {error}") from None
        if type(identity) is not int:
            raise Unavailable(f"the schema registry at {self._config.url} gave no id for {subject}")
        return identity

    @contextmanager
    def _client(self) -> Iterator[SchemaRegistryClient]:
        """A new one each time: look-ups are rare, and a replaced password or certificate is then picked up."""
        where = f"the schema registry at {self._config.url}"
        try:
            client = SchemaRegistryClient(_settings(self._config))
        except OSError as error:
            raise InputError(f"cannot use the certificates or key of schema_registry: {error.strerror}") from None
        try:
            with client:
                yield client
        except SchemaRegistryError as error:
            raise _judged(error, where) from None
        except httpx2.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Refused(f"{where} is not trusted: set schema_registry.ca_file ({error})") from None
            raise Unavailable(f"{where} does not answer: {error or type(error).__name__}") from None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise Unavailable(f"{where} answers with something else: check schema_registry.url") from None


def _settings(config: SchemaRegistryConfig) -> dict[str, object]:
    settings = {
        "url": config.url,
        "timeout": _TIMEOUT_SECONDS,
        "max.retries": 0,
        "basic.auth.user.info": config.password and f"{config.username}:{config.password.reveal()}",
        "ssl.ca.location": config.ca_file and str(config.ca_file),
        "ssl.certificate.location": config.cert_file and str(config.cert_file),
        "ssl.key.location": config.key_file and str(config.key_file),
        # Without one, OpenSSL would ask for an encrypted key's password on the terminal.
        "ssl.key.password": config.cert_file and (config.key_password.reveal() if config.key_password else ""),
    }
    return {key: value for key, value in settings.items() if value is not None}


def _judged(error: SchemaRegistryError, where: str) -> Exception:
    """The registry's own words are left out, since a proxy's page of errors may quote the request."""
    status = error.http_status_code
    if status == 404 and error.error_code in _NOT_FOUND:
        return _NotFound()
    refusals = {
        401: "refused the login: check schema_registry.username and schema_registry.password",
        403: "denied access: have this user allowed to read the input's subjects, and to write the output's",
        409: "holds an incompatible schema there: choose another output.topic, or delete the subject",
        422: "does not take new schemas there: have an administrator register it",
    }
    if status in refusals:
        return Refused(f"{where} {refusals[status]}")
    return Unavailable(f"{where} answers with HTTP {status}" + (": check schema_registry.url" if status < 500 else ""))


def _by_id(client: SchemaRegistryClient, identity: int, subject: str | None) -> Schema:
    """The subject leads a registry to the schema's context. Producers may name theirs otherwise than by the topic."""
    try:
        return client.get_schema(identity, subject)
    except SchemaRegistryError as error:
        if subject is None or error.http_status_code not in (403, 404):
            raise
        try:
            return client.get_schema(identity)
        except SchemaRegistryError as second:
            # A denial is for a person to mend, and must not pass for a schema that does not exist.
            raise error if second.http_status_code == 404 else second from None


def _by_guid(client: SchemaRegistryClient, guid: uuid.UUID) -> Schema:
    try:
        return client.get_schema_by_guid(str(guid))
    except SchemaRegistryError as error:
        if error.http_status_code == 404:
            client.get_schema(0)  # a registry from before GUIDs answers as a wrong URL does, but not to this
        raise


def _references(client: SchemaRegistryClient, schema: Schema, seen: set[tuple[str, int]]) -> Iterator[Schema]:
    for reference in schema.references or ():
        if (name := (reference.subject or "", reference.version or 0)) not in seen:
            seen.add(name)
            if len(seen) > _MAX_REFERENCES:
                raise Unreadable("unknown_schema", f"its schema refers to more than {_MAX_REFERENCES} others")
            referred = client.get_version(*name, deleted=True).schema
            yield from _references(client, referred, seen)
            yield referred
