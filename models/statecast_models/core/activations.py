"""Activations by name, as a recipe or a manifest spells them."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator

_KERAS = (
    "celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh linear log_sigmoid mish relu relu6 selu"
    " sigmoid silu soft_shrink softplus softsign sparse_plus sparse_sigmoid squareplus tanh tanh_shrink"
)
_OLD_HARD_SIGMOID = "hard_sigmoid_keras2"  # its slope is 1/5, and that of Keras 3 is 1/6
NAMES = sorted([*_KERAS.split(), _OLD_HARD_SIGMOID])
_ALIASES = {"swish": "silu", "hard_swish": "hard_silu", "leaky_relu": "leaky_relu(0.2)"}
_LEAKY = re.compile(r"leaky_relu\((\d{0,9}\.?\d{1,20}(?:e-\d{1,2})?)\)")


def canonical(name: str) -> str:
    """One spelling for each function, so that equal networks have equal fingerprints."""
    name = _ALIASES.get(name, name)
    if leaky := _LEAKY.fullmatch(name):
        return f"leaky_relu({float(leaky[1])})"
    if name not in NAMES:
        raise ValueError(
            f"{name[:40]!r} is not an activation: choose leaky_relu, a slope as in leaky_relu(0.1), {', '.join(NAMES)}"
        )
    return name


Activation = Annotated[str, AfterValidator(canonical)]


def activation_function(activations: Any, name: str) -> Callable[[Any], Any]:
    """`activations` are a back end's."""
    name = canonical(name)
    if name == _OLD_HARD_SIGMOID:
        return lambda x: activations.hard_sigmoid(1.2 * x)
    if leaky := _LEAKY.fullmatch(name):
        return partial(activations.leaky_relu, negative_slope=float(leaky[1]))
    function: Callable[[Any], Any] = getattr(activations, name)
    return function
