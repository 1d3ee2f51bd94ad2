"""The state of a trained model's series. Stored states hold these layouts as they are."""

import numpy as np

from statecast_models.core.spec import Spec
from statecast_models.kinds.calibrated import network_layout
from statecast_models.kinds.trained.statistics import AVERAGES, profile_layout
from statecast_models.kinds.trained.weights import state_width
from statecast_models.series.grid import POSITION
from statecast_models.series.states import Layouts


def layouts(spec: Spec) -> Layouts:
    return Layouts(
        statistics_layout(profile_layout(spec.grid)[1]), network_layout(spec, spec.horizon, state_width(spec))
    )


def statistics_layout(bins: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("position", POSITION),
            ("averages", AVERAGES),
            ("profiles", "<f4", (bins,)),
            ("visits", "<u2", (bins,)),
        ]
    )
