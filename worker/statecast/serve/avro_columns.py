"""Avro forecasts to columns, for the schemas that workers write. fastavro would cost several times what they do."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statecast.serve.columns import FACTS, MAX_HORIZON, MAX_STEP, Columns
from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.kernels import bare_kernel, part

PREFIX = 5  # a zero byte, and the schema's id
_YEARS_1_TO_9999 = -62135596800e6, 253402300800e6
_Bytes = NDArray[np.uint8]


def avro_columns(messages: Sequence[bytes], has_reading: Flags) -> Columns:
    """`has_reading` is false for a message with the schema of version 0.1.0.

    It takes each array and map as one block, and inputs' names in ASCII. Any other message comes out as no forecast.
    """
    data = b"".join(messages)
    ends = np.cumsum(np.fromiter(map(len, messages), np.int64, len(messages)))
    facts, names = np.zeros(len(messages), FACTS), np.zeros((len(messages), 4), np.int64)
    numbers = np.empty(len(data) // 4 + 1)
    _read_records(np.frombuffer(data, np.uint8), ends, has_reading, facts, names, numbers)
    series = []
    for a, b, c, d in zip(*names.T.tolist(), strict=True):
        try:
            series.append((data[a:b].decode(), data[c:d].decode()))
        except UnicodeError:
            facts["curves"][len(series)] = 0
            series.append(("", ""))
    return Columns(series, list(messages), facts, numbers)


@bare_kernel
def _read_records(data: _Bytes, ends: Ints, has_reading: Flags, facts: Records, names: Ints, numbers: Floats) -> None:
    """A position past `end` means that the record is unsound, and stays past it."""
    used = 0
    for k, fact in enumerate(facts):
        i, end = (ends[k - 1] if k else 0) + PREFIX, ends[k]
        names[k, 0], names[k, 1] = _text(data, i, end)
        names[k, 2], names[k, 3] = _text(data, names[k, 1], end)
        i, origin = _long(data, names[k, 3], end)
        i, start = _long(data, i, end)
        i, warm = _long(data, _past_ascii(data, i + 8, end), end)  # past `step_seconds` and `model`
        fact["origin"], fact["step"], fact["warm"] = origin / 1e6, (start - origin) / 1e6, warm != 0
        i, fact["anomaly"] = _optional(data, i, end)

        fact["at"], numbers[used] = used, 0.5
        i, horizon = _array(data, i, end, numbers, used + 1)
        i, quantiles = _long(data, i, end)
        for curve in range(1, quantiles + 1):
            if i >= end:
                break
            at = used + curve * (horizon + 1)
            first, i = _text(data, i, end)
            numbers[at] = level = _level(data[first:i])
            i, count = _array(data, i, end, numbers, at + 1)
            i = i if count == horizon and 0 < level < 1 else end + 1
        i = _closed(data, i, end) if quantiles else i

        fact["reading"] = math.nan
        if has_reading[k]:
            i, fact["reading"] = _optional(data, i, end)
            i, held = _long(data, i, end)
            fact["held"] = held != 0
            i = _past_inputs(data, i, end)
        is_timely = _YEARS_1_TO_9999[0] <= origin < _YEARS_1_TO_9999[1] and 0 < fact["step"] <= MAX_STEP
        if i == end and is_timely and quantiles >= 0:
            fact["horizon"], fact["curves"] = horizon, quantiles + 1
            used += (quantiles + 1) * (horizon + 1)


@part
def _array(data: _Bytes, i: int, end: int, numbers: Floats, at: int) -> tuple[int, int]:
    i, count = _long(data, i, end)
    if not 0 < count <= min((end - i) // 8, MAX_HORIZON):
        return end + 1, 0
    for k in range(at, at + count):
        numbers[k], i = _double(data, i), i + 8
        if not math.isfinite(numbers[k]):
            return end + 1, 0
    return _closed(data, i, end), count


@part
def _past_inputs(data: _Bytes, i: int, end: int) -> int:
    i, inputs = _long(data, i, end)
    for _ in range(inputs):
        i, count = _long(data, _past_ascii(data, i, end), end)
        if not 0 < count <= MAX_HORIZON:
            return end + 1
        i = _long(data, _closed(data, i + 8 * count, end), end)[0]
    return _closed(data, i, end) if inputs else i


@part
def _long(data: _Bytes, i: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while i < end and shift < 63:
        value |= (data[i] & 127) << shift
        if data[i] < 128:
            return i + 1, (value >> 1) ^ -(value & 1)
        i, shift = i + 1, shift + 7
    return end + 1, 0


@part
def _text(data: _Bytes, i: int, end: int) -> tuple[int, int]:
    """Where a string begins and ends."""
    i, size = _long(data, i, end)
    return (i, i + size) if 0 <= size <= end - i else (end + 1, end + 1)


@part
def _past_ascii(data: _Bytes, i: int, end: int) -> int:
    first, i = _text(data, i, end)
    for byte in data[first:i]:
        if byte > 127:
            return end + 1
    return i


@part
def _optional(data: _Bytes, i: int, end: int) -> tuple[int, float]:
    """A union of null and double."""
    i, branch = _long(data, i, end)
    if branch != 1 or i + 8 > end:
        return end + 1 if branch else i, math.nan
    return i + 8, _double(data, i)


@part
def _double(data: _Bytes, i: int) -> float:
    bits = np.int64(0)
    for k in range(8):
        bits |= np.int64(data[i + k]) << 8 * k
    return float(np.int64(bits).view(np.float64))


@part
def _closed(data: _Bytes, i: int, end: int) -> int:
    return i + 1 if i < end and data[i] == 0 else end + 1


@part
def _level(text: _Bytes) -> float:
    """Of a text such as 0.25. NaN for any other."""
    if len(text) < 3 or text[0] != ord("0") or text[1] != ord("."):
        return math.nan
    digits, scale = 0.0, 1.0
    for byte in text[2:]:
        digits, scale = digits * 10 + (byte - ord("0") if ord("0") <= byte <= ord("9") else math.nan), scale * 10
    return digits / scale
