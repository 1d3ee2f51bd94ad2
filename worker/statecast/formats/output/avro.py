"""Forecasts as Avro, in Confluent's wire format.

A record is its fields end to end. So fastavro writes those that many forecasts share, once, and NumPy lays the numbers
between them.
"""

import io
import json
import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any

import fastavro
import numpy as np
from numpy.typing import NDArray

from statecast.formats.input.avro import AvroReader
from statecast.formats.input.decoded import Unreadable
from statecast.formats.output.decimals import ScoreTexts, rounded
from statecast.formats.output.encoder import AsJson, json_message
from statecast.formats.registry import Registry
from statecast.kafka.client import Refused
from statecast_models.core.clock import SECOND
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.serving.model import Model

logger = logging.getLogger(__name__)

SCHEMA = files(__package__).joinpath("forecast.avsc").read_text()
_FIRST_FIELDS = 10  # those of version 0.1.0. The others follow them
FIRST_SCHEMA = json.dumps(json.loads(SCHEMA) | {"fields": json.loads(SCHEMA)["fields"][:_FIRST_FIELDS]})
_END = b"\0"  # of an array or map
_NO_READING = b"\0\0"  # null, and not held
_MAX_DEPTH = 8


def _written(*parts: tuple[str, object]) -> bytes:
    stream = io.BytesIO()
    for kind, value in parts:
        fastavro.schemaless_writer(stream, kind, value)
    return stream.getvalue()


class AvroEncoder:
    prefix_copies = 1

    def __init__(self, model: Model, registry: Registry, subject: str) -> None:
        spec = self._spec = model.spec
        self._registry, self._subject, self._head, self._is_first = registry, subject, b"", False
        self._facts = lru_cache(lambda step: _written(("double", step / SECOND), ("string", model.fingerprint)))
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]
        # A union is its branch's number, then the value.
        self._scores = ScoreTexts(lambda score: _written(("long", 1), ("double", score)), _written(("long", 0)))

        count, blank = _written(("long", spec.horizon)), bytes(8 * spec.horizon)
        layout, self._starts = count + blank + _END, [len(count)]
        if spec.quantiles:
            layout += _written(("long", len(spec.quantiles)))
        for level in spec.quantiles:
            layout += _written(("string", str(level))) + count
            self._starts.append(len(layout))
            layout += blank + _END
        self._layout = np.frombuffer(layout + _END, np.uint8)

    @property
    def typical_size(self) -> int:
        return 121 + len(self._layout)

    def prefix(self, series: Series) -> bytes:
        return _written(("string", series.sensor), ("string", series.field))

    def prepare(self) -> None:
        if self._head:
            return
        try:
            identity = self._registry.register(self._subject, SCHEMA)
        except Refused as refusal:
            try:
                identity, self._is_first = self._registry.register(self._subject, FIRST_SCHEMA), True
            except Refused:
                raise refusal from None
            logger.warning("Forecasts have the schema of version 0.1.0, without reading, held and inputs: %s", refusal)
        self._head = b"\0" + identity.to_bytes(4)

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> list[bytes]:
        origins, steps, which = forecasts.moments()
        pairs = zip(origins.tolist(), steps.tolist(), strict=True)
        times = [_written(("long", origin), ("long", origin + step)) + self._facts(step) for origin, step in pairs]
        middles = np.array([facts + warm for facts in times for warm in (b"\0", b"\1")], object)
        values = np.ascontiguousarray(rounded(forecasts.values, forecasts.scale), "<f8").view(np.uint8)
        tails = np.tile(self._layout, (len(forecasts), 1))
        for level, start in zip(self._order, self._starts, strict=True):
            tails[:, start : start + values.shape[2]] = values[:, level]
        parts = (
            prefixes,
            middles[2 * which + forecasts.warm].tolist(),
            self._scores(forecasts.anomaly),
            _rows(tails),
            *(() if self._is_first else (_readings(forecasts), *_inputs(forecasts))),
        )
        return list(map(b"".join, zip([self._head] * len(forecasts), *parts, strict=True)))


def _rows(table: NDArray[Any]) -> list[bytes]:
    """Of a table that is contiguous."""
    rows: list[bytes] = table.view(f"V{table.shape[1] * table.itemsize}").ravel().tolist()
    return rows


def _readings(forecasts: Forecasts) -> list[bytes]:
    """`reading` and `held`."""
    table = np.empty(len(forecasts), [("branch", "u1"), ("reading", "<f8"), ("held", "?")])
    table["branch"], table["reading"], table["held"] = _written(("long", 1))[0], forecasts.observed, forecasts.held
    texts = _rows(table[:, None])
    for i in np.flatnonzero(np.isnan(forecasts.observed)).tolist():
        texts[i] = _NO_READING
    return texts


def _inputs(forecasts: Forecasts) -> Iterator[list[bytes]]:
    """The pieces of that map, each for all forecasts."""
    if (effects := forecasts.effects) and effects.names:
        values = rounded(effects.values, forecasts.scale)
        yield [_written(("long", len(effects.names)))] * len(forecasts)
        for j, name in enumerate(effects.names):
            yield [_written(("string", name), ("long", values.shape[2]))] * len(forecasts)
            yield _rows(np.ascontiguousarray(values[:, j], "<f8"))
            counts, which = np.unique(effects.known[:, j], return_inverse=True)
            yield np.array([_END + _written(("long", count)) for count in counts.tolist()], object)[which].tolist()
    yield [_END] * len(forecasts)


def json_reader(registry: Registry, subject: str) -> AsJson:
    reader = AvroReader(registry, _MAX_DEPTH)

    def as_json(key: bytes | None, value: bytes) -> bytes:
        record = reader.read(subject, value)
        try:
            series, times = Series(record["sensor"], record["field"]), (record["origin"], record["start"])
            origin, start = (time.microseconds for time in times)
            facts = record["model"], record["warm"], record["anomaly"]
            later = record.get("reading"), record.get("held", False), record.get("inputs", {})
            return json_message(series, origin, start, *facts, record["forecast"], record["quantiles"], *later)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            raise Unreadable("malformed", "this record is not a forecast") from None

    return as_json
