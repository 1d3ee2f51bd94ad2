"""Whether one model's losses are lower than another's by more than chance.

Losses are far from independent: forecasts overlap, errors persist, and series move together. So all series are pooled
in a few long blocks of time, and only the blocks count as observations.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from statecast_models.core.arrays import Floats, Ints

Verdict = Literal["better", "worse", "no_clear_difference", "too_little_data"]

LEVEL = 0.05
FEWEST_BLOCKS, _MOST_BLOCKS = 4, 8  # more would be shorter, and so less independent


@dataclass(frozen=True)
class Difference:
    """Of mean losses. Below zero, the first model's is lower."""

    mean: float
    blocks: int
    interval: tuple[float, float] | None = None  # None with too few blocks
    p_value: float | None = None

    @property
    def verdict(self) -> Verdict:
        if self.interval is None:
            return "too_little_data"
        return "better" if self.interval[1] < 0 else "worse" if self.interval[0] > 0 else "no_clear_difference"


def difference(time: Ints, excess: Floats, count: Floats, overlap: int) -> Difference:
    """Each forecast has its origin, and its summed `excess` loss over `count` steps. They share steps for `overlap`."""
    mean = float(excess.sum() / count.sum())
    stretches = max(int(np.ptp(time)) // overlap, 1)
    # Stretches without a forecast are passed over, so that an outage makes no block.
    used, stretch = np.unique(np.minimum((time - time.min()) // overlap, stretches - 1), return_inverse=True)
    blocks = min(len(used), _MOST_BLOCKS)
    if blocks < FEWEST_BLOCKS:
        return Difference(mean, blocks)
    block = stretch * blocks // len(used)
    # The jackknife stays honest where one block holds most of the forecasts.
    without = (excess.sum() - np.bincount(block, excess)) / (count.sum() - np.bincount(block, count))
    # Neighbouring blocks share steps. For losses that are sums over the overlap, this share of the variance is seen.
    seen = 1 - blocks / (3 * len(used))
    error = float(np.sqrt((blocks - 1) * without.var() / seen))
    t, beyond = _student(blocks - 1)
    margin = error * float(np.interp(LEVEL, beyond[::-1], t[::-1]))
    p_value = float(np.interp(abs(mean) / error, t, beyond)) if error else float(mean == 0)
    return Difference(mean, blocks, (mean - margin, mean + margin), p_value)


def _student(freedom: int) -> tuple[Floats, Floats]:
    """Values of Student's t, and the chance that its size exceeds each. By angle, its density is a cosine's power."""
    angle = np.linspace(0, np.pi / 2, 4001)
    within = np.append(0, np.cumsum(np.cos((angle[1:] + angle[:-1]) / 2) ** (freedom - 1)))
    return np.sqrt(freedom) * np.tan(angle), 1 - within / within[-1]
