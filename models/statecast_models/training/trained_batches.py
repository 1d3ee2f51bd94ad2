"""The batches that a network learns from when it starts from nothing."""

from typing import Any, NamedTuple

import numpy as np

from statecast_models.core.arrays import Floats, Ints, Singles
from statecast_models.core.spec import Spec
from statecast_models.device.batching import PAD, RESTART, STEP
from statecast_models.kinds.trained.layout import layouts
from statecast_models.kinds.trained.statistics import Statistics, signed_inputs
from statecast_models.series.grid import Steps
from statecast_models.training.episodes import LANES, WINDOW, Window


class Batch(NamedTuple):
    inputs: Singles  # [lanes, window, inputs]
    shapes: Singles  # [lanes, window, profiles, horizon]
    moves: Ints  # [lanes, window]
    scale: Singles  # [lanes, window] the running scale, over the series' usual one
    targets: Singles  # [lanes, window, horizon] distances from the level, over the series' usual scale
    known: Singles  # [lanes, window, horizon] 1 where a target counts


class TrainedBatcher:
    """A `Batcher`."""

    carried: tuple[str, ...] = ("averages", "profiles", "visits")

    def __init__(self, spec: Spec) -> None:
        self._spec, self._statistics = spec, Statistics(spec)
        self.layouts, self.horizon = layouts(spec), spec.horizon

    def scales(self, columns: dict[str, Any], steps: Steps) -> Floats:
        return self._statistics.absorb(columns, steps, horizon=0).scale

    def batch(self, columns: dict[str, Any], window: Window) -> Batch:
        features, shape = self._statistics.absorb(columns, window.steps), (LANES, WINDOW)
        targets = window.targets(np.arange(1, self.horizon + 1)) - features.level.reshape(*shape, 1)
        known = ~np.isnan(targets)
        inputs = features.inputs.reshape(*shape, -1)
        shapes = features.shapes.reshape(*shape, *features.shapes.shape[1:])
        sign = np.where(window.mirrored, -1, 1).astype(np.float32)[:, None, None]
        inputs[..., signed_inputs(self._spec)] *= sign
        shapes *= sign[..., None]
        targets *= sign
        return Batch(
            inputs,
            shapes,
            np.where(window.inside, np.where(window.steps.restart.reshape(shape), RESTART, STEP), PAD).astype(np.int32),
            (features.scale.reshape(shape) / window.usual).clip(max=1e6).astype(np.float32),
            np.where(known, targets / window.usual[..., None], 0).clip(-1e6, 1e6).astype(np.float32),
            known.astype(np.float32),
        )
