"""AdamW with a running average of the weights, as a pure function.

Keras' optimisers have no stateless form on TensorFlow, and this has to be one function on both back ends.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from statecast_models.core.arrays import Weights
from statecast_models.device.cells import Tensor

_AVERAGING = 0.98
_WEIGHT_DECAY = 0.1
_PULL = 100.0  # the decay towards an anchor, from which a weight strays by about the inverse of this at most


class Learner(NamedTuple):
    """Frozen variables are in none of these, so neither decay nor the rounding of an average can reach them."""

    weights: Any
    average: Any  # of the weights over the latest updates
    momentum: Any
    variance: Any
    updates: Any


def new_learner(weights: Weights) -> Learner:
    zeros = {name: np.zeros_like(weight) for name, weight in weights.items()}
    return Learner(weights, weights, zeros, zeros, np.zeros((), np.float32))


def adamw(old: Learner, gradients: Any, rate: Tensor, anchors: Any) -> Learner:
    """A variable that has an anchor decays towards that, and any other towards zero."""
    new = Learner({}, {}, {}, {}, old.updates + 1)
    clip = 1 / ops.maximum(1.0, ops.sqrt(sum(ops.sum(gradient**2) for gradient in gradients.values())))
    unbias = ops.sqrt(1 - 0.99**new.updates) / (1 - 0.9**new.updates)
    for name, gradient in gradients.items():
        new.momentum[name] = 0.9 * old.momentum[name] + 0.1 * clip * gradient
        new.variance[name] = 0.99 * old.variance[name] + 0.01 * (clip * gradient) ** 2
        step = unbias * new.momentum[name] / (ops.sqrt(new.variance[name]) + 1e-8)
        if name in anchors:
            decay = ops.minimum(_PULL, 1 / rate) * (old.weights[name] - anchors[name])  # never past it
        else:
            decay = (0.0 if name.endswith("bias") else _WEIGHT_DECAY) * old.weights[name]
        new.weights[name] = old.weights[name] - rate * (step + decay)
        new.average[name] = _AVERAGING * old.average[name] + (1 - _AVERAGING) * new.weights[name]
    return new
