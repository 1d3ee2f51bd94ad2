"""The variables in a TensorFlow checkpoint, less those that only training needs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.importers.stack import MAX_WEIGHT_BYTES, Unfit, listing

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_COUNTERS = re.compile(r"(.*/)?(beta\d_power|learning_rate|lr|global_step|epoch|step|decay|momentum|beta_\d)(_\d+)?")
_OF_TRAINING = re.compile(r".*optimi[sz]er.*|_*(compile_|compiled_)?metrics|keras_api|_loss_tracker|_?seed_generator")


def find_prefix(path: Path) -> Path | None:
    """From the prefix itself, one of its files, or the folder that training wrote to."""
    if path.is_dir():
        if (path / "saved_model.pb").exists():
            raise Unfit("it is a SavedModel, which is a program: load it with Keras, then call model.save('m.h5')")
        prefixes = [index.with_suffix("") for index in sorted(path.glob("*.index"))]
        if len(prefixes) > 1 and (path / "checkpoint").is_file():
            # The file may name the folder of another machine, so only the name counts.
            latest = re.match(rb'model_checkpoint_path: "(?:.*[/\\])?(.*)"', (path / "checkpoint").read_bytes())
            prefixes = [one for one in prefixes if latest and one.name.encode() == latest[1]] or prefixes
        if len(prefixes) > 1:
            raise Unfit(f"it holds several checkpoints: name one of {listing([str(one) for one in prefixes])}")
        return prefixes[0] if prefixes else None
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
    return Path(prefix) if Path(f"{prefix}.index").is_file() else None


def read_variables(prefix: Path, ignore: tuple[str, ...]) -> tuple[dict[str, Any], bool]:
    """The variables by name, and whether the checkpoint is object-based: then a name is a path of attributes."""
    import tensorflow as tf

    try:
        reader = tf.train.load_checkpoint(str(prefix.absolute()))  # absolute, so that it is never taken for a URL
        shapes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
        by_object = _OBJECT_GRAPH in shapes
        if by_object:
            keys = dict(_paths(reader.get_tensor(_OBJECT_GRAPH)))
        else:
            # An optimiser keeps its slots under their variable's name.
            keys = {name: name for name in sorted(shapes, key=_naturally) if not _is_slot(name, shapes)}
        if missing := [name for name, key in keys.items() if key not in shapes]:
            raise Unfit(f"its variable {listing(missing)} is missing")
        keys = {name: key for name, key in keys.items() if shapes[key] or _may_be_weight(name, types[key])}
        for pattern in ignore:
            if not any(fnmatchcase(name, pattern) for name in keys):
                raise Unfit(f"--ignore {pattern!r} matches none of {listing(keys, 40)}")
        keys = {name: key for name, key in keys.items() if not any(fnmatchcase(name, one) for one in ignore)}
        if sum(8 * np.prod(shapes[key], dtype=float) for key in keys.values()) > 2 * MAX_WEIGHT_BYTES:
            raise Unfit(f"its variables are over the limit of {MAX_WEIGHT_BYTES >> 20:,} MiB")
        return {name: np.asarray(reader.get_tensor(key)) for name, key in keys.items()}, by_object
    except (tf.errors.OpError, RuntimeError, IndexError):
        raise Unfit("its .index or .data file is damaged or missing: copy all of the checkpoint's files") from None


def _naturally(name: str) -> list[tuple[str, int]]:
    """So that `cell_2` comes before `cell_10`, and `dense` before `dense_1`."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d{0,9})", name.replace("/", "\0"))]


def _is_slot(name: str, shapes: dict[str, list[int]]) -> bool:
    """`dense/kernel/Adam_1`, also with scopes in front, as in `train/dense/kernel/Adam_1`."""
    parts = name.split("/")[:-1]
    return any(shapes.get("/".join(parts[start:])) == shapes[name] for start in range(len(parts)))


def _may_be_weight(name: str, dtype: Any) -> bool:
    """For a single number."""
    return bool(dtype.is_floating) and not _COUNTERS.fullmatch(name)


def _paths(serialised: bytes) -> Iterator[tuple[str, str]]:
    """Each variable's path through the model, in the order of the attributes, and its key.

    The keys will not do as names: they are the shortest paths, which in Keras 3 lead through the optimiser.
    """
    from google.protobuf.message import DecodeError
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    try:
        nodes = TrackableObjectGraph.FromString(serialised).nodes
    except DecodeError as error:
        raise RuntimeError from error
    seen, waiting = set(), [(0, "")]
    while waiting:
        number, path = waiting.pop()
        node = nodes[number]
        is_optimiser = node.slot_variables or any(one.local_name in ("_iterations", "iter") for one in node.children)
        if number in seen or is_optimiser:
            continue
        seen.add(number)
        yield from ((path[1:], one.checkpoint_key) for one in node.attributes if one.name == "VARIABLE_VALUE")
        children = [child for child in node.children if not _OF_TRAINING.fullmatch(child.local_name)]
        # Lists of all variables, such as `_trainable_variables`, say nothing of whose each is.
        children.sort(key=lambda child: child.local_name.endswith(("variables", "weights")))
        waiting += [(child.node_id, f"{path}/{child.local_name}") for child in reversed(children)]
