"""TCP ports on the loopback interface."""

import socket
from collections.abc import Collection

from statecast_models.core.errors import InputError

HOST = "127.0.0.1"


def free_port(besides: Collection[int] = ()) -> int:
    """A port that nothing listens on at this moment."""
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in besides:
            return port


def require_free(port: int) -> None:
    if not 0 < port < 65536:
        raise InputError(f"{port} is not a port: choose one from 1 to 65535")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(f"cannot listen on {HOST}:{port} ({cause}): choose another port") from None
