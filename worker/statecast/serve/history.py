"""The past of every series, within a fixed amount of memory that they share equally."""

import numpy as np

from statecast.serve.columns import Columns
from statecast_models.core.arrays import Floats, Ints, Records
from statecast_models.core.kernels import bare_kernel

# `next`, `low` and `high` are the forecast for one step after `time`.
POINT = np.dtype(
    [(name, "f8") for name in ("time", "reading", "next", "low", "high")]
    + [("step", "f4"), ("anomaly", "f4"), ("held", "?")]
)
_OBJECT_BYTES = 64  # what Python adds to a message


class History:
    """Half of the memory holds a point for each step, and half holds whole messages, which are far larger."""

    def __init__(self, steps: int, memory: int) -> None:
        self._steps, self._half, self._share = steps, memory // 2, 0
        # [depth, rows], with a ring for each row. This way round, memory is first touched when the steps come.
        self._points = np.zeros((1, 0), POINT)
        self._rings = np.zeros((0, 2), np.int64)  # where each ends, and how many points it has
        self._messages: list[list[bytes]] = []

    @property
    def depth(self) -> int:
        return len(self._points)

    def grow(self, rows: int) -> None:
        """Every series' share shrinks to make room."""
        self._share = self._half // rows
        points = np.zeros((min(max(self._share // POINT.itemsize, 1), self._steps), rows), POINT)
        rings = np.zeros((rows, 2), np.int64)
        _move(self._points, self._rings, points, rings)
        self._points, self._rings = points, rings
        for kept in filter(None, self._messages):
            del kept[: -max(self._share // (len(kept[-1]) + _OBJECT_BYTES), 1)]
        self._messages += [[] for _ in range(rows - len(self._messages))]

    def add(self, rows: Ints, columns: Columns) -> None:
        _append(self._points, self._rings, rows, columns.facts, columns.numbers)
        sizes = np.fromiter(map(len, columns.messages), np.int64, len(rows)) + _OBJECT_BYTES
        counts = (self._share // sizes).clip(1, self._steps).tolist()
        lists = map(self._messages.__getitem__, rows.tolist())
        for kept, message, count in zip(lists, columns.messages, counts, strict=True):
            kept.append(message)
            if len(kept) > count:
                del kept[:-count]

    def remove(self, row: int) -> None:
        self._rings[row], self._messages[row] = 0, []

    def points(self, row: int, most: int | None = None) -> Records:
        """A copy, oldest first."""
        end, count = self._rings[row]
        points: Records = self._points[np.arange(end - min(count, most or count), end), row]
        return points

    def messages(self, row: int) -> list[bytes]:
        return self._messages[row].copy()

    def latest(self, row: int) -> bytes:
        return self._messages[row][-1]


@bare_kernel
def _append(points: Records, rings: Ints, rows: Ints, facts: Records, numbers: Floats) -> None:
    depth = len(points)
    for k, row in enumerate(rows):
        fact, end, count = facts[k], rings[row, 0], rings[row, 1]
        # A series whose time goes back has begun again from there.
        while count and points[end - 1, row]["time"] >= fact["origin"]:
            end, count = (end - 1) % depth, count - 1
        point = points[end, row]
        point["time"], point["step"], point["held"] = fact["origin"], fact["step"], fact["held"]
        point["reading"], point["anomaly"] = fact["reading"], fact["anomaly"]
        low = high = at = fact["at"]
        for curve in range(at, at + fact["curves"] * (fact["horizon"] + 1), fact["horizon"] + 1):
            low, high = (
                curve if numbers[curve] < numbers[low] else low,
                curve if numbers[curve] > numbers[high] else high,
            )
        point["next"] = numbers[at + 1]
        point["low"], point["high"] = (numbers[low + 1], numbers[high + 1]) if low != high else (np.nan, np.nan)
        rings[row, 0], rings[row, 1] = (end + 1) % depth, min(count + 1, depth)


@bare_kernel
def _move(old: Records, old_rings: Ints, new: Records, rings: Ints) -> None:
    for row in range(len(old_rings)):
        count = min(old_rings[row, 1], len(new))
        for k in range(count):
            new[k, row] = old[old_rings[row, 0] - count + k, row]
        rings[row, 0], rings[row, 1] = count % len(new), count
