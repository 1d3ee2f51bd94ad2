"""The messages of the ordered topic. Each holds some readings of the sensor that its key names.

docs/ordering.md gives the layout.
"""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from statecast.formats.input.decoded import Decoded, Rejection
from statecast.kafka.client import Batch, Refused, TopicPartition
from statecast.ordering.layout import MAX_WINDOW, Released
from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY, EARLIEST, LATEST, format_time
from statecast_models.core.kernels import kernel, part
from statecast_models.core.known import MAX_INPUTS, Known

Bytes = NDArray[np.uint8]

_MAGIC, _VERSION = 0x53FF, 1
_HELD, _NAMED, _INPUTS_SHIFT = 1, 2, 4  # in a reading's first byte
_MAX_READINGS, _FULL_BYTES = 64, 32 << 10  # of a message
_MAX_POINTS = 1 << 22  # decoded at once
_SEPARATOR = 0xFF  # which UTF-8 never has
_MALFORMED, _NEWER = -1, -2


class Labels(NamedTuple):
    """Of each released reading."""

    sensor: Ints  # a number for it
    field_ends: Ints  # in `fields`
    fields: Bytes
    inputs: Ints  # [readings, width] as `input_code` gives them, and -1 after the last


def input_code(name: str) -> int:
    """A replay may come after the config was edited, so an input goes by its name, and not by its place."""
    return zlib.crc32(name.encode())


def encode(released: Released, labels: Labels, order: Ints) -> tuple[Bytes, Ints, Ints]:
    """The readings in this order: the messages' bytes, where each ends, and its first reading."""
    size = len(order) * (22 + 24 * labels.inputs.shape[1]) + len(labels.fields) + 16 * int(released.counts[1])
    out = np.empty(size, np.uint8)
    bits = released.value.view(np.int64), released.point_value.view(np.int64)
    ends, firsts = _encode(released, bits, labels, order, out)
    return out[: ends[-1]], ends, firsts


class OrderedDecoder:
    """`inputs` names those that some model takes."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self._inputs = tuple(dict.fromkeys(inputs))
        self._codes = np.array(list(map(input_code, self._inputs)), np.int64)

    def decode(self, batch: Batch, max_readings: int) -> Decoded:
        values = batch.values[:max_readings]
        if not all(batch.keys[: len(values)]) or not all(values):
            values = [value if key and value else b"" for key, value in zip(batch.keys, values, strict=False)]
        ends = np.fromiter(map(len, values), np.int64, len(values)).cumsum()  # type: ignore[arg-type]
        ends = ends[: ends.searchsorted(max_readings * (64 + 2048 * len(self._inputs))) + 1]
        content = np.frombuffer(b"".join(values[: len(ends)]), np.uint8)  # type: ignore[arg-type]
        counts, columns, ranges, points, names = _decode(content, ends, self._codes, max_readings)
        if (counts == _NEWER).any():
            raise Refused(f"{batch.source} holds a message from a newer Statecast: upgrade this worker")
        message, name, time, bits, held = columns

        keys = batch.keys[: len(counts)]
        sensors = np.array([(key or b"").decode(errors="replace") for key in keys], object)[message]
        fields = np.array([one.decode(errors="replace") for one in names.tobytes().split(b"\xff")], object)[name]
        series = list(zip(sensors.tolist(), fields.tolist(), strict=True))
        detail = "only the ordering stage may write to this topic"
        rejections = [Rejection(place, "malformed", detail) for place in np.flatnonzero(counts < 0).tolist()]
        known = Known(ranges[0], ranges[1], points[0], points[1].view(np.float64)) if self._inputs else None
        extra: dict[str, Any] = {"held": held > 0, "known": known, "inputs": self._inputs}
        return Decoded(len(counts), message, series, time, 0 * time, bits.view(np.float64), rejections, **extra)


def as_json(key: bytes | None, value: bytes | None) -> bytes | None:
    """Its readings as plain JSON, which can be sent again. What is no such message stays as it is."""
    decoded = OrderedDecoder(()).decode(Batch(TopicPartition("", 0), [0], [0], [key], [value], 1, 0), 1)
    columns = zip(decoded.series, map(format_time, decoded.time.tolist()), decoded.value.tolist(), strict=True)
    readings = [{"sensor": sensor, "time": time, "values": {field: one}} for (sensor, field), time, one in columns]
    return orjson.dumps(readings) if readings else value


@kernel
def _encode(released: Released, bits: tuple[Ints, Ints], labels: Labels, order: Ints, out: Bytes) -> tuple[Ints, Ints]:
    ends, firsts = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    named = np.empty(_MAX_READINGS, np.int64)  # the rows whose fields this message has named
    messages = at = began = count = names = 0
    before = -1
    for i in order:
        is_full = count == _MAX_READINGS or at - began > _FULL_BYTES
        if before < 0 or is_full or labels.sensor[i] != labels.sensor[before]:
            firsts[messages], began, count, names, before = i, at, 0, 0, -1
            at = _put(out, at, _MAGIC | _VERSION << 16, 3)
            messages += 1
        name = inputs = 0
        while name < names and named[name] != released.row[i]:
            name += 1
        while inputs < labels.inputs.shape[1] and labels.inputs[i, inputs] >= 0:
            inputs += 1
        at = _put(out, at, _HELD * released.held[i] | _NAMED * (name == names) | inputs << _INPUTS_SHIFT, 1)
        if name == names:
            start = labels.field_ends[i - 1] if i else 0
            at = _put(out, at, labels.field_ends[i] - start, 2)
            for j in range(start, labels.field_ends[i]):
                at = _put(out, at, labels.fields[j], 1)
            named[name], names = released.row[i], names + 1
        else:
            at = _put(out, at, name, 1)
        at = _put(out, _put(out, at, released.time[i], 8), bits[0][i], 8)
        for column in range(inputs):
            start, end = released.ranges[i, column, 0], released.ranges[i, column, 1]
            kept = 0
            if before >= 0 and labels.inputs[before, column] == labels.inputs[i, column]:
                earlier = released.ranges[before, column, 0], released.ranges[before, column, 1]
                kept = _overlap(released.point_time, bits[1], earlier, start, end)
            at = _put(out, at, labels.inputs[i, column] | kept << 32 | (end - start - kept) << 48, 8)
            at = _put_points(out, at, released.point_time, bits[1], start + kept, end)
        ends[messages - 1], count, before = at, count + 1, i
    return ends[:messages], firsts[:messages]


@part
def _overlap(times: Ints, bits: Ints, earlier: tuple[int, int], start: int, end: int) -> int:
    """How many points end the earlier range and begin this one."""
    first, last = earlier
    while first < last and start < end and times[first] < times[start]:
        first += 1
    if last - first > end - start:
        return 0
    for i in range(last - first):
        if times[first + i] != times[start + i] or bits[first + i] != bits[start + i]:
            return 0
    return last - first


@part
def _put_points(out: Bytes, at: int, times: Ints, bits: Ints, start: int, end: int) -> int:
    if start == end:
        return at
    stride = times[start + 1] - times[start] if end - start > 1 else 0
    for i in range(start + 1, end):
        stride *= times[i] - times[i - 1] == stride
    at = _put(out, at, stride, 8)
    for i in range(start, end):
        if i == start or not stride:
            at = _put(out, at, times[i], 8)
        at = _put(out, at, bits[i], 8)
    return at


@kernel
def _decode(content: Bytes, ends: Ints, codes: Ints, max_readings: int) -> tuple[Ints, Ints, Ints, Ints, Bytes]:
    """The first pass checks and counts, and the second writes."""
    counts, totals, messages = np.zeros(len(ends), np.int64), np.zeros(4, np.int64), 0
    scratch = np.zeros(2 * MAX_INPUTS, np.int64)
    out = np.empty((5, 0), np.int64), np.empty((2, 0, 0), np.int64), np.empty((2, 0), np.int64), np.empty(0, np.uint8)
    for is_writing in (False, True):
        for message in range(messages if is_writing else len(ends)):
            if counts[message] < 0:
                continue
            span = ends[message - 1] if message else 0, ends[message]
            counts[message] = _read(content, span, message, codes, totals, scratch, out, is_writing)
            messages = max(messages, message + 1)
            if not is_writing and (totals[0] >= max_readings or totals[1] >= _MAX_POINTS):
                break
        if not is_writing:
            ranges, points = np.zeros((2, totals[0], len(codes)), np.int64), np.empty((2, totals[1]), np.int64)
            out = np.empty((5, totals[0]), np.int64), ranges, points, np.empty(totals[2], np.uint8)
            totals[:] = 0
    return counts[:messages], out[0], out[1], out[2], out[3]


@part
def _read(
    content: Bytes, span: Any, message: int, codes: Ints, totals: Ints, earlier: Ints, out: Any, is_writing: bool
) -> int:
    """Returns how many readings it has, and adds to the `totals` of readings, points, names' bytes and names.

    `earlier` has, for each input of the reading before, where its points end and how many they are.
    """
    (at, end), (columns, ranges, points, text) = span, out
    n, point, letter, name = totals[0], totals[1], totals[2], totals[3]
    if end - at <= 3 or _get(content, at, 2) != _MAGIC or not content[at + 2]:
        return _MALFORMED
    if content[at + 2] > _VERSION:
        return _NEWER
    at += 3
    for slot in range(MAX_INPUTS):
        earlier[2 * slot + 1] = 0
    while at < end:
        flags = _get(content, at, 1)
        if end - at < 18 or n - totals[0] == _MAX_READINGS or flags >> _INPUTS_SHIFT > MAX_INPUTS:
            return _MALFORMED
        if flags & _NAMED:
            size, own = _get(content, at + 1, 2), name
            if not size or at + 19 + size > end:
                return _MALFORMED
            for j in range(size + 1):
                if j < size and content[at + 3 + j] == _SEPARATOR:
                    return _MALFORMED
                if is_writing:
                    text[letter + j] = content[at + 3 + j] if j < size else _SEPARATOR
            at, letter, name = at + 3 + size, letter + size + 1, name + 1
        else:
            at, own = at + 2, totals[3] + _get(content, at + 1, 1)
        time = _get(content, at, 8)
        if own >= name or not EARLIEST - DAY <= time <= LATEST + 400 * DAY:
            return _MALFORMED
        if is_writing:
            columns[0, n], columns[1, n], columns[2, n] = message, own, time
            columns[3, n], columns[4, n] = _get(content, at + 8, 8), flags & _HELD
        at += 16

        for slot in range(flags >> _INPUTS_SHIFT):
            if at + 8 > end:
                return _MALFORMED
            code, kept, added = _get(content, at, 4), _get(content, at + 4, 2), _get(content, at + 6, 2)
            stride = _get(content, at + 8, 8) if added and at + 16 <= end else 0
            size = 8 + (8 + 8 * added + (8 if stride else 8 * added) if added else 0)
            if at + size > end or kept > earlier[2 * slot + 1] or kept + added > MAX_WINDOW or stride < 0:
                return _MALFORMED
            if is_writing:
                for j in range(kept):
                    source = earlier[2 * slot] - kept + j
                    points[0, point + j], points[1, point + j] = points[0, source], points[1, source]
                _get_points(content, at + 16, stride, points, point + kept, added)
                for column in range(len(codes)):
                    if codes[column] == code:
                        ranges[0, n, column], ranges[1, n, column] = point, point + kept + added
            at, point = at + size, point + kept + added
            earlier[2 * slot], earlier[2 * slot + 1] = point, kept + added
        n += 1
    count = n - totals[0]
    totals[0], totals[1], totals[2], totals[3] = n, point, letter, name
    return int(count)


@part
def _get_points(content: Bytes, at: int, stride: int, points: Ints, first: int, count: int) -> None:
    for i in range(first, first + count):
        if i == first or not stride:
            points[0, i], at = _get(content, at, 8), at + 8
        else:
            points[0, i] = points[0, i - 1] + stride
        points[1, i], at = _get(content, at, 8), at + 8


@part
def _put(out: Bytes, at: int, number: Any, size: int) -> int:
    for i in range(size):
        out[np.uint64(at + i)] = np.int64(number) >> 8 * i & 0xFF
    return at + size


@part
def _get(content: Bytes, at: int, size: int) -> int:
    number = 0
    for i in range(size):
        number |= np.int64(content[np.uint64(at + i)]) << 8 * i  # type: ignore[assignment]
    return number
