"""How far a series has lately been from what each reference expected, so that the network knows which to trust."""

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.kernels import bare_kernel
from statecast_models.kinds.pretrained.cues import FIRST, MAX_RATIO, MAX_TERM, REFERENCES, Cues

_TERMS, _RATIOS, _ = FIRST["residuals"]

RESIDUALS = np.dtype(
    [
        ("count", "<f4"),
        ("last", "<f4"),  # the reading less what was expected
        ("offset", "<f4"),  # the recent average of that
        ("misses", "<f4", 3),  # its average distance from the last one, from the offset, and from zero
    ]
)


def absorb(residuals: Records, row: Ints, expected: Floats, cues: Cues) -> None:
    """Moves each reference's course ahead by its offset.

    `expected [n, REFERENCES]` is measured from the reading, and is NaN for a reference that the series lacks.
    """
    _absorb(residuals, row, expected, cues.unit, cues.inputs, cues.ahead)


@bare_kernel
def _absorb(residuals: Records, rows: Ints, expected: Floats, units: Floats, inputs: Singles, ahead: Singles) -> None:
    for i in range(len(rows)):
        per_unit, reach = 1 / units[i] if units[i] > 1e-36 else 0.0, MAX_TERM * units[i]
        for j in range(REFERENCES):
            own = residuals[rows[i], j]
            if np.isnan(expected[i, j]):
                own["count"] = 0
                continue
            residual, misses = min(max(-expected[i, j], -reach), reach), own["misses"]
            own["count"] = min(own["count"] + 1, 200)
            rate, offset = 1 / own["count"], min(max(own["offset"], -reach), reach)
            for which, before in enumerate((np.float64(own["last"]), offset, 0.0)):
                miss = min(misses[which], reach)
                misses[which] = miss + rate * (min(abs(residual - before), reach / 10) - miss)
                inputs[i, _RATIOS + 3 * j + which] = min(misses[which] * per_unit, MAX_RATIO)
            offset += max(rate, 1 / 12) * (residual - offset)
            own["last"], own["offset"] = residual, offset
            inputs[i, _TERMS + 2 * j] = (residual - offset) * per_unit
            inputs[i, _TERMS + 2 * j + 1] = offset * per_unit
            for k in range(ahead.shape[1]):
                ahead[i, k, j] += offset * per_unit
