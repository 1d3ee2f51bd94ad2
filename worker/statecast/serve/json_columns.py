"""JSON forecasts to columns.

Parsing a whole message into objects would cost about what it cost the worker to make. So a kernel reads those whose
keys come as a worker writes them, and msgspec first rewrites any other that way.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import msgspec
import numpy as np

from statecast.formats.output.message import InputEffect
from statecast.kafka.blobs import Bytes
from statecast.serve.columns import FACTS, MAX_HORIZON, MAX_STEP, Columns
from statecast.serve.json_tokens import array, flag, integer, key, number, past, plain_string, string
from statecast_models.core.arrays import Floats, Ints, Records
from statecast_models.core.kernels import bare_kernel

_NAMES = "sensor field origin start step_seconds model warm reading held anomaly forecast quantiles inputs effect known"
_KEYS = np.array([f'"{name}"' for name in _NAMES.split()], "S16").view(np.uint8).reshape(-1, 16)
_SENSOR, _FIELD, _ORIGIN, _START, _STEP, _MODEL, _WARM, _READING, _HELD, _ANOMALY = range(10)
_FORECAST, _QUANTILES, _INPUTS, _EFFECT, _KNOWN = range(10, 15)
_BEGIN, _END, _COMMA, _COLON, _QUOTE = b'{},:"'
_NULL = np.frombuffer(b"null", np.uint8)
_time = msgspec.json.Decoder(Annotated[datetime, msgspec.Meta(tz=True)]).decode


class _Message(msgspec.Struct, kw_only=True):
    """The keys in a worker's order."""

    sensor: str
    field: str
    origin: str
    start: str
    step_seconds: float
    model: str
    warm: bool
    reading: float | None = None
    held: bool = False
    anomaly: float | None = None
    forecast: list[float]
    quantiles: dict[float, list[float]] | None = None
    inputs: dict[str, InputEffect] | None = None


_decode = msgspec.json.Decoder(_Message).decode


def json_columns(messages: Sequence[bytes]) -> Columns:
    try:
        columns = _columns(messages)
    except (msgspec.DecodeError, UnicodeError):  # in some name
        columns = _columns([b""] * len(messages))
    if places := np.flatnonzero(columns.facts["curves"] == 0).tolist():
        columns = columns.patched(places, _columns([_rewritten(messages[place]) for place in places]))
    return Columns(columns.series, list(messages), columns.facts, columns.numbers)


def _rewritten(text: bytes) -> bytes:
    """With only what the columns hold. Empty if it is not a forecast."""
    try:
        content = msgspec.structs.asdict(_decode(text)) | {"start": "", "model": "", "inputs": None}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return b""
    return msgspec.json.encode({name: value for name, value in content.items() if value not in (None, {})})


def _columns(messages: Sequence[bytes]) -> Columns:
    text = np.frombuffer(b"\0".join([b"", *messages, b""]), np.uint8)
    ends = np.cumsum(np.fromiter(map(len, messages), np.int64, len(messages)) + 1)
    facts, spans = np.zeros(len(messages), FACTS), np.zeros((len(messages), 4, 2), np.int64)
    numbers = np.empty(len(text) // 2 + 1)
    _read_messages(text, ends, facts, spans, numbers)

    # The names may have escapes, and a reading must keep its last digit, so msgspec reads those.
    spans[facts["curves"] == 0] = 0
    listed = np.empty(np.diff(spans).sum() + 20 * len(spans), np.uint8)
    items = msgspec.json.decode(b"[%b]" % listed[: max(_list(text, spans.reshape(-1, 2), listed) - 1, 0)].tobytes())
    seconds = {origin: _seconds(origin) for origin in set(items[2::4])}
    facts["origin"], facts["reading"] = list(map(seconds.get, items[2::4])), items[3::4]
    facts["curves"][np.isnan(facts["origin"])] = 0
    return Columns(list(zip(items[::4], items[1::4], strict=True)), list(messages), facts, numbers)


def _seconds(time: str | None) -> float:
    try:
        return float(_time(msgspec.json.encode(time)).timestamp())
    except msgspec.DecodeError:
        return math.nan


@bare_kernel
def _read_messages(text: Bytes, ends: Ints, facts: Records, spans: Ints, numbers: Floats) -> None:
    """`spans` is [messages, 4, 2]: where the sensor, the field, the origin and the reading begin and end."""
    used = 0
    for k, fact in enumerate(facts):
        i = ends[k - 1] + 1 if k else 1
        for name in (_SENSOR, _FIELD, _ORIGIN):
            spans[k, name, 0] = i = key(text, i, _COMMA if name else _BEGIN, _KEYS[name])
            spans[k, name, 1] = i = string(text, i)
        i = plain_string(text, key(text, i, _COMMA, _KEYS[_START]))
        i, fact["step"] = number(text, key(text, i, _COMMA, _KEYS[_STEP]))
        i = plain_string(text, key(text, i, _COMMA, _KEYS[_MODEL]))
        i, fact["warm"] = flag(text, key(text, i, _COMMA, _KEYS[_WARM]))
        found = key(text, i, _COMMA, _KEYS[_READING])
        if found:
            spans[k, 3, 0] = found
            spans[k, 3, 1] = i = number(text, found)[0]
        found = key(text, i, _COMMA, _KEYS[_HELD])
        if found:
            i, fact["held"] = flag(text, found)
        fact["anomaly"] = math.nan
        found = key(text, i, _COMMA, _KEYS[_ANOMALY])
        if found:
            i, fact["anomaly"] = number(text, found)

        fact["at"], numbers[used], curves = used, 0.5, 1
        i, horizon = array(text, key(text, i, _COMMA, _KEYS[_FORECAST]), numbers, used + 1)
        found = key(text, i, _COMMA, _KEYS[_QUANTILES])
        if found:
            i, curves = _quantiles(text, found, numbers, used, horizon)
        found = key(text, i, _COMMA, _KEYS[_INPUTS])
        if found:
            i = _past_inputs(text, found, numbers, used + curves * (horizon + 1))
        if past(text, i, _END) == ends[k] and 0 < fact["step"] <= MAX_STEP and horizon <= MAX_HORIZON:
            fact["horizon"], fact["curves"] = horizon, curves
            used += curves * (horizon + 1)


@bare_kernel
def _quantiles(text: Bytes, i: int, numbers: Floats, median: int, horizon: int) -> tuple[int, int]:
    """Writes their curves after the median's. Returns where they end, and how many curves there are in all."""
    curves, more, i = 1, past(text, i, _BEGIN), 0
    while more:
        at = median + curves * (horizon + 1)
        i, level = number(text, past(text, more, _QUOTE))
        if not 0 < level < 1 or text[i] != _QUOTE:
            return 0, 0
        i, count = array(text, past(text, i + 1, _COLON), numbers, at + 1)
        if count != horizon:
            return 0, 0
        numbers[at], curves, more = level, curves + 1, past(text, i, _COMMA)
    return past(text, i, _END), curves


@bare_kernel
def _past_inputs(text: Bytes, i: int, numbers: Floats, spare: int) -> int:
    more, i = past(text, i, _BEGIN), 0
    while more:
        i = past(text, plain_string(text, more), _COLON)
        i = array(text, key(text, i, _BEGIN, _KEYS[_EFFECT]), numbers, spare)[0]
        i = past(text, integer(text, key(text, i, _COMMA, _KEYS[_KNOWN])), _END)
        more = past(text, i, _COMMA)
    return past(text, i, _END)


@bare_kernel
def _list(text: Bytes, spans: Ints, listed: Bytes) -> int:
    """Writes each span, or null for an empty one, and a comma. Returns how many bytes that took."""
    at = 0
    for k in range(len(spans)):
        for byte in text[spans[k, 0] : spans[k, 1]] if spans[k, 1] else _NULL:
            listed[at], at = byte, at + 1
        listed[at], at = _COMMA, at + 1
    return at
