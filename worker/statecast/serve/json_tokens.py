"""Kernels that each pass one piece of strict JSON, and return where it ends.

They return 0 where there is no such piece. The text begins and ends with a zero byte, so each fails at 0 too, and a
caller need only look at the last result.
"""

import math

import numpy as np

from statecast.kafka.blobs import Bytes
from statecast_models.core.arrays import Floats
from statecast_models.core.kernels import bare_kernel, part

_TENS = 10.0 ** np.arange(309)
_QUOTE, _BACKSLASH, _COMMA, _COLON, _PLUS, _MINUS, _POINT, _ZERO, _OPEN, _CLOSE, _E = b'"\\,:+-.0[]e'
_TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"true", b"false"))


@part
def _at(text: Bytes, i: int) -> int:
    """Unsigned, which spares the test for an index that counts from the end."""
    return int(np.int64(text[np.uint64(i)]))


@part
def _spaces(text: Bytes, i: int) -> int:
    while _at(text, i) == ord(" "):
        i += 1
    return i


@part
def _word(text: Bytes, i: int, word: Bytes) -> int:
    """A zero byte in `word` ends it."""
    for byte in word:
        if not byte:
            break
        if _at(text, i) != byte:
            return 0
        i += 1
    return i


@part
def past(text: Bytes, i: int, byte: int) -> int:
    i = _spaces(text, i)
    return i + 1 if _at(text, i) == byte else 0


@bare_kernel
def key(text: Bytes, i: int, before: int, name: Bytes) -> int:
    """The byte `before`, the name with its quotes, and the colon."""
    return _spaces(text, past(text, _word(text, _spaces(text, past(text, i, before)), name), _COLON))


@bare_kernel
def flag(text: Bytes, i: int) -> tuple[int, bool]:
    true = _word(text, i, _TRUE)
    return true or _word(text, i, _FALSE), true > 0


@bare_kernel
def string(text: Bytes, i: int) -> int:
    """Its escapes and its UTF-8 are left for the caller to check."""
    i = past(text, i, _QUOTE)
    while _at(text, i) and _at(text, i) != _QUOTE:
        i += 2 if _at(text, i) == _BACKSLASH and _at(text, i + 1) else 1
    return past(text, i, _QUOTE)


@bare_kernel
def plain_string(text: Bytes, i: int) -> int:
    """Of ASCII, with no escape."""
    i = past(text, i, _QUOTE)
    while ord(" ") <= _at(text, i) < 127 and _at(text, i) != _QUOTE and _at(text, i) != _BACKSLASH:
        i += 1
    return past(text, i, _QUOTE)


@part
def _digits(text: Bytes, first: int, value: int) -> tuple[int, int, int]:
    """Also `value` with them appended, and how many more there were than it can hold."""
    i = first
    while _ZERO <= _at(text, i) <= _ZERO + 9 and value < 10**17:
        i, value = i + 1, value * 10 + (_at(text, i) - _ZERO)
    last = i
    while _ZERO <= _at(text, i) <= _ZERO + 9:
        i += 1
    return i if i > first else 0, value, i - last


@part
def integer(text: Bytes, i: int) -> int:
    end, _, dropped = _digits(text, i, 0)
    return 0 if dropped or (_at(text, i) == _ZERO and end > i + 1) else end


@part
def _number(text: Bytes, i: int) -> tuple[int, float]:
    is_negative = _at(text, i) == _MINUS
    first = i + is_negative
    i, digits, power = _digits(text, first, 0)
    if _at(text, first) == _ZERO and i > first + 1:
        return 0, math.nan
    if _at(text, i) == _POINT:
        point = i + 1
        i, digits, dropped = _digits(text, point, digits)
        power += point - i + dropped
    if _at(text, i) | 32 == _E:
        sign = _at(text, i + 1)
        i, exponent, _ = _digits(text, i + 1 + ((sign == _PLUS) | (sign == _MINUS)), 0)
        power += -exponent if sign == _MINUS else exponent
    scale = _TENS[abs(power)] if abs(power) < len(_TENS) else math.inf
    value = digits / scale if power < 0 else digits * scale
    return (i, -value if is_negative else value) if i and value < math.inf else (0, math.nan)


@bare_kernel
def number(text: Bytes, i: int) -> tuple[int, float]:
    """A finite one. It is the nearest float up to 15 digits, and near enough for a chart beyond."""
    return _number(text, i)


@part
def _plain_numbers(text: Bytes, first: int, numbers: Floats, at: int, count: int) -> tuple[int, int]:
    """As many as are like `-12.5,`, which nearly all are. It takes under half of the time that `_number` would."""
    while True:
        i, digits, sign = first, 0, 1.0
        if _at(text, i) == _MINUS:
            i, sign = i + 1, -1.0
        whole = i
        while _ZERO <= _at(text, i) <= _ZERO + 9:
            i, digits = i + 1, digits * 10 + (_at(text, i) - _ZERO)
        if _at(text, i) != _POINT or i == whole or (_at(text, whole) == _ZERO and i > whole + 1):
            return first, count
        i = point = i + 1
        while _ZERO <= _at(text, i) <= _ZERO + 9:
            i, digits = i + 1, digits * 10 + (_at(text, i) - _ZERO)
        if _at(text, i) != _COMMA or i == point or i - whole > 18:
            return first, count
        numbers[at + count] = sign * digits / _TENS[i - point]
        first, count = i + 1, count + 1


@bare_kernel
def array(text: Bytes, i: int, numbers: Floats, at: int) -> tuple[int, int]:
    """Of one number or more, which it writes from `at` on. Also how many there were."""
    count, more = 0, past(text, i, _OPEN)
    i = 0
    while more:
        more, count = _plain_numbers(text, more, numbers, at, count)
        i, numbers[at + count] = _number(text, _spaces(text, more))
        count, more = count + 1, past(text, i, _COMMA)
    return past(text, i, _CLOSE), count
