"""Every series that `serve` knows: its row, its latest facts, its past and its watches."""

import threading
from collections import Counter

import numpy as np

from statecast.config import Config
from statecast.serve.columns import KEPT, Columns
from statecast.serve.history import History
from statecast.serve.watching import Watching, began
from statecast_models.core.arrays import Flags, Ints, Records
from statecast_models.core.kernels import bare_kernel

_FIRST_ROWS = 64
_LATEST = np.dtype(
    [(name, "f8") for name in ("origin", "step", "anomaly", "published")]
    + [("heard", "f8")]  # when the last reading came that was not held
    + [("began", "f8")]  # the wall clock's time that `origin` stands for
    + [("partition", "i8"), ("warm", "?"), ("is_used", "?")]
)


class Fleet:
    """One thread adds to it. Any other holds `lock` while it reads."""

    def __init__(self, config: Config) -> None:
        self.lock = threading.Lock()
        self.series: list[tuple[str, str]] = []  # by row
        self.fields: dict[str, dict[str, int]] = {}  # each sensor's rows
        self.latest = np.zeros(0, _LATEST)
        self.history = History(config.serve.history, config.serve.history_bytes)
        self.watches = [Watching(watch, config.output.every) for watch in config.watches]
        self.forecasts, self.passed_over = 0, Counter[str]()
        self.changes = 0  # of the set of series
        self._max_series, self._expiry = config.serve.max_series, config.limits.series_expiry.total_seconds()
        self._rows: dict[tuple[str, str], int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, columns: Columns) -> None:
        sound = columns.where(columns.facts["curves"] > 0)
        with self.lock:
            rows = self._rows_of(sound.series)
            self.passed_over.update(not_a_forecast=len(columns) - len(sound), series_limit=int((rows < 0).sum()))
            _advance(self.latest, rows, sound.facts, is_taken := rows >= 0)
            rows, taken = rows[is_taken], sound.where(is_taken)
            self.history.add(rows, taken)
            for watching in self.watches:
                watching.add(rows, taken)
            self.forecasts += len(rows)

    def is_news(self, columns: Columns) -> Flags:
        """Whether each forecast was published after its series' latest."""
        order = ["published", "origin"]
        found = zip(map(self._rows.get, columns.series), columns.facts[order].tolist(), strict=True)
        return np.array([row is None or own > self.latest[order][row].tolist() for row, own in found], bool)

    def expire(self, now: float) -> None:
        """Forgets the series that the workers do."""
        for row in np.flatnonzero(self.latest["is_used"] & (self.latest["published"] < now - self._expiry)).tolist():
            with self.lock:
                sensor, field = self.series[row]
                del self._rows[sensor, field], self.fields[sensor][field]
                if not self.fields[sensor]:
                    del self.fields[sensor]
                self.series[row], self.latest[row] = ("", ""), 0
                self.history.remove(row)
                for watching in self.watches:
                    watching.remove(row)
                self._free.append(row)
                self.changes += 1

    def _rows_of(self, series: list[tuple[str, str]]) -> Ints:
        """-1 for a series that finds no room."""
        rows = list(map(self._rows.get, series))
        if None in rows:
            new = [one for one in dict.fromkeys(series) if one not in self._rows]
            self._enter(new[: self._max_series - len(self)])
            rows = [self._rows.get(one, -1) for one in series]
        return np.array(rows, np.int64)

    def _enter(self, series: list[tuple[str, str]]) -> None:
        if len(series) > len(self._free):
            self._grow(min(max(len(self) + len(series), len(self.series) * 3 // 2, _FIRST_ROWS), self._max_series))
        rows = [self._free.pop() for _ in series]
        for row, one in zip(rows, series, strict=True):
            self._rows[one], self.series[row] = row, one
            self.fields.setdefault(one[0], {})[one[1]] = row
        for watching in self.watches:
            watching.enter(rows, series)
        self.changes += len(series)

    def _grow(self, rows: int) -> None:
        had = len(self.series)
        self._free[:0] = reversed(range(had, rows))
        self.series += [("", "")] * (rows - had)
        self.latest = np.concatenate([self.latest, np.zeros(rows - had, _LATEST)])
        self.history.grow(rows)
        for watching in self.watches:
            watching.grow(rows)


@bare_kernel
def _advance(latest: Records, rows: Ints, facts: Records, is_taken: Flags) -> None:
    """Notes each forecast as its series' latest, or else clears its `is_taken`."""
    for k, row in enumerate(rows):
        if row < 0:
            continue
        own, fact = latest[row], facts[k]
        origin, step, published = fact["origin"], fact["step"], fact["published"]
        # Where the topic has grown, a sensor's earlier forecasts lie on another partition, and may be read later.
        is_moved = own["partition"] != fact["partition"] and KEPT not in (own["partition"], fact["partition"])
        if own["is_used"] and is_moved and published < own["published"]:
            is_taken[k] = False
            continue
        if not fact["held"] or not own["is_used"]:
            # An aggregated step is published once it is over. Any longer after its origin, it is from a backlog.
            is_prompt = published <= origin + 2 * step and not fact["held"]
            own["heard"] = published if is_prompt else min(origin, published)
        own["began"] = began(fact)
        own["origin"], own["step"], own["published"], own["anomaly"] = origin, step, published, fact["anomaly"]
        own["partition"], own["warm"], own["is_used"] = fact["partition"], fact["warm"], True
