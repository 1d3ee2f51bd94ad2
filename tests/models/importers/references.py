"""Inputs and weights for reference networks, whichever library builds them."""

import numpy as np

STEPS = 120


def waves(width, steps=STEPS, seed=0):
    random = np.random.default_rng(seed)
    return np.sin(np.arange(steps)[:, None] / 4 + np.arange(width)) + random.normal(0, 0.3, (steps, width))


def windows(values, length):
    """`[steps - length + 1, length, width]`."""
    return np.lib.stride_tricks.sliding_window_view(values, length, axis=0).transpose(0, 2, 1).astype(np.float32)


def shaken(model, size=0.3):
    """No weight stays at a value, such as a bias of zero, that would hide its being misplaced."""
    random = np.random.default_rng(0)
    for variable in model.weights:
        if "variance" in variable.name:
            variable.assign(random.uniform(0.5, 2, variable.shape))
        elif len(variable.shape):
            variable.assign(random.normal(0, size, variable.shape))
    return model
