"""The bound on every wait for the library."""

import threading
import time
from typing import Any

from kafka.errors import KafkaTimeoutError


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def missed(self) -> Exception:
        error: Exception = KafkaTimeoutError(f"no answer in {self._seconds:g} s")
        return error

    def result(self, future: Any) -> Any:
        """The value of one of the library's futures, which another thread completes."""
        if not future.is_done:
            done = threading.Event()
            future.add_both(lambda _: done.set())
            if not done.wait(self.left):
                raise self.missed()
        if future.exception is not None:
            raise future.exception
        return future.value
