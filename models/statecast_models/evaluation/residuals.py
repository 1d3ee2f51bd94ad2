"""Bands for a point forecast, from how far it was off on a sample."""

import numpy as np

from statecast_models.core.arrays import Ints, Singles
from statecast_models.core.forecasts import Forecasts
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.series.history import History

FEWEST = 30
_MOST_VALUES = 1 << 24


class Residuals:
    """Of warm forecasts, by target and step ahead, in the network's units. All series are pooled."""

    def __init__(self, spec: ImportedSpec, history: History) -> None:
        self._spec, self._history = spec, history
        self._share = min(_MOST_VALUES / max(len(history.placed) * spec.horizon, 1), 1.0)  # of the forecasts, kept
        self._random = np.random.default_rng(0)
        self._parts: list[list[Singles]] = [[] for _ in range(spec.wiring.target_count)]
        self._counts = np.zeros((spec.wiring.target_count, spec.horizon), np.int64)
        # Sorted, as the history is by series and then by step. Complex numbers sort by their real part first.
        self._keys = np.append(history.placed.row + 1j * history.placed.step, np.inf)
        self._actual = np.append(history.placed.value, np.nan)

    @property
    def fewest(self) -> int:
        return int(self._counts.min())

    def add(self, series: Ints, forecasts: Forecasts) -> None:
        spec = self._spec
        kept = forecasts.warm & (self._random.random(len(forecasts)) < self._share)
        for target, scale in enumerate(spec.target_scaler.scale):
            own = kept & (forecasts.target == target)
            steps = forecasts.origin[own, None] // spec.grid.step_us + np.arange(1, spec.horizon + 1)
            keys = series[own, None] + 1j * steps
            at = np.searchsorted(self._keys, keys)
            actual = np.where(self._keys[at] == keys, self._actual[at], np.nan)
            residuals = ((actual - forecasts.values[own, spec.median]) / scale).clip(-1e30, 1e30)
            self._parts[target].append(residuals.astype(np.float32))
            self._counts[target] += (~np.isnan(residuals)).sum(axis=0)

    def offsets(self, levels: tuple[float, ...]) -> Singles:
        """`[targets, levels, horizon]`. The forecast stays the network's own, and every band contains it."""
        offsets = np.stack([np.nanquantile(np.concatenate(parts), levels, axis=0) for parts in self._parts])
        side = np.sign(np.array(levels) - 0.5)[:, None]
        result: Singles = (side * np.maximum(side * offsets, 0) + 0.0).astype(np.float32)
        return result
