"""Loading the files that `kafka.tls` names, and saying which of them is wrong."""

import ssl
from pathlib import Path

from statecast.config.security import TlsConfig
from statecast_models.core.errors import InputError

_MAX_BYTES = 8 << 20  # every public authority together takes a thirtieth of this
_AS_PEM = "give a PEM file; docs/security.md shows how to convert a Java key store"


def tls_context(config: TlsConfig) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = config.check_hostname
    if config.ca_file:
        trust(context, "kafka.tls.ca_file", config.ca_file)
    else:
        context.load_default_certs()
    if config.cert_file:
        _identify(context, config, config.cert_file)
    return context


def trust(context: ssl.SSLContext, key: str, path: Path) -> None:
    _require_pem(key, path, b"CERTIFICATE")
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(f"{key}: {path} holds a damaged certificate: {_AS_PEM}") from None


def _identify(context: ssl.SSLContext, config: TlsConfig, cert_file: Path) -> None:
    trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "kafka.tls.cert_file", cert_file)
    key_file = config.key_file or cert_file
    is_encrypted = b"ENCRYPTED" in _require_pem("kafka.tls.key_file", key_file, b"PRIVATE KEY")
    if is_encrypted and not config.key_password:
        raise InputError(f"the key in {key_file} is encrypted: set kafka.tls.key_password")
    try:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(cert_file, key_file, config.key_password.reveal() if config.key_password else "")
    except (ssl.SSLError, ValueError) as error:
        if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED", "KEY_TYPE_MISMATCH"):
            raise InputError(f"kafka.tls.key_file: {key_file} is not the key of the certificate {cert_file}") from None
        if is_encrypted:
            raise InputError(f"kafka.tls.key_password does not open the key in {key_file}") from None
        raise InputError(f"kafka.tls.key_file: {key_file} holds a damaged or too weak key: {_AS_PEM}") from None


def _require_pem(key: str, path: Path, label: bytes) -> bytes:
    if "-----" in str(path) or "\n" in str(path):
        raise InputError(f"{key} takes a file's path, not its content")
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"{key}: {path} is over 8 MiB: {_AS_PEM}")
    if label + b"-----" not in content:
        raise InputError(f"{key}: {path} holds no {label.decode().lower()}: {_AS_PEM}")
    return content
