"""Reference networks, built by Keras 3."""

from functools import cache

import keras
import numpy as np
from keras import layers

from tests.models.importers.references import shaken, windows

WINDOW = 8
FIELDS = ("temp", "rpm", "load")


def sequential(shape, *stack):
    return shaken(keras.Sequential([keras.Input(batch_shape=shape), *stack]))


@cache
def stateful():
    """One field in, three steps out."""
    return sequential(
        (1, None, 1),
        layers.LSTM(6, stateful=True, return_sequences=True, activation="relu", dropout=0.3),
        layers.Dropout(0.5),
        layers.GRU(4, stateful=True, return_sequences=True),
        layers.Dense(3),
    )


@cache
def windowed():
    """Three fields in, two steps of two targets out."""
    return sequential(
        (None, WINDOW, 3),
        layers.LSTM(5, return_sequences=True),
        layers.LSTM(4, recurrent_activation="hard_sigmoid"),
        layers.Dense(6, activation="relu"),
        layers.Dense(4),
        layers.Reshape((2, 2)),
    )


def saved(network, path):
    network.save(path)
    return path


def reset(network):
    for layer in network.layers:
        if getattr(layer, "stateful", False):
            layer.reset_state()
    return network


def carried(network, inputs):
    """The outputs `[steps, outputs]` from a zero state."""
    return reset(network).predict_on_batch(inputs[None].astype(np.float32))[0]


def on_windows(network, inputs, length=WINDOW):
    return network.predict_on_batch(windows(inputs, length)).reshape(len(inputs) - length + 1, -1)
