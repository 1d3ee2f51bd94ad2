"""The state of a trained model's series. Stored states hold these layouts as they are."""

import numpy as np

from statecast_models.core.spec import Grid, Spec
from statecast_models.kinds.trained.bands import DUE, TRUST
from statecast_models.kinds.trained.statistics import AVERAGES, profile_layout
from statecast_models.kinds.trained.weights import state_width
from statecast_models.series import anomaly
from statecast_models.series.grid import POSITION
from statecast_models.series.states import Layouts


def layouts(spec: Spec) -> Layouts:
    return Layouts(_statistics(spec.grid), _network(spec))


def _statistics(grid: Grid) -> np.dtype[np.void]:
    _, bins = profile_layout(grid)
    return np.dtype(
        [
            ("position", POSITION),
            ("averages", AVERAGES),
            ("profiles", "<f4", (bins,)),
            ("visits", "<u2", (bins,)),
        ]
    )


def _network(spec: Spec) -> np.dtype[np.void]:
    quantiles = len(spec.quantiles)
    return np.dtype(
        [
            ("trust", TRUST),
            ("stretch", "<f8", (quantiles,)),  # the logarithm of each quantile's calibration
            ("due", DUE, (spec.horizon,)),
            ("due_widths", "<f4", (spec.horizon, quantiles)),
            *anomaly.layout(1, spec.horizon),
            ("lstm", "<f4", (state_width(spec),)),
        ]
    )
