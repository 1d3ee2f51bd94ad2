"""Logs on stderr: text on a terminal, and a JSON object per line elsewhere."""

import logging
import sys
import time
from functools import partialmethod

from pythonjsonlogger.json import JsonFormatter

_QUIET_SECONDS = 30.0


def printable(text: str) -> str:
    """With control characters spelled out, so that a sensor's name cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def configure_logging() -> None:
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        handler.setFormatter(_TextFormatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S"))
    else:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("statecast").setLevel(logging.INFO)
    logging.captureWarnings(True)


class Throttle:
    """Logs each kind of recurring trouble at most twice a minute. The metrics count every case."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._quiet_until: dict[str, float] = {}

    def _log(self, level: int, kind: str, text: str, *arguments: object) -> None:
        if time.monotonic() >= self._quiet_until.get(kind, 0):
            self._quiet_until[kind] = time.monotonic() + _QUIET_SECONDS
            self._logger.log(level, text, *arguments)

    warning = partialmethod(_log, logging.WARNING)
    error = partialmethod(_log, logging.ERROR)
