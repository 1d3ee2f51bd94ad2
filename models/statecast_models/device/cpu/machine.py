"""The kernel that carries out any traced step. It is compiled once, whatever the model.

It has two memories. In the wide one a cell is a vector with a lane for each of a block's steps, so every operation is
the same across the lanes, whatever its shape. In the narrow one a cell is one number, and vectors run along a tensor.
That takes the steps which have to wait for each other, and blocks with too few to fill the lanes. Both add up in the
same order, so a result does not depend on its batch.
"""

from typing import Any

from statecast_models.core.arrays import Flags, Ints, Singles
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.core.vectors import (
    LANES,
    SQUARE,
    Vector,
    item,
    load,
    prefetch,
    put,
    spread,
    store,
    transpose,
    where,
)
from statecast_models.device.batching import RESTART, STEP
from statecast_models.device.cpu.arithmetic import ADD, PRODUCT, WHERE, of_one, of_two

TILE = 6  # outputs of a wide product that are summed at once, in twelve of the processor's registers
_FEWEST = LANES // 6  # steps that are worth a wide block

# A program's `parts` say where each of these begins. The first are ranges of instructions: those that only prepare
# the new state, those that turn the old state into it, and those that it does not need.
BEFORE, RECURRENT, AFTER, END = range(4)
# The others are ranges of `numbers`. One counts the lanes, and the rest list cells. The last two of those are what the
# recurrent range takes and leaves.
COUNTING, OLD_STATE, NEW_STATE, INPUTS, MOVE, OUTPUT, TAKEN, LEFT = range(4, 12)

# Some lines of a flat array: the array, a list of line numbers, where in that to begin, a line's length, and an offset.
Lines = tuple[Singles, Any, int, int, int]


@bare_kernel
def run(
    program: Any, wide: Singles, narrow: Singles, table: Singles, rows: Any, restart: Flags, inputs: Any, out: Singles
) -> None:
    """Advances the table's rows by a step each, in the order given. `wide` may be empty, to save its memory."""
    parts, numbers = program[0], program[2]
    for row in rows:
        if not 0 <= row < len(table):
            raise IndexError("a row is outside the table")
    first = 0
    while first < len(rows):
        count = min(len(rows) - first, LANES)
        count = count if count >= _FEWEST and len(wide) else 1
        memory, lanes = (wide, LANES) if count > 1 else (narrow, 1)
        at = parts[INPUTS]
        for one in inputs:
            _copy(_rows(one, numbers, parts[COUNTING], first), count, (memory, numbers, at, lanes, 0), one.shape[1])
            at += one.shape[1]
        for lane in range(count):
            put(memory, numbers[parts[MOVE]] * lanes + lane, RESTART if restart[first + lane] else STEP)
            prefetch(table, rows[first + lane])

        _execute(program, BEFORE, memory, lanes)
        if _all_differ(rows, first, count):
            _recur(program, memory, lanes, _rows(table, rows, first, 0), count)
        else:
            for lane in range(count):
                for j in range(parts[TAKEN], parts[TAKEN + 1]):
                    put(narrow, item(numbers, j), item(wide, item(numbers, j) * LANES + lane))
                _recur(program, narrow, 1, _rows(table, rows, first + lane, 0), 1)
                for j in range(parts[LEFT], parts[LEFT + 1]):
                    put(wide, item(numbers, j) * LANES + lane, item(narrow, item(numbers, j)))
        _execute(program, AFTER, memory, lanes)

        _copy(
            (memory, numbers, parts[OUTPUT], lanes, 0), out.shape[1], _rows(out, numbers, parts[COUNTING], first), count
        )
        first += count


@part
def _all_differ(rows: Any, first: int, count: int) -> bool:
    same = False
    for i in range(first, first + count):
        for j in range(first, i):
            same |= item(rows, i) == item(rows, j)
    return not same


@part
def _recur(program: Any, memory: Singles, lanes: int, states: Lines, count: int) -> None:
    parts, numbers, width = program[0], program[2], states[3]
    _copy(states, count, (memory, numbers, parts[OLD_STATE], lanes, 0), width)
    _execute(program, RECURRENT, memory, lanes)
    _copy((memory, numbers, parts[NEW_STATE], lanes, 0), width, states, count)


@part
def _rows(array: Singles, numbers: Any, at: int, past: int) -> Lines:
    """Those whose numbers, less `past`, are listed from `at` on."""
    return array, numbers, at, array.shape[1], past * array.shape[1]


@bare_kernel
def _copy(source: Lines, count: int, target: Lines, length: int) -> None:
    """So many lines of this length become the columns of the target's lines."""
    whole_count, whole_length = count - count % SQUARE, length - length % SQUARE
    for i in range(0, whole_count, SQUARE):
        for j in range(0, whole_length, SQUARE):
            transpose(source[0], _starts(source, i, j), target[0], _starts(target, j, i))
    for i in range(count):
        for j in range(whole_length if i < whole_count else 0, length):
            put(target[0], _start(target, j, i), item(source[0], _start(source, i, j)))


@part
def _start(lines: Lines, line: int, along: int) -> int:
    _, numbers, at, length, offset = lines
    return int(item(numbers, at + line) * length + offset + along)


@part
def _starts(lines: Lines, i: int, j: int) -> tuple[int, ...]:
    first = _start(lines, i, j), _start(lines, i + 1, j), _start(lines, i + 2, j), _start(lines, i + 3, j)
    return *first, _start(lines, i + 4, j), _start(lines, i + 5, j), _start(lines, i + 6, j), _start(lines, i + 7, j)


@bare_kernel
def _execute(program: Any, which: int, memory: Singles, lanes: int) -> None:
    """An instruction writes its cells in their order, and a little past the last, into room that is kept for it."""
    parts, instructions, numbers, matrices = program
    for i in range(parts[which], parts[which + 1]):
        code, to, at, count = instructions[i, 0], instructions[i, 1], instructions[i, 2], instructions[i, 3]
        a, b, c, d = instructions[i, 4], instructions[i, 5], instructions[i, 6], instructions[i, 7]
        if code != PRODUCT:
            _elementwise(code, memory, lanes, to, numbers, at, count, a, b, c)
        elif lanes > 1:
            for row in range(count):
                _wide_product(memory, to + row * b, numbers, at + row * (a + b), a, b, matrices, c)
        else:
            for row in range(count):
                _narrow_product(memory, to + row * b, numbers, at + row * (a + b), a, b, matrices, d)


@part
def _elementwise(
    code: int, memory: Singles, lanes: int, to: int, numbers: Ints, at: int, runs: int, a: int, b: int, c: int
) -> None:
    """A run is four numbers: its length, and the first cells of three operands. Those move on by `a`, `b` and `c`."""
    for run in range(at, at + 4 * runs, 4):
        x, y, z = item(numbers, run + 1) * lanes, item(numbers, run + 2) * lanes, item(numbers, run + 3) * lanes
        for j in range(0, item(numbers, run) * lanes, LANES):
            first = _fetch(memory, lanes, x, a, j)
            if code < ADD:
                result = of_one(code, first)
            elif code < WHERE:
                result = of_two(code, first, _fetch(memory, lanes, y, b, j))
            else:
                result = where(first == 0, _fetch(memory, lanes, z, c, j), _fetch(memory, lanes, y, b, j))
            store(memory, to * lanes + j, result)
        to += item(numbers, run)


@part
def _fetch(memory: Singles, lanes: int, first: int, step: int, j: int) -> Vector:
    return load(memory, first + step * j) if step or lanes > 1 else spread(item(memory, first))


@part
def _wide_product(
    memory: Singles, to: int, numbers: Ints, at: int, depth: int, width: int, matrices: Singles, weight: int
) -> None:
    """At `at` are `depth` cells to multiply, then `width` to add. The matrix is laid out `[tiles, depth, TILE]`."""
    for j in range(0, width, TILE):
        added = at + depth + j  # the last tile reads on into other numbers, any of which is a cell's too
        s0, s1, s2 = _cell(memory, numbers, added), _cell(memory, numbers, added + 1), _cell(memory, numbers, added + 2)
        s3, s4 = _cell(memory, numbers, added + 3), _cell(memory, numbers, added + 4)
        s5 = _cell(memory, numbers, added + 5)
        for k in range(at, at + depth):
            x = _cell(memory, numbers, k)
            s0, s1 = s0 + x * item(matrices, weight), s1 + x * item(matrices, weight + 1)
            s2, s3 = s2 + x * item(matrices, weight + 2), s3 + x * item(matrices, weight + 3)
            s4, s5 = s4 + x * item(matrices, weight + 4), s5 + x * item(matrices, weight + 5)
            weight += TILE
        place = (to + j) * LANES
        store(memory, place, s0)
        store(memory, place + LANES, s1)
        store(memory, place + 2 * LANES, s2)
        store(memory, place + 3 * LANES, s3)
        store(memory, place + 4 * LANES, s4)
        store(memory, place + 5 * LANES, s5)


@part
def _cell(memory: Singles, numbers: Ints, at: int) -> Vector:
    return load(memory, item(numbers, at) * LANES)


@part
def _narrow_product(
    memory: Singles, to: int, numbers: Ints, at: int, depth: int, width: int, matrices: Singles, weight: int
) -> None:
    """The matrix is laid out `[tiles, depth, 2 * LANES]`."""
    for j in range(width):
        put(memory, to + j, item(memory, item(numbers, at + depth + j)))
    for j in range(to, to + width, 2 * LANES):
        s0, s1 = load(memory, j), load(memory, j + LANES)
        for k in range(at, at + depth):
            x = spread(item(memory, item(numbers, k)))
            s0, s1 = s0 + x * load(matrices, weight), s1 + x * load(matrices, weight + LANES)
            weight += 2 * LANES
        store(memory, j, s0)
        store(memory, j + LANES, s1)
