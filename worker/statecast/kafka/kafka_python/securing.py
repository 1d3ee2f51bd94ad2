"""TLS and SASL on the library's connections, and why one of them failed."""

import socket
from contextlib import suppress
from typing import Any

from kafka import errors
from kafka.net.inet import create_connection
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.transport import KafkaSSLTransport

from statecast.kafka.client import Refused, Unavailable
from statecast.kafka.failures import Denied, denial
from statecast.kafka.oauth import Tokens
from statecast.kafka.security import Security


class NoToken(errors.KafkaConnectionError):  # type: ignore[misc]
    def __str__(self) -> str:
        return str(self.args[0])


def current_token(tokens: Tokens) -> str:
    """Raises the library's kind of errors, which is all that its callers expect."""
    try:
        return tokens.current()
    except Refused as error:
        raise Denied(str(error)) from None
    except Unavailable as error:
        raise NoToken(str(error)) from None


class _Provider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions

    def token(self) -> str:
        return current_token(self._tokens)

    def extensions(self) -> dict[str, str]:
        return self._extensions


def security_settings(security: Security) -> dict[str, Any]:
    settings: dict[str, Any] = {"security_protocol": security.protocol, "ssl_context": security.context}
    if sasl := security.sasl:
        username = sasl.username or ""
        if sasl.mechanism.startswith("SCRAM"):  # RFC 5802 wants these escaped, and the library does not
            username = username.replace("=", "=3D").replace(",", "=2C")
        settings |= {
            "sasl_mechanism": sasl.mechanism,
            "sasl_plain_username": username,
            "sasl_plain_password": security.password,
            "sasl_oauth_token_provider": security.tokens and _Provider(security.tokens, sasl.extensions or {}),
        }
    return settings


class _TlsTransport(KafkaSSLTransport):  # type: ignore[misc]
    def write(self, data: bytes) -> None:
        super().write(memoryview(data))  # or the library copies the rest of a request after each 16 KB

    def cut(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._sock, socket.SHUT_RDWR)


def _hear_last_words(transport: Any) -> None:
    """The library discards what arrives together with the end of a connection, as a refusal of a login may."""
    receive = transport._sock_recv

    def guarded() -> tuple[bytes, Exception | None]:
        data, error = receive()
        return data, None if data else error  # the next read meets the end again

    transport._sock_recv = guarded


class ConnectionWatch:
    """Watches a manager's connections being made.

    The library retries a refused login or certificate for ever without a word, and gives a TLS handshake no deadline.
    """

    def __init__(self, manager: Any, security: Security) -> None:
        self._manager, self._security, self._connect = manager, security, manager._connect
        self.no_token: str | None = None
        self._accepted: str | None = None  # an address that accepted a connection
        self._open = self._open_tls if security.context else manager._build_transport
        manager._connect, manager._build_transport = self._watched, self._transport

    def explain(self) -> str | None:
        """Why no broker has been reached, if more is known than that none listens."""
        if self.no_token or not self._accepted:
            return self.no_token
        return (
            f"{self._accepted} accepts a connection, but does not answer as Kafka over {self._security.protocol}:"
            " wait if it is starting, or set kafka.security_protocol, kafka.tls and kafka.sasl as it wants them"
        )

    async def _watched(self, node: Any, connection: Any, **options: Any) -> None:
        address = f"{node.host}:{node.port}"
        await self._connect(node, connection, **options)
        error = connection._init_future.exception
        self.no_token = str(error) if isinstance(error, NoToken) else None
        if error and (denied := denial(error, address)) and self._manager.cluster.is_bootstrap(node.node_id):
            self._manager._auth_failures[node.node_id] = denied  # which ends the bootstrap

    async def _transport(self, node: Any, timeout_at: float) -> Any:
        transport = await self._open(node, timeout_at=timeout_at)
        self._accepted = f"{node.host}:{node.port}"
        if self._security.sasl:
            _hear_last_words(transport)
        return transport

    async def _open_tls(self, node: Any, timeout_at: float) -> Any:
        loop, options = self._manager._net, self._manager.config["socket_options"]
        plain = await create_connection(loop, node.host, node.port, options, timeout_at=timeout_at)
        self._accepted = f"{node.host}:{node.port}"
        try:
            transport = _TlsTransport(loop, plain, host=node.host, ssl_context=self._security.context)
        except OSError as error:
            raise errors.KafkaConnectionError(error) from None
        timer = loop.call_at(timeout_at, transport.cut)
        try:
            await transport.handshake()
        except OSError as error:
            transport.abort()
            raise errors.KafkaConnectionError(error) from None
        finally:
            loop.cancel(timer)
        return transport
