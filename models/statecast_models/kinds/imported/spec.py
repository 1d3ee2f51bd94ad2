"""What an imported model is, apart from its weights."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from statecast_models.core.activations import Activation
from statecast_models.core.fields import Wiring
from statecast_models.core.settings import Section
from statecast_models.core.spec import Grid, Outlook

MAX_LAYERS = 64
MAX_STATE_VALUES = 65_536  # in a window, or in h and c, so that a state record fits a Kafka message
PEEPHOLES = ("peephole_input", "peephole_forget", "peephole_output")
BAND_OFFSETS = "bands/offsets"


class LayerSpec(Section):
    """`affine` is `(x - center) * scale + offset`, and `flatten` joins all steps of a window into one vector."""

    kind: Literal["lstm", "gru", "dense", "affine", "activation", "flatten"]
    units: Annotated[int, Field(ge=1)]  # the width of what it gives
    activation: Activation = "linear"
    recurrent_activation: Activation | None = None
    peepholes: bool = False
    reset_after: bool = False  # a GRU applies its reset gate after the product with h, not before

    @property
    def state_width(self) -> int:
        return self.units * {"lstm": 2, "gru": 1}.get(self.kind, 0)

    @property
    def settings(self) -> dict[str, str | bool]:
        """Those that mean something for its kind."""
        own = {"lstm": {"peepholes"}, "gru": {"reset_after"}}.get(self.kind, set())
        return self.model_dump(include={"activation", "recurrent_activation", *own}, exclude_none=True)

    def weight_shapes(self, inputs: int) -> dict[str, tuple[int, ...]]:
        units = self.units
        if self.kind in ("activation", "flatten"):
            return {}
        if self.kind == "affine":
            return dict.fromkeys(("center", "scale", "offset"), (units,))
        drive = units * {"lstm": 4, "gru": 3, "dense": 1}[self.kind]
        shapes: dict[str, tuple[int, ...]] = {"kernel": (inputs, drive)}
        if self.state_width:
            shapes["recurrent_kernel"] = (units, drive)
        shapes["bias"] = (drive,)
        if self.reset_after:
            shapes["recurrent_bias"] = (drive,)
        return shapes | dict.fromkeys(PEEPHOLES if self.peepholes else (), (units,))


class Scaler(Section):
    """The network sees `(reading - offset) / scale`, column by column."""

    offset: tuple[float, ...]
    scale: tuple[Annotated[float, Field(gt=0)], ...]


class ImportedSpec(Outlook):
    grid: Grid
    fields: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    window: Annotated[int, Field(ge=1)] | None = None  # None for a network that carries its state
    layers: tuple[LayerSpec, ...]
    scaler: Scaler
    target_scaler: Scaler
    # The outputs are `[horizon, targets, levels]` if this is set. Otherwise any bands are offsets from the forecast.
    outputs_quantiles: bool = False

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        width, targets = self.wiring.width, self.wiring.target_count
        sizes = [len(column) for one in (self.scaler, self.target_scaler) for column in (one.offset, one.scale)]
        outputs = self.horizon * targets * (len(self.levels) if self.outputs_quantiles else 1)
        if sizes != [width, width, targets, targets] or not self.layers or self.layers[-1].units != outputs:
            raise ValueError("the layers and scalers do not fit the fields, targets and horizon")
        return self

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.fields, self.targets)

    @cached_property
    def named_layers(self) -> dict[str, LayerSpec]:
        return dict(zip(layer_names(self.layers), self.layers, strict=True))

    @property
    def state_width(self) -> int:
        """Of what is carried from step to step: h, then c, for each layer in turn."""
        return 0 if self.window else sum(layer.state_width for layer in self.layers)

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        inputs = self.wiring.width
        for name, layer in self.named_layers.items():
            shapes |= {f"{name}/{variable}": shape for variable, shape in layer.weight_shapes(inputs).items()}
            inputs = layer.units
        if self.quantiles and not self.outputs_quantiles:
            shapes[BAND_OFFSETS] = (self.wiring.target_count, len(self.levels), self.horizon)
        return shapes


def layer_names(layers: tuple[LayerSpec, ...]) -> list[str]:
    """Each kind is numbered by itself: `lstm_0`, `lstm_1`, `dense_0`."""
    seen: Counter[str] = Counter()
    names = []
    for layer in layers:
        names.append(f"{layer.kind}_{seen[layer.kind]}")
        seen[layer.kind] += 1
    return names
