"""The stage's one loop over readings: the clock moves on, what has fallen due goes, and the reading is taken."""

import heapq

from statecast.ordering.holding import release_steps, take_change
from statecast.ordering.inputs import has_room, pass_on, take_input
from statecast.ordering.lateness import is_next, move_head, release_readings, take_reading
from statecast.ordering.layout import Arrivals, Memory, Released
from statecast_models.core.arrays import Ints
from statecast_models.core.kernels import kernel, part


@kernel
def decide(
    memory: Memory, out: Released, arrivals: Arrivals, fates: Ints, span: tuple[int, int], clocks: tuple[int, int]
) -> tuple[int, int, bool]:
    """Takes the arrivals in `span`, and then moves the clock on to the second of `clocks` unless that is zero.

    It stops when `out` is full. Returns the next arrival, the clock, and whether it is done.
    """
    (start, end), (clock, until) = span, clocks
    last = max(clock, until, arrivals.stamp[end - 1] if end > start else 0)
    queue = [(memory.due[row], row) for row in range(len(memory.due)) if memory.due[row] <= last]
    heapq.heapify(queue)
    for i in range(start, end + (until > 0)):
        if i == end or not i or arrivals.message[i] != arrivals.message[i - 1]:
            clock = max(clock, arrivals.stamp[i] if i < end else until)
            while len(queue) and queue[0][0] <= clock:
                if not has_room(out):
                    return i, clock, False
                due, row = heapq.heappop(queue)
                if due == memory.due[row] and _release(memory, out, row, clock) <= last:
                    heapq.heappush(queue, (memory.due[row], row))
        if i == end:
            break
        if not has_room(out):
            return i, clock, False

        row, time, value = arrivals.row[i], arrivals.time[i], arrivals.value[i]
        if row < 0:
            fates[i] = take_input(memory, ~row, time, value, clock)
            continue
        own, holds = memory.series[row], memory.rules[memory.entry[row]]["hold"]
        # Of the two passes through a local time, the one that is nearer to the reading expected.
        if arrivals.fold[i] and own["latest"] and 2 * (own["latest"] + own["step"] - time) > arrivals.fold[i]:
            time += arrivals.fold[i]
        memory.series_changed[row] = True
        if not holds and is_next(own, time):
            pass_on(memory, out, row, time, value, False, clock)
            move_head(own, time)
            own["latest"] = time
            continue
        if holds:
            fates[i] = take_change(memory, out, row, time, value, clock)
        else:
            fates[i] = take_reading(memory, out, row, time, value, clock)
        own["latest"], was = time, memory.due[row]
        if was != _release(memory, out, row, clock) <= last:
            heapq.heappush(queue, (memory.due[row], row))
    return end, clock, True


@part
def _release(memory: Memory, out: Released, row: int, clock: int) -> int:
    if memory.rules[memory.entry[row]]["hold"]:
        due = release_steps(memory, out, row, clock)
    else:
        due = release_readings(memory, out, row, clock)
        memory.series[row]["stands"] = False  # its entry may have had `hold`
    memory.due[row], memory.series_changed[row] = due, True
    return due
