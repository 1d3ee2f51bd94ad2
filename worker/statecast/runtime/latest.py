"""Keeping each series' latest forecast for `serve`. It waits in memory, and is written with the series' state.

So whatever a crash loses of it, the replay makes again.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from statecast.kafka.blobs import Blobs, Bytes, copy
from statecast.kafka.client import Outgoing, TopicPartition
from statecast.recovery import latest
from statecast.recovery.topics import Topics
from statecast.runtime.partition import Live
from statecast.runtime.publish import Published
from statecast.runtime.series_index import SeriesIndex, with_room
from statecast_models.core.arrays import Ints, Records
from statecast_models.core.fields import Wiring
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import kernel, part
from statecast_models.core.readings import Series
from statecast_models.serving.pool import Pool

# A place in the arena, which a series' next message takes over if it fits. Nothing waits where `size` is zero.
_SLOT = np.dtype([("start", "i8"), ("time", "i8"), ("size", "i4"), ("room", "i4")])
_MOST_AHEAD = 1 << 30  # bytes set aside on a guess


class LatestKeeper:
    """A `RowKeeper`. It does nothing while `topics` has no topic for it. The wirings are by model."""

    def __init__(self, topics: Topics, index: SeriesIndex, pool: Pool, wirings: Sequence[Wiring]) -> None:
        self._topics, self._index, self._pool, self._wirings = topics, index, pool, wirings
        self._targets = max(wiring.target_count for wiring in wirings)
        self._slots = np.zeros((0, self._targets, 2), _SLOT)  # [rows, targets, not held or held]
        self._arena, self._used = np.empty(0, np.uint8), 0
        self._told: dict[TopicPartition, tuple[Live, float | None]] = {}

    @property
    def is_on(self) -> bool:
        return self._topics.latest is not None

    def enter(self, model: int, rows: Ints, series: Sequence[Series]) -> None:
        self._slots = with_room(self._slots, rows)

    def remove(self, rows: Ints) -> None:
        self._slots["size"][rows] = 0

    def note(self, forecasts: Forecasts, published: Published, wall_ms: int, to_come: int = 0) -> None:
        """`to_come` is how many series may soon have one, so that the arena need not be copied as they do."""
        if self.is_on:
            places = ((forecasts.row * self._targets + forecasts.target) * 2 + forecasts.held)[published.fits]
            values, slots = Blobs.of(published.outgoing.values), self._slots.reshape(-1)
            if self._used + _lacking(slots, places, values.sizes) > len(self._arena):
                rooms = _room(values.sizes)  # after a repack, any of them may lack its place
                self._repack(int(rooms.sum()), min(int(rooms.mean() * to_come * self._targets), _MOST_AHEAD))
            parts = values.data, values.starts, values.sizes
            self._used = _put(slots, places, *parts, wall_ms, self._arena, self._used)

    def sizes_of(self, rows: Ints) -> Ints:
        """About how many bytes wait for each row. A key is about as long as its state's."""
        waiting = self._slots["size"][rows]
        sizes: Ints = waiting.sum(axis=(1, 2)) + (waiting > 0).sum(axis=(1, 2)) * self._index.entries["key_size"][rows]
        return sizes

    @property
    def most_tombstones(self) -> int:
        """Of one row."""
        return 2 * self._targets * self.is_on

    def write(self, rows: Ints) -> Iterator[Outgoing]:
        slots = self._slots[rows]
        self.remove(rows)
        if (topic := self._topics.latest) and (waits := slots["size"] > 0).any():
            own, keys = slots[waits], Blobs.of(self._keys(rows, *np.nonzero(waits)))
            messages = Blobs(self._arena, own["start"].copy(), own["size"].astype(np.int64))
            values = Blobs.joined(Blobs.rows(latest.headers(own["time"])), messages)
            fits = keys.sizes + values.sizes <= self._topics.latest_room
            yield Outgoing(topic.name, None, keys.take(fits), values.take(fits))

    def forget(self, rows: Ints) -> Iterator[Outgoing]:
        if topic := self._topics.latest:
            counts = np.array([wiring.target_count for wiring in self._wirings])[self._pool.models_of(rows)]
            exists = np.arange(self._targets)[:, None].repeat(2, 1) < counts[:, None, None]
            keys = [key for key in self._keys(rows, *np.nonzero(exists)) if len(key) <= self._topics.latest_room]
            yield Outgoing(topic.name, None, keys, [None] * len(keys))

    def mark(self, partition: Live) -> Iterator[Outgoing]:
        """Says since when the partition's forecasts may be missing, whenever that changes."""
        known, told = self._told.get(partition.source, (None, None))
        since, is_new = partition.behind_since, known is not partition
        self._told[partition.source] = partition, since
        # Until the sweep that follows a replay has ended, what the last owner said still holds.
        if (topic := self._topics.latest) and (not partition.sweep if is_new else since != told):
            wall = time.time() - time.monotonic()
            value = None if since is None else latest.headers([round((wall + since) * 1000)]).tobytes()
            yield Outgoing(topic.name, None, [latest.unswept_key(partition.source)], [value])

    def _keys(self, rows: Ints, places: Ints, targets: Ints, held: Ints) -> list[bytes]:
        chosen = rows[places]
        columns = self._pool.models_of(chosen), self._index.series[chosen], targets, held
        return [
            latest.series_key(*self._wirings[model].outputs(series)[target], held=is_held)
            for model, series, target, is_held in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def _repack(self, more: int, least: int) -> None:
        """Moves what waits to a new arena with room for `more` bytes, and for enough to be worth this scan.

        It has `least` bytes in any case, which take no memory until they are written to.
        """
        slots = self._slots.reshape(-1)
        places = np.flatnonzero(slots["size"])
        own, old = slots[places], self._arena
        sizes = own["size"].astype(np.int64)
        room = max(2 * (more + int(_room(sizes).sum())), least) + slots.nbytes
        self._arena, slots["room"] = np.empty(room, np.uint8), 0
        self._used = _put(slots, places, old, own["start"].copy(), sizes, 0, self._arena, 0)
        slots["time"][places] = own["time"]


@part
def _room(size: Any) -> Any:
    """Enough for the series' next message too, although each of its numbers may have one more digit."""
    return size + size // 8 + 8


@kernel
def _lacking(slots: Records, places: Ints, sizes: Ints) -> int:
    """No less than the bytes that `_put` would take from the arena."""
    total = 0
    for k, place in enumerate(places):
        total += _room(sizes[k]) if sizes[k] > slots[place]["room"] else 0
    return total


@kernel
def _put(
    slots: Records, places: Ints, data: Bytes, starts: Ints, sizes: Ints, wall_ms: int, arena: Bytes, used: int
) -> int:
    for k, place in enumerate(places):
        slot = slots[place]
        if sizes[k] > slot["room"]:
            slot["start"], slot["room"] = used, _room(sizes[k])
            used += slot["room"]
        slot["time"], slot["size"] = wall_ms, sizes[k]
        copy(data, starts[k], sizes[k], arena, slot["start"])
    return used
