"""The input topics as a table of readings, decoded just as the worker would."""

from collections import Counter
from collections.abc import Callable
from itertools import compress

import numpy as np

from statecast.formats.input.decoded import Decoder
from statecast.kafka import batches
from statecast.kafka.client import Batch, TopicPartition
from statecast.recovery.spread import explain_spread
from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Readings, Series

_CHUNK = 100_000  # readings


class Recorder:
    """Gives `write` the readings of messages stamped from `since` on, and keeps count of the rest."""

    def __init__(self, decoder: Decoder, since: int | None, write: Callable[[Readings], None]) -> None:
        self.series: list[Series] = []
        self.messages = self.readings = 0
        self.span: tuple[int, int] | None = None
        self._decoder, self._since, self._write = decoder, since, write
        self._numbers: dict[tuple[str, str], int] = {}
        self._homes: dict[int, TopicPartition] = {}
        self._spread: dict[int, TopicPartition] = {}
        self._unreadable: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._repeated_hour: dict[int, tuple[int, int, bool]] = {}

    def take(self, batch: Batch) -> Batch:
        """Records some of the batch, and returns the rest. If the decoder raises, nothing was recorded."""
        decoded = self._decoder.decode(batch, _CHUNK)
        batch, rest = batches.split(batch, decoded.messages)
        # Timestamps need not rise with offsets, so older messages may follow the first recent one.
        is_recent = np.array(batch.timestamps, np.int64) >= (-1 if self._since is None else self._since)
        self.messages += int(is_recent.sum())
        for place, reason, detail in decoded.rejections:
            if is_recent[place]:
                self._unreadable[reason] += 1
                self._examples.setdefault(reason, f"{batch.source} offset {batch.offsets[place]}: {detail}")

        kept = is_recent[decoded.message] & ~np.isnan(decoded.value)
        if kept.any():
            index = self._index(list(compress(decoded.series, kept.tolist())), batch.source)
            time = self._unfolded(index, decoded.time[kept], decoded.fold[kept])
            self._write(Readings(self.series, index, time, decoded.value[kept]))
            self.readings += len(time)
            ends = (*(self.span or ()), int(time.min()), int(time.max()))
            self.span = min(ends), max(ends)
        return rest

    def warnings(self, is_rekeyed: bool = False) -> list[str]:
        lines = [
            f"Left out {count:,} unreadable messages ({reason}), such as {self._examples[reason]}"
            for reason, count in self._unreadable.most_common()
        ]
        if self._spread and not is_rekeyed:
            number, other = next(iter(self._spread.items()))
            example = explain_spread(self.series[number], [self._homes[number], other])
            lines.append(f"WARNING: {len(self._spread):,} series are spread over partitions. In a worker, {example}")
        if padded := [one for one in self.series if any(name != name.strip() for name in one)]:
            lines.append(
                f"Files lose the spaces around a name, so a worker will start {len(padded):,} series cold,"
                f" such as {padded[0].field!r} of {padded[0].sensor!r}"
            )
        return lines

    def _index(self, series: list[tuple[str, str]], source: TopicPartition) -> Ints:
        for one in dict.fromkeys(series):
            if (number := self._numbers.setdefault(one, len(self.series))) == len(self.series):
                self.series.append(Series(*one))
            if self._homes.setdefault(number, source) != source:
                self._spread.setdefault(number, source)
        return np.fromiter(map(self._numbers.__getitem__, series), np.int64, len(series))

    def _unfolded(self, index: Ints, time: Ints, fold: Ints) -> Ints:
        """In the hour that a local clock repeats, a series is on its second pass once it is back where it began."""
        for i in np.flatnonzero(fold).tolist():
            number, now, length = int(index[i]), int(time[i]), int(fold[i])
            first, latest, is_second = self._repeated_hour.get(number, (now - length, 0, False))
            if abs(now - first) >= length:
                first, latest, is_second = now, now, False
            else:
                is_second |= 2 * (latest - now) > latest - first or now == first == latest
            self._repeated_hour[number] = first, max(latest, now), is_second
            time[i] += length * is_second
        return time
