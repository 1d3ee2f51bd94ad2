"""Tensors that record what is done to them.

A tensor is an array of the numbers of cells, each of which will hold one float32. So slicing, joining, transposing and
broadcasting are done to those numbers while tracing, and cost nothing afterwards.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statecast_models.core.arrays import Ints, Singles
from statecast_models.device.cpu import arithmetic as do

GIVEN = -1  # in place of an operation's code, for cells that are filled from outside
SHIFT = 32  # a cell's number is its node's, shifted by this, plus its place in the node


@dataclass
class Node:
    """Cells that one operation fills, in their order."""

    code: int
    size: int
    # For a product, a row of `reads` is the cells that it multiplies and then those that it adds. For the others it is
    # a run of elements, and holds each operand's first cell. From there an operand moves on by its `step`, 1 or 0.
    reads: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    lengths: Ints | int = 0
    steps: tuple[int, ...] = ()
    values: Singles | None = None  # a product's matrix, or a constant's own


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._constants: dict[bytes, Ints] = {}

    def add(self, node: Node, shape: tuple[int, ...]) -> "Tensor":
        first = len(self.nodes) << SHIFT
        self.nodes.append(node)
        return Tensor(self, np.arange(first, first + node.size).reshape(shape))

    def given(self, *shape: int) -> "Tensor":
        return self.add(Node(GIVEN, int(np.prod(shape))), shape)

    def cells(self, value: Any) -> Ints:
        """Those of a tensor, or else of a constant with these numbers."""
        if isinstance(value, Tensor):
            return value.cells
        values = np.asarray(value, np.float32)
        if (key := values.tobytes()) not in self._constants:
            self._constants[key] = self.add(Node(GIVEN, values.size, values=values.ravel()), (-1,)).cells
        return self._constants[key].reshape(values.shape)

    def elementwise(self, code: int, *operands: Any) -> "Tensor":
        given = [self.cells(one) for one in operands]
        shape = np.broadcast(*given).shape
        cells = np.empty((len(given), *shape), np.int64)
        for j, one in enumerate(given):
            cells[j] = one
        cells = cells.reshape(len(given), -1)
        moves = cells[:, 1:] - cells[:, :-1]
        steps = np.count_nonzero(moves[:, :1], axis=1)
        bounds = np.flatnonzero(np.concatenate([[True], (moves != steps[:, None]).any(axis=0), [True]]))
        runs = cells[:, bounds[:-1]].T, bounds[1:] - bounds[:-1], tuple(map(int, steps))
        return self.add(Node(code, cells.shape[1], *runs), shape)

    def product(self, rows: "Tensor", matrix: Singles, addend: Any = 0.0) -> "Tensor":
        shape = (*rows.shape[:-1], matrix.shape[1])
        reads = np.concatenate([rows.cells, np.broadcast_to(self.cells(addend), shape)], axis=-1)
        node = Node(do.PRODUCT, int(np.prod(shape)), reads.reshape(-1, reads.shape[-1]), values=matrix)
        return self.add(node, shape)


def _operator(code: int, reflected: bool = False) -> Any:
    def method(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.elementwise(code, *((other, self) if reflected else (self, other)))

    return method


class Tensor:
    __array_ufunc__ = None  # so that NumPy leaves `array + tensor` to this class

    def __init__(self, graph: Graph, cells: Ints) -> None:
        self.graph, self.cells = graph, np.asarray(cells)
        self.factors: tuple[Tensor, Singles] | None = None  # where it is a product that has nothing added yet

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    def __getitem__(self, which: Any) -> "Tensor":
        return Tensor(self.graph, self.cells[which])

    def __add__(self, other: Any) -> "Tensor":
        """A product takes a sum along at no cost. The plain product is dropped later, if nothing else reads it."""
        for one, addend in (self, other), (other, self):
            if isinstance(one, Tensor) and one.factors:
                shape = addend.shape if isinstance(addend, Tensor) else np.shape(addend)
                if np.broadcast_shapes(one.shape, shape) == one.shape:
                    return self.graph.product(*one.factors, addend)
        return self.graph.elementwise(do.ADD, self, other)

    def __neg__(self) -> "Tensor":
        return self.graph.elementwise(do.MULTIPLY, self, -1.0)

    __radd__ = __add__
    __sub__, __rsub__ = _operator(do.SUBTRACT), _operator(do.SUBTRACT, reflected=True)
    __mul__ = __rmul__ = _operator(do.MULTIPLY)
    __truediv__, __rtruediv__ = _operator(do.DIVIDE), _operator(do.DIVIDE, reflected=True)
    __lt__, __gt__, __eq__ = _operator(do.LESS), _operator(do.LESS, reflected=True), _operator(do.EQUAL)
