"""The optimiser's loop, which keeps the best running average of the weights by validation.

The weights, the optimiser's state, the carried h and c and the validation batches stay on the device. An update
sends its batch and its learning rate, and fetches nothing, so the host can prepare the next batch meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import tree

from statecast_models.core.arrays import Weights
from statecast_models.core.errors import StatecastError
from statecast_models.device.backends import Backend
from statecast_models.device.cells import Tensor
from statecast_models.training.objective import Objective
from statecast_models.training.optimiser import Learner, adamw, new_learner
from statecast_models.training.plan import Plan
from statecast_models.training.resume import ResumeFile, Tally
from statecast_models.training.tensorboard import EventLog

_CHECKS, _PATIENCE = 20, 6  # validations in a full run, and in a row without progress before it stops
_MAX_UNSAVED = 200  # updates that an interruption may cost

Progress = Callable[[int, float | None], None]  # hears of each update, with the best validation loss so far


@dataclass(frozen=True)
class Fit:
    weights: Weights
    updates: int
    best_update: int  # zero if none did better than the weights that it started from


def fit(
    plan: Plan,
    objective: Objective,
    backend: Backend,
    random: np.random.Generator,
    progress: Progress,
    resume: ResumeFile | None,
    log: EventLog | None,
) -> Fit:
    """`random` is the generator that `objective` draws from."""
    loop, every = _Loop(plan, objective, backend), max(plan.updates // _CHECKS, 10)
    tally = Tally()
    if resume and resume.tally:
        tally = resume.tally
        loop.restore(resume.arrays(like=loop.arrays()))
        random.bit_generator.state = tally.random
    elif plan.start.kept and not plan.start.fresh:
        tally.best_loss = _finite(loop.validation_loss())  # a whole network is only replaced by a better one
    if log:
        log.begin(tally.update)
        if not tally.update:
            log.add(0, {"loss/validation": loop.validation_loss()}, loop.average())

    batches = objective.training(tally.update)
    while tally.update < plan.updates and tally.update - tally.best_update < _PATIENCE * every:
        update = tally.update = tally.update + 1
        rate = plan.recipe.learning_rate * (0.55 + 0.45 * np.cos(np.pi * update / plan.updates))
        loop.learn(*next(batches), rate)
        checks, loss = update % every == 0 or update == plan.updates, None
        if checks:
            loss = loop.validation_loss()
            # With nothing to validate on, the latest is kept.
            if (loss is None or loss <= (np.inf if tally.best_loss is None else tally.best_loss)) and loop.is_finite():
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

    def __init__(self, plan: Plan, objective: Objective, backend: Backend) -> None:
        def learn(learner: Learner, frozen: Any, state: Tensor, total: Tensor, batch: Any, rate: Tensor) -> Any:
            differentiated = backend.gradient(lambda weights: objective.loss(weights | frozen, state, batch))
            (loss, after), gradients = differentiated(learner.weights)
            return adamw(learner, gradients, rate), after, total + loss

        self._backend, self._objective = backend, objective
        self._learn, self._evaluate = backend.compile(learn), backend.compile(objective.loss)
        self._validation = [(backend.put(batch), share) for batch, share in objective.validation()]
        self._first = first = objective.first_weights()
        self._frozen = backend.put({name: first[name] for name in plan.start.frozen + plan.start.derived})
        self._blank, self._zero = backend.put((np.zeros(objective.state_shape, np.float32), np.zeros((), np.float32)))
        self.learner = backend.put(new_learner({name: first[name] for name in first if name not in self._frozen}))
        self.best, self._state, self._total, self._known = self.learner.average, self._blank, self._zero, 0.0

    def learn(self, batch: Any, share: float, rate: float) -> None:
        """`share` is how much of the batch has a target."""
        resident = self.learner, self._frozen, self._state, self._total
        self.learner, self._state, self._total = self._learn(*resident, batch, np.array(rate, np.float32))
        self._known += share

    def training_loss(self) -> float | None:
        """The mean for a target, since the last call."""
        loss = float(self._total) / self._known if self._known else None
        self._total, self._known = self._zero, 0.0
        return loss

    def validation_loss(self) -> float | None:
        """The mean for a target, by the running average of the weights."""
        losses, state, weights = [], self._blank, self.learner.average | self._frozen
        for batch, _ in self._validation:
            loss, state = self._evaluate(weights, state, batch)
            losses.append(loss)
        known = sum(share for _, share in self._validation)
        return sum(map(float, losses)) / known if known else None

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
