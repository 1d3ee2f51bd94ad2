"""Putting readings on the time grid. Every decision follows from a series' own readings, in their order."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.kernels import kernel, part
from statecast_models.core.known import Known
from statecast_models.core.spec import Aggregate, Grid
from statecast_models.series.jumps import TRAIL, has_come_back, note_move, note_return, note_step

MAX_GAP = 96  # missing steps that the LSTM walks through; after more, it restarts
WARM_AFTER = 24  # readings since the LSTM last restarted
MAX_VALUE = 1e30  # leaves room for differences in float32

# What became of a reading.
OUTCOMES = ("applied", "repeated", "earlier", "missing", "too_large", "counter_start", "other_field", "incomplete")
APPLIED, REPEATED, EARLIER, MISSING, TOO_LARGE, COUNTER_START, OTHER_FIELD, INCOMPLETE = range(len(OUTCOMES))

RETURNS = len(OUTCOMES)  # a kernel counts them after the outcomes
_NEAREST, _MEAN, _SUM, _MIN, _MAX, _LAST = range(6)
_NEVER = -(2**62)
_MOST = 2**31 - 1  # readings counted in a step

# All zeros is a series that has seen nothing.
POSITION = np.dtype(
    [
        ("started", "<i2"),
        ("skipped", "<i2"),  # steps taken without a value since the last one that had a value
        ("open_count", "<i4"),  # readings in the step that is being aggregated
        ("step", "<i8"),  # the last step taken
        ("before", "<i8"),  # the step before it, which matters if the last was reached by a long jump
        ("time", "<i8"),  # of the reading taken last
        ("value", "<f8"),
        ("open_time", "<i8"),
        ("open_value", "<f8"),
        *TRAIL,
    ]
)


def pick(column: Ints | int, which: slice | Flags | Ints) -> Ints | int:
    """Of a column that is a plain number where all its values are alike."""
    return column if isinstance(column, int) else column[which]


@dataclass(frozen=True)
class Steps:
    """Grid steps to absorb, the unobserved ones too."""

    row: Ints
    step: Ints
    value: Floats  # NaN where unobserved
    restart: Flags  # the LSTM starts afresh at this step
    length: Ints | int = field(default=0, kw_only=True)  # as in `Placed`
    phase: Ints | int = field(default=0, kw_only=True)

    @property
    def time(self) -> Ints:
        return self.step * self.length + self.phase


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
    length: Ints | int = field(default=0, kw_only=True)  # of each step in microseconds, or of all on a fixed grid
    phase: Ints | int = field(default=0, kw_only=True)  # below the length
    returns: int = field(default=0, kw_only=True)  # how often a series went back after a jump. A part has none
    stands: Flags | None = field(default=None, kw_only=True)  # the reading is an earlier one that still stands
    known: Known | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: slice | Flags | Ints) -> "Placed":
        columns = self.row, self.step, self.value, self.gap, self.restart, self.source
        held = None if self.held is None else self.held[which]
        length, phase = pick(self.length, which), pick(self.phase, which)
        stands, known = None if self.stands is None else self.stands[which], self.known and self.known[which]
        parts = (column[which] for column in columns)
        return Placed(*parts, held, length=length, phase=phase, stands=stands, known=known)  # type: ignore[arg-type, misc]

    def told(self, held: Flags | None, known: Known | None) -> "Placed":
        """With what came with the readings that were placed."""
        if held is None and known is None:
            return self
        if known := known and known[self.source]:
            # Readings that waited for their step come with a later one, whose inputs may not reach back to them.
            waited = np.diff(self.source, append=-1)[:, None] == 0
            known = replace(known, end=np.where(waited, known.start, known.end))
        return replace(self, stands=None if held is None else held[self.source], known=known)

    @property
    def time(self) -> Ints:
        return self.step * self.length + self.phase

    @cached_property
    def position(self) -> Ints:
        """Where each one stands when all gaps are written out."""
        return np.cumsum(self.gap + 1) - 1

    @property
    def span(self) -> int:
        """How many steps there are when all gaps are written out."""
        return len(self.row) + (int(self.gap.sum()) if np.count_nonzero(self.gap) else 0)

    def due(self, every: int) -> Flags:
        """Whether each is the first observed step in its stretch of `every`."""
        return self.restart | (self.step % every <= self.gap)

    def steps(self, positions: Ints | None = None) -> Steps:
        """With the gaps written out: all steps, or those at `positions`."""
        if positions is None:
            if not np.count_nonzero(self.gap):
                return Steps(self.row, self.step, self.value, self.restart, length=self.length, phase=self.phase)
            positions = np.arange(self.position[-1] + 1)
        at = np.searchsorted(self.position, positions)
        back = self.position[at] - positions
        value = self.value[at]
        value[back > 0] = np.nan
        restart, length, phase = self.restart[at] & (back == 0), pick(self.length, at), pick(self.phase, at)
        return Steps(self.row[at], self.step[at] - back, value, restart, length=length, phase=phase)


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
    counts, readings = no_counts(), kernel_readings(row, time, value, fold)
    length, phase = grid.step_us, grid.phase_us
    source = _place((length, phase), mode_of(grid.aggregate), positions, counter, readings, (step, values, gap), counts)
    n = len(source)
    return placed_of(row, source, step[:n], values[:n], gap[:n], length, phase, counts)


def mode_of(aggregate: Aggregate | None) -> int:
    return get_args(Aggregate).index(aggregate) + 1 if aggregate else _NEAREST


def no_counts() -> Ints:
    return np.zeros(RETURNS + 1, np.int64)


def kernel_readings(row: Ints, time: Ints, value: Floats, fold: Ints | None) -> tuple[Ints, Ints, Floats, Ints]:
    """Copies give a kernel one array type, whatever strides and flags came in."""
    return np.array(row), np.array(time), np.array(value), np.zeros(len(row), np.int64) if fold is None else fold


def placed_of(
    row: Ints, source: Ints, step: Ints, value: Floats, gap: Ints, length: Ints | int, phase: Ints | int, counts: Ints
) -> tuple[Placed, Ints]:
    """From what `place_one` gave. `row` is by reading."""
    restart, returns = gap > MAX_GAP, int(counts[RETURNS])
    gap[restart] = 0
    columns = row[source], step, value, gap, restart, source
    return Placed(*columns, length=length, phase=phase, returns=returns), counts[:RETURNS]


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
def _place(
    grid: tuple[int, int], mode: int, positions: Records, counter: Flags, readings: Any, out: Any, counts: Ints
) -> Ints:
    rows, times, values, folds = readings
    (length, phase), (steps, taken, gaps) = grid, out
    source = np.empty(len(rows), np.int64)
    n = 0
    for i in range(len(rows)):
        state, time, value = positions[rows[i]], times[i], values[i]
        outcome = fault_of(value)
        if outcome:
            counts[outcome] += 1
            continue
        if folds[i]:
            time = unfolded(state, length, time, folds[i])
        outcome, back, step, value, gap = place_one(state, length, phase, mode, counter[rows[i]], time, value)
        counts[outcome] += 1
        counts[RETURNS] += back
        if gap >= 0:
            source[n], steps[n], taken[n], gaps[n] = i, step, value, gap
            n += 1
    return source[:n]


@part
def latest_change(changes: Ints, time: int) -> int:
    """The place of the last of a zone's changes up to this time. Numba's own search takes a second to compile."""
    low, high = 0, len(changes)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if changes[middle] <= time else (low, middle)
    return low


@part
def fault_of(value: float) -> int:
    """The outcome of a value that cannot be used, or else zero."""
    return 0 if abs(value) <= MAX_VALUE else MISSING if np.isnan(value) else TOO_LARGE


@part
def unfolded(state: Any, length: int, time: int, fold: int) -> int:
    """A second pass goes back by nearly the whole fold, and a copy or a straggler by much less."""
    latest = state["open_time"] if state["open_count"] else state["time"]
    second = (state["started"] or state["open_count"]) and latest - time >= max(fold // 2 - length, 0)
    return time + fold if second else time


@part
def place_one(
    state: Any, length: int, phase: int, mode: int, counter: bool, time: int, value: float
) -> tuple[int, bool, int, float, int]:
    """The outcome, whether the series went back, and the step that is completed, its value and the gap before it.

    The gap is -1 if none is.
    """
    start = phase - length // 2 if mode == _NEAREST else phase  # of step zero
    step, gap = (time - start) // length, -1
    closed = state["step"] if state["started"] else _NEVER
    head = (state["open_time"] - start) // length if state["open_count"] else closed
    outcome, back, completes = APPLIED, False, mode == _NEAREST

    if step > head:
        note_step(state, head, step, value)
        if mode != _NEAREST:
            completes, step = state["open_count"] > 0, head
            time, value = _open(state, time, value)
    elif step == head:
        if state["open_count"]:
            _gather(state, _LAST if counter else mode, time, value)
        else:
            outcome = REPEATED
    elif _goes_back(state, head, closed, step, step * length + start, length, time, value):
        back = True
        if mode != _NEAREST:
            _open(state, time, value)
    else:
        outcome = EARLIER

    if outcome == APPLIED and completes:
        gap, value = _take(state, step, time, value, counter)
        if np.isnan(value):
            outcome, gap = COUNTER_START, -1
    return outcome, back, step, value, gap


@part
def regrid(state: Any, old: tuple[int, int], new: tuple[int, int], mode: int, time: int) -> None:
    """Moves a series to another length and phase, on which the reading at `time` is next if it is not history."""
    start = new[1] - new[0] // 2 if mode == _NEAREST else new[1]
    head = (time - start) // new[0] - 1 if time > state["time"] else (state["time"] - start) // new[0]
    note_move(state, head, old, new)
    state["step"], state["before"], state["skipped"], state["open_count"] = head, head - 1, MAX_GAP + 1, 0


@part
def _is_glitch(before: int, jump: int, step: int) -> bool:
    """Whether a reading at `step` shows that the move from `before` to `jump` was a wild timestamp."""
    if before == _NEVER:
        return jump - step > MAX_GAP + 1
    return jump - before > MAX_GAP + 1 and before < step < jump


@part
def _goes_back(
    state: Any, head: int, closed: int, step: int, begins: int, length: int, time: int, value: float
) -> bool:
    """Undoes a jump, if this reading behind the head shows one. A lone long jump needs no second witness."""
    before = closed if state["open_count"] else state["before"]
    if not _is_glitch(before, head, step):
        if not has_come_back(state, head, step, begins, length, time, value):
            return False
        before = step - 1
    note_return(state, step, value)
    if closed >= step:  # the LSTM has absorbed a wild step, and a counter has no time to measure from
        state["step"], state["skipped"], state["value"] = before, MAX_GAP + 1, np.nan
    return True


@part
def _open(state: Any, time: int, value: float) -> tuple[int, float]:
    """Begins to aggregate a step. Returns the time and value of the one that was open."""
    was = state["open_time"], state["open_value"]
    state["open_count"], state["open_time"], state["open_value"] = 1, time, value
    return was


@part
def _gather(state: Any, mode: int, time: int, value: float) -> None:
    """Adds a reading to the open step."""
    count, open_time, total = state["open_count"], state["open_time"], state["open_value"]
    if mode == _MEAN:
        total += (value - total) / (count + 1)
    elif mode == _SUM:
        total = min(max(total + value, -MAX_VALUE), MAX_VALUE)
    elif mode in (_MIN, _MAX):
        total = min(total, value) if mode == _MIN else max(total, value)
    elif time >= open_time:
        total = value
    state["open_count"], state["open_time"], state["open_value"] = min(count + 1, _MOST), max(time, open_time), total


@part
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
