"""What the pretrained network learns from a user's data: episodes, scored by the pinball loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from statecast_models.core.arrays import Ints, Weights
from statecast_models.device.backends import Backend
from statecast_models.device.cells import Tensor
from statecast_models.kinds import kind_of
from statecast_models.kinds.pretrained import network
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.kinds.pretrained.weights import between_levels, up_to
from statecast_models.kinds.trained.weights import initialise
from statecast_models.training.episodes import LANES, Episodes
from statecast_models.training.objective import Example, damping, dropout_mask, pinball
from statecast_models.training.plan import Plan
from statecast_models.training.pretrained_batches import Batch, PretrainedBatcher

_SHORTEST_BLOCK = 24  # steps


class PretrainedObjective:
    """`Objective`. A batch is that of the episodes, and in training a dropout mask `[lanes, 1, units]` after it."""

    def __init__(self, plan: Plan, spec: PretrainedSpec, backend: Backend, random: np.random.Generator) -> None:
        self._plan, self._spec, self._backend, self._random = plan, spec, backend, random
        self._episodes = Episodes(PretrainedBatcher(spec, random), plan.rest, plan.training, plan.updates, random)
        self.state_shape = LANES, 2 * spec.units
        self.carried = self._episodes.carried
        # Forecasts that are made within a horizon of each other share their targets.
        self.blocks: Ints | None = self._episodes.validation_positions // max(spec.horizon, _SHORTEST_BLOCK)

    def first_weights(self) -> Weights:
        """The outputs start at zero where they are not kept, which forecasts the last reading."""
        weights = {name: np.zeros(shape, np.float32) for name, shape in kind_of(self._spec).weight_shapes().items()}
        for layer in ("lstm_0", "context", "outlook", "ahead"):
            initialise(weights, layer, self._random, lstm=layer == "lstm_0")
        return weights | self._plan.start.kept

    def training(self, done: int) -> Iterator[Example]:
        for batch in self._episodes.training(done):
            keep = dropout_mask(self._random, (LANES, 1, self._spec.units), self._plan.recipe.dropout)
            yield (batch, keep), float(batch.known.mean())

    def validation(self) -> Iterator[Example]:
        return (((batch,), float(batch.known.mean())) for batch in self._episodes.validation())

    def loss(self, weights: Any, state: Tensor, batch: Any) -> tuple[Tensor, Tensor]:
        return self._loss(weights, state, *batch)

    def _loss(self, weights: Any, state: Tensor, batch: Batch, keep: Tensor = 1.0) -> tuple[Tensor, Tensor]:
        spec, weights = self._spec, up_to(batch.knot_shares.shape[1], weights)
        state = ops.where(batch.fresh[:, None], 0.0, state)
        state, states = network.recur(
            self._backend, weights, state, network.prepare(self._backend, batch.inputs), batch.moves
        )
        h, shares = states[..., : spec.units] * keep, (batch.knot_shares, between_levels(spec.levels))
        quantiles = ops.swapaxes(network.head(self._backend, weights, h, batch.inputs, batch.ahead, *shares), -1, -2)
        error = batch.targets[:, :, None] - quantiles * batch.scale[..., None, None]
        losses = ops.mean(pinball(spec.levels, error) * batch.known[:, :, None], axis=(2, 3))
        return losses * damping(batch.scale), state
