"""Forecast values as short decimal text. Writing numbers is most of the cost of a message."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import numpy as np
import orjson
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from statecast.kafka.blobs import Blobs, Bytes, copy
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import bare_kernel, part
from statecast_models.series.anomaly import MAX_SCORE

_DIGITS = 4  # after the first digit of the series' scale
_MAX_DECIMALS = 22  # beyond, a power of ten is not exact, and rounding would make numbers longer
_PLAIN_DECIMALS, _PLAIN_SIZE = 8, 1e15  # what is written without an exponent, and counted in whole last digits
_LONGEST = 19  # such a number with its sign, point and comma
_MINUS, _POINT, _COMMA = b"-.,"
_SCORE_STEPS = 100  # to a unit of the anomaly score
_POWERS = 10.0 ** np.arange(_PLAIN_DECIMALS + 1)
_WORD = 10**8  # eight digits fill 64 bits
_ZEROS = int.from_bytes(b"0" * 8)


class ScoreTexts:
    """Anomaly scores have two decimals and a ceiling, so each one's text is made once and then looked up."""

    def __init__(self, write: Callable[[float], bytes], absent: bytes) -> None:
        scores = (np.arange(MAX_SCORE * _SCORE_STEPS + 1) / _SCORE_STEPS).tolist()
        self._texts = Blobs.of([*map(write, scores), absent])

    def __call__(self, scores: Floats) -> Blobs:
        return self._texts.take(np.where(np.isnan(scores), -1, np.rint(scores * _SCORE_STEPS)).astype(np.int64))


def reading_texts(forecasts: Forecasts, before: bytes, held: bytes) -> tuple[Blobs, Blobs, Blobs]:
    """`before`, each reading with all its digits, and `held` where it was. Nothing where there is no reading."""
    count, given = len(forecasts), ~np.isnan(forecasts.observed)
    text = np.frombuffer(bytearray(_dumps(forecasts.observed)), np.uint8)
    text[0] = text[-1] = _COMMA  # for the brackets
    commas = (text == _COMMA).nonzero()[0]
    starts = commas[:count] + 1
    numbers = Blobs(text, starts, (commas[1 : count + 1] - starts) * given)
    return Blobs.repeated(before, count).only(given), numbers, Blobs.repeated(held, count).only(given & forecasts.held)


def rounded(values: Floats, scale: Floats) -> Floats:
    """To enough digits for each series' movement, however large its level. A constant series keeps them all."""
    decimals = _decimals(scale)
    exact = decimals <= _MAX_DECIMALS
    factor = 10.0 ** np.where(exact, decimals, 0)[:, None, None]
    result: Floats = np.rint(values * factor) / factor + 0.0  # adding zero turns -0.0 into 0.0
    result[~exact] = values[~exact]
    return result


def lists(values: Floats, scale: Floats, levels: Sequence[int], endings: Sequence[bytes]) -> Blobs:
    """A text for each of `[n, levels, horizon]`: these levels' `rounded` values, with commas, each with its ending."""
    count, held, horizon = values.shape
    marks, cuts = Blobs.of(endings).data, np.array([0, *accumulate(map(len, endings))])
    text = np.empty(count * (len(levels) * horizon * _LONGEST + len(marks)) + 8, np.uint8)
    flat = np.require(values, float, ["C", "W"]).reshape(count, held * horizon)
    work, sizes = np.empty((3, held * horizon), np.int64), np.empty(count, np.int64)
    _write(flat, _decimals(scale), np.array(levels) * horizon, horizon, marks, cuts, work, text, sizes)
    texts = Blobs.cut(text, sizes)
    if sizes.all():
        return texts
    odd = sizes == 0
    numbers = rounded(values[odd], scale[odd])
    parts = [Blobs.of(_dumps(numbers[:, level])[2:-2].split(b"],[")) for level in levels]
    pairs = zip(parts, (Blobs.repeated(ending, len(numbers)) for ending in endings), strict=True)
    others = Blobs.joined(*chain.from_iterable(pairs))
    return Blobs.joined(texts, others.take(odd.cumsum() - 1).only(odd))


def _dumps(values: Floats) -> bytes:
    return orjson.dumps(np.ascontiguousarray(values, float), option=orjson.OPT_SERIALIZE_NUMPY)


def _decimals(scale: Floats) -> Ints:
    with np.errstate(divide="ignore"):
        decimals: Ints = (_DIGITS - np.floor(np.log10(scale))).clip(0, _MAX_DECIMALS + 1).astype(np.int64)
    return decimals


@bare_kernel
def _write(
    values: Floats,
    decimals: Ints,
    firsts: Ints,
    horizon: int,
    marks: Bytes,
    cuts: Ints,
    work: Ints,
    text: Bytes,
    sizes: Ints,
) -> None:
    """A series that is too large or too fine for plain decimals gets the size zero.

    Its digits are found first, by vector instructions, and then laid down with no branch that depends on them.
    """
    at = 0
    for i in range(len(values)):
        begin, is_plain = at, 0 <= decimals[i] <= _PLAIN_DECIMALS
        factor = _POWERS[decimals[i] * is_plain]
        for k in range(values.shape[1]):
            whole = np.rint(values[i, k] * factor)
            size = abs(whole) if abs(whole) < _PLAIN_SIZE else 0.0
            is_plain &= abs(whole) < _PLAIN_SIZE
            units = np.floor(size / factor)
            upper = np.floor(units / _WORD)
            work[0, k] = 2 * np.int32(upper) + (whole < 0)
            work[1, k] = _digits(np.int32(units - upper * _WORD))
            work[2, k] = _digits(np.int32((size - units * factor) * (_WORD / factor)))
        for j in range(len(firsts) * is_plain):
            for k in range(np.uint64(firsts[j]), np.uint64(firsts[j] + horizon)):
                at = _number(work[0, k], work[1, k], work[2, k], text, at)
            at = copy(marks, cuts[j], cuts[j + 1] - cuts[j], text, at - 1)
        sizes[i] = at - begin


@part
def _number(upper: int, units: int, fraction: int, text: Bytes, at: int) -> int:
    """With a comma after it. `upper` is twice what lies above the eight digits of `units`, and one more for a minus."""
    text[np.uint64(at)] = _MINUS
    at += upper & 1
    first = _digits(upper >> 1) if upper > 1 else units
    spared = trailing_zeros(first | 1 << 56) >> 3  # zeros in front, but for the last
    _store(first >> 8 * spared, text, at)
    at += 8 - spared
    if upper > 1:
        _store(units, text, at)
        at += 8
    text[np.uint64(at)] = _POINT
    _store(fraction, text, at + 1)
    at += 9 - (leading_zeros(fraction | 1) >> 3)
    text[np.uint64(at)] = _COMMA
    return at + 1


@part
def _digits(number: int | np.int32) -> int:
    """Its eight digits, the first in the lowest byte. Each product and shift divides several parts of it at once."""
    fours = int(number) * 109_951_163 >> 40
    fours |= int(number) - fours * 10_000 << 32
    twos = fours * 10_486 >> 20 & 0x7F_0000_007F
    twos |= fours - twos * 100 << 16
    ones = twos * 103 >> 10 & 0xF_000F_000F_000F
    return ones | twos - ones * 10 << 8


@part
def _store(digits: int, text: Bytes, at: int) -> None:
    """The compiler makes one instruction of this."""
    for k in range(8):
        text[np.uint64(at) + np.uint64(k)] = (digits | _ZEROS) >> 8 * k
