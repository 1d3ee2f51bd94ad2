"""What the machine can do to each element of a vector. Results are within a few roundings of the exact ones."""

import math

from statecast_models.core.kernels import part
from statecast_models.core.vectors import (
    Vector,
    exponent_bits,
    low_bits_as_exponent,
    magnitude,
    root,
    where,
)

EXP, LOG, SQRT, ABS, RELU, TANH, SIGMOID, SOFTPLUS = range(8)
ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, LESS, EQUAL = range(8, 16)  # a truth is 1 or 0
WHERE, PRODUCT = 16, 17  # these two are the machine's own

_LN2 = math.log(2)
_LN2_HEAD = 355 / 512  # has so few bits that its whole multiples are exact
_ROUNDER = 1.5 * 2**23 + 127  # in a sum with this, the last bits are the other term rounded, as an exponent's are kept


@part
def of_one(code: int, x: Vector) -> Vector:
    if code == SIGMOID:
        return 1 / (1 + _exp(0 - x))
    if code == TANH:
        return 1 - 2 / (1 + _exp(x + x))
    if code == SOFTPLUS:
        small = _exp(0 - magnitude(x))
        return where(x < 0, 0, x) + _log_of_ratio(small / (2 + small))
    if code == RELU:
        return where(x < 0, 0, x)
    if code == EXP:
        return _exp(x)
    if code == LOG:
        return _log(x)
    return root(x) if code == SQRT else magnitude(x)


@part
def of_two(code: int, x: Vector, y: Vector) -> Vector:
    if code == MULTIPLY:
        return x * y
    if code == ADD:
        return x + y
    if code == SUBTRACT:
        return x - y
    if code == DIVIDE:
        return x / y
    if code == MAXIMUM:
        return where(x < y, y, where(y == y, x, y))  # NaN if either is
    if code == MINIMUM:
        return where(y < x, y, where(y == y, x, y))
    return where(x < y, 1, 0) if code == LESS else where(x == y, 1, 0)


@part
def _exp(x: Vector) -> Vector:
    """A power of two, times the series of what is left. At the two limits, that power is zero and infinite."""
    x = where(x < -88, -88, x)
    x = where(89 < x, 89, x)  # noqa: SIM300
    rounded = x * (1 / _LN2) + _ROUNDER
    twos = rounded - _ROUNDER
    r = x - twos * _LN2_HEAD - twos * (_LN2 - _LN2_HEAD)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * low_bits_as_exponent(rounded)


@part
def _log(x: Vector) -> Vector:
    """Of positive numbers only."""
    twos = exponent_bits(x * math.sqrt(2)) - 127
    near_one = x * low_bits_as_exponent(_ROUNDER - twos)
    return twos * _LN2 + _log_of_ratio((near_one - 1) / (near_one + 1))


@part
def _log_of_ratio(s: Vector) -> Vector:
    """Of (1 + s) / (1 - s), for s up to a third."""
    q = s * s
    return s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13)))))))
