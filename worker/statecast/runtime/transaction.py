"""What one commit will write, and what to count once it has."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from statecast.kafka.client import Outgoing, Unavailable
from statecast.monitoring.sensor_gauges import Latest
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.forecasts import TALLY
from statecast_models.series.grid import OUTCOMES


@dataclass
class Transaction:
    messages: list[Outgoing] = field(default_factory=list)
    forecasts: int = 0
    outcomes: Ints = field(default_factory=lambda: np.zeros(len(OUTCOMES), np.int64))
    tally: Floats = field(default_factory=lambda: np.zeros(len(TALLY)))
    timestamps: list[int] = field(default_factory=list)  # of the input messages
    watched: list[Latest] = field(default_factory=list)
    dead_letters: Counter[str] = field(default_factory=Counter)
    state_bytes: int = 0
    expired: int = 0
    spread: int = 0  # new series that another partition holds too
    outage: Unavailable | None = None  # what kept some of the input out of it
