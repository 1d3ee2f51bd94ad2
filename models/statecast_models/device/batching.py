"""Cutting the steps of many series into calls of a few padded shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Ints

SCRATCH = 0  # the row that padding points at; no series may have it

# What the LSTM does at a place on a padded batch's time axis.
PAD, STEP, RESTART = range(3)


class Shape(NamedTuple):
    batch: int
    time: int


# Many series go across the batch, and a few busy ones down the time axis.
SHAPES = (Shape(16, 1), Shape(256, 1), Shape(1024, 1), Shape(4096, 1), Shape(8, 64), Shape(1, 128))
CALL_COST = {"cpu": 250, "gpu": 4000}  # of calling the compiled step at all, in padded steps


def within(shapes: tuple[Shape, ...], steps: int) -> tuple[Shape, ...]:
    """With each cut down to at most so many steps: across the batch first, and then in time."""
    most = 1 << max(steps, 1).bit_length() - 1
    cut = (Shape(min(batch, max(most // time, 1)), min(time, most)) for batch, time in shapes)
    return tuple(dict.fromkeys(cut))


@dataclass(frozen=True)
class Call:
    shape: Shape
    rows: Any  # [batch] int32
    real: Flags  # [batch, time] false for padding
    steps: Ints | slice  # the places of the real steps, series by series

    def pad(self, column: Any) -> Any:
        """`[n, ...]` for all steps becomes `[batch, time, ...]` for this call's."""
        own = column[self.steps]
        if len(own) == self.real.size:
            return own.reshape(*self.shape, *column.shape[1:])
        result = np.zeros((*self.shape, *column.shape[1:]), column.dtype)
        result[self._places(len(own))] = own
        return result

    def unpad(self, result: Any) -> Any:
        return result[self._places(int(np.count_nonzero(self.real)))]

    def _places(self, count: int) -> Any:
        return (slice(count), 0) if self.shape.time == 1 else self.real


def plan(row: Ints, shapes: tuple[Shape, ...], call_cost: int) -> Iterator[Call]:
    """Calls that take every step once, and each row's in their order."""
    rows = row.astype(np.int32)
    return (_one_step_each if np.diff(np.sort(rows)).all() else _ragged)(rows, shapes, call_cost)


def _one_step_each(row: Any, shapes: tuple[Shape, ...], call_cost: int) -> Iterator[Call]:
    """The usual case when streaming, which needs no reordering."""
    start = 0
    while left := len(row) - start:
        shape = min(shapes, key=lambda shape: _cost(shape, call_cost) / min(left, shape.batch))
        steps, real = slice(start, start + min(left, shape.batch)), np.zeros(shape, np.bool_)
        real[:left, 0] = True
        yield Call(shape, padded(row[steps], shape.batch), real, steps)
        start = steps.stop


def _ragged(row: Any, shapes: tuple[Shape, ...], call_cost: int) -> Iterator[Call]:
    order = np.argsort(row, kind="stable")
    firsts = np.flatnonzero(np.diff(row[order], prepend=-1))
    lengths = np.diff(firsts, append=len(row))
    while len(lengths):
        # Equals stay in their order of arrival, so that a call's steps are often a slice, which needs no copy.
        longest = np.lexsort((order[firsts], -lengths))
        firsts, lengths = firsts[longest], lengths[longest]
        start = 0
        while start < len(lengths):
            shape = _cheapest(lengths[start:], shapes, call_cost)
            first, length = firsts[start : start + shape.batch], lengths[start : start + shape.batch]
            rows = padded(row[order[first]], shape.batch)
            for _ in range(_calls(length, shape)):
                real = np.arange(shape.time) < length[:, None]
                steps = order[(first[:, None] + np.arange(shape.time))[real]]
                places = slice(steps[0], steps[-1] + 1) if (np.diff(steps) == 1).all() else steps
                yield Call(shape, rows, padded(real, shape.batch), places)
                first += shape.time
                length -= shape.time
            start += shape.batch
        firsts, lengths = firsts[lengths > 0], lengths[lengths > 0]


def padded(array: Any, length: int) -> Any:
    """With zeros at the end, which as row numbers mean the scratch row."""
    result = np.zeros((length, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def _calls(lengths: Ints, shape: Shape) -> int:
    """A group stays together until its shortest series ends. What is left of the others is grouped anew."""
    return -(-int(lengths[-1]) // shape.time)


def _cost(shape: Shape, call_cost: int) -> int:
    return call_cost + (shape.batch + 2) * shape.time


def _cheapest(lengths: Ints, shapes: tuple[Shape, ...], call_cost: int) -> Shape:
    def cost_per_step(shape: Shape) -> float:
        calls = _calls(lengths[: shape.batch], shape)
        steps = int(np.minimum(lengths[: shape.batch], calls * shape.time).sum())
        return calls * _cost(shape, call_cost) / steps

    return min(shapes, key=cost_per_step)
