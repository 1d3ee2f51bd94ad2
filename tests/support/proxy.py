"""A slow link to one broker, on loopback."""

import socket
import threading
import time
from contextlib import suppress

_HOST = "127.0.0.1"
_SLICE_BYTES = 8192


class _Throttle:
    """One direction of the link, which all connections share."""

    def __init__(self, rate):
        self._rate, self._free, self._lock = rate, 0.0, threading.Lock()

    def wait(self, size):
        with self._lock:
            # A little credit, so that a late wake-up does not slow the link further.
            self._free = due = max(self._free, time.monotonic() - 0.05) + size / self._rate
        time.sleep(max(due - time.monotonic(), 0))


class SlowLink:
    """Carries `rate` bytes a second each way. Responses name the proxy in the broker's place, so clients stay on it."""

    def __init__(self, broker, rate=1e12):
        self._port = int(broker.bootstrap_servers.rpartition(":")[2])
        self._listener = socket.create_server((_HOST, 0))
        port = self._listener.getsockname()[1]
        self.bootstrap_servers = f"{_HOST}:{port}"
        self.largest_request = 0
        # Bytes in a response, and as many to put in their place.
        self.edits = {_HOST.encode() + self._port.to_bytes(4): _HOST.encode() + port.to_bytes(4)}
        self._up, self._down, self._sockets = _Throttle(rate), _Throttle(rate), [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for one in self._sockets:
            _end(one)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                broker = socket.create_connection((_HOST, self._port))
                self._sockets += [client, broker]
                for ends in ((client, broker, self._up), (broker, client, self._down)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, throttle):
        with suppress(OSError), source.makefile("rb") as stream:
            while size := stream.read(4):
                frame = size + stream.read(int.from_bytes(size))
                if throttle is self._up:
                    self.largest_request = max(self.largest_request, len(frame))
                else:
                    for old, new in list(self.edits.items()):
                        frame = frame.replace(old, new)
                for at in range(0, len(frame), _SLICE_BYTES):
                    throttle.wait(len(part := frame[at : at + _SLICE_BYTES]))
                    sink.sendall(part)
        _end(source)
        _end(sink)


def _end(one):
    with suppress(OSError):
        one.shutdown(socket.SHUT_RDWR)
    one.close()
