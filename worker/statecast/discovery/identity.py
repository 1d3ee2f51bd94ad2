"""Which columns tell one sensor's readings from another's.

Names give the order in which columns are tried. A column is taken if the readings make more sense apart than together:
fewer share a time, they come more regularly, or their values move less. A status that comes and goes does the opposite.
"""

import re
from typing import NamedTuple

import numpy as np

from statecast.config.messages import KEY, MEMBER
from statecast.discovery.table import Column, Table
from statecast.discovery.words import AN_ID, PART, QUANTITY, TAGS, Rank, leaf, rank_of, says, words
from statecast.formats.input.paths import OR
from statecast.formats.input.values import is_name
from statecast_models.core.arrays import Floats, Ints

_MAX_TRIED = 24
_NAMED = Rank.DEVICE, Rank.ID, Rank.PLACE
_RANDOM = re.compile(r"[\da-fA-F-]{16,}|\d+")


class _Sense(NamedTuple):
    """Of some streams of readings."""

    collisions: float  # the share of readings at the time of the one before
    regularity: float  # the share of intervals that are near their stream's median
    roughness: float  # how far a value is from the one before, on average
    length: float  # readings in a stream


def rank(column: Column) -> Rank:
    types = column.types
    if types[str] + types[int] < 0.95 * len(column.values) or column.states:
        return Rank.NEVER
    if sum(type(one) is str and not is_name(one) for one in column.distinct) > len(column.distinct) / 2:
        return Rank.NEVER
    if column.path in (KEY, MEMBER):
        return Rank.KEY if column.path == KEY else Rank.ID
    found = rank_of(column.path.partition(OR)[0] or column.path)
    if column.is_tag and words(column.path)[-1] in ("state", "mode"):  # as of a processor's time
        found = Rank.TEXT
    if column.numeric > 0.5 and found <= Rank.TEXT and (column.numbers.round() < column.numbers).any():
        return Rank.NEVER
    if column.numeric > 0.5 and found == Rank.TEXT:
        is_quantity = says(leaf(column.path), QUANTITY - {"tank", "valve"})
        return Rank.NEVER if is_quantity or column.label not in (None, AN_ID) else Rank.NUMBER
    return found


class Identities:
    """`values` are the columns that may be measurements."""

    def __init__(self, table: Table, times: Ints, values: list[Column], taken: set[str]) -> None:
        self._rows, self._times = table.rows, times
        # Each row is judged by its most varied value. Rows that share none never collide.
        self._shape, self._value = np.zeros(table.rows, np.int64), np.zeros(table.rows)
        ordered = sorted(values, key=lambda column: (rank(column) == Rank.NEVER, len(column.distinct)))
        for number, column in enumerate(ordered, 1):
            numbers = np.nan_to_num(column.numbers, posinf=0, neginf=0).clip(-1e30, 1e30)
            self._shape[column.rows], self._value[column.rows] = number, numbers / (numbers.std() or 1)
        taken = taken | {ordered[number - 1].path for number in np.unique(self._shape) if number}
        measured = int(np.count_nonzero(self._shape))
        # Messages of different makers name their sensors under different keys.
        names = [one for one in table.columns.values() if one.path not in taken and rank(one) <= Rank.ID]
        names = [one for one in names if self._shape[one.rows].any() and len(one.distinct) < len(one.rows)]
        if names:
            joined = table.either(sorted(names, key=lambda one: (rank(one), -len(one.rows))))
            table.columns[joined.path] = joined
            taken |= set(joined.path.split(OR)) - {joined.path}
        free = [column for column in table.columns.values() if column.path not in taken]
        shares = {column: int(np.count_nonzero(self._shape[column.rows])) / (measured or 1) for column in free}
        self._optional = _optional_tags(shares)
        found = [column for column in free if shares[column] >= 0.6 and column not in self._optional]
        self._ranks = {column.path: rank(column) for column in (*found, *self._optional)}
        found.sort(key=lambda one: (self._ranks[one.path], -len(one.distinct), one.numeric, one.path != "sensor"))
        self.candidates = [one for one in found if self._ranks[one.path] < Rank.NEVER][:_MAX_TRIED]
        self._codes = {column.path: column.codes(table.rows) for column in (*self.candidates, *self._optional)}

    def choose(self) -> list[Column]:
        """Empty if all seem to be one sensor's."""
        fleeting = [column for column in self.candidates if self._is_fleeting(column)]
        chosen: list[Column] = []
        for column in 2 * self.candidates:  # a part of a name may make sense only beside one that is tried later
            is_first_name = not chosen and self._ranks[column.path] <= Rank.ID
            if column not in (*fleeting, *chosen) and (is_first_name or self._helps(column, chosen)):
                chosen.append(column)
        for column in [*chosen[::-1]]:
            others = [one for one in chosen if one is not column]
            are_parts = all(says(leaf(one.path), PART) for one in others)
            if others and not are_parts and not self._helps(column, others):
                chosen = others
        if len(chosen) == 1 and self._ranks[chosen[0].path] > Rank.KEY:
            chosen = [self._smoothest(chosen[0], [one for one in self.candidates if one not in fleeting])]
        if chosen and self._ranks[chosen[0].path] <= Rank.KEY:
            return chosen
        # A fleet so large, or a topic so new, that the sample has each sensor once.
        sense = self._sense(self._streams(chosen), np.flatnonzero(self._shape))
        if sense.length < 4 or sense.collisions > 0.05 or sense.regularity < 0.6 or sense.roughness > 0.8:
            for column in fleeting:
                if self._ranks[column.path] <= Rank.KEY and not _RANDOM.fullmatch(str(column.values[0])):
                    return [column]
        return chosen

    def optional(self, chosen: list[Column]) -> list[Column]:
        """The tags that only some readings have, and that tell those apart, as a disk's name does."""
        found: list[Column] = []
        for column in self._optional:
            if not self._is_fleeting(column) and self._helps(column, [*chosen, *found]):
                found.append(column)
        return found

    def constant(self, but: list[Column]) -> Column | None:
        """The best name for the one sensor that there is."""
        unused = [one for one in self.candidates if self._ranks[one.path] <= Rank.PLACE and len(one.distinct) == 1]
        return next((one for one in unused if one not in but), None)

    def alike(self, chosen: list[Column]) -> list[Column]:
        """Other columns that would tell the same sensors apart."""
        streams = self._combined(np.zeros(self._rows, np.int64), chosen)
        return [
            one
            for one in self.candidates
            if self._ranks[one.path] <= Rank.ID
            and one not in chosen
            and len(one.distinct) == streams.max() + 1 == self._combined(streams, [one]).max() + 1
        ]

    def _smoothest(self, best: Column, candidates: list[Column]) -> Column:
        """Or a column with fewer values that does as well, as a lorry does beside its changing drivers."""
        rows = np.flatnonzero(self._shape)
        sense = self._sense(self._streams([best]), rows)
        for column in candidates:
            if self._ranks[column.path] <= Rank.TEXT and len(column.distinct) < len(best.distinct):
                own = self._sense(self._streams([column]), rows)
                is_as_regular = own.collisions <= sense.collisions and own.regularity >= sense.regularity
                if is_as_regular and own.roughness <= 1.05 * sense.roughness:
                    best, sense = column, own
        return best

    def _is_fleeting(self, column: Column) -> bool:
        """Whether its values hardly ever come again, as a message's id does not."""
        if self._ranks[column.path] == Rank.DEVICE and not (column.numeric and "serial" in column.path):
            return False
        codes, order = self._codes[column.path], np.lexsort((self._times, self._codes[column.path]))
        again = (np.diff(codes[order]) == 0) & (np.diff(self._times[order]) > 0) & (codes[order][1:] > 0)
        return len(column.distinct) > 3 and len(np.unique(codes[order][1:][again])) < len(column.distinct) / 10

    def _helps(self, column: Column, chosen: list[Column]) -> bool:
        together, codes, rank = self._streams(chosen), self._codes[column.path], self._ranks[column.path]
        order = np.lexsort((self._times, together))
        order = order[(self._shape[order] > 0) & (codes[order] > 0)]
        follows = np.diff(together[order]) == 0
        switches = follows & (np.diff(codes[order]) != 0)
        is_split = np.isin(together[order], together[order][1:][switches])
        if not switches.any():
            # Sensors that each have fields of their own are apart already, but still need their names.
            known = self._combined(np.zeros(self._rows, np.int64), chosen)[order]
            is_finer = len(np.unique(known * (codes.max() + 1) + codes[order])) > len(np.unique(known))
            return is_finer and (rank <= Rank.KEY if chosen else rank < Rank.NUMBER)
        rows, interleaving = order[is_split], switches.sum() / follows[is_split[1:]].sum()
        before, after = self._sense(together, rows), self._sense(self._combined(together, [column]), rows)
        if after.length < 4:
            is_first = not chosen and rank <= Rank.KEY
            return is_first or (rank < Rank.NUMBER and after.collisions < before.collisions - 0.1)
        if after.regularity < before.regularity - 0.15:
            return rank in _NAMED and after.roughness < 0.75 * before.roughness
        is_steadier = after.regularity >= max(before.regularity + 0.15, 0.7)
        is_smoother = after.roughness < before.roughness / 2 and interleaving > 0.1
        if rank == Rank.NUMBER:
            return is_steadier or (is_smoother and after.regularity >= 0.7)
        is_plain = (not chosen and rank <= Rank.KEY) or (interleaving > 0.1 and (not chosen or rank in _NAMED))
        return is_plain or is_steadier or is_smoother or after.collisions < before.collisions - 0.1

    def _streams(self, chosen: list[Column]) -> Ints:
        return self._combined(self._shape, chosen)

    def _combined(self, streams: Ints, columns: list[Column]) -> Ints:
        for column in columns:
            streams = np.unique(streams * (len(column.distinct) + 1) + self._codes[column.path], return_inverse=True)[1]
        return streams

    def _sense(self, streams: Ints, rows: Ints) -> _Sense:
        rows = rows[np.lexsort((self._times[rows], streams[rows]))]
        follows = np.diff(streams[rows]) == 0
        if not follows.any():
            return _Sense(0, 0, 0, 1)
        gaps, owners = np.diff(self._times[rows])[follows], streams[rows][1:][follows]
        usual = _medians(gaps, owners)
        regular = (gaps > 0) & (np.abs(gaps - usual) <= 0.3 * usual)
        roughness = np.abs(np.diff(self._value[rows]))[follows].mean()
        return _Sense(np.mean(gaps == 0), regular.mean(), roughness, len(rows) / (len(rows) - len(gaps)))


def _optional_tags(shares: dict[Column, float]) -> list[Column]:
    """Those that some of the readings lack, beside one that all have."""
    parents = {one: one.path.removesuffix(leaf(one.path)) for one in shares if rank(one) < Rank.NUMBER}
    tags = [one for one, parent in parents.items() if one.is_tag or words(parent)[-1] in TAGS]
    whole = {parents[one] for one in tags if shares[one] >= 0.98 and rank(one) <= Rank.PLACE}
    partial = [one for one in tags if 0 < shares[one] < 0.98 and parents[one] in whole]
    return sorted(partial, key=lambda one: (rank(one), -shares[one]))[:_MAX_TRIED]


def _medians(values: Ints, owners: Ints) -> Floats:
    """For each value, the median of its owner's. `owners` ascends."""
    _, starts, counts = np.unique(owners, return_index=True, return_counts=True)
    return np.repeat(values[np.lexsort((values, owners))][starts + counts // 2], counts).astype(np.float64)
