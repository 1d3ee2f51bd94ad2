"""What decoding a batch of messages gives, whatever their format."""

from dataclasses import dataclass, field, replace
from itertools import compress, starmap
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np

from statecast.kafka.client import Batch, Unavailable
from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.fields import Wiring
from statecast_models.core.known import Known

Reason = Literal[
    "too_large",
    "too_deep",
    "too_many_fields",
    "malformed",
    "unknown_schema",
    "bad_sensor",
    "bad_time",
    "bad_value",
    "series_limit",
    "too_much_output",
    "forecast_too_large",
    "unforeseen",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Unreadable(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason: Reason = reason


class Undecided(Unavailable):
    """The fault may be the message's or the worker's. Any message that the worker can decode will tell."""

    def __init__(self, where: str, what: str) -> None:
        super().__init__(
            f"the decoder fails on {where} ({what}), and has read no other message, so the fault may be the"
            " worker's: waiting for one that it can read, or for the group's offset to be moved past this one"
        )


def shown(value: object) -> str:
    """A part of a message, short and harmless enough for a rejection's detail."""
    text = ascii(value)
    return text if len(text) <= 60 else text[:57] + "..."


class Rejection(NamedTuple):
    message: int  # its place in the batch
    reason: Reason
    detail: str


@dataclass(frozen=True)
class Decoded:
    """The `n` readings in the first `messages` messages of a batch."""

    messages: int
    message: Ints  # [n] the place in the batch that each came from
    series: list[tuple[str, str]]  # [n] sensor and field
    time: Ints  # [n]
    fold: Ints  # [n] how much later an ambiguous local time comes round again
    value: Floats  # [n] NaN for a null
    rejections: list[Rejection]
    lane: Ints | None = None  # [n] set by `wired`
    # The place of each reading that was left out, by `input.measurements`, `input.fields` or for being text. Ascending.
    filtered: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Only the ordering stage's topic gives these.
    held: Flags | None = None  # [n] the value is an earlier one that still stands
    known: Known | None = None  # with a column for each of `inputs`
    inputs: tuple[str, ...] = ()

    @property
    def lanes(self) -> Ints:
        return np.zeros(len(self.message), np.int64) if self.lane is None else self.lane

    def known_for(self, names: tuple[str, ...]) -> Known | None:
        """With a column for each of a model's inputs."""
        if not (names and self.known):
            return None
        columns = [self.inputs.index(name) for name in names]
        return replace(self.known, start=self.known.start[:, columns], end=self.known.end[:, columns])

    def wired(self, wiring: Wiring) -> "Decoded":
        """With each reading under the series that takes it. One that none takes has no value, and the lane -1."""
        if not wiring.fields:
            return self
        lane = wiring.lanes(self.series)
        series: list[tuple[str, str]] = list(starmap(wiring.holder, self.series))
        return replace(self, series=series, value=np.where(lane < 0, np.nan, self.value), lane=lane)

    def first(self, messages: int) -> "Decoded":
        kept = slice(int(self.message.searchsorted(messages)))
        rejections = [rejection for rejection in self.rejections if rejection.message < messages]
        return Decoded(
            messages,
            self.message[kept],
            self.series[kept],
            self.time[kept],
            self.fold[kept],
            self.value[kept],
            rejections,
            None if self.lane is None else self.lane[kept],
            self.filtered[: self.filtered.searchsorted(messages)],
            None if self.held is None else self.held[kept],
            self.known and self.known[kept],
            self.inputs,
        )

    def reordered(self, order: Ints) -> "Decoded":
        """It comes before `wired`."""
        series = list(map(self.series.__getitem__, order.tolist()))
        time, fold, value = self.time[order], self.fold[order], self.value[order]
        held, known = None if self.held is None else self.held[order], self.known and self.known[order]
        columns = self.message[order], series, time, fold, value
        return Decoded(self.messages, *columns, self.rejections, None, self.filtered, held, known, self.inputs)

    def without(self, places: list[int]) -> "Decoded":
        """With no reading of these messages. It comes before `wired`."""
        is_kept = np.ones(self.messages, bool)
        is_kept[places] = False
        kept, filtered = is_kept[self.message], self.filtered[is_kept[self.filtered]]
        series = list(compress(self.series, kept.tolist()))
        columns = self.message[kept], series, self.time[kept], self.fold[kept], self.value[kept]
        held, known = None if self.held is None else self.held[kept], self.known and self.known[kept]
        return Decoded(self.messages, *columns, self.rejections, None, filtered, held, known, self.inputs)


class Decoder(Protocol):
    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        """Whole messages from the start of the batch, one at least, and no more once there are `max_readings`.

        A bad message is a rejection. Only a schema registry makes this raise: `Unavailable` or `Refused`.
        """
