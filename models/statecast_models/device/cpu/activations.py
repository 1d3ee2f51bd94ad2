"""Those of `keras.activations` that a model may name, for tensors that are being traced."""

import math
from typing import Any

from statecast_models.device.cpu import ops

exponential, relu, sigmoid, silu, softplus, tanh = ops.exp, ops.relu, ops.sigmoid, ops.silu, ops.softplus, ops.tanh


def linear(x: Any) -> Any:
    return x


def elu(x: Any, alpha: float = 1.0) -> Any:
    return ops.where(x > 0, x, alpha * (ops.exp(x) - 1))


celu = elu  # at the alpha of 1 that both have


def selu(x: Any) -> Any:
    return 1.05070098 * elu(x, 1.67326324)


def gelu(x: Any) -> Any:
    """With the normal distribution's tail by Abramowitz and Stegun's formula 26.2.17, which is good to 1e-7."""
    t, series = 1 / (1 + 0.2316419 * ops.abs(x)), 0.0
    for coefficient in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530):
        series = (series + coefficient) * t
    tail = series * ops.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return x * ops.where(x < 0, tail, 1 - tail)


def leaky_relu(x: Any, negative_slope: float) -> Any:
    return ops.where(x < 0, negative_slope * x, x)


def relu6(x: Any) -> Any:
    return ops.clip(x, 0, 6)


def hard_sigmoid(x: Any) -> Any:
    return relu6(x + 3) / 6


def hard_silu(x: Any) -> Any:
    return x * hard_sigmoid(x)


def hard_tanh(x: Any) -> Any:
    return ops.clip(x, -1, 1)


def hard_shrink(x: Any) -> Any:
    return ops.where(ops.abs(x) > 0.5, x, 0.0)


def soft_shrink(x: Any) -> Any:
    return x - ops.clip(x, -0.5, 0.5)


def tanh_shrink(x: Any) -> Any:
    return x - tanh(x)


def log_sigmoid(x: Any) -> Any:
    return -softplus(-x)


def mish(x: Any) -> Any:
    return x * tanh(softplus(x))


def softsign(x: Any) -> Any:
    return x / (1 + ops.abs(x))


def sparse_plus(x: Any) -> Any:
    share = sparse_sigmoid(x)
    return ops.where(x < 1, share * share, x)


def sparse_sigmoid(x: Any) -> Any:
    return ops.clip((x + 1) / 2, 0, 1)


def squareplus(x: Any) -> Any:
    return (x + ops.sqrt(x * x + 4)) / 2
