"""What the demo knows of each series: its recent readings, and the forecast that follows them."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from statecast.formats.output.message import ForecastMessage
from statecast_models.core.clock import SECOND, parse_time
from statecast_models.core.readings import Readings, Series

_RECENT = 72


@dataclass
class Track:
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT))
    # Readings wait here as (time, value) until their forecast arrives, so the two always join up.
    unanswered: deque[tuple[int, float]] = field(default_factory=deque)
    message: ForecastMessage | None = None


class Board:
    def __init__(self, past: Readings, unshown: frozenset[Series] = frozenset()) -> None:
        self._unshown = unshown
        self.tracks: defaultdict[Series, Track] = defaultdict(Track)
        self.readings = self.forecasts = 0
        self.origin = ""  # of the latest step of any series
        self._past_ends: dict[Series, int] = {}
        for index in np.unique(past.index).tolist():
            if past.series[index] in unshown:
                continue
            own = past[past.index == index]
            self.tracks[past.series[index]].recent.extend(own.value.tolist())
            self._past_ends[past.series[index]] = int(own.time[-1])

    @property
    def has_every_series(self) -> bool:
        return all(track.message for track in self.tracks.values())

    def sent(self, readings: Readings) -> None:
        self.readings += len(readings)
        for index, time, value in zip(
            readings.index.tolist(), readings.time.tolist(), readings.value.tolist(), strict=True
        ):
            if (series := readings.series[index]) not in self._unshown:
                self.tracks[series].unanswered.append((time, value))

    def is_news(self, message: ForecastMessage) -> bool:
        """Whether it answers a reading that came after the past."""
        if (series := Series(message.sensor, message.field)) in self._unshown:
            return False
        end = self._past_ends.get(series)
        return end is None or parse_time(message.origin, "UTC") - message.step_seconds * SECOND / 2 > end

    def received(self, message: ForecastMessage) -> Track:
        self.forecasts += 1
        self.origin = max(self.origin, message.origin)
        track = self.tracks[Series(message.sensor, message.field)]
        track.message = message
        end = parse_time(message.origin, "UTC") + message.step_seconds * SECOND / 2
        while track.unanswered and track.unanswered[0][0] <= end:
            track.recent.append(track.unanswered.popleft()[1])
        return track
