"""Decoding merged messages to arrivals. One that the decoder fails on in an unforeseen way is set aside."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from statecast.formats.input.decoded import Decoded, Decoder, Rejection, Undecided
from statecast.kafka import batches
from statecast.kafka.client import Batch, Refused, Unavailable
from statecast.logs import Throttle
from statecast.ordering.layout import Arrivals
from statecast.ordering.orderer import NO_ARRIVALS
from statecast.ordering.roster import REFUSED, UNKNOWN, Roster
from statecast.ordering.rules import WITH_READINGS
from statecast.ordering.sources import Merged, Source
from statecast_models.core.arrays import Ints, groups

logger = logging.getLogger(__name__)

_WITNESSES = 32  # tried in each source


class Read(NamedTuple):
    """The first `messages` of a merge. A `message` below is a place in that merge."""

    messages: int
    arrivals: Arrivals
    homes: Ints  # the number of each arrival's source
    rejections: list[tuple[int, Batch, Rejection]]
    filtered: Ints  # the message of each reading that was left out


class SourceDecoder:
    """`decoders` are by topic, as an `InputName` has it."""

    def __init__(self, decoders: Mapping[str, Decoder]) -> None:
        self._decoders, self._throttle = decoders, Throttle(logger)
        self._has_worked = False

    def read(self, merged: Merged, roster: Roster, max_readings: int) -> Read:
        """It takes nothing from the sources. Raises `Unavailable` where the schema registry is away."""
        messages, rejections = len(merged.source), []
        nothing = NO_ARRIVALS.row
        columns: list[tuple[Any, ...]] = [(nothing, nothing, nothing, nothing, NO_ARRIVALS.value, nothing)]
        filtered = [nothing]
        for number, places in groups(merged.source):
            source, done = merged.sources[number], 0
            topic = source.unread.source.topic if source.is_feed else WITH_READINGS
            batch = batches.split(source.unread, len(places))[0]
            share = max_readings * len(places) // len(merged.source)
            for part, decoded in self._parts(self._decoders[topic], batch, share + 1, merged.sources):
                own, rows = places[done:], roster.find(topic, decoded.series)
                detail = f"the ordering stage holds its limit of {roster.limit} series: raise limits.max_series"
                refused = np.unique(decoded.message[rows == REFUSED]).tolist()
                for one in decoded.rejections + [Rejection(place, "series_limit", detail) for place in refused]:
                    rejections.append((int(own[one.message]), part, one))
                use = rows < UNKNOWN
                whole = own[decoded.message], rows, decoded.time, decoded.fold, decoded.value, 0 * rows + source.number
                columns.append(tuple(column[use] for column in whole))
                filtered += [own[decoded.filtered], own[decoded.message[~use & (rows != REFUSED)]]]
                done += decoded.messages
            if done < len(places):
                messages = min(messages, int(places[done]))

        message, *others = map(np.concatenate, zip(*columns, strict=True))
        # A message's inputs go first, so that its readings know them whatever the order of its fields.
        order = np.argsort(2 * message + (others[0] >= 0), kind="stable")[: np.count_nonzero(message < messages)]
        row, time, fold, value, homes = (column[order] for column in others)
        arrivals = Arrivals(message[order], merged.stamp[message[order]], row, time, fold, value)
        return Read(messages, arrivals, homes, rejections, np.concatenate(filtered))

    def _parts(
        self, decoder: Decoder, batch: Batch, max_readings: int, sources: list[Source]
    ) -> Iterator[tuple[Batch, Decoded]]:
        """One part, unless the decoder fails. Only the last may be decoded in part."""
        pending = [batch]
        while pending and max_readings > 0:
            part = pending.pop()
            try:
                decoded = decoder.decode(part, max_readings)
            except (Refused, Unavailable):
                raise
            except Exception as error:
                if len(part.offsets) > 1:
                    pending += reversed(batches.split(part, len(part.offsets) // 2))
                    continue
                decoded = self._set_aside(part, error, sources)
            self._has_worked |= bool(decoded.series)
            max_readings -= len(decoded.series)
            yield part, decoded

    def _set_aside(self, batch: Batch, error: Exception, sources: list[Source]) -> Decoded:
        where, what = f"{batch.source} offset {batch.offsets[0]}", f"{type(error).__name__}: {error!s:.200}"
        self._throttle.error("unforeseen", "the decoder fails on %s in an unforeseen way: %s", where, what)
        if not (self._has_worked or self._has_witness(sources)):
            raise Undecided(where, what)
        nothing = NO_ARRIVALS.row
        rejection = Rejection(0, "unforeseen", f"the worker fails on this message alone, with {what}")
        return Decoded(1, nothing, [], nothing, nothing, NO_ARRIVALS.value, [rejection])

    def _has_witness(self, sources: Iterable[Source]) -> bool:
        for batch, is_feed in ((one.unread, one.is_feed) for one in sources):
            decoder = self._decoders[batch.source.topic if is_feed else WITH_READINGS]
            for place in range(len(batch.offsets) - 1, -1, -(len(batch.offsets) // _WITNESSES + 1)):
                with suppress(Exception):
                    if decoder.decode(batches.split(batches.split(batch, place)[1], 1)[0], 1).series:
                        return True
        return False
