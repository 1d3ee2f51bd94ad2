"""SIGTERM and Ctrl-C as an orderly end, for a command that spends its time in calls that cannot watch a flag."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

_ECHO_SECONDS = 2.0  # `timeout` signals both the process and its group, and the second must not break the clean-up


class Interrupt:
    """Either signal unwinds the `with` block, which then ends without an error."""

    def __init__(self) -> None:
        self._heard: float | None = None
        self._deferring = False

    def __enter__(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> bool:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)  # the process is about to end
        # Whatever the exception: an interrupted import, for one, surfaces as an ImportError.
        return self._heard is not None

    def check(self) -> None:
        """Unwinds for a signal that was deferred, or whose exception a finaliser or a C callback swallowed."""
        if self._heard is not None:
            raise KeyboardInterrupt

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Leaves the first signal to `check`, around code that shares locks with other threads."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def _handle(self, number: int, frame: object) -> None:
        if self._heard is None:
            self._heard = time.monotonic()
            if not self._deferring:
                raise KeyboardInterrupt
        elif time.monotonic() - self._heard > _ECHO_SECONDS:
            raise KeyboardInterrupt
