"""Moving bytes in few steps, and receiving a long response for as long as they keep coming."""

import time
from contextlib import suppress
from typing import Any

from kafka import errors

_READ_BYTES = 256 << 10


def is_streaming(connection: Any, now: float) -> bool:
    """Whether a broker that owes an answer has sent something within the request timeout."""
    transport = connection.transport
    if not (connection.connected and connection.in_flight_requests and transport):
        return False
    return bool(now - transport.last_read < connection.config["request_timeout_ms"] / 1000)


def keep_streaming(manager: Any) -> None:
    connect = manager._connect

    async def connecting(node: Any, connection: Any, **options: Any) -> None:
        _time_silence_alone(connection)
        await connect(node, connection, **options)
        if connection.connected and not manager.ssl_enabled:
            _read_in_bulk(connection.transport)
            _write_at_once(connection.transport)

    manager._connect = connecting


def _time_silence_alone(connection: Any) -> None:
    """The library gives a request a fixed time, within which a slow link may never deliver the response."""
    give_up = connection._request_timed_out

    def timed_out(future: Any, sent_at: float, _: float) -> None:
        now = time.monotonic()
        if not future.is_done and is_streaming(connection, now):
            again = connection.transport.last_read + connection.config["request_timeout_ms"] / 1000
            connection.net.call_at(again, lambda: timed_out(future, sent_at, again))
        else:
            give_up(future, sent_at, now)

    connection._request_timed_out = timed_out


def _read_in_bulk(transport: Any) -> None:
    """The library reads 4 KiB at a time, and after each read its thread must win the interpreter back."""

    def receive() -> tuple[bytes, Exception | None]:
        parts: list[bytes] = []
        try:
            while part := transport._sock.recv(_READ_BYTES):
                parts.append(part)
                if len(part) < _READ_BYTES:
                    break
        except (BlockingIOError, InterruptedError):
            return b"".join(parts), None
        except OSError as error:
            return b"".join(parts), None if parts else errors.KafkaConnectionError(error)
        # After the last words of a connection, the next read meets its end again.
        return b"".join(parts), None if parts else errors.KafkaConnectionError("socket disconnected")

    transport._sock_recv = receive


def _write_at_once(transport: Any) -> None:
    """The library first takes two turns of its loop to learn that the socket has room, which it nearly always has."""
    queue = transport.write

    def write(data: bytes) -> None:
        sent = 0
        if not (transport._writing or transport.is_closing()):
            with suppress(OSError):  # which the library then meets itself
                sent, transport.last_write = transport._sock.send(data), time.monotonic()
        if sent < len(data):
            queue(memoryview(data)[sent:])

    transport.write = write
