"""A sample decoded as a worker would decode it, and then sorted into series."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from statecast.discovery.sample import Stretch
from statecast.formats.input.decoded import Decoded, Decoder
from statecast.kafka.batches import split
from statecast.kafka.client import Batch
from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.readings import Series

_AT_ONCE = 100_000  # readings
_FEWEST, _MOST = 30, 200  # readings of a series that are enough
_ODDITIES = 200  # unreadable messages kept of an earlier stretch


@dataclass(frozen=True)
class Track:
    """One series' readings, in the order in which the ordering stage would take them."""

    series: Series
    time: Ints
    value: Floats
    stamp: Ints  # Kafka's
    partition: Ints
    key: Ints  # a number for each distinct key, and -1 for none
    is_whole: Flags  # no reading of the series between this and the latest was passed over
    turn: Ints  # the latest stamp of the partition so far, by which partitions are merged

    @cached_property
    def in_time(self) -> Ints:
        """The places of its readings by time, with one for each time."""
        return np.unique(self.time, return_index=True)[1]

    @cached_property
    def recent(self) -> Ints:
        """Those of `in_time` whose intervals can be trusted."""
        return self.in_time[self.is_whole[self.in_time]]


class _Piece(NamedTuple):
    series: Ints
    time: Ints
    value: Floats
    stamp: Ints
    partition: Ints
    key: Ints
    is_whole: Flags
    turn: Ints
    offset: Ints

    def at(self, which: Ints | Flags) -> "_Piece":
        return _Piece._make(column[which] for column in self)


def decoded_parts(decoder: Decoder, stretch: Stretch) -> Iterator[tuple[Batch, Decoded]]:
    for rest in stretch:
        while rest.offsets:
            decoded = decoder.decode(rest, _AT_ONCE)
            batch, rest = split(rest, decoded.messages)
            yield batch, decoded


class Tally:
    """Takes stretches from the latest back. It wants more of a series only until that has enough readings."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._numbers: dict[tuple[str, str], int] = {}
        self._keys: dict[bytes | None, int] = {None: -1}
        self._counts, self._enough = np.zeros(0, np.int64), 0
        self._pieces: list[_Piece] = []
        self.messages = self.readings = self.kept = self.largest = self.fullest = self.earlier_rejections = 0
        self.reasons: Counter[str] = Counter()  # of the latest stretch's dead letters
        self.examples: dict[str, str] = {}

    @property
    def series(self) -> int:
        return len(self._numbers)

    def take(self, stretch: Stretch, *, is_whole: bool = True) -> Stretch:
        """Returns the messages that told it something."""
        is_latest, is_full = not self.messages, self._counts >= self._enough
        news, oddities, first = [], 0, len(self._pieces)
        turns: dict[int, int] = {}
        for batch, decoded in decoded_parts(self._decoder, sorted(stretch, key=lambda one: one.offsets[0])):
            piece = self._piece(batch, decoded, turns)
            is_wanted = piece.series >= len(is_full)
            is_wanted[~is_wanted] = ~is_full[piece.series[~is_wanted]]
            is_news = np.zeros(len(batch.offsets), bool)
            is_news[decoded.message[is_wanted]] = True
            is_news[[one.message for one in decoded.rejections[: max(0, _ODDITIES - oddities)]]] = True
            oddities += len(decoded.rejections)
            kept = (is_wanted | (not is_whole)) & ~np.isnan(piece.value)
            piece.is_whole[:] = is_whole
            self._pieces.append(piece.at(kept))
            news.append(batch if is_latest else _some(batch, is_news))
            self.readings, self.kept = self.readings + len(kept), self.kept + int(kept.sum())
            if len(kept):
                self.fullest = max(self.fullest, int(np.bincount(decoded.message).max()))
                self.largest = max(
                    self.largest, *(len(batch.values[at] or b"") for at in set(decoded.message.tolist()))
                )
            if is_latest:
                self._count_rejections(batch, decoded)
        self.earlier_rejections += 0 if is_latest else oddities
        added = np.concatenate([np.zeros(0, np.int64), *(piece.series for piece in self._pieces[first:])])
        self._counts = np.bincount(added, minlength=self.series) + np.pad(self._counts, (0, self.series - len(is_full)))
        self._enough = self._enough or int(np.clip(2 * len(added) // max(self.series, 1), _FEWEST, _MOST))
        return [batch for batch in news if batch.offsets]

    def tracks(self) -> list[Track]:
        if not self.kept:
            return []
        whole = _Piece(*map(np.concatenate, zip(*self._pieces, strict=True)))
        order = np.lexsort((whole.offset, whole.partition, whole.turn, whole.series))
        whole = whole.at(order)
        names, (numbers, starts) = list(self._numbers), np.unique(whole.series, return_index=True)
        ends = [*starts[1:].tolist(), len(order)]
        tracks = [
            Track(Series(*names[number]), *(column[start:end] for column in whole[1:-1]))  # type: ignore[arg-type]
            for number, start, end in zip(numbers.tolist(), starts.tolist(), ends, strict=True)
        ]
        return sorted(tracks, key=lambda track: track.series)

    def _piece(self, batch: Batch, decoded: Decoded, turns: dict[int, int]) -> _Piece:
        number, place = batch.source.partition, decoded.message
        stamps = np.array(batch.timestamps, np.int64).clip(-1, 2**53 // 1000) * 1000
        turn = np.maximum.accumulate(np.maximum(stamps, turns.get(number, -1)))
        turns[number] = int(turn[-1])
        series = np.array([self._numbers.setdefault(one, len(self._numbers)) for one in decoded.series], np.int64)
        keys = np.array([self._keys.setdefault(key, len(self._keys)) for key in batch.keys])[place]
        columns = stamps[place], np.full(len(place), number), keys, np.ones(len(place), bool)
        return _Piece(series, decoded.time, decoded.value, *columns, turn[place], np.array(batch.offsets)[place])

    def _count_rejections(self, batch: Batch, decoded: Decoded) -> None:
        self.messages += decoded.messages
        for place, reason, detail in decoded.rejections:
            self.reasons[reason] += 1
            self.examples.setdefault(reason, f"{batch.source} offset {batch.offsets[place]}: {detail}")


def _some(batch: Batch, wanted: Flags) -> Batch:
    flags = wanted.tolist()
    offsets, timestamps = list(compress(batch.offsets, flags)), list(compress(batch.timestamps, flags))
    keys, values = list(compress(batch.keys, flags)), list(compress(batch.values, flags))
    return Batch(
        batch.source, offsets, timestamps, keys, values, batch.position, batch.lag, batch.schema_ids, batch.unread
    )
