"""Whether history is being sent with today's Kafka timestamps, and how far that keeps held series behind the clock."""

from collections import deque

import numpy as np

from statecast_models.core.arrays import Ints, Records
from statecast_models.core.clock import DAY, SECOND

_HISTORY = 30 * SECOND  # readings that are older when they come are being replayed
_QUIET = 5 * SECOND  # without such readings, after which the replay is over
_SETTLED = 2 * SECOND  # after which the other partitions have brought their share of a replay


class Replay:
    def __init__(self, clock: int) -> None:
        self._seen = deque([(clock, 0)])  # the clock, and the readings' time then. Zero stands for unknown

    def saw(self, time: int, clock: int) -> None:
        """`time` is that of most readings in a batch."""
        if clock - time > _HISTORY:
            self._seen.append((clock, time))

    def settle(self, clock: int) -> None:
        while len(self._seen) > 1 and self._seen[1][0] <= clock - _SETTLED:
            self._seen.popleft()

    def lags(self, own: Records, rules: Records, clock: int) -> Ints:
        """How far behind the clock each of these series must stay."""
        lateness = rules["lateness"] + rules["late_steps"] * rules["step"]
        delay, lag = own["lag"] - lateness, np.zeros(len(own), np.int64)
        (first, then), (last, now) = self._seen[0], self._seen[-1]
        if clock - last < _QUIET:
            is_part = (delay > _HISTORY) & (now >= own["latest"] - rules["hold"] - DAY)
            is_settled = first >= clock - _QUIET and then > 0
            if is_settled and last > first and abs(now - then) <= 2 * (last - first):
                # They go no faster than we do, so they are of a slow clock, which a fresher change does not share.
                is_part &= 2 * delay > clock - now
            behind = clock - (min(then, now) if is_settled else 0) + lateness
            lag = np.minimum(own["lag"], behind) * (is_part | (now == 0))
        # While its own history keeps coming, it does not matter what other sensors send.
        return np.where((delay > _HISTORY) & (clock - own["seen"] < _QUIET), own["lag"], lag)
