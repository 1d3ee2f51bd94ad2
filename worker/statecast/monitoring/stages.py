"""Where the worker's loop spends its time."""

import time
from typing import Literal, get_args

from prometheus_client import Counter

Stage = Literal["group", "restore", "fetch", "decode", "forecast", "encode", "sweep", "order", "commit"]


class Stopwatch:
    """The loop is always in one stage, so the stages' seconds add up to those on the clock."""

    def __init__(self, seconds: Counter) -> None:
        self._seconds = {stage: seconds.labels(stage) for stage in get_args(Stage)}
        self._stage: Stage | None = None
        self._since = 0.0

    def enter(self, stage: Stage) -> None:
        now = time.perf_counter()
        if self._stage:
            self._seconds[self._stage].inc(now - self._since)
        self._stage, self._since = stage, now
