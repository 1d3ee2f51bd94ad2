"""Ending one of the library's clients within a bounded time."""

import threading
from collections.abc import Callable


def release(end: Callable[[], None]) -> None:
    """A client waits for its threads, which resolve names and may therefore take any time."""
    closing = threading.Thread(target=end, name="kafka-close", daemon=True)
    closing.start()
    closing.join(1)
