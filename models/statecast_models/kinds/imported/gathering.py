"""From single fields on the grid to the network's inputs. Every decision follows from a series' own readings.

An imported network cannot be told that a value is missing, so it is given the last one again: for a field that a step
lacks, and for each step of a short gap. Nothing is held for more than `MAX_GAP` steps.
"""

from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Records, Singles
from statecast_models.core.kernels import kernel
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.series import grid
from statecast_models.series.grid import APPLIED, EARLIER, INCOMPLETE, MAX_GAP, Placed


def place(
    spec: ImportedSpec,
    columns: dict[str, Any],
    row: Ints,
    lane: Ints | int,
    time: Ints,
    value: Floats,
    fold: Ints | None,
) -> tuple[Placed, Ints]:
    """As `grid.place`, with values `[n, width]`. A step is complete when all fields are in, or a later one begins."""
    width = spec.wiring.width
    positions, counter = columns["position"].reshape(-1), columns["counter"].reshape(-1)
    singles, outcomes = grid.place(spec.grid, positions, counter, row * width + lane, time, value, fold)
    most = 2 * len(singles)  # a reading may close one step and complete the next
    which, step, gap = np.empty((3, most), np.int64)
    values, held = np.empty((most, width)), np.empty((most, width), np.bool_)
    given = singles.row, singles.step, singles.value
    n = _gather(columns["cursor"], columns["lanes"], given, (which, step, gap, values, held), outcomes)
    which, restart = which[:n], gap[:n] > MAX_GAP
    gap = np.where(restart, 0, gap[:n])
    row, source = singles.row[which] // width, singles.source[which]
    gathered = row, step[:n], values[:n], gap, restart, source, held[:n]
    return Placed(*gathered, length=singles.length, phase=singles.phase, returns=singles.returns), outcomes


def feed(spec: ImportedSpec, columns: dict[str, Any], placed: Placed) -> tuple[Singles, Ints]:
    """Moves the windows on, and returns the scaled inputs and what `filled` was after each placed step.

    The inputs are `[n, window, width]` for the placed steps, or for a stateful network `[n, 1, width]` with the gaps
    written out.
    """
    ring = columns["window"]
    count = len(placed) if spec.window else len(placed) + int(placed.gap.sum())
    inputs, filled = np.empty((count, *ring.shape[1:]), np.float32), np.empty(len(placed), np.int64)
    steps = placed.row, placed.value, placed.gap, placed.restart
    scaler = np.array(spec.scaler.offset), np.array(spec.scaler.scale)
    _feed(ring, columns["filled"], steps, scaler, spec.window is None, inputs, filled)
    return inputs, filled


@kernel
def _gather(cursors: Records, all_lanes: Records, given: Any, out: Any, outcomes: Ints) -> int:
    places, steps, values = given
    width, n = all_lanes.shape[1], 0
    for i in range(len(places)):
        cursor, lanes, step = cursors[places[i] // width], all_lanes[places[i] // width], steps[i]
        lane, outcome = lanes[places[i] % width], APPLIED
        if lane["known"] and step <= lane["step"] == cursor["step"]:
            _go_back(cursor, step)
        if not cursor["opened"] or step > cursor["step"]:
            if cursor["pending"]:
                if _is_usable(lanes, cursor["step"], MAX_GAP):
                    n = _take(cursor, lanes, i, n, out)
                else:
                    outcome = INCOMPLETE
            cursor["opened"], cursor["step"], cursor["pending"] = 1, step, 1
        elif step < cursor["step"] or not cursor["pending"]:
            outcome = EARLIER  # too late for its step, but still the freshest value to hold
        lane["known"], lane["step"], lane["value"] = 1, step, values[i]
        if cursor["pending"] and _is_usable(lanes, cursor["step"], 0):
            n = _take(cursor, lanes, i, n, out)
        outcomes[APPLIED] -= 1
        outcomes[outcome] += 1
    return n


@kernel
def _go_back(cursor: Any, step: int) -> None:
    """The grid has found that all after `step` came from wild timestamps."""
    if cursor["taken"] and cursor["last"] >= step:
        cursor["taken"], cursor["last"], cursor["broken"] = cursor["taken"] - 1, cursor["before"], 1
    cursor["opened"], cursor["pending"] = 0, 0


@kernel
def _is_usable(lanes: Records, step: int, oldest: int) -> bool:
    for j in range(len(lanes)):  # noqa: SIM110, because Numba compiles no generator expression
        if not (lanes[j]["known"] and 0 <= step - lanes[j]["step"] <= oldest):
            return False
    return True


@kernel
def _take(cursor: Any, lanes: Records, reading: int, n: int, out: Any) -> int:
    which, steps, gaps, values, held = out
    follows = cursor["taken"] and not cursor["broken"]
    which[n], steps[n] = reading, cursor["step"]
    gaps[n] = cursor["step"] - cursor["last"] - 1 if follows else MAX_GAP + 1
    for j in range(len(lanes)):
        values[n, j], held[n, j] = lanes[j]["value"], lanes[j]["step"] != cursor["step"]
    cursor["before"], cursor["last"] = cursor["last"], cursor["step"]
    cursor["taken"], cursor["pending"], cursor["broken"] = cursor["taken"] + 1, 0, 0
    return n + 1


@kernel
def _feed(rings: Any, counts: Ints, steps: Any, scaler: Any, stateful: bool, inputs: Singles, filled: Ints) -> None:
    rows, values, gaps, restart = steps
    offset, scale = scaler
    length, width = rings.shape[1:]
    n = 0
    for i in range(len(rows)):
        ring, count = rings[rows[i]], 0 if restart[i] else counts[rows[i]]
        for to_come in range(gaps[i], -1, -1):
            for j in range(width):
                if count == 0:
                    ring[:, j] = values[i, j]
                held = to_come or np.isnan(values[i, j])
                ring[count % length, j] = ring[(count - 1) % length, j] if held else values[i, j]
            count += 1
            if stateful or not to_come:
                for k in range(length):
                    at = (count + k) % length
                    for j in range(width):
                        inputs[n, k, j] = (ring[at, j] - offset[j]) / scale[j]
                n += 1
        counts[rows[i]] = filled[i] = count
