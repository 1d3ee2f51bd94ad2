"""Vectors of float32 for kernels, where the compiler would not find the best instructions by itself.

They have the operators + - * / and the comparisons < and ==, with a number on either side too. All here works only
inside a kernel, and nothing checks an array's bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from statecast_models.core.kernels import HAS_AVX512

LANES = 32 if HAS_AVX512 else 16  # two of an x86 processor's registers

Vector = Any

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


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


def _function(count: int, emit: Callable[..., Any]) -> Callable[..., Vector]:
    function: Callable[..., Vector] = _lanewise(lambda *_: None, count, emit)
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
larger, smaller = _function(2, _llvm("maximum")), _function(2, _llvm("minimum"))  # NaN if either is
low_bits_as_exponent = _function(1, _shifted)
exponent_bits = _function(1, _exponent)  # as a number


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [at]), _FLOATS.as_pointer()
    )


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
