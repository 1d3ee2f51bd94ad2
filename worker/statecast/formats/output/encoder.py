"""What every output format provides."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import orjson

from statecast.kafka.blobs import Blobs
from statecast_models.core.arrays import Ints
from statecast_models.core.clock import SECOND, format_time
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from statecast_models.core.spec import Foresight
from statecast_models.serving.model import Model

# From a record's key and value to the JSON message that says the same. Raises `Unreadable`.
AsJson = Callable[[bytes | None, bytes], bytes]
TRUTHS = Blobs.of([b"false", b"true"])


class Encoder(Protocol):
    prefix_copies: int  # in one message

    @property
    def typical_size(self) -> int: ...

    def prefix(self, series: Series) -> bytes:
        """What is the same in every forecast of a series. The caller keeps it."""

    def prepare(self) -> None:
        """Comes before `encode`, and is free the second time. Raises `Unavailable` or `Refused`."""

    def encode(self, prefixes: Sequence[bytes], forecasts: Forecasts) -> Blobs: ...


def effect_names(model: Model) -> tuple[str, ...]:
    """At most what its forecasts have under `inputs`, by which to size them."""
    spec = model.spec
    return (*spec.inputs, *["holidays"] * bool(spec.holidays)) if isinstance(spec, Foresight) else ()


def texts_of(numbers: Ints, write: Callable[[int], bytes]) -> Blobs:
    """For numbers of which few are distinct."""
    distinct, which = np.unique(numbers, return_inverse=True)
    return Blobs.of(list(map(write, distinct.tolist()))).take(which)


def json_message(
    series: Series,
    origin: int,
    start: int,
    model: str,
    warm: bool,
    anomaly: float | None,
    forecast: list[float],
    quantiles: Mapping[str, list[float]],
    reading: float | None,
    held: bool,
    inputs: Mapping[str, Any],
) -> bytes:
    seconds, rest = divmod(start - origin, SECOND)
    times = {"origin": format_time(origin), "start": format_time(start)}
    facts = {"step_seconds": (start - origin) / SECOND if rest else seconds, "model": model, "warm": warm}
    rest_of_it = {"reading": reading, "held": held or None, "anomaly": anomaly, "forecast": forecast}
    given = (rest_of_it | {"quantiles": quantiles or None, "inputs": inputs or None}).items()
    return orjson.dumps(series._asdict() | times | facts | {key: value for key, value in given if value is not None})
