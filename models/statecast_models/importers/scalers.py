"""The scalers that a network was trained with, as plain numbers."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.errors import InputError
from statecast_models.kinds.imported.spec import Scaler

Given = str | os.PathLike[str] | Mapping[str, Any] | Any  # a file, its keys, or a fitted scikit-learn scaler

_MAX_BYTES = 1 << 20
_PICKLES = (".joblib", ".pkl", ".pickle", ".gz", ".save", ".sav")
_FORMS = '{"min": [...], "max": [...]}, with "range": [-1, 1] unless that is 0 to 1, or {"mean": [...], "std": [...]}'


def identity(width: int) -> Scaler:
    return Scaler(offset=(0.0,) * width, scale=(1.0,) * width)


def read_scaler(given: Given, flag: str, columns: tuple[str, ...], allow_pickle: bool) -> Scaler:
    """`columns` are the fields that it must cover, in their order. A scaler of one column covers them all."""
    label = flag
    if isinstance(given, str | os.PathLike):
        if given == "none":
            return identity(len(columns))
        label, given = f"{flag} {given}", _load(Path(given), allow_pickle)
    try:
        with np.errstate(all="ignore"):
            offset, scale = _of_numbers(given) if isinstance(given, Mapping) else _of_object(given, columns)
    except ValueError as error:
        raise InputError(f"{label}: {error}") from None
    if not (np.isfinite(offset).all() and np.isfinite(scale).all() and (scale > 0).all()):
        raise InputError(f"{label}: every number must be finite, each std positive, and each max above its min")
    if sizes := {offset.size, scale.size} - {1, len(columns)}:
        names = ", ".join(columns) or "the one field"
        raise InputError(f"{label} has {max(sizes)} columns, but needs {len(columns)}: for {names}")
    offset, scale = (np.broadcast_to(column, len(columns)) for column in (offset, scale))
    return Scaler(offset=tuple(offset.tolist()), scale=tuple(scale.tolist()))


def _load(path: Path, allow_pickle: bool) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a scaler")
    if path.suffix.lower() not in _PICKLES and not content.startswith(b"\x80"):
        try:
            return dict(json.loads(content))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}; write {_FORMS}") from None
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{path} is not a JSON object: write {_FORMS}") from None
    if not allow_pickle:
        raise InputError(
            f"{path} is a pickle, and reading one runs any code in it: pass --allow-pickle if you trust it, or write"
            f" its numbers as JSON: {_FORMS}"
        )
    try:
        import joblib

        with warnings.catch_warnings(action="ignore"):  # of another scikit-learn's version; only numbers are taken
            return joblib.load(path)
    except ModuleNotFoundError as error:
        raise InputError(f"reading {path} needs the module {error.name}: pip install scikit-learn") from None
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{path} cannot be unpickled ({type(error).__name__}): write it as JSON: {_FORMS}") from None


def _of_numbers(given: Mapping[str, Any]) -> tuple[Floats, Floats]:
    def numbers(key: str) -> Floats:
        value = given.get(key, (0, 1))
        value = np.ravel(value) if hasattr(value, "shape") else value
        try:
            return np.array(
                [float(one) for one in (value if isinstance(value, list | tuple | np.ndarray) else [value])]
            )
        except (ValueError, TypeError, OverflowError):
            raise ValueError(f"{key} must be a number, or a list with one for each field") from None

    if given.keys() == {"mean", "std"}:
        return numbers("mean"), np.where(numbers("std") == 0, 1, numbers("std"))
    if given.keys() - {"range"} != {"min", "max"}:
        raise ValueError(f"it has the keys {list(given)[:10]}, but must be {_FORMS}")
    low, high, ends = numbers("min"), numbers("max"), numbers("range")
    if len(low) != len(high) or len(ends) != 2:
        raise ValueError("min and max must be equally long, and range must hold two numbers")
    scale = np.where(high == low, 1, high - low) / (ends[1] - ends[0])  # a constant column, as scikit-learn takes it
    return low - ends[0] * scale, scale


def _of_object(scaler: Any, columns: tuple[str, ...]) -> tuple[Floats, Floats]:
    kind = type(scaler).__name__
    if kind not in ("MinMaxScaler", "StandardScaler", "RobustScaler", "MaxAbsScaler") or getattr(scaler, "clip", False):
        raise ValueError(f"it is a {kind}, but must be a MinMax, Standard, Robust or MaxAbs scaler that does not clip")
    if not hasattr(scaler, "scale_"):
        raise ValueError("it has not been fitted")
    fitted = list(getattr(scaler, "feature_names_in_", ()))
    if sorted(fitted) == sorted(columns) and fitted != list(columns):
        raise ValueError(f"it was fitted on {','.join(fitted)}, in that order, but the fields are {','.join(columns)}")
    scale = np.ravel(1.0 if scaler.scale_ is None else scaler.scale_).astype(float)
    if kind == "MinMaxScaler":
        return -scaler.min_ / scale, 1 / scale
    center = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return np.ravel(0.0 if center is None else center).astype(float), scale
