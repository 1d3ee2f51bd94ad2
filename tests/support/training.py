"""For the tests of training."""

import numpy as np

from statecast_models.device.backends import open_framework


def echoes(steps):
    """A series with a rule of its own, which pretraining has not met: a reading is high after one near the middle."""
    values = np.random.default_rng(0).normal(0, 0.3, steps)
    for at in range(1, steps):
        values[at] += 1 - 1.5 * min(abs(values[at - 1]), 1.5)
    return values


class Held:
    """An array on the device. Only a compiled call can compute with it, and a fetch is counted."""

    def __init__(self, array, backend):
        self.array, self._backend = array, backend

    def __array__(self, dtype=None, copy=None):
        self._backend.fetched += 1
        return np.array(self.array, dtype)

    def __float__(self):
        return float(np.asarray(self))


class Counting:
    """The real back end, with a count of the arrays that cross. It compiles each function once, for all runs."""

    def __init__(self):
        real = open_framework()
        from keras import tree

        self._real, self._tree, self._compiled = real, tree, {}
        self.gradient, self.scan, self.ops, self.activations = real.gradient, real.scan, real.ops, real.activations
        self.sent = self.fetched = 0

    def put(self, arrays):
        self.sent += len(self._tree.flatten(arrays))
        return self._held(self._real.put(arrays))

    def compile(self, function):
        compiled = self._compiled.setdefault(function.__name__, self._real.compile(function))

        def call(*arguments):
            self.sent += sum(not isinstance(one, Held) for one in self._tree.flatten(arguments))
            return self._held(compiled(*self._tree.map_structure(lambda one: getattr(one, "array", one), arguments)))

        return call

    def _held(self, arrays):
        return self._tree.map_structure(lambda array: Held(array, self), arrays)
