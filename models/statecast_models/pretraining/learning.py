"""The loss, the optimiser, and one pass through a shard, as pure functions on JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from statecast_models.core.arrays import Weights
from statecast_models.device.backends import Framework
from statecast_models.kinds.pretrained import network
from statecast_models.kinds.pretrained.weights import LEVELS, between_levels, weight_shapes
from statecast_models.pretraining.settings import Settings
from statecast_models.pretraining.shards import Shard

_IMPORTANCE = np.array([0.7, 1.0, 0.4, 1.0, 0.4, 1.0, 0.7], np.float32)  # of each level
_MUON = ("lstm_0/kernel", "lstm_0/recurrent_kernel", "context/kernel", "outlook/kernel")
_CALM = 10.0  # a cell beyond this is pulled back, because a worker carries its state far longer than an episode


def first_weights(settings: Settings) -> Weights:
    """The last reading is the first forecast."""
    random, shapes = np.random.default_rng(settings.seed), weight_shapes(*settings.sizes)
    weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    for name in (*_MUON, "ahead/kernel"):
        weights[name][:] = random.normal(0, 0.7 / np.sqrt(shapes[name][0]), shapes[name])
    # Gates that start with memories of many lengths.
    memories = np.log(np.geomspace(1.5, 100, settings.units))
    weights["lstm_0/bias"].reshape(4, -1)[:2] = -memories, memories
    return weights


def optimiser(settings: Settings) -> Any:
    """Muon on the large matrices, and AdamW on the rest. The rate rises briefly, and then falls to nothing."""

    def rate(peak: float) -> Callable[[Any], Any]:
        return lambda update: peak * jnp.minimum((update + 1) / 200, 1.002 - update / settings.updates)

    matrix = optax.contrib.MuonDimensionNumbers()
    muon = optax.chain(
        optax.contrib.scale_by_muon(weight_dimension_numbers=partial(jax.tree.map, lambda _: matrix)),
        optax.add_decayed_weights(settings.decay),
        optax.scale_by_learning_rate(rate(settings.rate)),
    )
    adam = optax.adamw(rate(settings.rate / 5), b2=0.99, weight_decay=settings.decay)
    groups = {name: name in _MUON for name in weight_shapes(*settings.sizes)}
    return optax.chain(optax.clip_by_global_norm(0.5), optax.partition({True: muon, False: adam}, groups))


def learner(settings: Settings, backend: Framework) -> Callable[[Any, Any, Shard], tuple[Any, Any, Any]]:
    """Takes the weights and the optimiser's state through a shard, a window at a time. Also gives the mean loss."""
    rule, levels, width_shares = optimiser(settings), np.array(LEVELS, np.float32), between_levels(LEVELS)

    def loss(weights: Any, state: Any, window: Shard) -> tuple[Any, Any]:
        inputs, ahead, targets, counts = (column.astype(jnp.float32) for column in window[:4])
        state, states = network.recur(backend, weights, state, network.prepare(backend, inputs), window.moves)
        h = states[..., : settings.units]
        error = targets[..., None] - network.head(backend, weights, h, inputs, ahead, window.knot_shares, width_shares)
        pinball = jnp.maximum(levels * error, (levels - 1) * error) * _IMPORTANCE * counts[..., None]
        return pinball.mean() * 3 + 1e-4 * jnp.mean(jnp.maximum(jnp.abs(state) - _CALM, 0) ** 2), state

    def learn(weights: Any, moments: Any, shard: Shard) -> tuple[Any, Any, Any]:
        def update(carried: Any, start: Any) -> tuple[Any, Any]:
            weights, moments, state = carried
            window = (jax.lax.dynamic_slice_in_dim(column, start, settings.window, axis=1) for column in shard[:-1])
            differentiated = jax.value_and_grad(loss, has_aux=True)
            (value, state), gradients = differentiated(weights, state, Shard._make([*window, shard.knot_shares]))
            changes, moments = rule.update(gradients, moments, weights)
            return (optax.apply_updates(weights, changes), moments, state), value

        blank, starts = jnp.zeros((settings.lanes, 2 * settings.units)), jnp.arange(settings.windows) * settings.window
        (weights, moments, _), losses = jax.lax.scan(update, (weights, moments, blank), starts)
        return weights, moments, losses.mean()

    compiled: Callable[[Any, Any, Shard], tuple[Any, Any, Any]] = jax.jit(learn)
    return compiled
