"""The section `watches`: what `serve` looks out for."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from statecast.config.selector import Selector
from statecast_models.core.durations import Duration

Kind = Literal["above", "below", "silent", "anomaly"]
_KEYS: dict[Kind, str] = {"above": "above", "below": "below", "silent": "silent_for", "anomaly": "anomaly_above"}


def _no_flag(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("write a number")
    return given


_Number = Annotated[float | None, BeforeValidator(_no_flag)]


class Watch(Selector):
    name: str = Field(min_length=1, max_length=200, description="Shown on the page, and as the label `watch`.")
    above: _Number = Field(default=None, description="Fires when the reading or the forecast is above this.")
    below: _Number = Field(default=None, description="Fires when the reading or the forecast is below this.")
    within: Duration | None = Field(
        default=None, description="How far ahead `above` or `below` looks. Unless set, the whole horizon."
    )
    quantile: _Number = Field(
        default=None, gt=0, lt=1, description="The quantile that `above` or `below` looks at. Unless set, the median."
    )
    silent_for: Duration | None = Field(default=None, description="Fires when the last reading is older than this.")
    anomaly_above: _Number = Field(
        default=None, gt=0, lt=100, description="Fires when a reading's anomaly score is above this. Start with 4."
    )

    @property
    def kind(self) -> Kind:
        return next(kind for kind, key in _KEYS.items() if getattr(self, key) is not None)

    @property
    def limit(self) -> float:
        """A value, a score, or seconds of silence."""
        return self.silent_for.total_seconds() if self.silent_for else float(getattr(self, _KEYS[self.kind]))

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        given = [key for key in _KEYS.values() if getattr(self, key) is not None]
        if not given:
            raise ValueError(f"say what to watch for, with one of {', '.join(_KEYS.values())}")
        if len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} are two watches: give each an entry and a name of its own")
        if self.kind not in ("above", "below") and (self.within or self.quantile):
            raise ValueError(f"within and quantile are for above and below: remove them from a watch with {given[0]}")
        return self


def _named_apart(watches: tuple[Watch, ...]) -> tuple[Watch, ...]:
    names = [watch.name for watch in watches]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two are named {repeated[0]!r}: rename one")
    return watches


Watches = Annotated[tuple[Watch, ...], Field(max_length=200), AfterValidator(_named_apart)]
