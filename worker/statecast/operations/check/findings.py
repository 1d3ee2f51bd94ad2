"""What a check has to say."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

_READ_SECONDS = 30


class Finding(NamedTuple):
    level: Literal["ok", "note", "warning", "problem"]  # a problem stops a worker, or breaks its promise
    text: str
    commands: tuple[str, ...] = ()  # that mend it, for an administrator's shell
    table: tuple[tuple[str, ...], ...] = ()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1 and noun != 'series')}"


@contextmanager
def time_limit() -> Iterator[threading.Event]:
    """Set when a check has read for long enough."""
    stop = threading.Event()
    timer = threading.Timer(_READ_SECONDS, stop.set)
    timer.start()
    try:
        yield stop
    finally:
        timer.cancel()
