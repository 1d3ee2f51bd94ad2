"""The batches that the pretrained network goes on learning from. Each has a few distances, not the whole horizon."""

from typing import Any, NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Singles
from statecast_models.device.batching import PAD, RESTART, STEP
from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.kinds.pretrained.statistics import COLUMNS, Observed
from statecast_models.kinds.pretrained.weights import between_knots
from statecast_models.series.grid import Steps
from statecast_models.training.episodes import LANES, WINDOW, Window

_DISTANCES = 6


class Batch(NamedTuple):
    inputs: Singles  # [lanes, window, inputs]
    ahead: Singles  # [lanes, window, distances, AHEAD]
    knot_shares: Singles  # [distances, knots] of those that the horizon reaches
    fresh: Flags  # [lanes] the LSTM starts afresh, even if the window begins in a gap
    moves: Ints  # [lanes, window]
    scale: Singles  # [lanes, window] the series' unit of the moment, over its usual one
    targets: Singles  # [lanes, window, distances] distances from the reading, over the series' usual unit
    known: Singles  # [lanes, window, distances] 1 where a target counts


class PretrainedBatcher:
    """A `Batcher`. No series is mirrored, since the network tells a floor from a ceiling."""

    carried: tuple[str, ...] = tuple(str(name) for name, *_ in COLUMNS)

    def __init__(self, spec: PretrainedSpec, random: np.random.Generator) -> None:
        kind, self._random, self.horizon = Pretrained(spec), random, spec.horizon
        self._statistics, self.layouts = kind.statistics, kind.layouts
        shares = between_knots(np.arange(1, spec.horizon + 1))
        self._knot_shares = shares[:, shares.any(axis=0)]

    def scales(self, columns: dict[str, Any], steps: Steps) -> Floats:
        observed, scales = ~np.isnan(steps.value), np.full(len(steps.row), np.nan)
        scales[observed] = self._statistics.absorb(columns, Observed.of(steps, observed), np.zeros(0, np.int64)).unit
        return scales

    def batch(self, columns: dict[str, Any], window: Window) -> Batch:
        steps, distances = window.steps, self._distances()
        observed = ~np.isnan(steps.value)
        cues = self._statistics.absorb(columns, Observed.of(steps, observed), distances)

        def laid_out(values: Any) -> Any:
            """`[lanes, window, ...]`, with zeros in the gaps."""
            whole = np.zeros((len(observed), *values.shape[1:]), values.dtype)
            whole[observed] = values
            return whole.reshape(LANES, WINDOW, *values.shape[1:])

        targets = window.targets(distances) - steps.value.reshape(LANES, WINDOW, 1)
        known = ~np.isnan(targets)
        return Batch(
            laid_out(cues.inputs),
            laid_out(cues.ahead),
            self._knot_shares[distances - 1],
            window.fresh,
            np.where(observed, np.where(steps.restart, RESTART, STEP), PAD).reshape(LANES, WINDOW).astype(np.int32),
            (laid_out(cues.unit) / window.usual).clip(max=1e6).astype(np.float32),
            np.where(known, targets / window.usual[..., None], 0).clip(-1e6, 1e6).astype(np.float32),
            known.astype(np.float32),
        )

    def _distances(self) -> Ints:
        """Evenly spaced from a random start, so that each step of the horizon is drawn as often as another."""
        count = min(_DISTANCES, self.horizon)
        return (np.arange(count) * self.horizon + self._random.integers(self.horizon)) // count + 1
