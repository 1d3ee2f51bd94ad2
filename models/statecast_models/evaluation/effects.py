"""What the inputs and holidays did in a backtest."""

import numpy as np

from statecast_models.core.forecasts import Forecasts


class EffectTally:
    """Over the forecasts whose first step is from `first` on and before `end`."""

    def __init__(self, names: tuple[str, ...], first: int, end: int) -> None:
        self._names, self._first, self._end = names, first, end
        self._steps, self._sums = 0, np.zeros((2, len(names)))

    def add(self, forecasts: Forecasts) -> None:
        if effects := forecasts.effects:
            start = forecasts.origin + forecasts.step
            inside = (self._first <= start) & (start < self._end)
            self._steps += int(inside.sum()) * effects.values.shape[2]
            self._sums += np.abs(effects.values[inside]).sum(axis=(0, 2)), effects.known[inside].sum(axis=0)

    def figures(self) -> dict[str, dict[str, float]]:
        """By name: the mean size of the `effect`, and the share of the steps at which it was `known`."""
        means = (self._sums / max(self._steps, 1)).T.tolist()
        return {
            name: {"effect": effect, "known": known} for name, (effect, known) in zip(self._names, means, strict=True)
        }


def caveats(inputs: tuple[str, ...]) -> list[str]:
    if not inputs:
        return []
    return [
        f"This backtest was given the true inputs ({', '.join(inputs)}). A live worker has only forecasts of them, so"
        " its errors will be larger wherever those are wrong."
    ]
