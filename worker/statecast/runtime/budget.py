"""How many bytes one transaction may hold, so that it commits in time on whatever link there is."""

MAX_BYTES = 12 << 20
_FIRST_BYTES = 2 << 20
_MOST_GROWTH = 1.5


class Budget:
    def __init__(self, transaction_timeout: float) -> None:
        self.bytes = min(_FIRST_BYTES, MAX_BYTES)
        self._target = transaction_timeout / 3  # seconds. A sweep may add as many bytes again

    def committed(self, size: int, seconds: float) -> None:
        if 2 * size >= self.bytes:  # the time of a small one says little about the link
            carried = size * self._target / max(seconds, 1e-6)
            self._set(min(max(carried, self.bytes / 2), self.bytes * _MOST_GROWTH))

    def aborted(self) -> None:
        self._set(self.bytes / 2)

    def _set(self, size: float) -> None:
        self.bytes = int(min(max(size, MAX_BYTES / 64), MAX_BYTES))
