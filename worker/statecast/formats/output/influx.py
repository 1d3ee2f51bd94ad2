"""Forecasts as Influx line protocol: a message per series and step, with a point per target time."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from statecast.formats.input.decoded import Unreadable
from statecast.formats.line_protocol import parse_key, parse_lines
from statecast.formats.output.decimals import ScoreTexts, lists, reading_texts
from statecast.formats.output.encoder import TRUTHS, effect_names, json_message, texts_of
from statecast.formats.tags import tags_of
from statecast.kafka.blobs import Blobs
from statecast.logs import printable
from statecast_models.core.arrays import Floats
from statecast_models.core.clock import format_times, parse_time
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.serving.model import Model

_SPECIAL = re.compile("[, =]")
# A database refuses a tag that is named like another, like a field, or like one of its own columns.
_TAKEN = re.compile(
    r"sensor|field|measurement|value|ahead|origin|model|warm|anomaly|reading|held|time|q0\.\d+|(_|effect\.|known\.).*",
    re.DOTALL,
)
_NAME_BYTES = 600_000  # in one message, which must stay under a broker's usual limit of 1 MiB


class InfluxEncoder:
    """`has_tags` says that sensors are named by a measurement and tags, which the points then carry too."""

    def __init__(self, model: Model, *, has_tags: bool) -> None:
        spec = self._spec = model.spec
        self.prefix_copies = spec.horizon
        self._has_tags, self._fingerprint = has_tags, model.fingerprint
        self._order = [spec.median, *(j for j in range(len(spec.levels)) if j != spec.median)]
        self._names = [*(f",q{level}=".encode() for level in spec.quantiles), b""]  # each follows a number
        self._aheads = Blobs.of([b",ahead=%di," % ahead for ahead in range(1, spec.horizon + 1)])
        self._inputs_size = sum(28 + 2 * len(name) for name in effect_names(model))  # of a line
        self._scores = ScoreTexts(lambda score: b"anomaly=%r," % score, b"")

    @property
    def typical_size(self) -> int:
        return self._spec.horizon * (100 + 15 * len(self._order) + self._inputs_size)

    def prefix(self, series: Series) -> bytes:
        tags = {}
        if self._has_tags:
            measurement, own = tags_of(series.sensor)
            tags = {f"source_{key}" if _TAKEN.fullmatch(key) else key: value for key, value in own.items()}
            tags |= {"measurement": measurement} if measurement else {}
        prefix = _series_key(tags | series._asdict())
        if len(prefix) > (room := _NAME_BYTES // self._spec.horizon):
            prefix = _series_key({key: _shortened(name, room // 24) for key, name in series._asdict().items()})
        return prefix

    def prepare(self) -> None:
        pass

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> Blobs:
        horizon, (origins, steps, which) = forecasts.values.shape[2], forecasts.moments()
        own, ahead = np.divmod(np.arange(len(forecasts) * horizon), horizon)  # of each point
        scale, moment, is_first = forecasts.scale[own], which[own], ahead == 0

        def by_point(values: Floats) -> Floats:
            return values.transpose(0, 2, 1).reshape(len(own), values.shape[1], 1)

        # On the first point alone, which no later forecast overwrites.
        reading = reading_texts(forecasts, b"reading=", b",held=true")
        comma = Blobs.repeated(b",", len(forecasts)).only(reading[0].sizes > 0)
        facts = Blobs.joined(*reading, comma, self._scores(forecasts.anomaly))
        pieces = [Blobs.of(prefixes).take(own), Blobs.repeated(b" ", len(own)), facts.take(own).only(is_first)]
        pieces += (
            Blobs.repeated(b"value=", len(own)),
            lists(by_point(forecasts.values), scale, self._order, self._names),
        )
        if effects := forecasts.effects:
            values = by_point(effects.values)
            for j, name in enumerate(_escaped(name).replace("%", "%%") for name in effects.names):
                known = texts_of(effects.known[:, j], f",known.{name}=%di,effect.{name}=".encode().__mod__)
                pieces += known.take(own), lists(values, scale, [j], [b""])
        middles = [f'origin="{text}",model="{self._fingerprint}",warm='.encode() for text in format_times(origins)]
        targets = origins[:, None] + steps[:, None] * np.arange(1, horizon + 1)
        times = texts_of(targets.ravel(), lambda time: b" %d\n" % (time * 1000)).take(moment * horizon + ahead)
        warm = TRUTHS.take(forecasts.warm[own].astype(np.int64))
        lines = Blobs.joined(*pieces, self._aheads.take(ahead), Blobs.of(middles).take(moment), warm, times)
        return Blobs.cut(lines.data, lines.sizes.reshape(-1, horizon).sum(axis=1))


def _series_key(tags: dict[str, str]) -> bytes:
    return ",".join(["forecast", *(f"{_escaped(key)}={_escaped(tags[key])}" for key in sorted(tags))]).encode()


def _escaped(text: str) -> str:
    """Line protocol has no way to write a line break, or a backslash at the end."""
    return _SPECIAL.sub(r"\\\g<0>", printable(text) + (" " if text.endswith("\\") else ""))


def _shortened(name: str, length: int) -> str:
    return name if len(name) <= length else f"{name[:length]}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def as_json(key: bytes | None, value: bytes) -> bytes:
    lines: list[Any] = list(parse_lines(value))
    try:
        (_, tags), first = parse_key(lines[0].key), lines[0].fields
        columns = {name: [float(line.fields[name]) for line in lines] for name in first if name[0] in "qv"}
        # The key has the sensor's name even where a tag cannot.
        series = Series(key.decode() if key else tags["sensor"], tags["field"])
        origin, start = parse_time(first["origin"], "UTC"), lines[0].time // 1000
        forecast = columns.pop("value")
        quantiles = {name[1:]: column for name, column in columns.items()}
        facts = first["model"], first["warm"], first.get("anomaly")
        names = [name.removeprefix("effect.") for name in first if name.startswith("effect.")]
        inputs = {
            name: {"effect": [line.fields[f"effect.{name}"] for line in lines], "known": int(first[f"known.{name}"])}
            for name in names
        }
        later = first.get("reading"), first.get("held", False), inputs
        return json_message(series, origin, start, *facts, forecast, quantiles, *later)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise Unreadable("malformed", "these points are not a forecast") from None
