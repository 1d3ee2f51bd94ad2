"""Those of `keras.ops` that the networks use, for tensors that are being traced. Weights stay NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from statecast_models.device.cpu import arithmetic as do
from statecast_models.device.cpu.tensors import Graph, Tensor

zeros, full = np.zeros, np.full


def _graph(values: Sequence[Any]) -> Graph:
    return next(one.graph for one in values if isinstance(one, Tensor))


def _elementwise(code: int) -> Callable[..., Tensor]:
    return lambda *operands: _graph(operands).elementwise(code, *operands)


def _rearranging(function: Any) -> Callable[..., Any]:
    def rearrange(x: Any, *arguments: Any) -> Any:
        return Tensor(x.graph, function(x.cells, *arguments)) if isinstance(x, Tensor) else function(x, *arguments)

    return rearrange


def _joining(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def join(parts: Sequence[Any], axis: int = 0) -> Tensor:
        graph = _graph(parts)
        return Tensor(graph, function([graph.cells(one) for one in parts], axis))

    return join


exp, log, sqrt, abs, relu, tanh, sigmoid, softplus = map(
    _elementwise, (do.EXP, do.LOG, do.SQRT, do.ABS, do.RELU, do.TANH, do.SIGMOID, do.SOFTPLUS)
)
maximum, minimum = _elementwise(do.MAXIMUM), _elementwise(do.MINIMUM)
reshape, transpose, swapaxes, expand_dims, flip = map(
    _rearranging, (np.reshape, np.transpose, np.swapaxes, np.expand_dims, np.flip)
)
concatenate, stack = _joining(np.concatenate), _joining(np.stack)


def split(x: Any, sections: int | Sequence[int], axis: int = 0) -> list[Any]:
    if not isinstance(x, Tensor):
        return np.split(x, sections, axis)
    return [Tensor(x.graph, cells) for cells in np.split(x.cells, sections, axis)]


def where(condition: Any, x: Any, y: Any) -> Any:
    if isinstance(condition, Tensor):
        return condition.graph.elementwise(do.WHERE, condition, x, y)
    if not (isinstance(x, Tensor) or isinstance(y, Tensor)):
        return np.where(condition, x, y)
    graph = _graph((x, y))
    return Tensor(graph, np.where(condition, graph.cells(x), graph.cells(y)))


def matmul(x: Any, matrix: Any) -> Any:
    """The matrix is a constant."""
    if not isinstance(x, Tensor):
        return x @ matrix
    result = x.graph.product(x, matrix)
    result.factors = x, matrix
    return result


def einsum(subscripts: str, matrix: Any, x: Tensor) -> Tensor:
    """For a constant matrix whose second axis is summed with one of `x`, and whose first takes that one's place."""
    own, axes, wanted = subscripts.replace("->", ",").split(",")
    new, old = own[0], own[1:]
    if wanted != axes.replace(old, new):
        raise ValueError(f"the CPU back end cannot trace einsum({subscripts!r})")
    result: Tensor = swapaxes(matmul(swapaxes(x, axes.index(old), -1), matrix.T), axes.index(old), -1)
    return result


def sum(x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    return _reduced(do.ADD, x, axis, keepdims)


def all(x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    return _reduced(do.MULTIPLY, x, axis, keepdims)


def cumsum(x: Tensor, axis: int) -> Tensor:
    sums: list[Tensor] = []
    for cells in np.moveaxis(x.cells, axis, 0):
        sums.append(sums[-1] + Tensor(x.graph, cells) if sums else Tensor(x.graph, cells))
    return stack(sums, axis) if sums else x


def isfinite(x: Tensor) -> Any:
    return x * 0.0 == 0.0


def clip(x: Tensor, low: float, high: float) -> Tensor:
    return minimum(maximum(x, low), high)


def silu(x: Tensor) -> Any:
    return x * sigmoid(x)


def _reduced(code: int, x: Tensor, axis: int, keepdims: bool) -> Tensor:
    """One half is joined with the other, until one element is left."""
    x = swapaxes(x, axis, -1)
    while half := x.shape[-1] // 2:
        joined = x.graph.elementwise(code, x[..., :half], x[..., half : 2 * half])
        x = concatenate([joined, x[..., 2 * half :]], -1)
    x = swapaxes(x, axis, -1)
    return x if keepdims else Tensor(x.graph, x.cells.squeeze(axis))
