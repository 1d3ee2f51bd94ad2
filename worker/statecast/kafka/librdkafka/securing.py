"""TLS and SASL in librdkafka's terms."""

import ssl
import time
from functools import partial
from typing import Any

from confluent_kafka import KafkaError

from statecast.kafka.kafka_python.failures import denial
from statecast.kafka.kafka_python.securing import current_token
from statecast.kafka.oauth import Tokens
from statecast.kafka.security import Security

# The library asks again when most of this has passed. `Tokens` knows when a new one is really due.
_TOKEN_SECONDS = 2.0


def security_settings(security: Security) -> dict[str, Any]:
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
            current_token(security.tokens)  # the library would wait ten seconds for one, and not say why
            settings["oauth_cb"] = partial(_token, security.tokens, sasl.extensions or {})
    return {key: value for key, value in settings.items() if value is not None}


def _token(tokens: Tokens, extensions: dict[str, str], _: object) -> tuple[str, float, str, dict[str, str]]:
    return current_token(tokens), time.time() + _TOKEN_SECONDS, "statecast", extensions


def _raise_denial(error: KafkaError) -> None:
    """The library would retry in silence. What this raises comes out of its `poll`, `consume` or `flush`."""
    if denied := denial(error.str()):
        raise denied
