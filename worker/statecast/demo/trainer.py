"""Training in a process of its own, which can be stopped at once and keeps TensorFlow's chatter off the screen."""

import pickle
import sys
from pathlib import Path

from statecast.demo.child import Child
from statecast_models.serving.folder import save
from statecast_models.training.plan import Plan

_PROGRESS = "update "


class Trainer(Child):
    def __init__(self, plan: Plan, model: Path) -> None:
        """`model` must lie in a private folder, because the plan is handed over beside it as a pickle."""
        handover = model.with_name("plan.pickle")
        handover.write_bytes(pickle.dumps(plan))
        super().__init__("trainer", model.parent, __name__, handover, model)

    @property
    def updates(self) -> int:
        return sum(line.startswith(_PROGRESS) for line in self.lines())


def _train(handover: Path, model: Path) -> None:
    from statecast_models.device.backends import open_backend
    from statecast_models.training.run import train

    plan = pickle.loads(handover.read_bytes())
    trained = train(plan, open_backend("auto"), lambda update, _: print(f"{_PROGRESS}{update}", flush=True))
    save(trained.model, model)


if __name__ == "__main__":
    _train(*map(Path, sys.argv[1:]))
