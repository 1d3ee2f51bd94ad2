"""Writing named arrays to an .npz file, whole or not at all, and with no pickle."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core.errors import InputError, StatecastError


def check_destination(path: Path, model: Path) -> None:
    """Finds out early whether the place can be written to, and guards the files that the command reads."""
    if path.suffix != ".npz":
        raise InputError(f"cannot write {path}: end its name with .npz")
    if os.path.realpath(path.parent) == os.path.realpath(model):
        raise InputError(f"cannot write {path}: a model's folder holds nothing else, so choose a place outside it")
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: {path.parent} is not a folder that you may write to")


def unfinished(path: Path) -> Path:
    """Where `write` leaves its work if it is killed. The next one takes the same place."""
    return path.with_name(f".{path.name}.part")


def write(path: Path, arrays: Mapping[str, Any]) -> None:
    try:
        file = unfinished(path).open("wb")
        try:
            with file:
                np.savez(file, allow_pickle=False, **arrays)
                file.flush()
                os.fsync(file.fileno())
            unfinished(path).replace(path)
        finally:
            unfinished(path).unlink(missing_ok=True)
    except OSError as error:
        raise StatecastError(f"cannot write {path}: {error.strerror}") from None
