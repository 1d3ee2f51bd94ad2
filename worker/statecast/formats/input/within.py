"""Refusing readings whose forecasts would be for times that the output cannot hold."""

from dataclasses import replace

import numpy as np

from statecast.formats.input.decoded import Decoded, Decoder, Rejection
from statecast.kafka.client import Batch
from statecast_models.core.clock import DAY, format_time

# Line protocol counts nanoseconds in 64 bits. The day is for a local time that may prove to be the later of two.
_INFLUX_MICROSECONDS = 2**63 // 1000 - DAY


class WithinInfluxTime:
    """`reach` is how many microseconds a forecast may look past its reading."""

    def __init__(self, decoder: Decoder, reach: int) -> None:
        self._decoder = decoder
        self._earliest, self._latest = -_INFLUX_MICROSECONDS, _INFLUX_MICROSECONDS - reach

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        decoded = self._decoder.decode(batch, max_readings)
        outside = np.flatnonzero((decoded.time < self._earliest) | (decoded.time > self._latest))
        if not len(outside):
            return decoded
        times = dict(zip(decoded.message[outside].tolist(), decoded.time[outside].tolist(), strict=True))
        why = "cannot be forecast in output.format influx, which holds the years 1677 to 2262: check the sensor's clock"
        refused = [Rejection(place, "bad_time", f"{format_time(time)} {why}") for place, time in times.items()]
        return replace(decoded.without(list(times)), rejections=sorted(decoded.rejections + refused))
