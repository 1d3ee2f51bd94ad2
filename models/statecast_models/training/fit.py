"""The optimiser's loop: pinball loss, AdamW, and the best running average of the weights by validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from statecast_models import network
from statecast_models.backends import Backend
from statecast_models.cells import Tensor
from statecast_models.errors import StatecastError
from statecast_models.spec import Spec
from statecast_models.training.episodes import LANES, Batch, Episodes
from statecast_models.training.linear import fit_gates
from statecast_models.training.recipe import Recipe
from statecast_models.weights import Weights, initial_weights, state_width

_CHECKS, _PATIENCE = 20, 6  # validations in a full run, and in a row without progress before it stops
_AVERAGING = 0.98

_MAX_WEIGHT = 10.0
_WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class Fit:
    weights: Weights
    updates: int
    best_update: int


class _Learner(NamedTuple):
    weights: Any
    average: Any  # of the weights over the latest updates
    momentum: Any
    variance: Any
    count: Any


def _adamw(old: _Learner, gradients: Any, rate: Tensor) -> _Learner:
    """Keras' optimisers have no stateless form on TensorFlow, and this has to be one function on both back ends."""
    new = _Learner({}, {}, {}, {}, old.count + 1)
    clip = 1 / ops.maximum(1.0, ops.sqrt(sum(ops.sum(gradient**2) for gradient in gradients.values())))
    unbias = ops.sqrt(1 - 0.99**new.count) / (1 - 0.9**new.count)
    for name, gradient in gradients.items():
        new.momentum[name] = 0.9 * old.momentum[name] + 0.1 * clip * gradient
        new.variance[name] = 0.99 * old.variance[name] + 0.01 * (clip * gradient) ** 2
        step = unbias * new.momentum[name] / (ops.sqrt(new.variance[name]) + 1e-8)
        decay = 0.0 if name.endswith("bias") else _WEIGHT_DECAY
        new.weights[name] = old.weights[name] - rate * (step + decay * old.weights[name])
        new.average[name] = _AVERAGING * old.average[name] + (1 - _AVERAGING) * new.weights[name]
    return new


def _loss(
    backend: Backend, spec: Spec, weights: Any, state: Tensor, batch: Batch, keep: Tensor
) -> tuple[Tensor, Tensor]:
    """The mean pinball loss over the whole batch, and the new state. `keep [lanes, 1, units]` is dropout."""
    state, h = network.recur(backend, spec, weights, state, network.squash(batch.inputs), batch.moves)
    quantiles = network.head(spec, weights, h * keep, batch.inputs, batch.shapes)
    error = batch.targets[:, :, None] - quantiles * batch.scale[..., None, None]
    levels = np.array(spec.levels, np.float32)[:, None]
    pinball = ops.maximum(levels * error, (levels - 1) * error)
    # The wake of one huge spike must not drown out the rest of the batch.
    weight = batch.known * (_MAX_WEIGHT / ops.maximum(batch.scale, _MAX_WEIGHT))[..., None]
    return ops.mean(pinball * weight[:, :, None]), state


def fit(
    spec: Spec,
    recipe: Recipe,
    episodes: Episodes,
    updates: int,
    backend: Backend,
    random: np.random.Generator,
    progress: Callable[[int, float | None], None],
) -> Fit:
    """`progress` hears of each update, with the best validation loss so far."""

    @backend.compile
    def learn(learner: _Learner, state: Tensor, batch: Batch, keep: Tensor, rate: Tensor) -> Any:
        differentiated = backend.gradient(partial(_loss, backend, spec))
        (_, state), gradients = differentiated(learner.weights, state, batch, keep)
        return _adamw(learner, gradients, rate), state

    evaluate = backend.compile(lambda weights, state, batch: _loss(backend, spec, weights, state, batch, 1.0))
    validation = [backend.put(batch) for batch in episodes.validation()]
    blank = backend.put(np.zeros((LANES, state_width(spec)), np.float32))

    def validate(weights: Any) -> float:
        total, state = 0.0, blank
        for batch in validation:
            loss, state = evaluate(weights, state, batch)
            total += float(loss)
        return total

    known = sum(float(np.mean(batch.known)) for batch in validation)
    best = initial_weights(spec, random)
    fit_gates(spec, best, list(episodes.sample(8)))
    zeros = {name: np.zeros_like(weight) for name, weight in best.items()}
    learner, state = backend.put(_Learner(best, best, zeros, zeros, np.float32(0))), blank
    best_loss, best_update, update, every = np.inf, 0, 0, max(updates // _CHECKS, 10)
    for update, batch in enumerate(episodes.training(), 1):
        keep = (random.random((LANES, 1, spec.units)) >= recipe.dropout) / np.float32(1 - recipe.dropout)
        rate = recipe.learning_rate * (0.55 + 0.45 * np.cos(np.pi * update / updates))
        learner, state = learn(learner, state, batch, keep, np.array(rate, np.float32))
        if update % every == 0 or update == updates:
            loss = validate(learner.average)
            if loss <= best_loss:  # equal when there is nothing to validate on, and then the latest is kept
                best, best_loss, best_update = learner.average, loss, update
        progress(update, best_loss / known if known and best_update else None)
        if update - best_update >= _PATIENCE * every:
            break
    if not best_update:
        raise StatecastError("training diverged: lower learning_rate in the recipe")
    return Fit({name: np.array(weight) for name, weight in best.items()}, update, best_update)
