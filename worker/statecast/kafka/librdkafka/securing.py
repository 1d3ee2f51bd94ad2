"""TLS and SASL in librdkafka's terms."""

import ssl
import time
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import KafkaError
from kafka import errors

from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import denial
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.kafka_python.securing import current_token
from statecast.kafka.oauth import Tokens
from statecast.kafka.settings import Settings

# The library asks again when most of this has passed. `Tokens` knows when a new one is really due.
_TOKEN_SECONDS = 2.0


def security_settings(client: Settings) -> dict[str, Any]:
    security = client.security
    settings: dict[str, Any] = {"security.protocol": security.protocol, "error_cb": _raise_denial}
    if tls := security.tls:
        system = ssl.get_default_verify_paths()  # so that both libraries trust the same
        files = {
            "ssl.ca.location": tls.ca_file or system.cafile or system.capath,
            "ssl.certificate.location": tls.cert_file,
            "ssl.key.location": tls.key_file or tls.cert_file,
        }
        settings |= {key: str(path) for key, path in files.items() if path}
        settings["ssl.key.password"] = tls.key_password and tls.key_password.reveal()
        settings["ssl.endpoint.identification.algorithm"] = "https" if tls.check_hostname else "none"
    if sasl := security.sasl:
        settings |= {"sasl.mechanism": sasl.mechanism, "sasl.username": sasl.username}
        settings["sasl.password"] = security.password
        if security.tokens:
            login = _TokenLogin(client, security.tokens, sasl.extensions or {})
            settings |= {"oauth_cb": login.token, "error_cb": login.judge}
    return {key: value for key, value in settings.items() if value is not None}


class _TokenLogin:
    """The library keeps a token between our calls, and goes on using it while there is no new one to be had."""

    def __init__(self, client: Settings, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._client, self._tokens, self._extensions = client, tokens, extensions
        self._token = current_token(tokens)  # the library would wait ten seconds for one, and not say why
        self._next_trial = 0.0

    def token(self, _: object) -> tuple[str, float, str, dict[str, str]]:
        with suppress(errors.KafkaError):  # or the library would not ask again for ten seconds
            self._token = current_token(self._tokens)
        return self._token, time.time() + _TOKEN_SECONDS, "statecast", self._extensions

    def judge(self, error: KafkaError) -> None:
        """A refused login may be of a token that has been replaced since, so only a fresh one's refusal counts."""
        if "SASL authentication error" not in error.str():
            _raise_denial(error)
        elif time.monotonic() >= self._next_trial:
            with suppress(errors.RetriableError):
                current_token(self._tokens)
                with closing(Link(self._client)) as link:
                    Deadline(link.request_seconds).result(link.connected)
            self._next_trial = time.monotonic() + self._client.request_seconds


def _raise_denial(error: KafkaError) -> None:
    """The library would retry in silence. What this raises comes out of its `poll` or `flush`."""
    if denied := denial(error.str()):
        raise denied
