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

import fastavro
import numpy as np

from statecast.formats.input.avro import AvroReader
from statecast.formats.input.decoded import Unreadable
from statecast.formats.output.decimals import ScoreTexts, rounded
from statecast.formats.output.encoder import AsJson, effect_names, json_message, texts_of
from statecast.formats.registry import Registry
from statecast.kafka.blobs import Blobs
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
_BRANCHES = Blobs.of([b"\0", b"\2"])  # of a union: null, or a value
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
        self._inputs_size = sum(6 + len(name) + 8 * spec.horizon for name in effect_names(model))
        self._facts = lru_cache(lambda step: _written(("double", step / SECOND), ("string", model.fingerprint)))
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]
        # A union is its branch's number, then the value.
        self._scores = ScoreTexts(lambda score: _written(("long", 1), ("double", score)), _written(("long", 0)))
        names = [_written(("string", str(level))) for level in spec.quantiles]
        first = [_END + _written(("long", len(names))) + name for name in names[:1]]
        self._marks = [b"", *first, *(_END + name for name in names[1:])]  # before each level's array

    @property
    def typical_size(self) -> int:
        return 121 + len(self._order) * (8 * self._spec.horizon + 6) + self._inputs_size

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

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> Blobs:
        origins, steps, which = forecasts.moments()
        pairs = zip(origins.tolist(), steps.tolist(), strict=True)
        times = [_written(("long", origin), ("long", origin + step)) + self._facts(step) for origin, step in pairs]
        values, count = rounded(forecasts.values, forecasts.scale), len(forecasts)
        arrays, length = (
            Blobs.rows(values.reshape(-1, values.shape[2]).astype("<f8", copy=False)),
            _written(("long", values.shape[2])),
        )
        numbers = [
            piece
            for mark, level in zip(self._marks, self._order, strict=True)
            for piece in (Blobs.repeated(mark + length, count), arrays[level :: len(self._order)])
        ]
        return Blobs.joined(
            Blobs.repeated(self._head, count),
            Blobs.of(prefixes),
            Blobs.of(times).take(which),
            Blobs.rows(forecasts.warm),
            self._scores(forecasts.anomaly),
            *numbers,
            Blobs.repeated(_END + _END, count),
            *(() if self._is_first else _later_fields(forecasts)),
        )


def _later_fields(forecasts: Forecasts) -> Iterator[Blobs]:
    """The pieces of `reading`, `held` and `inputs`."""
    count, given = len(forecasts), ~np.isnan(forecasts.observed)
    yield _BRANCHES.take(given.astype(np.int64))
    yield Blobs.rows(forecasts.observed.astype("<f8")).only(given)
    yield Blobs.rows(given & forecasts.held)
    if (effects := forecasts.effects) and effects.names:
        values = rounded(effects.values, forecasts.scale)
        yield Blobs.repeated(_written(("long", len(effects.names))), count)
        for j, name in enumerate(effects.names):
            yield Blobs.repeated(_written(("string", name), ("long", values.shape[2])), count)
            yield Blobs.rows(values[:, j].astype("<f8"))
            yield texts_of(effects.known[:, j], lambda steps: _END + _written(("long", steps)))
    yield Blobs.repeated(_END, count)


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
