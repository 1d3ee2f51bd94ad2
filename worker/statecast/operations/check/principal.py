"""Whom a broker takes this client for, under Kafka's default rules. No request tells it."""

import base64
import json
import re

from statecast.config import KafkaConfig
from statecast.kafka.oauth import Tokens

_KEYWORDS = ("CN", "C", "L", "ST", "O", "OU", "STREET", "DC", "UID")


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
        return _subject(config.tls.cert_file.read_bytes())
    return "ANONYMOUS"


def _subject(pem: bytes) -> str | None:
    """As Java writes it, which escapes more than RFC 4514 asks, and gives other attributes as hex of their DER."""
    from cryptography import x509

    try:
        subject = x509.load_pem_x509_certificate(pem).subject
    except ValueError:  # it is stricter than OpenSSL
        return None
    parts = []
    for attribute, *others in reversed(subject.rdns):
        name, value = attribute.rfc4514_attribute_name, str(attribute.value)
        if others or value != value.strip():
            return None
        if name in _KEYWORDS:
            parts.append(name + "=" + re.sub(r'[,=+<>#;"\\]', r"\\\g<0>", value))
        elif attribute.oid == x509.NameOID.EMAIL_ADDRESS and len(value) < 128:
            parts.append(f"{name}=#16{len(value):02x}{value.encode().hex()}")
        else:
            return None
    return ",".join(parts)
