"""Forecasts as messages for the output topic."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from statecast.formats.output.encoder import Encoder
from statecast.kafka.blobs import Blobs
from statecast.kafka.client import Outgoing
from statecast.runtime.series_index import with_room
from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.fields import Wiring
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series

_Size = TypeVar("_Size", int, Ints)


class Published(NamedTuple):
    outgoing: Outgoing
    withheld: list[int]  # the `source` of each forecast that its topic would refuse
    fits: Flags  # which forecasts the messages are


class Publisher:
    """A `RowKeeper`, of what is the same in every forecast of a series.

    `room` is how many bytes of key and value the topic takes in one message. The encoders and wirings are by model.
    """

    def __init__(self, topic: str, room: int, encoders: Sequence[Encoder], wirings: Sequence[Wiring]) -> None:
        self.sizes = np.zeros(0, np.int64)  # by row, as `size_of` gives them
        self.refusal = (
            f"a forecast is over the {room:,} bytes that a message to {topic} may have, so its reading was absorbed"
            " without one: shorten the horizon or the names, use fewer quantiles, or raise a lower max.message.bytes"
        )
        self._topic, self._room, self._encoders, self._wirings = topic, room, encoders, wirings
        self._keys = np.zeros(0, object)
        self._prefixes = np.zeros((0, max(wiring.target_count for wiring in wirings)), object)

    def publish(self, model: int, forecasts: Forecasts) -> Published:
        values = self._encoders[model].encode(self._prefixes[forecasts.row, forecasts.target].tolist(), forecasts)
        keys = Blobs.of(self._keys[forecasts.row].tolist())
        fits = keys.sizes + values.sizes <= self._room
        outgoing = Outgoing(self._topic, None, keys.take(fits), values.take(fits))
        return Published(outgoing, forecasts.source[~fits].tolist(), fits)

    def size_of(self, model: int, series: Series) -> int:
        """About how many bytes of forecasts one of its readings makes, at the longest horizon that it may have."""
        prefix = self._encoders[model].prefix(self._wirings[model].outputs(series)[0])
        return self._size(model, len(series.sensor.encode()), len(prefix))

    def enter(self, model: int, rows: Ints, series: Sequence[Series]) -> None:
        columns = self.sizes, self._keys, self._prefixes
        self.sizes, self._keys, self._prefixes = (with_room(column, rows) for column in columns)
        keys, wiring = [one.sensor.encode() for one in series], self._wirings[model]
        prefixes = list(map(self._encoders[model].prefix, chain.from_iterable(map(wiring.outputs, series))))
        count, firsts = wiring.target_count, prefixes[:: wiring.target_count]
        self._keys[rows] = np.fromiter(keys, object, len(rows))
        self._prefixes[rows, :count] = np.fromiter(prefixes, object, len(prefixes)).reshape(-1, count)
        self.sizes[rows] = self._size(model, Blobs.of(keys).sizes, Blobs.of(firsts).sizes)

    def remove(self, rows: Ints) -> None:
        self._keys[rows] = self._prefixes[rows] = None

    def _size(self, model: int, key: _Size, prefix: _Size) -> _Size:
        encoder, wiring = self._encoders[model], self._wirings[model]
        one = key + prefix * encoder.prefix_copies + encoder.typical_size
        return one * max(wiring.target_count // wiring.width, 1)  # a step has `width` readings
