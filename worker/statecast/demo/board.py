"""What the demo knows of each series: its recent readings, and the forecast that follows them."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from statecast.formats.output.message import ForecastMessage
from statecast_models.core.clock import parse_time
from statecast_models.core.readings import Readings, Series

_RECENT = 72


@dataclass
class Track:
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT))
    # Readings wait here as (time, value) until their forecast arrives, so the two always join up.
    unanswered: deque[tuple[int, float]] = field(default_factory=deque)
    message: ForecastMessage | None = None


class Board:
    def __init__(self, past: Readings, step_us: int) -> None:
        self.tracks: defaultdict[Series, Track] = defaultdict(Track)
        self.readings = self.forecasts = 0
        self.origin = ""  # of the latest step of any series
        self._step_us = step_us
        for index in np.unique(past.index).tolist():
            self.tracks[past.series[index]].recent.extend(past.value[past.index == index].tolist())

    @property
    def has_every_series(self) -> bool:
        return all(track.message for track in self.tracks.values())

    def sent(self, readings: Readings) -> None:
        self.readings += len(readings)
        for index, time, value in zip(
            readings.index.tolist(), readings.time.tolist(), readings.value.tolist(), strict=True
        ):
            self.tracks[readings.series[index]].unanswered.append((time, value))

    def received(self, message: ForecastMessage) -> Track:
        self.forecasts += 1
        self.origin = max(self.origin, message.origin)
        track = self.tracks[Series(message.sensor, message.field)]
        track.message = message
        end = parse_time(message.origin, "UTC") + self._step_us / 2
        while track.unanswered and track.unanswered[0][0] < end:
            track.recent.append(track.unanswered.popleft()[1])
        return track
