"""From input messages to advanced states: live with forecasts and dead letters, or as a silent replay."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from statecast.config import Config
from statecast.formats import decoder_for
from statecast.formats.input.decoded import Decoded, Rejection
from statecast.kafka import batches
from statecast.kafka.client import Batch, Outgoing, Unavailable
from statecast.logs import Throttle
from statecast.monitoring.stages import Stopwatch
from statecast.recovery.topics import Topics
from statecast.runtime.keying import KeyingWatch
from statecast.runtime.partition import Partition
from statecast.runtime.series_index import Roster
from statecast.runtime.sweep import Checkpointer
from statecast.runtime.transaction import Transaction
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.readings import Series
from statecast_models.series.grid import MISSING, OTHER_FIELD, Placed

logger = logging.getLogger(__name__)

MAX_TRANSACTION_BYTES = 12 << 20
_MAX_REPLAYED = 20_000  # readings at once, so that other partitions get their turn
_HARDLY_EVER = 1 << 62  # as `every`, so that a replay gathers no forecasts
_DEAD_LETTER_OVERHEAD, _SCHEMA_ID_BYTES = 300, 64
_FULL_BATCH = 4_096  # readings, which go to the device while the next partitions are decoded


@dataclass(frozen=True)
class _Rows:
    """Readings whose series have rows."""

    row: Ints
    time: Ints
    value: Floats
    fold: Ints
    lane: Ints


class Absorber:
    def __init__(
        self, config: Config, topics: Topics, roster: Roster, checkpointer: Checkpointer, stopwatch: Stopwatch
    ) -> None:
        model = roster.forecaster.model
        self._config, self._topics, self._roster, self._checkpointer = config, topics, roster, checkpointer
        self._decoder = decoder_for(config, model.spec.grid.timezone)
        self._encoder, self._wiring = roster.encoder, model.spec.wiring
        self._stopwatch, self._throttle = stopwatch, Throttle(logger)
        self.keying = KeyingWatch(roster)

    def replay(self, batch: Batch, wall_ms: int) -> None:
        """Advances the series that have a state record, and no other. Publishes nothing."""
        while batch.offsets:
            decoded = self._decoder.decode(batch, _MAX_REPLAYED).wired(self._wiring)
            rows = self._roster.find(batch.source, decoded.series)
            placed, _ = self._place([self._accept(batch, decoded, rows, wall_ms)])
            for _ in self._roster.forecaster.advance(placed, _HARDLY_EVER):
                pass
            batch = batches.split(batch, decoded.messages)[1]

    def absorb(
        self,
        work: list[tuple[Partition, Batch]],
        budget: int,
        now: float,
        wall_ms: int,
        transaction: Transaction,
    ) -> list[Batch]:
        """Absorbs whole messages until they make about `budget` bytes of output. Returns the rest, in turn.

        An outage of the schema registry ends the turn early, and is left in `transaction.outage`. It is not raised,
        because the partitions before it have moved on and must be committed.
        """
        created: list[tuple[Partition, Ints]] = []
        untouched: list[Batch] = []
        rests: list[Batch] = []

        def accepted(budget: int) -> Iterator[_Rows]:
            for partition, batch in work:
                if budget <= 0:
                    untouched.append(batch)
                    continue
                self._stopwatch.enter("decode")
                try:
                    self._encoder.prepare()
                    decoded, rows, cost = self._decode(batch, budget)
                except Unavailable as error:
                    transaction.outage, budget = error, 0
                    rests.append(batch)
                    continue
                budget -= cost
                batch, rest = batches.split(batch, decoded.messages)
                if rest.offsets:
                    rests.append(rest)
                    budget = 0
                new_rows, refused = self._create(batch, decoded, rows, transaction)
                created.append((partition, new_rows))
                self._count_unused(batch, decoded, transaction)
                self._dead_letter(batch, sorted(decoded.rejections + refused), transaction)
                partition.move_to(batch.position, now)
                partition.lag = batch.lag
                transaction.timestamps += batch.timestamps
                if batch.timestamps:
                    partition.stream_time = batch.timestamps[-1]
                yield self._accept(batch, decoded, rows, wall_ms)

        self._publish(accepted(budget), transaction)
        self._stopwatch.enter("sweep")
        for partition, rows in created:
            if len(rows):
                self._checkpointer.write_states(partition, rows, transaction)
        return untouched + rests

    def _decode(self, batch: Batch, budget: int) -> tuple[Decoded, Ints, int]:
        """As many messages as fit the budget and one at least, the rows of their readings, and their cost."""
        decoded = self._decoder.decode(batch, max(budget // self._encoder.typical_size, 1)).wired(self._wiring)
        rows = self._roster.find(batch.source, decoded.series)
        known = rows >= 0
        per_reading = np.full(len(rows), self._encoder.typical_size)
        per_reading[known] += self._roster.entries["name_size"][rows[known]] * self._encoder.prefix_copies
        for i in np.flatnonzero(~known).tolist():  # its names go into a state's key, a forecast and that one's key
            names = len(self._encoder.prefix(Series(*decoded.series[i])))
            per_reading[i] += self._roster.codec.size + (2 + self._encoder.prefix_copies) * names
        costs = np.bincount(decoded.message, per_reading, decoded.messages).astype(np.int64)
        for place, _, _ in decoded.rejections:
            costs[place] = len(batch.keys[place] or b"") + len(batch.values[place] or b"") + _DEAD_LETTER_OVERHEAD
        messages = int(np.searchsorted(np.cumsum(costs), budget)) + 1
        if messages < decoded.messages:
            decoded = decoded.first(messages)
        return decoded, rows[: len(decoded.series)], int(costs[:messages].sum())

    def _create(
        self, batch: Batch, decoded: Decoded, rows: Ints, transaction: Transaction
    ) -> tuple[Ints, list[Rejection]]:
        """Gives new series their rows, in `rows` too. Returns those, and the messages refused for want of room."""
        unknown = np.flatnonzero((rows < 0) & ~np.isnan(decoded.value))
        if not len(unknown):
            return unknown, []
        first: dict[Series, int] = {}
        for i in unknown.tolist():
            first.setdefault(Series(*decoded.series[i]), i)
        limit = self._config.limits.max_series
        series = list(first)[: max(limit - len(self._roster), 0)]
        places = [first[one] for one in series]
        keys = [batch.keys[message] for message in decoded.message[places]]
        partitions = self._topics.inputs[batch.source.topic].partitions
        transaction.spread += self.keying.new_series(batch.source, partitions, series, keys)
        created = self._roster.create(batch.source, series, decoded.time[places])
        rows[unknown] = self._roster.find(batch.source, [decoded.series[i] for i in unknown])

        detail = f"this worker holds its limit of {limit} series: raise limits.max_series, or add workers"
        refused = np.unique(decoded.message[unknown[rows[unknown] < 0]]).tolist()
        return created, [Rejection(message, "series_limit", detail) for message in refused]

    def _count_unused(self, batch: Batch, decoded: Decoded, transaction: Transaction) -> None:
        others = np.count_nonzero(decoded.lanes < 0)
        transaction.outcomes[OTHER_FIELD] += others
        transaction.outcomes[MISSING] += np.isnan(decoded.value).sum() - others
        if others and others == len(decoded.value):
            text = "messages in %s have none of the model's fields, %.200s, and give no forecast"
            self._throttle.warning("other_field", text, batch.source, list(self._wiring.fields))

    def _accept(self, batch: Batch, decoded: Decoded, rows: Ints, wall_ms: int) -> _Rows:
        """The readings that their series has not absorbed yet."""
        entries = self._roster.entries
        offsets = np.array(batch.offsets, np.int64)[decoded.message]
        use = np.flatnonzero((rows >= 0) & ~np.isnan(decoded.value))
        use = use[offsets[use] > entries["offset"][rows[use]]]
        rows = rows[use]
        np.maximum.at(entries["offset"], rows, offsets[use])
        entries["changed"][rows], entries["seen"][rows] = True, wall_ms
        return _Rows(rows, decoded.time[use], decoded.value[use], decoded.fold[use], decoded.lanes[use])

    def _place(self, accepted: list[_Rows]) -> tuple[Placed, Ints]:
        columns = zip(*(vars(rows).values() for rows in accepted), strict=True)
        return self._roster.forecaster.place(*map(np.concatenate, columns))

    def _publish(self, accepted: Iterator[_Rows], transaction: Transaction) -> None:
        def placements() -> Iterator[Placed]:
            for group in _full_batches(accepted):
                self._stopwatch.enter("forecast")
                placed, outcomes = self._place(group)
                transaction.outcomes += outcomes
                yield placed
            self._stopwatch.enter("forecast")

        for forecasts in self._roster.forecaster.stream(placements(), self._config.output.every):
            self._stopwatch.enter("encode")
            values = self._encoder.encode(self._roster.prefixes[forecasts.row, forecasts.target].tolist(), forecasts)
            keys = self._roster.keys[forecasts.row].tolist()
            transaction.messages.append(Outgoing(self._config.output.topic, None, keys, values))
            transaction.forecasts += len(values)
            transaction.tally += forecasts.tally
            transaction.watched += self._roster.watchlist.pick(forecasts)
            self._stopwatch.enter("forecast")

    def _dead_letter(self, batch: Batch, rejections: list[Rejection], transaction: Transaction) -> None:
        keys, values, headers = [], [], []
        for place, reason, detail in rejections:
            key, value, offset = batch.keys[place], batch.values[place], batch.offsets[place]
            facts = {"reason": reason, "detail": detail, **batch.source._asdict(), "offset": offset}
            room = self._topics.dead_letter_room
            if len(key or b"") + len(value or b"") > room:  # or the broker would refuse it, again and again
                facts["truncated_from"] = len(value or b"")
                key, value = key and key[: room // 8], value and value[: room - room // 8]
            keys.append(key)
            values.append(value)
            headers.append([(name, str(fact).encode(errors="replace")) for name, fact in facts.items()])
            # Without these the bytes could not be read again.
            headers[-1] += [(name, own[:_SCHEMA_ID_BYTES]) for name, own in batch.schema_ids.get(offset, {}).items()]
            transaction.dead_letters[reason] += 1
            self._throttle.warning(reason, "dead letter at %s offset %d: %s", batch.source, offset, detail)
        if rejections:
            transaction.messages.append(Outgoing(self._config.dead_letter_topic, None, keys, values, headers))


def _full_batches(accepted: Iterator[_Rows]) -> Iterator[list[_Rows]]:
    group, count = [], 0
    for rows in accepted:
        group.append(rows)
        count += len(rows.row)
        if count >= _FULL_BATCH:
            yield group
            group, count = [], 0
    if count:
        yield group
