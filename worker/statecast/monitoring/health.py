"""Liveness and readiness."""

import time
from collections.abc import Mapping
from typing import Literal

Stall = Literal["outage", "no_input", "group", "restore", "open_transaction", "fetch", "decoder", "loop"]


class Health:
    """The worker is alive while its loop turns, also when all it can do is wait for Kafka."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._beat = time.monotonic()
        self.not_ready: str | None = "starting"
        self._stalls: Mapping[Stall, str] = {}

    def beat(self) -> None:
        self._beat = time.monotonic()

    def set_ready(self) -> None:
        self.not_ready, self._stalls = None, {}

    def set_not_ready(self, reason: str) -> None:
        self.not_ready, self._stalls = reason, {}

    def set_stalled(self, reasons: Mapping[Stall, str]) -> None:
        self.not_ready, self._stalls = "\n".join(reasons.values()), reasons

    def is_stalled(self, kind: Stall) -> bool:
        return self.not_alive is not None if kind == "loop" else kind in self._stalls

    @property
    def not_alive(self) -> str | None:
        silence = time.monotonic() - self._beat
        return f"the loop has not turned for {silence:.0f} s" if silence > self._patience else None
