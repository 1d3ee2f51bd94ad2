"""A model on disk. Writing is atomic, and loading checks every byte. Nothing in it is a pickle."""

import hashlib
import io
import json
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any, Literal

import numpy as np

from statecast_models.core.errors import InputError, StatecastError
from statecast_models.core.readings import Series
from statecast_models.core.settings import Section, explained
from statecast_models.core.spec import Spec
from statecast_models.kinds import AnySpec, kind_of
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series.states import NETWORK_VERSION, STATISTICS_VERSION, States, first_layout, upgraded
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint

VERSIONS = {"format_version": 1, "statistics_version": STATISTICS_VERSION, "network_version": NETWORK_VERSION}
_MANIFEST = "manifest.json"
_FILES = ("weights.npz", "states.npz", "series.json", "probe.npz")
_KindName = Literal["trained", "imported", "pretrained"]
_SPECS: dict[_KindName, type[AnySpec]] = {"trained": Spec, "imported": ImportedSpec, "pretrained": PretrainedSpec}


class _Manifest(Section):
    format_version: int
    statistics_version: int
    network_version: int
    fingerprint: str
    kind: _KindName = "trained"
    spec: dict[str, Any]
    trained_until: int | None
    seen_until: int | None
    sha256: dict[str, str]


def check_destination(path: Path) -> None:
    """Refuses to replace anything but a model, and finds out early whether the place can be written to."""
    if path.exists():
        if not path.is_dir():
            raise InputError(f"{path} is a file, but a model is a folder: choose another place")
        if path.resolve().is_mount():
            raise InputError(f"{path} is a mount point, which cannot be replaced whole: choose a folder inside it")
        names = {entry.name for entry in path.iterdir()}
        if other := names - {_MANIFEST, *_FILES} or (set() if _MANIFEST in names else names):
            raise InputError(f"{path} holds {min(other)!r}, which is no part of a model: choose another folder")
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"cannot write the model, because {parent} is not a folder that you may write to")


def save(model: Model, path: Path) -> None:
    check_destination(path)
    if model.probe is None:
        raise ValueError("a model without a probe cannot be checked when it is loaded")
    trained = model.trained
    files = {
        "weights.npz": _pack(**model.weights),
        "states.npz": _pack(
            statistics=trained.states.statistics,
            network=trained.states.network,
            deviations=trained.deviations,
        ),
        "series.json": json.dumps(trained.series).encode(),
        "probe.npz": _pack(readings=model.probe.readings, expected=model.probe.expected),
    }
    manifest = _Manifest(
        **VERSIONS,
        fingerprint=model.fingerprint,
        kind=next(name for name, spec in _SPECS.items() if isinstance(model.spec, spec)),
        spec=model.spec.model_dump(mode="json"),
        trained_until=model.trained_until,
        seen_until=model.seen_until,
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    files[_MANIFEST] = manifest.model_dump_json(indent=2).encode() + b"\n"
    try:
        _replace(path.resolve(), files)
    except OSError as error:
        raise StatecastError(f"cannot write the model to {path}: {error.strerror}") from None


def load(path: Path) -> Model:
    """The probe is checked later, by the first `Forecaster`, because that needs a back end."""
    if not (path / _MANIFEST).is_file():
        found = f"it has no {_MANIFEST}" if path.is_dir() else "there is no such folder"
        raise InputError(f"no model at {path}: {found}; make one with `statecast train` or `statecast import`")
    try:
        return _load(path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the model file {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError, zipfile.BadZipFile) as error:
        raise _damaged(path, f"its files cannot be understood ({type(error).__name__})") from None


def _load(path: Path) -> Model:
    stored = json.loads((path / _MANIFEST).read_bytes())
    for key, known in VERSIONS.items():
        if stored[key] > known:
            raise InputError(f"the model at {path} has {key} {stored[key]}, newer than {known}: upgrade Statecast")
    with explained(f"the model at {path} is damaged: {_MANIFEST}"):
        manifest = _Manifest.model_validate(stored)
        spec = _SPECS[manifest.kind].model_validate(manifest.spec)
    files = {name: (path / name).read_bytes() for name in _FILES}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
            raise _damaged(path, f"{name} does not match its checksum")

    weights, states, probe = (_unpack(files[name]) for name in ("weights.npz", "states.npz", "probe.npz"))
    if fingerprint(stored["spec"], weights) != manifest.fingerprint:
        raise _damaged(path, f"{_MANIFEST} does not describe these weights")
    series = [Series(*pair) for pair in json.loads(files["series.json"])]
    layouts = kind_of(spec).layouts
    is_first = manifest.statistics_version == 1 and states["statistics"].dtype == first_layout(layouts.statistics)
    if is_first and spec.grid.step_us:
        states["statistics"] = upgraded(states["statistics"], layouts.statistics, spec.grid.step_us)
    if (
        {name: array.shape for name, array in weights.items()} != kind_of(spec).weight_shapes()
        or (states["statistics"].dtype, states["network"].dtype) != layouts
        or any(len(array) != len(series) for array in states.values())
    ):
        raise _damaged(path, f"its arrays do not have the shapes that {_MANIFEST} implies")
    trained = TrainingSeries(series, States(states["statistics"], states["network"]), states["deviations"])
    return Model(
        spec,
        weights,
        manifest.fingerprint,
        trained,
        Probe(**probe),
        manifest.trained_until,
        manifest.seen_until,
    )


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"the model at {path} is damaged: {cause}; copy or train it again")


def _pack(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _unpack(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def _replace(path: Path, files: dict[str, bytes]) -> None:
    """A reader sees the old model, the new one or, between two renames, none: never a mix."""
    new, old = (path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.{kind}") for kind in ("new", "old"))
    new.mkdir(parents=True)
    try:
        for name, content in files.items():
            with (new / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            path.rename(old)
        new.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
