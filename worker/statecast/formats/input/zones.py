"""Reading times without an offset in the time zone of each series' own model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from statecast.config import Config
from statecast.formats import decoder_for
from statecast.formats.input.decoded import Decoded, Decoder
from statecast.formats.input.messagewise import in_time_order
from statecast.kafka.client import Batch
from statecast_models.core import clock
from statecast_models.core.arrays import groups
from statecast_models.series.pace import LONGEST
from statecast_models.serving.model import Model

_REMEMBERED = 1 << 16  # series


def decoder_for_models(config: Config, of_entry: Sequence[Model]) -> Decoder:
    """`of_entry` holds the model of each of `config.entries`."""
    specs = [model.spec for model in of_entry]
    steps = [spec.grid.step_us or LONGEST for spec in specs]
    reach = max((int(spec.horizon_at(step)) + 1) * step for spec, step in zip(specs, steps, strict=True))
    return decoder_in_zones(config, [spec.grid.timezone for spec in specs], reach, [one.inputs for one in of_entry])


def decoder_in_zones(
    config: Config, zones: list[str], reach: int = 0, inputs: Sequence[tuple[str, ...]] = ()
) -> Decoder:
    """As `decoder_for`, with a zone and the model's inputs for each of `config.entries`."""
    if len(set(zones)) == 1:
        return decoder_for(config, zones[0], reach)
    return _InOwnZones(decoder_for(config, clock.UNDECIDED, reach), zones, partial(_entry_with_zone, config, inputs))


def _entry_with_zone(config: Config, inputs: Sequence[tuple[str, ...]], sensor: str, field: str) -> int:
    """An input keeps the time of the series that take it."""
    found = config.as_input(sensor, field, inputs)
    return found[0] if found else config.entry_of(sensor, field)


class _InOwnZones:
    def __init__(self, decoder: Decoder, zones: list[str], entry_of: Callable[[str, str], int]) -> None:
        self._decoder, self._zones = decoder, list(map(clock.zone, zones))
        self._entry_of = lru_cache(_REMEMBERED)(entry_of)

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        decoded = self._decoder.decode(batch, max_readings)
        if not len(local := np.flatnonzero(decoded.fold)):
            return decoded
        time, fold = decoded.time.copy(), decoded.fold.copy()
        for entry, at in groups(np.array([self._entry_of(*decoded.series[i]) for i in local.tolist()])):
            time[local[at]], fold[local[at]] = self._zones[entry].to_utc(time[local[at]])
        return in_time_order(replace(decoded, time=time, fold=fold))
