"""What a kind of model calls: take the inputs' effect off the readings, and add it back to the forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Singles
from statecast_models.core.calendars import holiday_table
from statecast_models.core.clock import zone
from statecast_models.core.forecasts import Effects
from statecast_models.core.kernels import bare_kernel
from statecast_models.core.known import HOLIDAYS, Known
from statecast_models.core.spec import AnyGrid, Foresight
from statecast_models.kinds.informed import layout, stepping
from statecast_models.series.bands import Raw
from statecast_models.series.grid import MAX_VALUE, Placed
from statecast_models.series.states import Layouts


@dataclass(frozen=True)
class Foreseen:
    """For each placed step."""

    effects: Effects
    variances: Floats  # [n, horizon] of the effects that are not known

    def added_to(self, raw: Raw, at: Ints, levels: tuple[float, ...]) -> Raw:
        """`at` is where each placed step stands in `raw`."""
        scale, quantiles = raw.scale.copy(), np.array(raw.quantiles)
        widths = np.array([NormalDist().inv_cdf(level) for level in levels])
        _add(at, self.effects.values, self.variances, widths, levels.index(0.5), scale, quantiles)
        return replace(raw, scale=scale, quantiles=quantiles)


class Responses:
    """Those of a model's series. They depend on the readings and inputs alone, and not on the network."""

    def __init__(self, told: Foresight, on: AnyGrid) -> None:
        self._told, self._grid, self.names = told, on, told.inputs + (HOLIDAYS,) * bool(told.holidays)
        self.columns = layout.columns(len(self.names))
        self.statistics_key = layout.statistics_key(on.fingerprint, len(self.names))

    @cached_property
    def _calendar(self) -> tuple[Any, ...]:
        on, holidays = self._grid, self._told.holidays
        local = zone("UTC" if on.counts_dates else on.timezone)
        return (
            (local.changes, local.offsets),
            holiday_table(holidays) if holidays else np.zeros(0, bool),
            bool(on.aggregate),
        )

    def added_to(self, layouts: Layouts) -> Layouts:
        own = layouts.statistics
        return layouts._replace(statistics=np.dtype([*layout.parts(own), *self.columns])) if self.names else layouts

    def rest(self, history: Placed) -> Placed:
        """As `absorb`, for whole series from their beginning. They are in the order of their rows."""
        if not self.names:
            return history
        rests = []
        for part in np.split(np.arange(len(history)), np.flatnonzero(np.diff(history.row)) + 1):
            one = replace(history[part], row=0 * part)
            rests.append(
                self.absorb({name: np.zeros((1, *shape), kind) for name, kind, shape in self.columns}, one, 0)[0].value
            )
        return replace(history, value=np.concatenate(rests))

    def absorb(self, columns: dict[str, Any], placed: Placed, horizon: int) -> tuple[Placed, Foreseen | None]:
        """Gives the steps with what the inputs leave unexplained in place of their values."""
        if not self.names:
            return placed, None
        n, count, responses, names = len(placed), len(self.names), columns["responses"], layout.hashes(self.names)
        if len(changed := np.unique(placed.row[(responses["name"][placed.row] != names).any(axis=1)])):
            responses[changed] = layout.rearranged(responses[changed], names)

        known = placed.known or Known.nothing(n, len(self._told.inputs))
        steps: Any = placed.row, placed.time, np.zeros(n, np.int64) + placed.length, placed.value
        steps, points = (
            tuple(np.require(one, requirements=["C", "W"]) for one in part) for part in (steps, vars(known).values())
        )
        out = np.empty(n), np.zeros((n, count, horizon)), np.zeros((n, horizon)), np.empty((n, count), np.int64)
        stepping.absorb(
            columns["target"], responses, self._calendar, steps, points, stepping.rooms(count, horizon), out
        )
        rest, effects, variances, known_steps = out
        foreseen = Foreseen(Effects(self.names, effects, known_steps), variances)
        return replace(placed, value=rest.clip(-MAX_VALUE, MAX_VALUE)), foreseen


@bare_kernel
def _add(
    at: Ints, effects: Floats, variances: Floats, widths: Floats, median: int, scale: Floats, quantiles: Singles
) -> None:
    for i in range(len(at)):
        own, unit, most = quantiles[at[i]], scale[at[i]], 0.0
        for k in range(own.shape[1]):
            most = max(most, abs(effects[i, :, k].sum()) + np.sqrt(variances[i, k]))
        if not most:
            continue
        # The network's unit is zero where the inputs explain everything.
        scale[at[i]] = new = max(unit, 1e-4 * most)
        for k in range(own.shape[1]):
            middle, effect = unit * own[median, k], effects[i, :, k].sum()
            for j in range(len(widths)):
                distance = unit * own[j, k] - middle
                if variances[i, k]:
                    distance = np.sign(widths[j]) * np.sqrt(distance**2 + widths[j] ** 2 * variances[i, k])
                own[j, k] = (middle + effect + distance) / new
