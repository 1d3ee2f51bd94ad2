"""The network's variables: their names, shapes and first values."""

from statistics import NormalDist

import numpy as np

from statecast_models.core.arrays import Weights
from statecast_models.core.spec import Spec
from statecast_models.kinds.layers import Layer
from statecast_models.kinds.trained.statistics import gated_inputs, input_count, profile_count


def state_width(spec: Spec) -> int:
    return spec.layers * 2 * spec.units


def weight_shapes(spec: Spec) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for layer in range(spec.layers):
        shapes[f"lstm_{layer}/kernel"] = (spec.units if layer else input_count(spec), 4 * spec.units)
        shapes[f"lstm_{layer}/recurrent_kernel"] = (spec.units, 4 * spec.units)
        shapes[f"lstm_{layer}/bias"] = (4 * spec.units,)
        if spec.peepholes:
            shapes |= {f"lstm_{layer}/peephole_{gate}": (spec.units,) for gate in ("input", "forget", "output")}
    terms = 1 + len(gated_inputs(spec)) + profile_count(spec)
    for name, count in (("gates", terms), ("widths", len(spec.quantiles))):
        shapes[f"{name}/kernel"] = (spec.units, count * spec.horizon)
        shapes[f"{name}/bias"] = (count * spec.horizon,)
    shapes["linear/kernel"] = (input_count(spec), spec.horizon)
    return shapes


def layers_of(spec: Spec, weights: Weights) -> list[Layer]:
    settings = {name: getattr(spec, name) for name in ("activation", "recurrent_activation", "peepholes")}
    return [
        *(Layer(f"lstm_{layer}", "lstm", spec.units, ("h", "c"), settings) for layer in range(spec.layers)),
        *(Layer(name, "dense", weights[f"{name}/kernel"].shape[1]) for name in ("gates", "widths", "linear")),
    ]


def initial_weights(spec: Spec, random: np.random.Generator) -> Weights:
    """The head ignores the LSTM at first, and gives a sensible forecast from the statistics alone."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(spec).items()}
    for layer in range(spec.layers):
        initialise(weights, f"lstm_{layer}", random, lstm=True)

    gated, profiles = len(gated_inputs(spec)), profile_count(spec)
    bias = weights["gates/bias"].reshape(-1, spec.horizon)
    bias[1] = 0.8 ** np.arange(1, spec.horizon + 1) * 0.5  # the reading fades into the level
    bias[1 + gated : 1 + gated + profiles] = np.array([0.7, 0.0, 0.2, 0.0])[:profiles, None]
    widths = np.diff([NormalDist().inv_cdf(level) for level in spec.levels])
    weights["widths/bias"][:] = np.log(np.expm1(0.8 * widths)).repeat(spec.horizon)
    return weights


def initialise(weights: Weights, layer: str, random: np.random.Generator, *, lstm: bool) -> None:
    """Fills one layer's zeroed variables as Keras does: Glorot, orthogonal, and a forget gate that starts open."""
    kernel = weights[f"{layer}/kernel"]
    kernel[:] = random.uniform(-1, 1, kernel.shape) * np.sqrt(6 / sum(kernel.shape))
    if (recurrent := weights.get(f"{layer}/recurrent_kernel")) is not None:
        recurrent[:] = np.linalg.qr(random.normal(size=recurrent.T.shape))[0].T
    if lstm:
        weights[f"{layer}/bias"].reshape(4, -1)[1] = 1
