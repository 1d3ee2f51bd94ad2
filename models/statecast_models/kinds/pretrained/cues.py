"""What the network is shown of a series, and which statistic fills which columns.

Every distance is measured from the latest reading, in the series' own unit of movement, so nothing here depends on
the series' unit or offset. The shipped weights were learned on exactly these columns: to change one, or a rate behind
it, is to make a new version of the network.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statecast_models.core.arrays import Floats, Singles

MAX_TERM, MAX_RATIO = 100.0, 1000.0


class Counts(NamedTuple):
    terms: int  # signed distances, which the head may add to a forecast
    ratios: int  # sizes, which the network sees as logarithms
    plain: int  # numbers near 1, which it sees as they are


SOURCES = {
    "averages": Counts(8, 14, 10),
    "seasons": Counts(0, 0, 10),
    "recall": Counts(2, 15, 5),
    "residuals": Counts(14, 21, 0),
}
TOTAL = Counts(*map(sum, zip(*SOURCES.values(), strict=True)))
_SIZES = np.transpose(list(SOURCES.values())).ravel()
# The columns at which each source's terms, ratios and plain inputs begin.
FIRST = dict(zip(SOURCES, map(tuple, (np.cumsum(_SIZES) - _SIZES).reshape(len(TOTAL), -1).T.tolist()), strict=True))
TO_FLOOR, TO_CEILING = TOTAL.terms, TOTAL.terms + 1  # the first two ratios

# For each step ahead. First what each reference expects there, then two more guesses, then context.
(DAY, DAY_TYPE, WEEK, DAY_AGO, WEEK_AGO, PERIOD_AGO, PERIODS, SIMILAR_LONG, SIMILAR_SHORT) = range(9)
REFERENCES, GUESSES = 7, 9
SPREAD_LONG, SPREAD_SHORT, USUAL_CHANGE, SINE, COSINE, WEEKEND, KNOWN = range(GUESSES, 16)
AHEAD = 16


@dataclass(frozen=True)
class Cues:
    inputs: Singles  # [n, terms + ratios + plain]
    ahead: Singles  # [n, distances, AHEAD]
    unit: Floats  # [n] zero only while the series has been constant

    @staticmethod
    def blank(n: int, distances: int) -> "Cues":
        return Cues(np.zeros((n, sum(TOTAL)), np.float32), np.zeros((n, distances, AHEAD), np.float32), np.zeros(n))
