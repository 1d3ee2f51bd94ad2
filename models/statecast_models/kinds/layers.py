"""A network as a person thinks of it: named layers, and where each keeps its state."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from statecast_models.core.arrays import Singles


@dataclass(frozen=True)
class Layer:
    name: str  # its variables are those called `name/...`
    kind: str
    units: int
    state: tuple[str, ...] = ()  # its vectors of `units` each, in the order in which they are stored
    settings: Mapping[str, str | bool] = field(default_factory=dict)


def split_states(layers: list[Layer], states: Singles) -> dict[str, Singles]:
    """Views `[..., units]` of `states [..., width]`, under names such as `lstm_0/h`."""
    parts, start = {}, 0
    for layer in layers:
        for vector in layer.state:
            parts[f"{layer.name}/{vector}"] = states[..., start : start + layer.units]
            start += layer.units
    return parts
