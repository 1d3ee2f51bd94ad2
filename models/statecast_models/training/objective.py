"""What the optimiser's loop needs to know of a network and its data."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from keras import ops

from statecast_models.core.arrays import Ints, Singles, Weights
from statecast_models.device.cells import Tensor

_MAX_SCALE = 10.0  # times the usual one

Example = tuple[Any, float]  # a batch, and the share of it that has a target


class Objective(Protocol):
    state_shape: tuple[int, int]  # of what the lanes carry on the device
    carried: dict[str, Any]  # what they carry on the host, updated in place; to go on later, write it back
    # Where the first weights must be beaten by more than chance: a number for each origin of the validation batches,
    # which those share whose errors go together.
    blocks: Ints | None

    def first_weights(self) -> Weights: ...

    def training(self, done: int) -> Iterator[Example]:
        """Those after the first `done`. Each is drawn only when it is asked for."""

    def validation(self) -> Iterator[Example]: ...

    def loss(self, weights: Any, state: Tensor, batch: Any) -> tuple[Tensor, Tensor]:
        """The mean over the whole batch, or with `blocks` for each origin; and the new state."""


def pinball(levels: tuple[float, ...], error: Tensor) -> Tensor:
    """Of `error [..., levels, horizon]`, which is the target less each quantile."""
    column = np.array(levels, np.float32)[:, None]
    return ops.maximum(column * error, (column - 1) * error)


def damping(scale: Tensor) -> Tensor:
    """The wake of one huge spike must not drown out the rest of the batch."""
    return _MAX_SCALE / ops.maximum(scale, _MAX_SCALE)


def dropout_mask(random: np.random.Generator, shape: tuple[int, ...], dropout: float) -> Singles:
    return (random.random(shape) >= dropout).astype(np.float32) / np.float32(1 - dropout)
