"""The optimiser's loop, which keeps the best running average of the weights by validation.

The weights, the optimiser's state, the carried h and c and the validation batches stay on the device. An update
sends its batch and its learning rate, and fetches nothing, so the host can prepare the next batch meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops, tree

from statecast_models.core.arrays import Floats, Ints, Weights
from statecast_models.core.errors import StatecastError
from statecast_models.device.backends import Framework
from statecast_models.device.cells import Tensor
from statecast_models.training.objective import Objective
from statecast_models.training.optimiser import Learner, adamw, new_learner
from statecast_models.training.plan import Plan
from statecast_models.training.resume import ResumeFile, Tally
from statecast_models.training.tensorboard import EventLog

# Validations in a full run, and in a row without progress before it stops. Tuning has fewer updates, and dearer ones.
_CHECKS, _TUNING_CHECKS = (20, 6), (6, 3)
_CLEAR = 2.0  # times what chance would give
_MAX_UNSAVED = 200  # updates that an interruption may cost

Progress = Callable[[int, float | None], None]  # hears of each update, with the best validation loss so far


@dataclass(frozen=True)
class Fit:
    weights: Weights
    updates: int
    best_update: int  # zero if none did better than the weights that it started from


@dataclass(frozen=True)
class Validation:
    loss: float | None  # the mean for a target
    parts: Floats  # as `Objective.loss` gave them, for each batch

    def convinces(self, first: "Validation | None", blocks: Ints | None) -> bool:
        """Whether the gain over `first` is well beyond what it would be if each block's gain had a random sign.

        So a few blocks cannot decide, however large their gains.
        """
        if first is None or blocks is None:
            return True
        gains = np.bincount(np.unique(blocks.ravel(), return_inverse=True)[1], (first.parts - self.parts).ravel())
        return bool(gains.sum() > _CLEAR * np.linalg.norm(gains))


def fit(
    plan: Plan,
    objective: Objective,
    backend: Framework,
    random: np.random.Generator,
    progress: Progress,
    resume: ResumeFile | None,
    log: EventLog | None,
) -> Fit:
    """`random` is the generator that `objective` draws from."""
    validations, patience = _TUNING_CHECKS if plan.start.tunes else _CHECKS
    loop, every, tally = _Loop(plan, objective, backend), max(plan.updates // validations, 10), Tally()
    first = loop.validate() if plan.start.kept and not plan.start.fresh else None
    if resume and resume.tally:
        tally = resume.tally
        loop.restore(resume.arrays(like=loop.arrays()))
        random.bit_generator.state = tally.random
    elif first:
        tally.best_loss = _finite(first.loss)  # a whole network is only replaced by a better one
    if log:
        log.begin(tally.update)
        if not tally.update:
            log.add(0, {"loss/validation": (first or loop.validate()).loss}, loop.average())

    batches = objective.training(tally.update)
    while tally.update < plan.updates and tally.update - tally.best_update < patience * every:
        update = tally.update = tally.update + 1
        rate = plan.recipe.learning_rate * (0.55 + 0.45 * np.cos(np.pi * update / plan.updates))
        loop.learn(*next(batches), rate)
        checks, loss = update % every == 0 or update == plan.updates, None
        if checks:
            latest = loop.validate()
            loss, best = latest.loss, np.inf if tally.best_loss is None else tally.best_loss
            # With nothing to validate on, the latest is kept.
            if (loss is None or (loss <= best and latest.convinces(first, objective.blocks))) and loop.is_finite():
                loop.best, tally.best_loss, tally.best_update = loop.learner.average, loss, update
        if checks or update % _MAX_UNSAVED == 0:
            figures = {"loss/training": loop.training_loss(), "loss/validation": loss, "learning_rate": rate}
            if log:  # first, because a resumed run takes back what was logged twice, but could not fill a hole
                log.add(update, figures, loop.average() if checks else {})
            if resume:
                tally.random = dict(random.bit_generator.state)
                resume.save(tally, loop.arrays())
        progress(update, tally.best_loss)
    if not tally.best_update and tally.best_loss is None:
        if resume:
            resume.remove()
        raise StatecastError("training diverged: lower learning_rate in the recipe, or keep to a bounded activation")
    return Fit(loop.whole(loop.best), tally.update, tally.best_update)


def _finite(loss: float | None) -> float | None:
    return loss if loss is not None and np.isfinite(loss) else None


class _Loop:
    """What lives on the device."""

    def __init__(self, plan: Plan, objective: Objective, backend: Framework) -> None:
        def learn(learner: Learner, fixed: Any, state: Tensor, total: Tensor, batch: Any, rate: Tensor) -> Any:
            frozen, anchors = fixed

            def mean_loss(weights: Any) -> tuple[Tensor, Tensor]:
                loss, after = objective.loss(weights | frozen, state, batch)
                return ops.mean(loss), after

            (loss, after), gradients = backend.gradient(mean_loss)(learner.weights)
            return adamw(learner, gradients, rate, anchors), after, total + loss

        self._backend, self._objective = backend, objective
        self._learn, self._evaluate = backend.compile(learn), backend.compile(objective.loss)
        self._validation = [(backend.put(batch), share) for batch, share in objective.validation()]
        self._first = first = objective.first_weights()
        self._frozen = backend.put({name: first[name] for name in plan.start.frozen + plan.start.derived})
        self._blank, self._zero = backend.put((np.zeros(objective.state_shape, np.float32), np.zeros((), np.float32)))
        self.learner = backend.put(new_learner({name: first[name] for name in first if name not in self._frozen}))
        self._anchors = self.learner.weights if plan.start.tunes else {}
        self.best, self._state, self._total, self._known = self.learner.average, self._blank, self._zero, 0.0

    def learn(self, batch: Any, share: float, rate: float) -> None:
        """`share` is how much of the batch has a target."""
        resident = self.learner, (self._frozen, self._anchors), self._state, self._total
        self.learner, self._state, self._total = self._learn(*resident, batch, np.array(rate, np.float32))
        self._known += share

    def training_loss(self) -> float | None:
        """The mean for a target, since the last call."""
        loss = float(self._total) / self._known if self._known else None
        self._total, self._known = self._zero, 0.0
        return loss

    def validate(self) -> Validation:
        """By the running average of the weights."""
        losses, state, weights = [], self._blank, self.learner.average | self._frozen
        for batch, _ in self._validation:
            loss, state = self._evaluate(weights, state, batch)
            losses.append(loss)
        parts, known = np.array([np.array(one) for one in losses], float), sum(share for _, share in self._validation)
        return Validation(float(sum(part.mean() for part in parts)) / known if known else None, parts)

    def is_finite(self) -> bool:
        return all(np.isfinite(weight).all() for weight in self.average().values())

    def average(self) -> Weights:
        return self.whole(self.learner.average)

    def whole(self, learned: Any) -> Weights:
        """On the host, with the frozen variables, which are never read back."""
        return self._first | {name: np.array(weight) for name, weight in learned.items()}

    def arrays(self) -> dict[str, Any]:
        """All that changes from one update to the next, on the host."""
        return {"/".join(path): np.array(array) for path, array in tree.flatten_with_path(self._changing())}

    def restore(self, arrays: dict[str, Any]) -> None:
        def named(group: str) -> Any:  # in our own order, because sums over the variables round by it
            return {name: arrays[f"{group}/{name}"] for name in self.best}

        learner = Learner._make([*map(named, Learner._fields[:-1]), arrays["updates"]])
        self.learner, self.best, self._state = self._backend.put((learner, named("best"), arrays["state"]))
        for name, column in self._objective.carried.items():
            column[:] = arrays[f"carried/{name}"]

    def _changing(self) -> dict[str, Any]:
        return {**self.learner._asdict(), "best": self.best, "state": self._state, "carried": self._objective.carried}
