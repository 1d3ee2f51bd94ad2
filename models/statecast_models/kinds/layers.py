"""A network as a person thinks of it: named layers, and where each keeps its state."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from statecast_models.core.arrays import Singles
from statecast_models.core.spec import Spec


@dataclass(frozen=True)
class Layer:
    name: str  # its variables are those called `name/...`
    kind: str
    units: int
    state: tuple[str, ...] = ()  # its vectors of `units` each, in the order in which they are stored
    settings: Mapping[str, str | bool] = field(default_factory=dict)


def layers_of(spec: Spec, weights: Mapping[str, Singles]) -> list[Layer]:
    settings = {name: getattr(spec, name) for name in ("activation", "recurrent_activation", "peepholes")}
    return [
        *(Layer(f"lstm_{layer}", "lstm", spec.units, ("h", "c"), settings) for layer in range(spec.layers)),
        *(Layer(name, "dense", weights[f"{name}/kernel"].shape[1]) for name in ("gates", "widths", "linear")),
    ]


def split_states(layers: list[Layer], states: Singles) -> dict[str, Singles]:
    """Views `[..., units]` of `states [..., width]`, under names such as `lstm_0/h`."""
    parts, start = {}, 0
    for layer in layers:
        for vector in layer.state:
            parts[f"{layer.name}/{vector}"] = states[..., start : start + layer.units]
            start += layer.units
    return parts
