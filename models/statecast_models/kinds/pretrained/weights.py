"""The network's variables, and the fixed matrices that carry its outputs to any distance and any quantile."""

from statistics import NormalDist

import numpy as np

from statecast_models.core.arrays import Ints, Singles, Weights
from statecast_models.kinds.layers import Layer
from statecast_models.kinds.pretrained.cues import AHEAD, GUESSES, TOTAL

KNOTS = (1, 2, 4, 8, 16, 32, 128, 1024)  # the distances at which the head sets its gates
LEVELS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)  # the quantiles that it learned
WIDTHS = len(LEVELS) - 1
_BY_KNOT = ("gates/", "widths/", "linear/", "outlook/")
GATES = GUESSES + TOTAL.terms


def weight_shapes(units: int, context: int, hidden: int) -> dict[str, tuple[int, ...]]:
    inputs, knots = sum(TOTAL), len(KNOTS)
    dense = {
        "lstm_0": (inputs, 4 * units),
        "context": (units + inputs, context),
        "gates": (context, knots * GATES),
        "widths": (context, knots * WIDTHS),
        "linear": (context, knots),
        "limits": (context, 2),
        "outlook": (context, knots * hidden),
        "correction": (hidden, GUESSES + WIDTHS + 1),
    }
    shapes: dict[str, tuple[int, ...]] = {}
    for name, shape in dense.items():
        shapes |= {f"{name}/kernel": shape, f"{name}/bias": shape[1:]}
    return shapes | {"lstm_0/recurrent_kernel": (units, 4 * units), "ahead/kernel": (AHEAD, hidden)}


def layers_of(weights: Weights) -> list[Layer]:
    dense = [name.removesuffix("/kernel") for name in weights if name.endswith("/kernel") and name != "lstm_0/kernel"]
    lstm = Layer("lstm_0", "lstm", len(weights["lstm_0/recurrent_kernel"]), ("h", "c"))
    return [lstm, *(Layer(name, "dense", weights[f"{name}/kernel"].shape[1]) for name in dense)]


def up_to(knots: int, weights: Weights) -> Weights:
    """Without the outputs for later knots, which a short horizon does not need."""
    return {
        name: weight[..., : weight.shape[-1] // len(KNOTS) * knots] if name.startswith(_BY_KNOT) else weight
        for name, weight in weights.items()
    }


def between_knots(distances: Ints) -> Singles:
    """`[..., knots]`: each knot's share in each distance, along a line in their logarithms."""
    shares = [np.interp(np.log(distances), np.log(KNOTS), one) for one in np.eye(len(KNOTS))]
    return np.stack(shares, axis=-1).astype(np.float32)


def between_levels(levels: tuple[float, ...]) -> Singles:
    """`[WIDTHS, levels]`: how much of each width lies between the median and each quantile.

    Quantiles are taken to be linear in those of a normal distribution, between the learned ones and beyond them.
    """
    known, wanted = (np.array([NormalDist().inv_cdf(level) for level in some]) for some in (LEVELS, levels))
    low, high = known[:-1, None].copy(), known[1:, None].copy()
    low[0], high[-1] = -np.inf, np.inf
    shares: Singles = ((wanted.clip(low, high) - np.clip(0, low, high)) / np.diff(known)[:, None]).astype(np.float32)
    return shares
