"""Finding the message behind a failure that nobody foresaw, and setting it aside.

The failure may have left states half advanced, so its partitions are restored. Their messages are then rehearsed on
copies of the states before they are absorbed. A message is blamed only if it fails alone, both before and after the
worker has forecast its models' test readings, and the worker can still decode some message.
"""

import bisect
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np

from statecast.formats.input.decoded import Decoded, Undecided
from statecast.kafka.batches import split
from statecast.kafka.client import Batch, Refused, TopicPartition, Unavailable
from statecast.runtime.absorb import Absorber
from statecast.runtime.partition import Live
from statecast_models.core.spec import trial_times
from statecast_models.serving.model import Model

logger = logging.getLogger(__name__)

_PREFIXES = (16, 256, 4_096)  # messages rehearsed at once, so that a near failure is cheap to find
_WARY_SECONDS = 60.0  # after a message is set aside, since a restore for each of its kind would be slow
_WITNESSES = 32  # tried in each batch
_DRILL = TopicPartition("drill", 0)


class Tainted(Exception):
    """These partitions' states can no longer be trusted."""

    def __init__(self, sources: list[TopicPartition]) -> None:
        super().__init__(f"restoring {', '.join(map(str, sources))} after an unforeseen failure")
        self.sources = sources


class Quarantine:
    def __init__(self, absorber: Absorber) -> None:
        self._absorber, self._understudy = absorber, absorber.understudy(absorber.decoder, absorber.models)
        self._failed: dict[TopicPartition, list[range]] = {}  # where it failed, while a replay could get there
        self._wary_until: dict[TopicPartition, float] = {}
        self._rehearsed: dict[TopicPartition, int] = {}  # up to this offset, by the last screening

    @contextmanager
    def guarding(self, batches: Sequence[Batch]) -> Iterator[None]:
        """Turns an unforeseen failure into `Tainted`. If every message had passed a rehearsal, it is the worker's."""
        try:
            yield
        except (Refused, Unavailable):
            raise
        except Exception as error:
            if all(self._rehearsed.get(batch.source) == batch.position for batch in batches if batch.offsets):
                raise
            logger.exception("a batch failed in an unforeseen way; looking for a message that causes it")
            for batch in batches:
                if batch.offsets:
                    self._failed.setdefault(batch.source, []).append(range(batch.offsets[0], batch.position))
            raise Tainted([batch.source for batch in batches]) from error

    def screen_all(self, work: list[tuple[Live, Batch]], room: int) -> tuple[list[tuple[Live, Batch]], list[Batch]]:
        """The work that is safe to absorb, and what must wait for another turn."""
        batches = [batch for _, batch in work]
        parts = [(partition, *self.screen(partition, batch, room, batches)) for partition, batch in work]
        return [(partition, sound) for partition, sound, _ in parts], [rest for _, _, rest in parts if rest.offsets]

    def screen(self, partition: Live, batch: Batch, room: int, others: Sequence[Batch]) -> tuple[Batch, Batch]:
        """The messages that are safe to absorb, one at least, and the rest. It may set the first one aside.

        `others` are messages that might show that the decoder works.
        """
        if not batch.offsets or not self._is_suspect(partition, batch):
            return batch, Batch(batch.source, [], [], [], [], batch.position, batch.lag)
        if self._fails(partition, batch, 1, room):
            self._run_drill()
            # A fault of the worker may have ended just before the drill.
            if isinstance(error := self._rehearse(partition, batch, 1, room), Exception):
                self._set_aside(partition, batch, error, others)

        sound = 1
        for count in _PREFIXES:
            outcome = self._rehearse(partition, batch, count, room)
            if isinstance(outcome, Exception):
                counts = range(sound + 1, count)
                sound += bisect.bisect(counts, False, key=lambda count: self._fails(partition, batch, count, room))
                break
            if (sound := outcome) < count:
                break
        batch, rest = split(batch, sound)
        self._rehearsed[batch.source] = batch.position
        return batch, rest

    def _is_suspect(self, partition: Live, batch: Batch) -> bool:
        failed = [one for one in self._failed.get(batch.source, ()) if one.stop > partition.replay_from]
        self._failed[batch.source] = failed
        overlaps = any(batch.offsets[0] < one.stop and batch.offsets[-1] >= one.start for one in failed)
        return overlaps or time.monotonic() < self._wary_until.get(batch.source, 0)

    def _fails(self, partition: Live, batch: Batch, count: int, room: int) -> bool:
        return isinstance(self._rehearse(partition, batch, count, room), Exception)

    def _rehearse(self, partition: Live, batch: Batch, count: int, room: int) -> int | Exception:
        """How many of the first `count` messages fit the room, or how they failed. No real state changes."""
        batch, understudy = split(batch, count)[0], self._understudy
        try:
            series = understudy.decode(batch, partition.aside, room).series
            understudy.store.copy(self._absorber.store, batch.source, series)
            transaction, rests = understudy.absorb([(_stand_in(batch.source, partition.aside), batch)], room, 0, 0)
            if transaction.outage:
                raise transaction.outage
        except (Refused, Unavailable):
            raise
        except Exception as error:
            return error
        finally:
            understudy.store.forget(batch.source)
        return max(len(batch.offsets) - sum(len(rest.offsets) for rest in rests), 1)

    def _set_aside(self, partition: Live, batch: Batch, error: Exception, others: Sequence[Batch]) -> None:
        where, what = f"{batch.source} offset {batch.offsets[0]}", f"{type(error).__name__}: {error!s:.200}"
        witnesses = [split(batch, 1)[0], *self._absorber.last_read, *others]
        # An operator who skips ahead has given the answer.
        if partition.skip_to is None and not any(map(self._has_witness, witnesses)):
            raise Undecided(where, what)
        partition.aside[batch.offsets[0]] = f"the worker fails on this message alone, with {what}"
        self._wary_until[batch.source] = time.monotonic() + _WARY_SECONDS

    def _run_drill(self) -> None:
        """Raises if the worker cannot forecast at all with one of its models."""
        for drill in self._drills:
            try:
                drill.absorb([(_stand_in(_DRILL, {}), Batch(_DRILL, [0], [0], [b""], [b""], 1, 0))], 1, 0, 0)
            finally:
                drill.store.forget(_DRILL)

    @cached_property
    def _drills(self) -> list[Absorber]:
        """The test readings are one message, and to refuse it for its size would prove nothing."""
        models = self._absorber.models
        return [
            self._absorber.understudy(_TestReadings(model), models.only(place), max_output_bytes=sys.maxsize)
            for place, model in enumerate(models)
        ]

    def _has_witness(self, batch: Batch) -> bool:
        for place in range(len(batch.offsets) - 1, -1, -(len(batch.offsets) // _WITNESSES + 1)):
            with suppress(Exception):
                if self._absorber.decoder.decode(split(split(batch, place)[1], 1)[0], 1).series:
                    return True
        return False


def _stand_in(source: TopicPartition, aside: dict[int, str]) -> Live:
    return Live(source, None, 0, 0, 0, aside=aside)


class _TestReadings:
    """Decodes any message as the readings that the model's folder tests it with."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        assert self._model.probe, "every model in a folder has one"
        spec, values = self._model.spec, self._model.probe.readings.ravel()
        step, lane = np.divmod(np.arange(len(values)), spec.wiring.width)
        series = [("drill", (spec.wiring.fields or ("value",))[one]) for one in lane.tolist()]
        zeros = np.zeros(len(values), np.int64)
        return Decoded(1, zeros, series, trial_times(spec.grid, step), zeros, values, [])
