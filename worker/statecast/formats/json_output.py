"""Forecasts as JSON, one message per series and step."""

from collections.abc import Sequence

import numpy as np
import orjson

from statecast_models.arrays import Floats
from statecast_models.clock import SECOND, format_times
from statecast_models.forecaster import Forecasts
from statecast_models.model import Model
from statecast_models.readings import Series

_DIGITS = 4  # after the first digit of the series' scale


def series_prefix(series: Series) -> bytes:
    """The part of a message that is the same for every forecast of a series."""
    return orjson.dumps(series._asdict())[:-1]


class JsonEncoder:
    def __init__(self, model: Model) -> None:
        spec = self._spec = model.spec
        seconds, rest = divmod(spec.grid.step_us, SECOND)
        step = orjson.dumps(spec.grid.step_us / SECOND if rest else seconds).decode()
        quantiles = ",".join(f'"{level}":[%b]' for level in spec.quantiles)
        self._template = (
            f'%b,%b,"step_seconds":{step},"model":"{model.fingerprint}","warm":%b,"forecast":[%b]'
            + (f',"quantiles":{{{quantiles}}}}}' if quantiles else "}")
        ).encode()
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]

    @property
    def typical_size(self) -> int:
        return 200 + 9 * len(self._order) * self._spec.horizon

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> list[bytes]:
        if not len(forecasts):
            return []
        origins, which = np.unique(forecasts.origin, return_inverse=True)
        pairs = zip(format_times(origins), format_times(origins + self._spec.grid.step_us), strict=True)
        times = np.array([f'"origin":"{origin}","start":"{start}"'.encode() for origin, start in pairs], object)
        warm = np.array([b"false", b"true"], object)[forecasts.warm.astype(np.int64)]
        values = rounded(forecasts.values, forecasts.scale)
        lists = [
            orjson.dumps(np.ascontiguousarray(values[:, j]), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].split(b"],[")
            for j in self._order
        ]
        return list(map(self._template.__mod__, zip(prefixes, times[which], warm, *lists, strict=True)))


def rounded(values: Floats, scale: Floats) -> Floats:
    """To enough digits for each series' movement, however large its level. A constant series keeps them all."""
    with np.errstate(divide="ignore"):
        decimals = _DIGITS - np.floor(np.log10(scale))
    # Beyond 22, a power of ten is not exact, and rounding would make numbers longer.
    exact = decimals <= 22
    factor = 10.0 ** np.where(exact, decimals, 0).clip(min=0)[:, None, None]
    result: Floats = np.rint(values * factor) / factor + 0.0  # adding zero turns -0.0 into 0.0
    result[~exact] = values[~exact]
    return result
