"""JSON forecasts to columns. msgspec checks each message, and a kernel reads the arrays, which are most of it."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Raw
from numpy.typing import NDArray

from statecast.formats.output.message import InputEffect
from statecast.serve.columns import FACTS, MAX_HORIZON, MAX_STEP, Columns
from statecast_models.core.arrays import Floats, Records
from statecast_models.core.kernels import bare_kernel, part

_TENS = 10.0 ** np.arange(309)
_SPACE, _QUOTE, _COMMA, _MINUS, _POINT, _ZERO, _OPEN, _BEGIN, _END, _E = b' ",-.0[{}e'


class _Head(msgspec.Struct, gc=False):
    sensor: str
    field: str
    origin: Annotated[datetime, Meta(tz=True)]
    step_seconds: Annotated[float, Meta(gt=0, le=MAX_STEP)]
    warm: bool
    forecast: Raw
    quantiles: Raw = Raw(b"{}")
    reading: float | None = math.nan
    anomaly: float | None = math.nan
    held: bool = False
    inputs: dict[str, InputEffect] | None = None


_decode = msgspec.json.Decoder(_Head).decode
_NO_FORECAST = _Head("", "", datetime.fromtimestamp(0, UTC), 1, False, Raw(b"[]"))


def json_columns(messages: Sequence[bytes]) -> Columns:
    heads = list(map(_head, messages))
    facts = np.zeros(len(heads), FACTS)
    facts["origin"] = [one.origin.timestamp() for one in heads]
    facts["step"] = [one.step_seconds for one in heads]
    facts["reading"] = [one.reading for one in heads]
    facts["anomaly"] = [one.anomaly for one in heads]
    facts["warm"] = [one.warm for one in heads]
    facts["held"] = [one.held for one in heads]
    # JSON has no zero byte, so one ends each text.
    texts = [one.forecast for one in heads], [one.quantiles for one in heads]
    medians, quantiles = (np.frombuffer(b"\0".join([*some, b""]), np.uint8) for some in texts)
    numbers = np.empty((len(medians) + len(quantiles)) // 2 + len(heads) + 1)
    _read_curves(medians, quantiles, facts, numbers)
    return Columns([(one.sensor, one.field) for one in heads], list(messages), facts, numbers)


def _head(message: bytes) -> _Head:
    try:
        return _decode(message)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _NO_FORECAST


@bare_kernel
def _read_curves(medians: NDArray[np.uint8], quantiles: NDArray[np.uint8], facts: Records, numbers: Floats) -> None:
    """The texts are valid JSON, but of any shape."""
    i = j = used = 0
    for fact in facts:
        fact["at"], numbers[used] = used, 0.5
        i, horizon = _array(medians, i, numbers, used + 1)
        curves = int(0 < horizon <= MAX_HORIZON and quantiles[j] == _BEGIN)
        while curves and quantiles[j] != _END:
            j = _past_spaces(quantiles, j + 1)
            if quantiles[j] == _QUOTE:
                at = used + curves * (horizon + 1)
                j, numbers[at] = _number(quantiles, j + 1)
                is_sound = quantiles[j] == _QUOTE and 0 < numbers[at] < 1
                if is_sound:
                    colon = _past_spaces(quantiles, j + 1)
                    j, count = _array(quantiles, _past_spaces(quantiles, colon + 1), numbers, at + 1)
                    is_sound = count == horizon
                curves = curves + 1 if is_sound else 0
        fact["horizon"], fact["curves"] = horizon, curves
        used += curves * (horizon + 1)
        i, j = _past_text(medians, i), _past_text(quantiles, j)


@part
def _array(text: NDArray[np.uint8], i: int, numbers: Floats, at: int) -> tuple[int, int]:
    """Where it ends, and how many numbers it had: none if it holds anything else."""
    if text[i] != _OPEN:
        return i, 0
    count = 0
    while count == 0 or text[i] == _COMMA:
        i, value = _number(text, _past_spaces(text, i + 1))
        if not math.isfinite(value):
            return i, 0
        numbers[at + count] = value
        i, count = _past_spaces(text, i), count + 1
    return _past_spaces(text, i + 1), count


@part
def _number(text: NDArray[np.uint8], i: int) -> tuple[int, float]:
    """NaN if there is none. It is the nearest float up to 15 digits, and near enough for a chart beyond."""
    is_negative = text[i] == _MINUS
    first = i + is_negative
    i, value = _digits(text, first, 0.0)
    if i == first:
        return i, math.nan
    power = 0
    if text[i] == _POINT:
        point = i + 1
        i, value = _digits(text, point, value)
        power = point - i
    if text[i] | 32 == _E:
        sign = text[i + 1]
        i, exponent = _digits(text, i + 1 + (0 < sign < _ZERO), 0.0)
        power += int(min(exponent, 1e6)) * (-1 if sign == _MINUS else 1)
    scale = _TENS[abs(power)] if abs(power) < len(_TENS) else math.inf
    value = value / scale if power < 0 else value * scale
    return i, -value if is_negative else value


@part
def _digits(text: NDArray[np.uint8], i: int, value: float) -> tuple[int, float]:
    while _ZERO <= text[i] <= _ZERO + 9:
        i, value = i + 1, value * 10 + (text[i] - _ZERO)
    return i, value


@part
def _past_spaces(text: NDArray[np.uint8], i: int) -> int:
    while 0 < text[i] <= _SPACE:
        i += 1
    return i


@part
def _past_text(text: NDArray[np.uint8], i: int) -> int:
    while text[i]:
        i += 1
    return i + 1
