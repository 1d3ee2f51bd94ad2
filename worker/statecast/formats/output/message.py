"""A published forecast, read back from its JSON."""

import msgspec


class InputEffect(msgspec.Struct):
    effect: list[float]
    known: int


class ForecastMessage(msgspec.Struct):
    sensor: str
    field: str
    origin: str
    warm: bool
    forecast: list[float]
    quantiles: dict[float, list[float]] = {}
    step_seconds: float = 0.0
    anomaly: float | None = None
    reading: float | None = None
    held: bool = False
    inputs: dict[str, InputEffect] = {}
