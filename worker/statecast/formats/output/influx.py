"""Forecasts as Influx line protocol: a message per series and step, with a point per target time."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from statecast.formats.input.decoded import Unreadable
from statecast.formats.line_protocol import parse_key, parse_lines
from statecast.formats.output.decimals import ScoreTexts, exact, reading_texts, rounded
from statecast.formats.output.encoder import json_message
from statecast.formats.tags import tags_of
from statecast.logs import printable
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
        self._names = [b" value=", *(f",q{level}=".encode() for level in spec.quantiles)]
        self._scores = ScoreTexts(lambda score: b"anomaly=%r," % score, b"")

    @property
    def typical_size(self) -> int:
        return self._spec.horizon * (100 + 15 * len(self._order))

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

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> list[bytes]:
        if not len(forecasts):
            return []
        origins, steps, which = forecasts.moments()
        endings = [
            self._endings(origin, step, text, warm)
            for origin, step, text in zip(origins.tolist(), steps.tolist(), format_times(origins), strict=True)
            for warm in ("false", "true")
        ]
        columns, effects = forecasts.values[:, self._order], forecasts.effects
        if effects:
            columns = np.concatenate([columns, effects.values], axis=1)
        values = rounded(columns, forecasts.scale).transpose(0, 2, 1)

        pieces = np.empty((*values.shape[:2], 2 * values.shape[2] + 2), object)  # [n, horizon, a line's pieces]
        pieces[:, :, 0] = np.array(prefixes, object)[:, None]
        pieces[:, :, 1 : 2 * len(self._names) : 2] = np.array(self._names, object)
        inputs = zip(map(_escaped, effects.names), effects.known.T.tolist(), strict=True) if effects else ()
        for j, (name, known) in enumerate(inputs):
            names = [f",known.{name}={steps}i,effect.{name}=".encode() for steps in known]
            pieces[:, :, 2 * (len(self._names) + j) + 1] = np.array(names, object)[:, None]
        # On the first point alone, which no later forecast overwrites.
        facts = zip(
            reading_texts(forecasts, b"reading=%b,", b"held=true,"), self._scores(forecasts.anomaly), strict=True
        )
        pieces[:, 0, 1] = np.array(list(map(b" %b%bvalue=".__mod__, facts)), object)
        pieces[:, :, 2:-1:2] = np.array(exact(values.ravel()), object).reshape(values.shape)
        pieces[:, :, -1] = np.array(endings, object)[2 * which + forecasts.warm]
        return list(map(b"".join, pieces.reshape(len(values), -1).tolist()))

    def _endings(self, origin: int, step: int, text: str, warm: str) -> list[bytes]:
        ending = f',ahead=%di,origin="{text}",model="{self._fingerprint}",warm={warm} %d\n'.encode()
        return [ending % (ahead, (origin + ahead * step) * 1000) for ahead in range(1, self._spec.horizon + 1)]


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
