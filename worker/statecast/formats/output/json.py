"""Forecasts as JSON, one message per series and step."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import orjson

from statecast.formats.output import decimals
from statecast_models.core.clock import SECOND, format_times
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.serving.model import Model


def series_prefix(series: Series) -> bytes:
    """The part of a message that is the same for every forecast of a series."""
    return orjson.dumps(series._asdict())[:-1]


@lru_cache
def _seconds(step: int) -> str:
    return orjson.dumps(step / SECOND if step % SECOND else step // SECOND).decode()


class JsonEncoder:
    prefix, prefix_copies = staticmethod(series_prefix), 1

    def __init__(self, model: Model) -> None:
        spec = self._spec = model.spec
        self._middle = f',"origin":"%s","start":"%s","step_seconds":%s,"model":"{model.fingerprint}","warm":%s'
        self._scores = decimals.ScoreTexts(lambda score: b',"anomaly":%r,"forecast":[' % score, b',"forecast":[')
        names = [f'"{level}":[' for level in spec.quantiles]
        endings = [f'],"quantiles":{{{names[0]}', *(f"],{name}" for name in names[1:]), "]}"] if names else ["]"]
        self._endings = [ending.encode() for ending in endings]
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]

    @property
    def typical_size(self) -> int:
        return 232 + 9 * len(self._order) * self._spec.horizon

    def prepare(self) -> None:
        pass

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> list[bytes]:
        if not len(forecasts):
            return []
        origins, steps, which = forecasts.moments()
        times = zip(format_times(origins), format_times(origins + steps), map(_seconds, steps.tolist()), strict=True)
        middles = [(self._middle % (*three, warm)).encode() for three in times for warm in ("false", "true")]
        own = np.array(middles, object)[2 * which + forecasts.warm].tolist()
        numbers = decimals.lists(forecasts.values, forecasts.scale, self._order, self._endings)
        readings = decimals.reading_texts(forecasts, b',"reading":%b', b',"held":true')
        parts = prefixes, own, readings, self._scores(forecasts.anomaly), numbers, _inputs(forecasts)
        return list(map(b"".join, zip(*parts, strict=True)))


def _inputs(forecasts: Forecasts) -> list[bytes]:
    """With the end of the message."""
    if not (effects := forecasts.effects) or not effects.names:
        return [b"}"] * len(forecasts)
    starts = [orjson.dumps(name).replace(b"%", b"%%") + b':{"effect":[' for name in effects.names]
    endings = [b'],"known":%d}' + after for after in (*(b"," + start for start in starts[1:]), b"}}")]
    texts = decimals.lists(effects.values, forecasts.scale, range(len(starts)), endings)
    head = b',"inputs":{' + starts[0]
    return [(head + text) % tuple(known) for text, known in zip(texts, effects.known.tolist(), strict=True)]
