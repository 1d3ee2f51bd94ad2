"""Liveness and readiness."""

import time


class Health:
    """The worker is alive while its loop turns, also when all it can do is wait for Kafka."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._beat = time.monotonic()
        self.not_ready: str | None = "starting"

    def beat(self) -> None:
        self._beat = time.monotonic()

    def set_ready(self) -> None:
        self.not_ready = None

    def set_not_ready(self, reason: str) -> None:
        self.not_ready = reason

    @property
    def not_alive(self) -> str | None:
        silence = time.monotonic() - self._beat
        return f"the loop has not turned for {silence:.0f} s" if silence > self._patience else None
