"""Showing a forecast to a person."""

import math
from collections.abc import Sequence

import msgspec

from statecast.formats.output.message import ForecastMessage
from statecast.logs import printable

_BARS = "▁▂▃▄▅▆▇█"


def describe(value: bytes) -> str:
    """One line: the next step with its band, the reading before it, the course of the whole horizon, and its end."""
    try:
        message = msgspec.json.decode(value, type=ForecastMessage)
        bands = [message.quantiles[level] for level in sorted(message.quantiles)]
        edges = [bands[0][0], bands[-1][0]] if bands else []
        first, last, *band = shown([message.forecast[0], message.forecast[-1], *edges])
        now = "" if message.reading is None else f" after {message.reading:.10g}" + " (held)" * message.held
        effects = {name: max(one.effect, key=abs) for name, one in message.inputs.items()}
    except (msgspec.DecodeError, ValueError, IndexError):
        return f"not a forecast: {value[:80]!r}"
    return printable(
        f"{message.origin}  {message.sensor}  {message.field}  next {first}"
        + (f" ({band[0]} to {band[1]})" if band else "")
        + now
        + f"  {sparkline(message.forecast)}  {last} in {len(message.forecast)} steps"
        + "".join(f"  {name} up to {effect:+.3g}" for name, effect in effects.items() if effect)
        + ("" if message.anomaly is None else f"  anomaly {message.anomaly:.1f}")
        + ("" if message.warm else "  (warming up)")
    )


def shown(values: Sequence[float]) -> list[str]:
    """With enough decimals to tell them apart."""
    spread = max(values) - min(values) or abs(values[0]) or 1.0
    decimals = 2 - math.floor(math.log10(min(spread, 1e300)))
    return [f"{value:.{max(decimals, 0)}f}" if decimals <= 9 else f"{value:.4g}" for value in values]


def sparkline(values: Sequence[float], low: float | None = None, high: float | None = None, width: int = 24) -> str:
    low, high = min(values) if low is None else low, max(values) if high is None else high
    picks = values[:: math.ceil(len(values) / width)]
    return "".join(_BARS[int(min(max((value - low) / (high - low or 1), 0), 0.999) * len(_BARS))] for value in picks)
