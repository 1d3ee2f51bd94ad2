"""Tokens for OAUTHBEARER: one that is given, or those that an endpoint gives for client credentials."""

import logging
import math
import re
import ssl
import threading
import time
from typing import Annotated
from urllib.parse import quote_plus

import msgspec

from statecast.config.security import SaslConfig
from statecast.config.values import Secret
from statecast.kafka.client import Refused, Unavailable
from statecast.kafka.tls import trust
from statecast.logs import Throttle
from statecast_models.core.errors import InputError, StatecastError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 2.5  # a client's network thread waits meanwhile, and must not miss its heartbeats for long
_RETRY_SECONDS = 1.0
_MAX_ANSWER_BYTES = 1 << 17
_TOKEN = "^[!-~]+$"
# RFC 6749, section 5.2. An endpoint's other words are left out, since they may quote the request.
_MENDS = {
    "invalid_client": "check kafka.sasl.client_id and kafka.sasl.client_secret",
    "invalid_scope": "correct kafka.sasl.scope",
    "invalid_request": "check kafka.sasl.scope and kafka.sasl.audience",
    "unauthorized_client": "have the client allowed to use the client_credentials grant",
    "unsupported_grant_type": "have the client allowed to use the client_credentials grant",
}


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=_TOKEN)]
    expires_in: Annotated[float, msgspec.Meta(gt=0)] = 60.0


class _Denial(msgspec.Struct):
    error: str


class Tokens:
    """Shared by all of a process's connections, on any thread."""

    def __init__(self, config: SaslConfig) -> None:
        if config.token_ca_file:
            trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "kafka.sasl.token_ca_file", config.token_ca_file)
        self._config = config
        self._lock = threading.Lock()
        self._throttle = Throttle(logger)
        self._token = ""
        self._failure: StatecastError | None = None
        self._renewal = self._expiry = -math.inf  # by the wall clock, which goes on while a machine sleeps

    def current(self) -> str:
        """Raises `Refused` or `Unavailable`. A failed renewal does no harm while the last token is good."""
        if self._config.token:
            return _given(self._config.token)
        with self._lock:
            if (now := time.time()) >= self._renewal:
                try:
                    grant = _request(self._config)
                except (Refused, Unavailable) as error:
                    self._failure, self._renewal = error, time.time() + _RETRY_SECONDS
                    if self._token:
                        self._throttle.warning("renewal", "cannot renew the token: %s", error)
                else:
                    self._token, self._failure = grant.access_token, None
                    # A broker ends a session with its token, and clients log in again when 85% of that has passed.
                    self._renewal, self._expiry = now + grant.expires_in / 2, now + grant.expires_in * 0.8
            if self._failure and time.time() >= self._expiry:
                raise type(self._failure)(*self._failure.args)
            return self._token


def _given(secret: Secret) -> str:
    try:
        token = secret.reveal().strip()
    except InputError as error:  # as for a moment, when something rewrites the file
        raise Unavailable(f"kafka.sasl.token: {error}") from None
    if not re.fullmatch(_TOKEN, token):
        raise Refused("kafka.sasl.token must be the token alone, with no `Bearer` or JSON around it")
    return token


def _request(config: SaslConfig) -> _Grant:
    import requests

    assert config.token_url
    assert config.client_id
    assert config.client_secret
    where = f"the token endpoint {config.token_url}"
    try:
        with requests.post(
            config.token_url,
            {"grant_type": "client_credentials", "scope": config.scope, "audience": config.audience},
            auth=(quote_plus(config.client_id), quote_plus(config.client_secret.reveal())),
            verify=str(config.token_ca_file) if config.token_ca_file else True,
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=True,
        ) as response:
            status, body = response.status_code, b""
            for chunk in response.iter_content(_MAX_ANSWER_BYTES):
                if len(body := body + chunk) > _MAX_ANSWER_BYTES:
                    break
    except (OSError, InputError) as error:  # requests' errors are of the first kind
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Refused(f"{where} has a certificate that is not trusted: set kafka.sasl.token_ca_file") from None
        cause = error if isinstance(error, InputError) else type(error).__name__
        raise Unavailable(f"{where} cannot be asked ({cause})") from None
    return _judged(where, status, body)


def _judged(where: str, status: int, body: bytes) -> _Grant:
    if status >= 500 or status in (408, 429):
        raise Unavailable(f"{where} answers with HTTP {status}")
    code = "invalid_client" if status in (401, 403) else ""
    try:
        if status == 200:
            return msgspec.json.decode(body, type=_Grant, strict=False)  # some write the lifetime as text
        code = named if (named := msgspec.json.decode(body, type=_Denial).error) in _MENDS else code
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        pass
    if code:
        raise Refused(f"{where} refused the login ({code}): {_MENDS[code]}")
    raise Refused(f"{where} answers with HTTP {status} and no token: check kafka.sasl.token_url")
