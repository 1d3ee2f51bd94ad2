"""Noticing what has stood still for too long."""

from collections.abc import Iterable
from typing import NamedTuple

from statecast.monitoring.health import Stall


class Standstill(NamedTuple):
    """Something that the worker waits for. While it compares equal from turn to turn, nothing has moved."""

    kind: Stall
    subject: str
    place: str
    cause: str  # the likely one, and the mend
    patience: float  # seconds
    progress: int = 0  # any other sign of movement


class StallWatch:
    def __init__(self) -> None:
        self._since: dict[Standstill, float] = {}

    def check(self, standstills: Iterable[Standstill], now: float) -> dict[Stall, str]:
        """A sentence for each kind that has lasted beyond its patience."""
        self._since = {one: self._since.get(one, now) for one in standstills}
        return {
            one.kind: f"{one.subject} has waited {now - since:.0f} s at {one.place}, {one.cause}"
            for one, since in self._since.items()
            if now - since > one.patience
        }
