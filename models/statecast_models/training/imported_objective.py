"""What an imported network learns from: the inputs that it is served with, scored by the pinball loss.

One that reads windows gets independent windows. A stateful one reads on through a series, as our own does.
Positions count steps through all series, one after another, with the gaps written out.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from statecast_models.core.arrays import Flags, Ints, Singles, Weights
from statecast_models.core.errors import InputError
from statecast_models.device.backends import Backend
from statecast_models.device.batching import PAD, RESTART, STEP
from statecast_models.device.cells import Tensor
from statecast_models.kinds import kind_of
from statecast_models.kinds.imported import gathering, network
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec
from statecast_models.kinds.trained.weights import initialise
from statecast_models.series.grid import WARM_AFTER
from statecast_models.series.states import StateTable
from statecast_models.serving.model import Model, TrainingSeries
from statecast_models.serving.offline import OfflineRun
from statecast_models.training.episodes import LANES, MEAN_WINDOWS, WINDOW
from statecast_models.training.objective import Example, pinball
from statecast_models.training.plan import Plan

_WINDOWS = 128  # in a batch
_VALIDATION_BATCHES = 16
_VALIDATION_RUN = 4  # batches through which a stateful network's lanes carry on
_MAX_VALUE = 1e6


class Batch(NamedTuple):
    inputs: Singles  # [lanes, time, window or 1, width]
    moves: Any  # [lanes, time] int32
    targets: Singles  # [lanes, time, targets, horizon] in the network's units
    known: Singles  # [lanes, time, targets, horizon] 1 where a target counts


class ImportedObjective:
    """`Objective`."""

    blocks: Ints | None = None

    def __init__(self, plan: Plan, spec: ImportedSpec, backend: Backend, random: np.random.Generator) -> None:
        self._plan, self._backend, self._random, self._shapes = plan, backend, random, spec.weight_shapes()
        self._spec = spec if spec.outputs_quantiles else spec.model_copy(update={"quantiles": ()})
        self._lanes, self._time = (_WINDOWS, 1) if spec.window else (LANES, WINDOW)
        self._warm_up = spec.window - 1 if spec.window else WARM_AFTER
        self.state_shape = self._lanes, spec.state_width
        # Where each lane's episode began, and the position that it reads next.
        self.carried = {"begin": np.zeros(self._lanes, np.int64), "next": np.zeros(self._lanes, np.int64)}

        run = OfflineRun(Model(spec, plan.start.kept, "", TrainingSeries.none(spec)), backend, plan.readings)
        placed = run.place(plan.readings)
        placed = placed[np.argsort(placed.row, kind="stable")]
        every_step = spec.model_copy(update={"window": None})
        columns = StateTable(kind_of(every_step).layouts, run.forecaster.capacity).columns
        inputs, _ = gathering.feed(every_step, columns, placed)
        self._inputs = inputs[:, 0].clip(-_MAX_VALUE, _MAX_VALUE)
        self._step, self._observed = placed.steps().step, np.zeros(len(inputs), np.bool_)
        self._observed[placed.position] = True
        owner = run.owners[plan.readings.index[placed.source]].repeat(placed.gap + 1)
        places = {series: i for i, series in enumerate(plan.readings.series)}
        outputs = np.array([[places[one] for one in spec.wiring.outputs(holder)] for holder in run.holders])
        self._target = outputs[owner]  # [positions, targets] the series that each forecast is of
        # A stretch runs from one restart to the next.
        begins = placed.position[placed.restart]
        lengths = np.diff(begins, append=len(inputs))
        self._begin, self._end = begins.repeat(lengths), (begins + lengths).repeat(lengths)
        history = plan.history.placed
        self._keys = history.row + 1j * history.step  # sorted, because complex numbers sort by their real part first

        usable = self._observed & (np.arange(len(inputs)) - self._begin >= self._warm_up)
        later = (self._step[:, None] + 1 >= plan.first_validation_steps[self._target]).all(axis=1)
        self._origins, self._validation_origins = np.flatnonzero(usable & ~later), np.flatnonzero(usable & later)
        if not len(self._origins):
            raise InputError(
                f"too little to train on: the network is warm after {self._warm_up + 1} steps with all its fields and"
                " no long gap, and the training range has no such stretch with a target after it"
            )

    def first_weights(self) -> Weights:
        weights = {name: np.zeros(shape, np.float32) for name, shape in self._shapes.items()}
        for name, layer in self._spec.named_layers.items():
            if f"{name}/kernel" in weights:
                initialise(weights, name, self._random, lstm=layer.kind == "lstm")
        return weights | self._plan.start.kept

    def training(self, done: int) -> Iterator[Example]:
        begin, position = self.carried["begin"], self.carried["next"]
        for update in range(done, self._plan.updates):
            fresh = self._random.random(self._lanes) < (1 if self._spec.window or not update else 1 / MEAN_WINDOWS)
            fresh |= position > self._origins[np.searchsorted(self._origins, self._end[begin]) - 1]
            begin[fresh] = position[fresh] = self._starts(self._random.choice(self._origins, fresh.sum()))
            lesson = self._lesson(begin, position, training=True)
            position += self._time
            yield lesson

    def validation(self) -> Iterator[Example]:
        origins, run = self._validation_origins, 1 if self._spec.window else _VALIDATION_RUN
        rounds = min(-(-len(origins) // (self._lanes * self._time * run)), _VALIDATION_BATCHES // run)
        picks = origins[np.arange(rounds * self._lanes) * len(origins) // max(rounds * self._lanes, 1)]
        for begin in self._starts(picks).reshape(rounds, self._lanes):
            for batch in range(run):
                yield self._lesson(begin, begin + batch * self._time, training=False)

    def loss(self, weights: Any, state: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        weights = {name: weight for name, weight in weights.items() if name != BAND_OFFSETS}
        state, outputs = network.forward(self._backend, self._spec, weights, state, batch.inputs, batch.moves)
        errors = pinball(self._spec.levels, batch.targets[..., None, :] - outputs)
        return ops.mean(errors * batch.known[..., None, :]), state

    def _starts(self, origins: Ints) -> Ints:
        """Where an episode begins, to be warm at its origin."""
        return origins if self._spec.window else origins - self._warm_up

    def _lesson(self, begin: Ints, first: Ints, *, training: bool) -> Example:
        spec, positions = self._spec, first[:, None] + np.arange(self._time)
        inside = positions < self._end[begin, None]
        at = np.minimum(positions, self._end[begin, None] - 1)
        moves = np.where(inside, np.where(positions == begin[:, None], RESTART, STEP), PAD).astype(np.int32)
        scored = inside & self._observed[at] & (bool(spec.window) | (positions - begin[:, None] >= self._warm_up))
        targets, known = self._targets(at, training=training)
        known &= scored[..., None, None]
        inputs = self._inputs[at[..., None] + np.arange(1 - (spec.window or 1), 1)]
        batch = Batch(inputs, moves, np.where(known, targets, 0).astype(np.float32), known.astype(np.float32))
        return batch, float(known.mean())

    def _targets(self, at: Ints, *, training: bool) -> tuple[Any, Flags]:
        """The scaled readings `[..., targets, horizon]` after these positions, and which are there and in the range."""
        plan, scaler = self._plan, self._spec.target_scaler
        keys = self._target[at][..., None] + 1j * (self._step[at][..., None, None] + 1 + np.arange(self._spec.horizon))
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        values = (plan.history.placed.value[found] - np.array(scaler.offset)[:, None]) / np.array(scaler.scale)[:, None]
        return values.clip(-_MAX_VALUE, _MAX_VALUE), (self._keys[found] == keys) & (plan.training[found] == training)
