"""What a person says about the network that they import. Checking it does not import TensorFlow."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from statecast_models.core.activations import Activation
from statecast_models.core.durations import Duration
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.settings import Section, explained
from statecast_models.core.spec import Aggregate, Counters, Grid, Horizon, Quantiles, Timezone, usual_seasons
from statecast_models.kinds.imported.spec import MAX_STATE_VALUES


def _listed(given: Any) -> Any:
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names) or {"", WHOLE_SENSOR} & set(names):
        raise ValueError(f"name each field once, as in temp,rpm, but got {list(names)[:20]}")
    return names


def _rising(levels: tuple[float, ...]) -> tuple[float, ...]:
    if 0.5 not in levels or list(levels) != sorted(set(levels)) or not 0 < levels[0] <= levels[-1] < 1:
        raise ValueError(f"they must rise between 0 and 1 and include 0.5, as in 0.1,0.5,0.9, but got {list(levels)}")
    return levels


_LISTED = BeforeValidator(_listed)
Names = Annotated[tuple[str, ...], AfterValidator(_distinct), _LISTED]
Activations = Annotated[tuple[Activation, ...], _LISTED]


class ImportSettings(Section):
    step: Duration
    timezone: Timezone = "UTC"
    aggregate: Aggregate | None = None
    counters: Annotated[Counters, _LISTED] = ()
    fields: Names = ()
    targets: Names = ()
    horizon: Horizon | None = None
    window: Annotated[int, Field(ge=1, le=MAX_STATE_VALUES)] | None = None
    stateful: bool = False
    quantiles: Annotated[Quantiles, _LISTED] | None = None
    output_quantiles: Annotated[tuple[float, ...], Field(max_length=33), AfterValidator(_rising), _LISTED] | None = None
    state_for: dict[Annotated[str, Field(min_length=1)], Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    allow_pickle: bool = False
    # What a checkpoint does not say.
    activation: Activations = ()
    recurrent_activation: Activations = ()
    dense_activation: Activations = ()
    forget_bias: Annotated[float, Field(ge=-100, le=100)] | None = None
    ignore: Annotated[tuple[str, ...], _LISTED] = ()

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.window and self.stateful:
            raise ValueError("a network either reads a window or carries its state: drop --window or --stateful")
        if self.quantiles is not None and self.output_quantiles:
            raise ValueError(
                "bands come from the residuals or from the network: drop --quantiles or --output-quantiles"
            )
        if self.targets and not self.fields:
            raise ValueError("--targets needs --fields, the network's inputs in their order")
        if self.fields and (unknown := set(self.counters) - {*self.fields, *self.targets}):
            raise ValueError(f"the counter {min(unknown)!r} is not among --fields")
        return self

    @property
    def named_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.fields, *self.targets)))

    @property
    def grid(self) -> Grid:
        """Its seasons serve only a backtest's seasonal forecast."""
        given = self.model_dump(include={"timezone", "aggregate", "counters"})
        return Grid(step=self.step, seasons=usual_seasons(self.step), **given)


def settings_from(**given: Any) -> ImportSettings:
    """None stands for a setting that is not given."""
    with explained("import"):
        return ImportSettings(**{name: value for name, value in given.items() if value is not None})
