"""A reading that is an earlier value, still standing."""

import numpy as np

from statecast_models.core.forecasts import TALLY
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.offline import OfflineRun
from statecast_models.serving.shipped import pretrained


def test_a_held_step_is_forecast_from_and_marked_but_not_scored():
    steps = np.arange(120)
    held = (steps > 80) & (steps % 3 > 0)
    readings = Readings([Series("valve", "open")], 0 * steps, steps * 60_000_000, np.sin(steps // 3), held)
    ((_, forecasts),) = OfflineRun(pretrained(step="1min"), open_backend(), readings)
    assert forecasts.held.tolist() == held.tolist()
    assert np.isnan(forecasts.anomaly[80:]).tolist() == held[80:].tolist()
    assert forecasts.tally[TALLY.index("scored")] == np.count_nonzero(~held[25:])
