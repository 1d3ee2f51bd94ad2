"""Vectors of float32 for kernels, where the compiler would not find the best instructions by itself.

They have the operators + - * / and the comparisons < and ==, with a number on either side too. All but `aligned`
works only inside a kernel, and nothing checks an array's bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from statecast_models.core.arrays import Singles
from statecast_models.core.kernel_cache import LEVEL

LANES = 32 if LEVEL == "x86-64-v4" else 16  # two of an x86 processor's registers
SQUARE = 8

Vector = Any

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def aligned(size: int) -> Singles:
    """Zeros that begin on a cache line, so that no vector spans one more than it must."""
    array = np.zeros(size + 16, np.float32)
    start = -array.ctypes.data % 64 // 4
    return array[start : start + size]


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's type of a vector, or of a comparison's outcome."""


_VECTOR, _MASK = _Lanes("vector"), _Lanes("mask")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _VECTOR else ir.VectorType(ir.IntType(1), LANES))


def _lanewise(function: Any, count: int, emit: Callable[..., Any], result: Any = _VECTOR, own: bool = True) -> Any:
    """Teaches Numba a function of so many vectors. One that is not our `own` needs a vector among its arguments."""

    def typed(*kinds: Any) -> Any:
        fits = all(isinstance(kind, _Lanes | types.Number) for kind in kinds) and (own or _VECTOR in kinds)
        return result if fits else None

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(value: Any, kind: Any) -> Any:
            if isinstance(kind, _Lanes):
                return value
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTS(None))

        return emit(builder, *map(lanes, arguments, signature.args))

    typers = lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)  # Numba counts the names
    type_callable(function)(lambda _: typers[count - 1])
    for place in [None] if own else range(count):
        lower_builtin(function, *(_Lanes if j == place else types.Any for j in range(count)))(lowered)
    if not own:
        lower_builtin(function, *[_Lanes] * count)(lowered)
    return function


def _function(count: int, emit: Callable[..., Any], result: Any = _VECTOR) -> Callable[..., Any]:
    function: Callable[..., Any] = _lanewise(lambda *_: None, count, emit, result)
    return function


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), vectors)

    return emit


def _shifted(builder: Any, x: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(x, _INTS), _INTS([23] * LANES)), _FLOATS)


def _exponent(builder: Any, x: Any) -> Any:
    return builder.sitofp(builder.lshr(builder.bitcast(x, _INTS), _INTS([23] * LANES)), _FLOATS)


def _total(builder: Any, x: Any) -> Any:
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
    return builder.call(function, [ir.FloatType()(-0.0), x], fastmath=["reassoc"])


def _operators() -> None:
    for function, name in {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}.items():
        # `contract` lets a product and a sum become one instruction.
        _lanewise(function, 2, lambda on, x, y, name=name: getattr(on, name)(x, y, flags=["contract"]), own=False)
    _lanewise(operator.truediv, 2, lambda on, x, y: on.fdiv(x, y), own=False)
    for function, sign in {operator.lt: "<", operator.eq: "=="}.items():
        _lanewise(function, 2, lambda on, x, y, sign=sign: on.fcmp_ordered(sign, x, y), _MASK, own=False)


_operators()
spread = _function(1, lambda _, x: x)  # a number, in every lane
where = _function(3, lambda builder, mask, x, y: builder.select(mask, x, y))
magnitude, root = _function(1, _llvm("fabs")), _function(1, _llvm("sqrt"))
low_bits_as_exponent = _function(1, _shifted)
exponent_bits = _function(1, _exponent)  # as a number
total = _function(1, _total, types.float32)  # of the lanes


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, to: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(context.make_array(kind)(context, builder, array).data, [at]), to.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, at: Any) -> Any:
    """From this place on, in a contiguous array of float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=4, typ=_FLOATS)

    return _VECTOR(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=4)

    return types.none(array, types.intp, _VECTOR), emit


@intrinsic  # type: ignore[untyped-decorator]
def item(_: Any, array: Any, at: Any) -> Any:
    """As `array.flat[at]` of a contiguous array, without the check for a count from the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def put(_: Any, array: Any, at: Any, value: Any) -> Any:
    """The opposite of `item`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        builder.store(arguments[2], builder.gep(data, [arguments[1]]))

    return types.none(array, types.intp, array.dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def transpose(_: Any, source: Any, reads: Any, target: Any, writes: Any) -> Any:
    """Copies a square of `SQUARE` numbers a side. `reads` and `writes` say where its rows and columns begin."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, half = ir.VectorType(ir.FloatType(), SQUARE), SQUARE // 2
        orders = [[first + j // 2 + j % 2 * SQUARE for j in range(SQUARE)] for first in (0, half)]
        zips = [ir.VectorType(ir.IntType(32), SQUARE)(order) for order in orders]
        starts, ends = (cgutils.unpack_tuple(builder, one) for one in arguments[1::2])
        rows = [builder.load(_pointer(context, builder, source, arguments[0], at, row), align=4) for at in starts]
        for _ in range(half.bit_length()):  # each round interleaves the upper rows with the lower
            rows = [builder.shuffle_vector(rows[j], rows[j + half], one) for j in range(half) for one in zips]
        for column, at in zip(rows, ends, strict=True):
            builder.store(column, _pointer(context, builder, target, arguments[2], at, row), align=4)

    places = types.UniTuple(types.intp, SQUARE)
    return types.none(source, places, target, places), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Asks for a row of any contiguous array to be brought into the cache, and does not wait for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        own, byte, word = context.make_array(array)(context, builder, arguments[0]), ir.IntType(8), ir.IntType(32)
        size, data = builder.extract_value(own.strides, 0), builder.bitcast(own.data, byte.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [data.type, word, word, word])
        function, first = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments[1]
        first = builder.mul(first, size)
        with cgutils.for_range_slice(builder, first, builder.add(first, size), size.type(64)) as (at, _):
            builder.call(function, [builder.gep(data, [at]), word(0), word(2), word(1)])

    return types.none(array, types.intp), emit
