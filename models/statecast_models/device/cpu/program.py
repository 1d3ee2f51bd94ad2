"""From a network to a program for the machine: what to do in which order, and where in memory."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from statecast_models.core.arrays import Ints, Singles
from statecast_models.core.vectors import LANES, aligned
from statecast_models.device.cpu.arithmetic import PRODUCT
from statecast_models.device.cpu.machine import TILE
from statecast_models.device.cpu.tensors import GIVEN, SHIFT, Graph, Node
from statecast_models.device.network import Network

_ROOM = 2 * LANES  # cells after each node's own, which the machine may overwrite
_WIDE_BYTES = 1 << 28  # a network that needs more takes its steps one by one


class Program:
    def __init__(self, network: Network) -> None:
        graph = Graph()
        old, moves = graph.given(1, network.state_width), graph.given(1, 1)
        inputs = [graph.given(1, 1, *shape) for shape in network.inputs]
        new, output = (graph.cells(one) for one in network.forward(network.weights, old, *inputs, moves))
        self._nodes, self._sources = graph.nodes, [_nodes_of(node.reads) for node in graph.nodes]

        needed, feeding = self._ancestors(_nodes_of(output) | _nodes_of(new)), self._ancestors(_nodes_of(new))
        recurrent = _nodes_of(old.cells)
        for node in sorted(feeding):
            if self._sources[node] & recurrent:
                recurrent.add(node)
        ranges = [
            [node for node in sorted(some) if self._nodes[node].code != GIVEN]
            for some in (feeding - recurrent, recurrent, needed - feeding - recurrent)
        ]
        order = [node for some in ranges for node in some]
        self._places, size = self._allocate(order, _nodes_of(new) | _nodes_of(output))

        given = np.concatenate([one.cells.ravel() for one in inputs])
        taken = self._read_by(ranges[1], new) - recurrent
        crossing = self._cells_of(taken), self._cells_of(self._read_by(ranges[2], output) & recurrent)
        lists = [self._placed(cells).ravel() for cells in (old.cells, new, given, moves.cells, output, *crossing)]
        lists.insert(0, np.arange(LANES))
        parts = np.concatenate([np.cumsum([0, *map(len, some)]) for some in (ranges, lists)])
        self.arrays = (parts, *self._encode(order, lists))

        self.narrow = aligned(size)
        for one, place in zip(self._nodes, self._places, strict=True):
            if one.code == GIVEN and one.values is not None:
                self.narrow[place : place + one.size] = one.values
        self.wide = aligned(size * LANES if size * LANES * 4 <= _WIDE_BYTES else 0)
        if len(self.wide):
            filled = np.flatnonzero(self.narrow)  # pages that nothing writes to take no memory
            self.wide.reshape(size, LANES)[filled] = self.narrow[filled, None]
        self.wide, self.narrow = self.wide.reshape(-1, LANES), self.narrow.reshape(-1, 1)
        del self._nodes, self._sources

    def _ancestors(self, nodes: set[int]) -> set[int]:
        for node in reversed(range(len(self._nodes))):
            if node in nodes:
                nodes |= self._sources[node]
        return nodes

    def _read_by(self, nodes: list[int], cells: Ints) -> set[int]:
        """The nodes that these read or that hold these cells, but for constants, which both memories have."""
        read = _nodes_of(cells).union(*(self._sources[node] for node in nodes))
        return {node for node in read if self._nodes[node].code != GIVEN or self._nodes[node].values is None}

    def _cells_of(self, nodes: Iterable[int]) -> Ints:
        cells = ((node << SHIFT) + np.arange(self._nodes[node].size) for node in sorted(nodes))
        return np.concatenate([np.zeros(0, np.int64), *cells])

    def _placed(self, cells: Ints) -> Ints:
        placed: Ints = self._places[cells >> SHIFT] + (cells & (1 << SHIFT) - 1)
        return placed

    def _allocate(self, order: list[int], kept: set[int]) -> tuple[Ints, int]:
        """Each node's first cell, and the count of all. The last freed are used again first, to stay in cache."""
        given = [node for node, one in enumerate(self._nodes) if one.code == GIVEN]
        last_reader = {source: node for node in order for source in self._sources[node]}
        places, end, kept = np.zeros(len(self._nodes), np.int64), 0, kept.union(given)
        free: defaultdict[int, list[int]] = defaultdict(list)
        sizes = [-(-node.size // LANES) * LANES + _ROOM for node in self._nodes]
        for node in given + order:
            if free[sizes[node]]:
                places[node] = free[sizes[node]].pop()
            else:
                places[node], end = end, end + sizes[node]
            for source in self._sources[node] - kept:
                if last_reader[source] == node:
                    free[sizes[source]].append(places[source])
        return places, end

    def _encode(self, order: list[int], lists: list[Ints]) -> tuple[Ints, Any, Singles]:
        """The instructions, the numbers that they point at, which begin with `lists`, and the matrices."""
        instructions, numbers, at = np.zeros((len(order), 8), np.int64), [*lists], sum(map(len, lists))
        matrices = _Matrices()
        for instruction, node in zip(instructions, order, strict=True):
            one = self._nodes[node]
            reads = self._placed(one.reads)
            instruction[:4] = one.code, self._places[node], at, len(reads)
            if one.code == PRODUCT:
                instruction[4:] = matrices.add(one)
                numbers.append(np.concatenate([reads.ravel(), np.zeros(TILE, np.int64)]))
            else:
                instruction[4 : 4 + len(one.steps)] = one.steps
                runs = np.zeros((len(reads), 4), np.int64)
                runs[:, 0], runs[:, 1 : 1 + reads.shape[1]] = one.lengths, reads
                numbers.append(runs.ravel())
            at += len(numbers[-1])
        return instructions, np.concatenate(numbers, dtype=np.int32), matrices.joined()


class _Matrices:
    """Each is laid out once for either memory, however many steps of a window multiply by it."""

    def __init__(self) -> None:
        self._tiles: list[Singles] = [np.zeros(0, np.float32)]
        self._known: dict[Any, tuple[int, ...]] = {}

    def add(self, product: Node) -> tuple[int, ...]:
        """Its depth and width, and where its two layouts begin."""
        matrix: Any = product.values
        key = matrix.ctypes.data, matrix.shape, matrix.strides
        if key not in self._known:
            self._known[key] = *matrix.shape, self._lay_out(matrix, TILE), self._lay_out(matrix, 2 * LANES)
        return self._known[key]

    def joined(self) -> Singles:
        return np.concatenate(self._tiles, out=aligned(sum(map(len, self._tiles))))

    def _lay_out(self, matrix: Singles, tile: int) -> int:
        start, whole = sum(map(len, self._tiles)), np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % tile)])
        tiles = whole.reshape(len(matrix), -1, tile).swapaxes(0, 1).ravel()
        self._tiles.append(np.pad(tiles.astype(np.float32), (0, -len(tiles) % LANES)))
        return start


def _nodes_of(cells: Ints) -> set[int]:
    return set((cells >> SHIFT).ravel().tolist())
