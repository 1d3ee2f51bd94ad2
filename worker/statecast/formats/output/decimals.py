"""Forecast values as short decimal text. Writing numbers is most of the cost of a message."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.kernels import kernel
from statecast_models.series.anomaly import MAX_SCORE

_DIGITS = 4  # after the first digit of the series' scale
_MAX_DECIMALS = 22  # beyond, a power of ten is not exact, and rounding would make numbers longer
_PLAIN_DECIMALS, _PLAIN_SIZE = 9, 1e15  # what is written without an exponent, and counted in whole last digits
_LONGEST = 19  # such a number with its sign, point and comma
_MINUS, _POINT, _ZERO, _COMMA = b"-.0,"
_SCORE_STEPS = 100  # to a unit of the anomaly score


class ScoreTexts:
    """Anomaly scores have two decimals and a ceiling, so each one's text is made once and then looked up."""

    def __init__(self, write: Callable[[float], bytes], absent: bytes) -> None:
        scores = (np.arange(MAX_SCORE * _SCORE_STEPS + 1) / _SCORE_STEPS).tolist()
        self._texts = np.array([*map(write, scores), absent], object)

    def __call__(self, scores: Floats) -> list[bytes]:
        places = np.where(np.isnan(scores), -1, np.rint(scores * _SCORE_STEPS)).astype(np.int64)
        texts: list[bytes] = self._texts[places].tolist()
        return texts


def exact(values: Floats) -> list[bytes]:
    """The shortest text of each that reads back the same, and `null` for NaN."""
    return orjson.dumps(np.ascontiguousarray(values, float), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def reading_texts(forecasts: Forecasts, template: bytes, held: bytes) -> list[bytes]:
    """Each forecast's reading in this template, then `held` where it was. Nothing where it has no reading."""
    texts = list(map(template.__mod__, exact(forecasts.observed)))
    for i in np.flatnonzero(forecasts.held & np.ones(len(forecasts), bool)).tolist():
        texts[i] += held
    for i in np.flatnonzero(np.isnan(forecasts.observed)).tolist():
        texts[i] = b""
    return texts


def rounded(values: Floats, scale: Floats) -> Floats:
    """To enough digits for each series' movement, however large its level. A constant series keeps them all."""
    decimals = _decimals(scale)
    short = decimals <= _MAX_DECIMALS
    factor = 10.0 ** np.where(short, decimals, 0)[:, None, None]
    result: Floats = np.rint(values * factor) / factor + 0.0  # adding zero turns -0.0 into 0.0
    result[~short] = values[~short]
    return result


def lists(values: Floats, scale: Floats, levels: Sequence[int], endings: Sequence[bytes]) -> list[bytes]:
    """A text for each of `[n, levels, horizon]`: these levels' `rounded` values, with commas, each with its ending."""
    marks, cuts = np.frombuffer(b"".join(endings), np.uint8), np.cumsum([0, *map(len, endings)])
    text = np.empty(values.size * _LONGEST + len(values) * len(marks), np.uint8)
    places, odd = _write(np.ascontiguousarray(values), _decimals(scale), np.array(levels), (marks, cuts), text)
    ends = places.tolist()
    texts = list(map(text[: ends[-1]].tobytes().__getitem__, map(slice, [0, *ends], ends)))
    for i, own in zip(odd.tolist(), rounded(values[odd], scale[odd]), strict=True):
        numbers = (orjson.dumps(own[level], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for level in levels)
        texts[i] = b"".join(map(bytes.__add__, numbers, endings))
    return texts


def _decimals(scale: Floats) -> Ints:
    with np.errstate(divide="ignore"):
        decimals: Ints = (_DIGITS - np.floor(np.log10(scale))).clip(0, _MAX_DECIMALS + 1).astype(np.int64)
    return decimals


@kernel
def _write(values: Floats, decimals: Ints, levels: Ints, endings: Any, text: Any) -> tuple[Ints, Ints]:
    """Returns where each series' text ends, and the series that are too large or too fine for plain decimals."""
    marks, cuts = endings
    ends, odd = np.empty(len(values), np.int64), decimals > _PLAIN_DECIMALS
    # Unsigned, because then a division is a product, and an index needs no check for a count from the end.
    at, one, ten, zero = np.uint64(0), np.uint64(1), np.uint64(10), np.uint64(_ZERO)
    for i in range(len(values)):
        places, factor = np.uint64(decimals[i]), 10.0 ** decimals[i]
        for j in range(len(levels)):
            for k in range(values.shape[2]):
                whole = np.rint(values[i, levels[j], k] * factor)
                if odd[i] or not abs(whole) < _PLAIN_SIZE:
                    odd[i] = True
                    break
                text[at] = _MINUS
                at += np.uint64(whole < 0)
                rest, point, limit = np.uint64(np.int64(abs(whole))), at + one, 10 * factor
                while abs(whole) >= limit:
                    point, limit = point + one, limit * 10
                text[point], text[point + one] = _POINT, _ZERO
                end = place = point + places
                while place > point:
                    text[place], rest, place = zero + rest % ten, rest // ten, place - one
                while place > at:
                    text[place - one], rest, place = zero + rest % ten, rest // ten, place - one
                end = max(end, point + one)
                while end > point + one and text[end] == _ZERO:
                    end -= one
                text[end + one], at = _COMMA, end + one + one
            at -= np.uint64(not odd[i])
            for mark in range(cuts[j], cuts[j + 1]):
                text[at], at = marks[mark], at + one
        ends[i] = at
    return ends, np.flatnonzero(odd)
