"""Forecasts as JSON, one message per series and step."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import orjson

from statecast.formats.output import decimals
from statecast.formats.output.encoder import TRUTHS, effect_names, texts_of
from statecast.kafka.blobs import Blobs
from statecast_models.core.clock import SECOND, format_times
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.serving.model import Model


def series_prefix(series: Series) -> bytes:
    """The part of a message that is the same for every forecast of a series."""
    return orjson.dumps({"sensor": series.sensor, "field": series.field})[:-1]


@lru_cache
def _seconds(step: int) -> str:
    return orjson.dumps(step / SECOND if step % SECOND else step // SECOND).decode()


class JsonEncoder:
    prefix, prefix_copies = staticmethod(series_prefix), 1

    def __init__(self, model: Model) -> None:
        spec = self._spec = model.spec
        self._inputs_size = sum(30 + len(name) + 8 * spec.horizon for name in effect_names(model))
        self._middle = f',"origin":"%s","start":"%s","step_seconds":%s,"model":"{model.fingerprint}","warm":'
        self._scores = decimals.ScoreTexts(lambda score: b',"anomaly":%r,"forecast":[' % score, b',"forecast":[')
        names = [f'"{level}":[' for level in spec.quantiles]
        endings = [f'],"quantiles":{{{names[0]}', *(f"],{name}" for name in names[1:]), "]}"] if names else ["]"]
        self._endings = [ending.encode() for ending in endings]
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]

    @property
    def typical_size(self) -> int:
        return 232 + 9 * len(self._order) * self._spec.horizon + self._inputs_size

    def prepare(self) -> None:
        pass

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> Blobs:
        origins, steps, which = forecasts.moments()
        times = zip(format_times(origins), format_times(origins + steps), map(_seconds, steps.tolist()), strict=True)
        return Blobs.joined(
            Blobs.of(prefixes),
            Blobs.of([(self._middle % three).encode() for three in times]).take(which),
            TRUTHS.take(forecasts.warm.astype(np.int64)),
            *decimals.reading_texts(forecasts, b',"reading":', b',"held":true'),
            self._scores(forecasts.anomaly),
            decimals.lists(forecasts.values, forecasts.scale, self._order, self._endings),
            *_inputs(forecasts),
        )


def _inputs(forecasts: Forecasts) -> Iterator[Blobs]:
    """The pieces of that key, and the end of the message."""
    before, end = b',"inputs":{', b"}"
    if effects := forecasts.effects:
        for j, name in enumerate(effects.names):
            yield Blobs.repeated(before + orjson.dumps(name) + b':{"effect":[', len(forecasts))
            yield decimals.lists(effects.values, forecasts.scale, [j], [b'],"known":'])
            yield texts_of(effects.known[:, j], b"%d}".__mod__)
            before, end = b",", b"}}"
    yield Blobs.repeated(end, len(forecasts))
