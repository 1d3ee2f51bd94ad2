"""The file from which an interrupted run goes on. It lies beside the model's folder until the model is saved."""

import hashlib
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from statecast_models.core import arrayfile
from statecast_models.core.clock import format_time
from statecast_models.core.errors import InputError, StatecastError
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.training.plan import Plan

_FIRST, VERSION = 1, 2  # they differ in how the run was planned, and the first names no `start`
_HEADER = "header"
_UNREADABLE = ValueError, KeyError, TypeError, EOFError, RuntimeError, OverflowError, zipfile.BadZipFile


class Tally(BaseModel):
    """How far a run has come."""

    update: NonNegativeInt = 0
    best_update: NonNegativeInt = 0
    best_loss: float | None = None
    random: dict[str, Any] = Field(default_factory=dict)  # the state of NumPy's generator


class ResumeFile:
    def __init__(self, plan: Plan, model: Path, *, resume: bool) -> None:
        """With `resume`, reads the file and checks that it belongs to this plan."""
        self.path = _beside(model)
        self.tally: Tally | None = None  # of this run, once the file holds it
        self._identity: dict[str, Any] = json.loads(json.dumps(_identity(plan)))
        self._version = _FIRST if plan.first_rules else VERSION
        self._arrays: dict[str, Any] = {}
        try:
            self.found = self.path.exists()
            if resume:
                self._read()
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        except _UNREADABLE:
            raise self._damaged() from None

    def notes(self) -> list[str]:
        return [f"Resuming after update {self.tally.update:,}, from {self.path}"] if self.tally else []

    def warnings(self) -> list[str]:
        if self.found and not self.tally:
            return [f"Starting afresh, which will replace {self.path}: --resume would continue that interrupted run."]
        return []

    def arrays(self, like: dict[str, Any]) -> dict[str, Any]:
        ours, theirs = ({name: (one.shape, one.dtype) for name, one in some.items()} for some in (like, self._arrays))
        if ours != theirs:
            raise self._damaged()
        return self._arrays

    def save(self, tally: Tally, arrays: dict[str, Any]) -> None:
        header = json.dumps({"version": self._version, "run": self._identity, "tally": tally.model_dump()})
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StatecastError(f"cannot write {self.path}: {error.strerror}") from None
        arrayfile.write(self.path, {_HEADER: np.array(header.encode())} | arrays)
        self.tally = tally

    def remove(self) -> None:
        for path in (self.path, arrayfile.unfinished(self.path)):
            path.unlink(missing_ok=True)

    def _read(self) -> None:
        if not self.found:
            raise InputError(f"nothing to resume: there is no {self.path}; check --out, or leave out --resume to start")
        with np.load(self.path, allow_pickle=False) as file:  # the archive's own checksums cover every array
            self._arrays = dict(file)
        header = json.loads(self._arrays.pop(_HEADER).tobytes())
        if header["version"] not in (_FIRST, VERSION):
            raise InputError(f"another version of Statecast wrote {self.path}: use that, or leave out --resume")
        run = {"start": "scratch"} | header["run"]
        for key, ours in (self._identity | dict.fromkeys(run.keys() - self._identity.keys())).items():
            if (theirs := run.get(key)) != ours:
                raise InputError(
                    f"cannot resume, because {key} was {_shown(theirs)} and is now {_shown(ours)}: repeat the"
                    " interrupted command on the same data, or leave out --resume to start afresh"
                )
        self.tally = Tally.model_validate(header["tally"])
        np.random.default_rng().bit_generator.state = self.tally.random  # NumPy checks it

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is damaged: leave out --resume to start afresh")


def has_first_rules(model: Path) -> bool:
    """Whether the run that was interrupted on its way to this folder must be planned with `first_rules`."""
    with suppress(OSError, *_UNREADABLE), np.load(_beside(model), allow_pickle=False) as file:  # `ResumeFile` tells
        return bool(json.loads(file[_HEADER].tobytes())["version"] == _FIRST)
    return False


def _beside(model: Path) -> Path:
    model = model.resolve()
    return model.with_name(f"{model.name}.resume.npz")


def _identity(plan: Plan) -> dict[str, Any]:
    """All that decides the weights, causes before their consequences."""
    readings, start = plan.readings, plan.start
    digest = hashlib.sha256(json.dumps(readings.series).encode())
    for column in (
        readings.index,
        readings.time,
        readings.value,
        *(vars(readings.known).values() if readings.known else ()),
    ):
        digest.update(column.tobytes())
    return {
        "--init-from": start.model.fingerprint if start.model and plan.inherits else None,
        "start": "pretrained" if isinstance(plan.spec, PretrainedSpec) else "scratch",
        **plan.recipe.model_dump(mode="json", exclude={"start"}),
        **({"the pretrained version": plan.spec.version} if isinstance(plan.spec, PretrainedSpec) else {}),
        "--reinit": sorted(start.fresh),
        "--freeze": sorted(start.frozen),
        "--train-until": None if plan.trained_until is None else format_time(plan.trained_until),
        "the data": f"{len(readings):,} readings up to {format_time(readings.time[-1])} ({digest.hexdigest()[:16]})",
    }


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)[:200]
