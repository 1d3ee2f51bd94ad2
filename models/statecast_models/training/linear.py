"""The network's starting point: the best forecast that constant gates can give."""

import numpy as np

from statecast_models.core.arrays import Weights
from statecast_models.core.spec import Spec
from statecast_models.kinds.trained.statistics import gated_inputs
from statecast_models.training.trained_batches import Batch

_ROUNDS, _RIDGE = 8, 0.01


def fit_gates(spec: Spec, weights: Weights, batches: list[Batch]) -> None:
    """Sets the gates' biases by least absolute deviations, for each step of the horizon.

    Whether a series holds its value or returns to its level is then settled at once. Gradient descent would
    need hundreds of updates for it, and the LSTM would use them to learn the training range by heart.
    """
    _, _, _, scale, targets, known = (np.concatenate(column) for column in zip(*batches, strict=True))
    plain = np.concatenate([batch.inputs[..., gated_inputs(spec)] for batch in batches])
    bias = weights["gates/bias"].reshape(-1, spec.horizon)
    for k in range(spec.horizon):
        use = known[..., k] > 0
        shapes = np.concatenate([batch.shapes[..., k] for batch in batches])
        terms = (np.concatenate([plain, shapes], axis=-1)[use] * scale[use, None]).astype(np.float64)
        gates = prior = bias[1 : 1 + terms.shape[1], k].astype(np.float64)
        ridge = _RIDGE * (len(terms) + 1000) * np.eye(len(prior))
        for _ in range(_ROUNDS):
            weighted = terms.T / np.maximum(np.abs(targets[use, k] - terms @ gates), 0.05)
            gates = np.linalg.solve(weighted @ terms + ridge, weighted @ targets[use, k] + ridge @ prior)
        bias[1 : 1 + len(gates), k] = gates
