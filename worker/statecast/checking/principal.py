"""Whom a broker takes this client for, under Kafka's default rules. No request tells it."""

import base64
import json

from statecast.config import KafkaConfig
from statecast.kafka.oauth import Tokens


def likely_principal(config: KafkaConfig) -> str | None:
    name = _name(config)
    # A star would allow everyone.
    return f"User:{name}" if isinstance(name, str) and name.isprintable() and name.strip() not in ("", "*") else None


def _name(config: KafkaConfig) -> object:
    if config.sasl and config.sasl.username:
        return config.sasl.username
    if config.sasl:
        try:
            _, claims, _ = Tokens(config.sasl).current().split(".")
            return json.loads(base64.urlsafe_b64decode(claims + "=="))["sub"]
        except (ValueError, KeyError, TypeError, RecursionError):  # a token need not be a JWT
            return None
    if config.tls and config.tls.cert_file:
        from cryptography import x509

        try:
            return x509.load_pem_x509_certificate(config.tls.cert_file.read_bytes()).subject.rfc4514_string()
        except ValueError:  # it is stricter than OpenSSL
            return None
    return "ANONYMOUS"
