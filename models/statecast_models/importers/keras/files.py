"""The two containers of a whole Keras model: a `.keras` archive, and the older HDF5 file."""

import io
import json
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py

from statecast_models.importers.keras.config import Entry, entries
from statecast_models.importers.keras.layers import Translator
from statecast_models.importers.stack import MAX_WEIGHT_BYTES, Stack, Unfit, listing

_MAX_CONFIG_BYTES = 16 << 20
_OF_TRAINING = {"optimizer", "metrics", "_metrics", "seed_generator"}


def read_archive(path: Path) -> Stack:
    with zipfile.ZipFile(path) as archive:

        def member(name: str, limit: int) -> bytes:
            if name not in archive.namelist():
                raise Unfit(f"it has no {name}, so it is not a whole Keras model: save one with model.save('m.keras')")
            if archive.getinfo(name).file_size > limit:
                raise Unfit(f"its {name} is over the limit of {limit >> 20:,} MiB")
            return archive.read(name)

        config, metadata = (json.loads(member(name, _MAX_CONFIG_BYTES)) for name in ("config.json", "metadata.json"))
        content = member("model.weights.h5", MAX_WEIGHT_BYTES)
    with h5py.File(io.BytesIO(content)) as file:
        # Keras 2 had another word for `layers`, and on Windows another separator.
        datasets = {
            name.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers"): dataset
            for name, dataset in _datasets(file).items()
        }
        datasets = {name: dataset for name, dataset in datasets.items() if _OF_TRAINING.isdisjoint(name.split("/"))}

        def names(entry: Entry) -> list[str]:
            own = [name for name in datasets if name.startswith(f"{entry.path}/vars/")]
            return sorted(own, key=lambda name: (len(name), name))

        return _translate(config, metadata["keras_version"], ".keras", datasets, names)


def read_hdf5(path: Path) -> Stack:
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise Unfit("it holds weights but no layers: load them into your model, then call model.save('m.keras')")
        if not isinstance(file.get("model_weights", getlink=True), h5py.HardLink):
            raise Unfit("its weights are missing")
        group, datasets = file["model_weights"], _datasets(file["model_weights"])

        def names(entry: Entry) -> list[str]:
            if not isinstance(group.get(entry.top, getlink=True), h5py.HardLink):
                return []
            own = [_text(name) for name in group[entry.top].attrs["weight_names"]]
            # A model inside the model has one list, in which the frozen weights come last.
            return [f"{entry.top}/{name}" for name in own if entry.name == entry.top or entry.name in name.split("/")]

        config, version = json.loads(file.attrs["model_config"]), _text(file.attrs["keras_version"])
        return _translate(config, version, ".h5", datasets, names)


def _translate(
    config: Any, version: str, suffix: str, datasets: dict[str, Any], names: Callable[[Entry], Iterable[str]]
) -> Stack:
    """Each layer takes its weights out of `datasets`, and none may be left."""
    taken: set[str] = set()

    def take(entry: Entry, wanted: list[str]) -> dict[str, Any]:
        own = [name for name in names(entry) if name not in taken]
        found = {short: name for short, name in zip(wanted, own, strict=False) if name in datasets}
        if len(found) < len(wanted):
            raise Unfit(f"a weight of {entry.name!r} is missing: it needs {', '.join(wanted)}, but has {len(found)}")
        taken.update(found.values())
        return {short: datasets[name][()] for short, name in found.items()}

    major = int(version.split(".")[0])
    if major < 2:
        raise Unfit("it is from Keras 1, whose weights have another layout: load and save it with Keras 2")
    stack = Translator(Stack(f"Keras {major} {suffix}"), major, take).translate(entries(config))
    if left := [name for name in datasets if name not in taken]:
        raise Unfit(f"no layer uses its weight {listing(left)}")
    return stack


def _datasets(group: Any) -> dict[str, Any]:
    """Visiting follows no link out of the file."""
    found: dict[str, Any] = {}
    group.visititems(lambda name, item: found.update({name: item}) if isinstance(item, h5py.Dataset) else None)
    if outside := [name for name, dataset in found.items() if dataset.external or dataset.is_virtual]:
        raise Unfit(f"its weight {listing(outside)} is stored in another file")
    if sum(dataset.nbytes for dataset in found.values()) > MAX_WEIGHT_BYTES:
        raise Unfit(f"its weights are over the limit of {MAX_WEIGHT_BYTES >> 20:,} MiB")
    return found


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
