"""A whole run of pretraining, which goes on from its last round if it was interrupted."""

import hashlib
import itertools
import json
import os
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core import arrayfile
from statecast_models.core.arrays import Weights
from statecast_models.core.errors import InputError
from statecast_models.device.backends import open_framework
from statecast_models.pretraining.settings import Settings
from statecast_models.pretraining.supply import shards

_ROUND = 4  # shards that are on the device together, and take turns


def pretrain(data: Path, out: Path, settings: Settings, progress: Callable[[int, float], None]) -> None:
    """Writes the weights to `out`. `progress` hears how many shards are done, and the loss on the last ones."""
    os.environ["KERAS_BACKEND"] = "jax"
    backend = open_framework()
    import jax

    from statecast_models.pretraining import learning

    jax.config.update("jax_default_matmul_precision", "default")  # learning does not need a GPU's last digits
    resume = _ResumeFile(out, data, settings)
    first = learning.first_weights(settings)
    done, carried = resume.read(jax.tree.leaves((first, moments := learning.optimiser(settings).init(first))))
    weights, moments = backend.put(jax.tree.unflatten(jax.tree.structure((first, moments)), carried))
    learn = learning.learner(settings, backend)
    with closing(shards(data, settings, range(done, settings.shards))) as supply:
        ready = [backend.put(shard) for shard in itertools.islice(supply, _ROUND)]
        while ready:
            losses = []
            for shard in ready * settings.visits:
                weights, moments, loss = learn(weights, moments, shard)
                losses.append(loss)
            done, fresh = done + len(ready), losses[: len(ready)]
            ready = [backend.put(shard) for shard in itertools.islice(supply, _ROUND)]  # while the device works
            resume.write(done, jax.tree.leaves((weights, moments)))
            progress(done, float(np.mean(fresh)))
    learned: Weights = {name: np.asarray(weight) for name, weight in weights.items()}
    arrayfile.write(out, learned)
    resume.path.unlink(missing_ok=True)


class _ResumeFile:
    def __init__(self, out: Path, data: Path, settings: Settings) -> None:
        self.path, corpus = out.with_suffix(".resume.npz"), hashlib.sha256()
        for file in sorted(data.glob("*.parquet")):
            corpus.update(file.read_bytes())
        self._run = settings.model_dump() | {"the corpus": corpus.hexdigest()[:16]}

    def read(self, first: list[Any]) -> tuple[int, list[Any]]:
        """How many shards are done, and the arrays after them."""
        if not self.path.exists():
            return 0, first
        try:
            with np.load(self.path, allow_pickle=False) as file:
                for key, theirs in json.loads(file["run"].item()).items():
                    if theirs != self._run[key]:
                        raise InputError(
                            f"{self.path} is of a run where {key} was {theirs}, not {self._run[key]}: repeat that run's"
                            " command, or delete the file to start afresh"
                        )
                return int(file["done"]), [file[str(place)] for place in range(len(first))]
        except InputError:
            raise
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{self.path} is damaged: delete it to start afresh") from None

    def write(self, done: int, arrays: list[Any]) -> None:
        named = {str(place): np.asarray(array) for place, array in enumerate(arrays)}
        arrayfile.write(self.path, named | {"done": np.array(done), "run": np.array(json.dumps(self._run))})
