"""Forecast messages as columns, whatever their format. Times are seconds since the epoch."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Records

MAX_STEP, MAX_HORIZON = 1e8, 1 << 16  # so that every time fits 64 bits as microseconds
KEPT = -1  # in place of a partition, for a forecast from the topic of latest ones

FACTS = np.dtype(
    [
        ("origin", "f8"),
        ("step", "f8"),
        ("reading", "f8"),  # NaN where there is none
        ("anomaly", "f8"),  # likewise
        ("warm", "?"),
        ("held", "?"),
        ("horizon", "i8"),
        ("at", "i8"),  # where its curves begin in `numbers`
        ("curves", "i8"),  # how many. Zero for a message that is not a forecast
        ("published", "f8"),
        ("partition", "i8"),  # of the output topic
    ],
    align=True,
)


class Curves(NamedTuple):
    levels: Floats  # the median first, then the quantiles in any order
    values: Floats  # [levels, horizon]

    @property
    def band(self) -> Floats:
        """[2, horizon]: the lowest and the highest level. NaN for a forecast without quantiles."""
        edges = self.values[[self.levels.argmin(), self.levels.argmax()]]
        return edges if len(self.levels) > 1 else edges * np.nan


@dataclass(frozen=True)
class Columns:
    series: list[tuple[str, str]]
    messages: list[bytes]
    facts: Records
    numbers: Floats  # each curve is its level, and then `horizon` values

    def __len__(self) -> int:
        return len(self.facts)

    def curves(self, place: int) -> Curves:
        at, count, horizon = self.facts[["at", "curves", "horizon"]][place].tolist()
        table = self.numbers[at : at + count * (horizon + 1)].reshape(count, -1)
        return Curves(table[:, 0], table[:, 1:])

    def where(self, kept: Flags) -> Self:
        if kept.all():
            return self
        series, messages = list(compress(self.series, kept)), list(compress(self.messages, kept))
        return type(self)(series, messages, self.facts[kept], self.numbers)

    def patched(self, places: list[int], patch: "Columns") -> Self:
        """With the rows of `patch` at these places. Both are spent."""
        used = int((self.facts["at"] + self.facts["curves"] * (self.facts["horizon"] + 1)).max())
        patch.facts["at"] += used
        self.facts[places] = patch.facts
        for place, series, message in zip(places, patch.series, patch.messages, strict=True):
            self.series[place], self.messages[place] = series, message
        return type(self)(self.series, self.messages, self.facts, np.concatenate([self.numbers[:used], patch.numbers]))
