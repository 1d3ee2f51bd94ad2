"""What a model on the pretrained network is, apart from its weights."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from statecast_models.core.arrays import Ints
from statecast_models.core.durations import MICROSECOND, Duration, format_duration
from statecast_models.core.spec import (
    MAX_HORIZON,
    SHORTEST_STEP,
    Bounds,
    Foresight,
    OpenGrid,
    Outlook,
    Units,
    steps_of,
    unwritten_at,
)


class PretrainedSpec(Outlook, Foresight):
    grid: OpenGrid = OpenGrid()
    bounds: dict[str, Bounds] = Field(default_factory=dict)  # by field
    version: PositiveInt  # of the shipped weights that these are, or began as
    units: Units
    context: Units
    hidden: Units
    # A horizon as a duration, where each series has its own step. `horizon` is then the most steps that it comes to.
    reach: Duration | None = unwritten_at(None)

    def horizon_at(self, step: Ints | int) -> Ints | int:
        if not self.reach:
            return self.horizon
        steps = np.minimum(-(-(self.reach // MICROSECOND) // np.maximum(step, 1)), self.horizon)
        return steps if np.ndim(steps) else int(steps)

    @property
    def asked(self) -> int | timedelta:
        return self.reach or self.horizon


def reaching(horizon: int | timedelta, step: timedelta | None) -> dict[str, Any]:
    """A spec's `horizon` and `reach`. With a step, a duration is only another way to write a number of them."""
    if step:
        return {"horizon": steps_of(horizon, step), "reach": None}
    if isinstance(horizon, timedelta):
        return {"horizon": min(-(-horizon // SHORTEST_STEP), MAX_HORIZON), "reach": horizon}
    return {"horizon": horizon, "reach": None}


def explain_cut(spec: Outlook, steps: Iterable[int]) -> list[str]:
    """A warning for each of these steps, in microseconds, at which a duration is more steps than the model has."""
    reach = spec.asked
    return [
        f"A horizon of {spec.ahead} is over {spec.horizon:,} steps of {format_duration(step)}, so series on that step"
        f" are forecast for {format_duration(spec.horizon * step)} only. Give them a longer step and an aggregate."
        for step in (one * MICROSECOND for one in sorted(set(steps)) if one)
        if isinstance(reach, timedelta) and spec.horizon * step < reach
    ]
