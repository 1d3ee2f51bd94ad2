"""What a network that starts from nothing learns from: episodes with dropout, scored by the pinball loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from statecast_models.core.arrays import Ints, Weights
from statecast_models.core.spec import Spec
from statecast_models.device.backends import Backend
from statecast_models.device.cells import Tensor
from statecast_models.kinds.trained import network
from statecast_models.kinds.trained.weights import initial_weights, state_width
from statecast_models.training.episodes import LANES, Episodes
from statecast_models.training.linear import fit_gates
from statecast_models.training.objective import Example, damping, dropout_mask, pinball
from statecast_models.training.plan import Plan
from statecast_models.training.trained_batches import Batch, TrainedBatcher


class TrainedObjective:
    """`Objective`. A batch is that of the episodes, and in training a dropout mask `[lanes, 1, units]` after it."""

    blocks: Ints | None = None

    def __init__(self, plan: Plan, spec: Spec, backend: Backend, random: np.random.Generator) -> None:
        self._plan, self._spec, self._backend, self._random = plan, spec, backend, random
        self._episodes = Episodes(TrainedBatcher(spec), plan.rest, plan.training, plan.updates, random)
        self.state_shape = LANES, state_width(spec)
        self.carried = self._episodes.carried

    def first_weights(self) -> Weights:
        kept = self._plan.start.kept
        weights = initial_weights(self._spec, self._random) | kept
        if "gates/bias" not in kept:
            fit_gates(self._spec, weights, list(self._episodes.sample(8)))
        return weights

    def training(self, done: int) -> Iterator[Example]:
        for batch in self._episodes.training(done):
            keep = dropout_mask(self._random, (LANES, 1, self._spec.units), self._plan.recipe.dropout)
            yield (batch, keep), float(batch.known.mean())

    def validation(self) -> Iterator[Example]:
        return (((batch,), float(batch.known.mean())) for batch in self._episodes.validation())

    def loss(self, weights: Any, state: Tensor, batch: Any) -> tuple[Tensor, Tensor]:
        return self._loss(weights, state, *batch)

    def _loss(self, weights: Any, state: Tensor, batch: Batch, keep: Tensor = 1.0) -> tuple[Tensor, Tensor]:
        spec = self._spec
        state, h = network.recur(
            self._backend, spec, weights, state, network.squash(self._backend, batch.inputs), batch.moves
        )
        quantiles = network.head(self._backend, spec, weights, h * keep, batch.inputs, batch.shapes)
        error = batch.targets[:, :, None] - quantiles * batch.scale[..., None, None]
        weight = batch.known * damping(batch.scale)[..., None]
        return ops.mean(pinball(spec.levels, error) * weight[:, :, None]), state
