"""What the worker's loop tells the metrics."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from statecast.monitoring.sensor_gauges import Latest
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.forecasts import TALLY, Forecasts
from statecast_models.series.grid import OUTCOMES


@dataclass
class Made:
    """One model's part in a transaction."""

    forecasts: int = 0
    tally: Floats = field(default_factory=lambda: np.zeros(len(TALLY)))
    short: Counter[str] = field(default_factory=Counter)  # forecasts that an input did not reach the end of, by input

    def add(self, forecasts: Forecasts, published: int) -> None:
        self.forecasts += published
        self.tally += forecasts.tally
        if effects := forecasts.effects:
            counts = (effects.known < forecasts.values.shape[2]).sum(axis=0)
            self.short.update(dict(zip(effects.names, counts.tolist(), strict=True)))


@dataclass
class Committed:
    """What one transaction held."""

    forecasts: int = 0
    withheld: int = 0  # forecasts that their topic would have refused
    filtered: int = 0  # readings
    empty: int = 0  # messages
    outcomes: Ints = field(default_factory=lambda: np.zeros(len(OUTCOMES), np.int64))
    made: defaultdict[int, Made] = field(default_factory=lambda: defaultdict(Made))  # by model
    timestamps: list[int] = field(default_factory=list)  # of the input messages
    watched: list[Latest] = field(default_factory=list)
    dead_letters: Counter[str] = field(default_factory=Counter)
    state_bytes: int = 0
    expired: int = 0
    returns: int = 0  # series that went back after their clock had jumped
    spread: int = 0  # new series that another partition holds too


@dataclass(frozen=True)
class Holding:
    """What the worker holds once a turn has committed."""

    series: Ints  # by model
    state_bytes: int
    live: int  # partitions
    restoring: int
    lag: int  # this and the next three are offsets
    to_restore: int
    to_replay: int
    unswept: int
    behind_since: float | None  # when the oldest input that no sweep covers was absorbed
