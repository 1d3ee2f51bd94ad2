"""Putting readings on the time grid. Every decision follows from a series' own readings, in their order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.kernels import kernel
from statecast_models.core.spec import Aggregate, Grid

MAX_GAP = 96  # missing steps that the LSTM walks through; after more, it restarts
WARM_AFTER = 24  # readings since the LSTM last restarted
MAX_VALUE = 1e30  # leaves room for differences in float32

# What became of a reading.
OUTCOMES = ("applied", "repeated", "earlier", "missing", "too_large", "counter_start", "other_field", "incomplete")
APPLIED, REPEATED, EARLIER, MISSING, TOO_LARGE, COUNTER_START, OTHER_FIELD, INCOMPLETE = range(len(OUTCOMES))

_NEAREST, _MEAN, _SUM, _MIN, _MAX, _LAST = range(6)
_NEVER = -(2**62)

# All zeros is a series that has seen nothing.
POSITION = np.dtype(
    [
        ("started", "<i8"),
        ("step", "<i8"),  # the last step taken
        ("before", "<i8"),  # the step before it, which matters if the last was reached by a long jump
        ("time", "<i8"),  # of the reading taken last
        ("value", "<f8"),
        ("skipped", "<i8"),  # steps taken without a value since the last one that had a value
        ("open_count", "<i8"),  # readings in the step that is being aggregated
        ("open_time", "<i8"),
        ("open_value", "<f8"),
    ]
)


@dataclass(frozen=True)
class Steps:
    """Grid steps to absorb, the unobserved ones too."""

    row: Ints
    step: Ints
    value: Floats  # NaN where unobserved
    restart: Flags  # the LSTM starts afresh at this step


@dataclass(frozen=True)
class Placed:
    """Observed grid steps. Each stands for itself and the `gap` unobserved steps before it."""

    row: Ints
    step: Ints
    value: Floats  # [n], or for an imported network [n, width]
    gap: Ints
    restart: Flags
    source: Ints  # the reading that completed the step
    held: Flags | None = None  # [n, width] for an imported network: where a field's earlier value stands in

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: slice | Flags | Ints) -> "Placed":
        columns = self.row, self.step, self.value, self.gap, self.restart, self.source
        held = None if self.held is None else self.held[which]
        return Placed(*(column[which] for column in columns), held)  # type: ignore[arg-type, call-arg]

    @cached_property
    def position(self) -> Ints:
        """Where each one stands when all gaps are written out."""
        return np.cumsum(self.gap + 1) - 1

    def due(self, every: int) -> Flags:
        """Whether each is the first observed step in its stretch of `every`."""
        return self.restart | (self.step % every <= self.gap)

    def steps(self, positions: Ints | None = None) -> Steps:
        """With the gaps written out: all steps, or those at `positions`."""
        if positions is None:
            if not self.gap.any():
                return Steps(self.row, self.step, self.value, self.restart)
            positions = np.arange(self.position[-1] + 1)
        at = np.searchsorted(self.position, positions)
        back = self.position[at] - positions
        value = self.value[at]
        value[back > 0] = np.nan
        return Steps(self.row[at], self.step[at] - back, value, self.restart[at] & (back == 0))


def place(
    grid: Grid,
    positions: Records,
    counter: Flags,
    row: Ints,
    time: Ints,
    value: Floats,
    fold: Ints | None = None,
) -> tuple[Placed, Ints]:
    """Moves `positions` on by these readings. Returns the steps they complete, and a count of each outcome.

    `counter` is by row. `fold` is how much later a local time comes round again, when the clock goes back.
    """
    n = len(row)
    step, gap, values = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    outcomes = np.zeros(len(OUTCOMES), np.int64)
    mode = get_args(Aggregate).index(grid.aggregate) + 1 if grid.aggregate else _NEAREST
    # Copies give the kernel one array type, whatever strides and flags came in.
    readings = np.array(row), np.array(time), np.array(value), np.zeros(n, np.int64) if fold is None else fold
    source = _place(grid.step_us, mode, positions, counter, readings, (step, values, gap), outcomes)
    n = len(source)
    restart = gap[:n] > MAX_GAP
    return Placed(row[source], step[:n], values[:n], np.where(restart, 0, gap[:n]), restart, source), outcomes


def latest_times(positions: Records) -> Ints:
    """The time of each row's latest reading, in any of its lanes."""
    closed = np.where(positions["started"], positions["time"], _NEVER)
    times = np.where(positions["open_count"], positions["open_time"], closed)
    latest: Ints = times.max(axis=tuple(range(1, times.ndim)))
    return latest


def describe_outcomes(outcomes: Ints) -> str:
    """What share of the readings the grid could not use, and why."""
    wording = {
        REPEATED: "on a step that already had one",
        EARLIER: "earlier than the one before",
        MISSING: "without a value",
        TOO_LARGE: "too large",
        COUNTER_START: "at the start of a counter",
        OTHER_FIELD: "of a field that the model does not take",
        INCOMPLETE: "at a step that lacks one of the model's fields",
    }
    total, lost = outcomes.sum(), outcomes.sum() - outcomes[APPLIED]
    causes = ", ".join(f"{outcomes[outcome]:,} {text}" for outcome, text in wording.items() if outcomes[outcome])
    return f"Not used: {lost / max(total, 1):.2%} of {total:,} readings" + (f" ({causes})" if lost else "")


@kernel
def _place(length: int, mode: int, positions: Records, counter: Flags, readings: Any, out: Any, outcomes: Ints) -> Ints:
    rows, times, values, folds = readings
    steps, taken, gaps = out
    source = np.empty(len(rows), np.int64)
    n = 0
    for i in range(len(rows)):
        state, time, value = positions[rows[i]], times[i], values[i]
        if not abs(value) <= MAX_VALUE:
            outcomes[MISSING if np.isnan(value) else TOO_LARGE] += 1
            continue
        latest = state["open_time"] if state["open_count"] else state["time"]
        # A second pass goes back by nearly the whole fold, and a copy or a straggler by much less.
        if (state["started"] or state["open_count"]) and latest - time >= max(folds[i] // 2 - length, 0):
            time += folds[i]

        if mode == _NEAREST:
            step = (time + length // 2) // length
            outcome, complete = _admit(state, step), True
        else:
            outcome, complete, time, value = _gather(state, length, _LAST if counter[rows[i]] else mode, time, value)
            step = time // length
        if outcome == APPLIED and complete:
            gap, value = _take(state, step, time, value, counter[rows[i]])
            if np.isnan(value):
                outcome = COUNTER_START
            else:
                source[n], steps[n], taken[n], gaps[n] = i, step, value, gap
                n += 1
        outcomes[outcome] += 1
    return source[:n]


@kernel
def _is_glitch(before: int, jump: int, step: int) -> bool:
    """Whether a reading at `step` shows that the move from `before` to `jump` was a wild timestamp."""
    if before == _NEVER:
        return jump - step > MAX_GAP + 1
    return jump - before > MAX_GAP + 1 and before < step < jump


@kernel
def _admit(state: Any, step: int) -> int:
    if not state["started"] or step > state["step"]:
        return APPLIED
    if _is_glitch(state["before"], state["step"], step):
        state["step"] = state["before"]
        state["skipped"] = MAX_GAP + 1  # the LSTM has absorbed the wild step
        return APPLIED
    return REPEATED if step == state["step"] else EARLIER


@kernel
def _gather(state: Any, length: int, mode: int, time: int, value: float) -> tuple[int, bool, int, float]:
    """Adds a reading to the open step. Returns the outcome, and the time and value of a step that it closes."""
    step, count = time // length, state["open_count"]
    open_time, total = state["open_time"], state["open_value"]
    open_step = open_time // length
    closed = state["step"] if state["started"] else _NEVER

    if count and step == open_step:
        if mode == _MEAN:
            total += (value - total) / (count + 1)
        elif mode == _SUM:
            total = min(max(total + value, -MAX_VALUE), MAX_VALUE)
        elif mode in (_MIN, _MAX):
            total = min(total, value) if mode == _MIN else max(total, value)
        elif time >= open_time:
            total = value
        state["open_count"], state["open_time"], state["open_value"] = count + 1, max(time, open_time), total
        return APPLIED, False, time, value

    if count and step < open_step and not _is_glitch(closed, open_step, step):
        return EARLIER, False, time, value
    state["open_count"], state["open_time"], state["open_value"] = 1, time, value
    return APPLIED, count > 0 and step > open_step, open_time, total


@kernel
def _take(state: Any, step: int, time: int, value: float, counter: bool) -> tuple[int, float]:
    """Moves to `step`. Returns the gap before it, and its value: NaN for a counter that has no rate yet."""
    before = state["step"] if state["started"] else _NEVER
    gap = min(step - before - 1 + state["skipped"], MAX_GAP + 1)
    result = value
    if counter:
        result = (value - state["value"]) / (time - state["time"]) * 1e6
        if not (step - before <= MAX_GAP + 1 and time > state["time"] and 0 <= result <= MAX_VALUE):
            result = np.nan
    state["started"], state["before"], state["step"] = 1, before, step
    state["time"], state["value"] = time, value
    state["skipped"] = gap + 1 if np.isnan(result) else 0
    return gap, result
