"""What dividing rows into would-be series does to their times and values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Floats, Ints

# Shares of rows that repeat a time. Two sensors on one clock repeat half.
_SOME, _MANY = 0.1, 0.4


@dataclass(frozen=True)
class Split:
    time: Ints  # [rows], ascending
    values: Sequence[Floats]  # each [rows]
    codes: Ints  # [rows], equal within a series

    def by(self, codes: Ints) -> "Split":
        both = self.codes * (codes.max() + 2) + codes + 1
        return Split(self.time, self.values, pd.factorize(both)[0])

    @cached_property
    def count(self) -> int:
        return len(pd.unique(self.codes))

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each row but the last of its series, and the row after it."""
        order = np.argsort(self.codes, kind="stable")
        same = np.diff(self.codes[order]) == 0
        return order[:-1][same], order[1:][same]

    @cached_property
    def gaps(self) -> Ints:
        return self.time[self.pairs[1]] - self.time[self.pairs[0]]

    @property
    def repeats(self) -> float:
        return float((self.gaps == 0).sum() / len(self.time))

    @property
    def crowded(self) -> bool:
        """Whether times repeat too often for one series that stutters."""
        return self.repeats >= _MANY or (self.repeats >= _SOME and self._repeats_differ)

    @property
    def conflicting(self) -> bool:
        return self.repeats >= _MANY and self._repeats_differ

    @cached_property
    def _repeats_differ(self) -> bool:
        """Whether values change at a repeated time as they do between times. Copied rows do not."""
        changes = np.sum([jumps > 0 for jumps in self._jumps], axis=0) + np.zeros(len(self.gaps))
        same, other = changes[self.gaps == 0], changes[self.gaps > 0]
        return bool(np.count_nonzero(same) > 2 and 2 * same.sum() * len(other) >= other.sum() * len(same))

    @property
    def _copies_a_field(self) -> bool:
        """Whether a field that moves between times stands still within them, as in rows copied per label."""
        same = self.gaps == 0
        return any(
            50 * np.count_nonzero(jumps[same]) < same.sum() and 2 * np.count_nonzero(jumps) > (~same).sum()
            for jumps in self._jumps
        )

    @property
    def regularity(self) -> float:
        """The share of rows that follow the one before by about the usual gap."""
        usual = np.median(self.gaps) if len(self.gaps) else 0
        return float((np.abs(self.gaps - usual) < usual / 10).sum() / len(self.time))

    @cached_property
    def _jumps(self) -> list[Floats]:
        return [np.nan_to_num(np.abs(own[self.pairs[1]] - own[self.pairs[0]])) for own in self.values]

    def untangles(self, whole: "Split") -> bool:
        """Whether `whole` is these series mixed up. A label such as the weather only cuts one to pieces."""
        always_there = len(self.time) > 0.8 * self.count * len(pd.unique(self.time))
        if whole.repeats >= _SOME and whole._copies_a_field and not always_there:
            return False
        if whole.repeats >= _MANY:
            return self.repeats < whole.repeats / 4 and self.names_recur
        if whole.crowded and self.repeats < whole.repeats / 20 and self.names_recur:
            return True
        if self.regularity > max(whole.regularity + 0.25, 0.6):
            return True
        # Sensors that report in turn, or at random, show in the values alone.
        turns = np.count_nonzero(self.codes[whole.pairs[0]] != self.codes[whole.pairs[1]])
        if turns < max(0.4 * len(self.time), 8 * self.count) or self.regularity < whole.regularity - 0.15:
            return False
        return any(3 * own.sum() < mixed.sum() for own, mixed in zip(self._jumps, whole._jumps, strict=True))

    @property
    def names_recur(self) -> bool:
        """False of row numbers and remarks, which make a series of every row."""
        return self.count <= len(self.time) / min(2, len(pd.unique(self.time)))
