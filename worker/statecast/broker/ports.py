"""TCP ports on the loopback interface."""

import socket
import sys
import weakref
from collections import deque
from collections.abc import Collection

from statecast_models.core.errors import InputError

HOST = "127.0.0.1"


class Reservation:
    """A free port. While this object lives, Linux gives it to nobody else who asks for one.

    A server can still listen on it, by SO_REUSEADDR, which servers set in order to restart.
    """

    def __init__(self, besides: Collection[int] = ()) -> None:
        while True:
            holder = socket.socket()
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind((HOST, 0))
            self.port: int = holder.getsockname()[1]
            if self.port not in besides:
                break
            holder.close()
        release = weakref.finalize(self, holder.close)
        if sys.platform != "linux":  # where the holder would keep the server out too
            release()


_latest: deque[Reservation] = deque(maxlen=64)  # each takes a file descriptor


def free_port(besides: Collection[int] = ()) -> int:
    """A port that nothing listens on. The latest ones stay reserved, since a server takes a while to start."""
    _latest.append(reservation := Reservation(besides))
    return reservation.port


def require_free(port: int) -> None:
    if not 0 < port < 65536:
        raise InputError(f"{port} is not a port: choose one from 1 to 65535")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(f"cannot listen on {HOST}:{port} ({cause}): choose another port") from None
