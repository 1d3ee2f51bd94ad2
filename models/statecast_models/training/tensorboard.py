"""Losses and histograms in TensorBoard's event format.

TensorBoard's own `EventFileWriter` opens its file through TensorFlow, which a run on JAX must not import.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core.arrays import Singles, Weights
from statecast_models.core.errors import InputError, StatecastError

_BUCKETS = 30


class EventLog:
    def __init__(self, folder: Path, model: Path | None) -> None:
        """Writes nothing yet, but finds out whether it could."""
        try:
            from tensorboard.compat.proto import event_pb2
            from tensorboard.summary.writer.record_writer import RecordWriter
        except ModuleNotFoundError:
            raise InputError('--logdir needs TensorBoard: pip install ".[tensorboard]"') from None
        self._messages, self._writer = event_pb2, RecordWriter
        folder = Path(os.path.realpath(folder))
        if model and folder.is_relative_to(model.resolve()):
            raise InputError(
                f"cannot log to {folder}: a model's folder holds nothing else, so choose a place outside it"
            )
        existing = next(one for one in (folder, *folder.parents) if os.access(one, os.F_OK))
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"cannot log to {folder}: {existing} is not a folder that you may write to")
        now = time.time_ns()  # TensorBoard reads a run's files in the order of their names
        self._path = folder / f"events.out.tfevents.{now // 10**9}.{now % 10**9:09}.statecast"

    def begin(self, done: int) -> None:
        """Tells TensorBoard to forget what an earlier run logged beyond the `done` updates that this one keeps."""
        self._write(0, file_version="brain.Event:2")
        self._write(done + 1 if done else 0, session_log={"status": self._messages.SessionLog.START})

    def add(self, update: int, figures: Mapping[str, float | None], weights: Weights) -> None:
        values: list[dict[str, Any]] = [
            {"tag": tag, "simple_value": figure} for tag, figure in figures.items() if figure is not None
        ]
        for name, weight in weights.items():
            if len(finite := weight[np.isfinite(weight)]):
                values.append({"tag": name, "histo": _histogram(finite)})
        self._write(update, summary={"value": values})

    def _write(self, update: int, **content: object) -> None:
        event = self._messages.Event(wall_time=time.time(), step=update, **content)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                self._writer(file).write(event.SerializeToString())
        except OSError as error:
            raise StatecastError(f"cannot log to {self._path.parent}: {error.strerror}") from None


def _histogram(weight: Singles) -> dict[str, Any]:
    values = weight.astype(np.float64)
    counts, edges = np.histogram(values, _BUCKETS)
    return {
        "min": values.min(),
        "max": values.max(),
        "num": len(values),
        "sum": values.sum(),
        "sum_squares": values @ values,
        "bucket_limit": edges[1:].tolist(),
        "bucket": counts.tolist(),
    }
