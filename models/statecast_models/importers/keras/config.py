"""A Keras model's description as a plain list of layers. Keras 2 and 3 describe them much alike."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from statecast_models.core.activations import canonical
from statecast_models.importers.stack import Unfit

ACTIVATION_LAYERS = ("Activation", "ELU", "LeakyReLU", "ReLU")
_MODELS = ("Sequential", "Functional", "Model")
_LIBRARIES = ("keras", "tf_keras", "tensorflow")


@dataclass(frozen=True)
class Entry:
    kind: str  # the class, with its module unless that is Keras
    config: dict[str, Any]
    name: str
    top: str  # the name of the outermost layer that holds it
    path: str  # of its weights in a `.keras` archive
    detached: bool = False  # it does not take the previous layer's output and nothing else

    def inner(self, layer: dict[str, Any], attribute: str) -> "Entry":
        """A layer or cell that this one wraps."""
        return replace(self, kind=_kind(layer), config=layer["config"], path=f"{self.path}/{attribute}")

    def cells(self) -> list["Entry"]:
        """Of an `RNN` layer."""
        cell = self.inner(self.config["cell"], "cell")
        if cell.kind != "StackedRNNCells":
            return [cell]
        return [cell.inner(one, f"cells/{place}") for one, place in _placed(cell.config["cells"])]


def entries(model: dict[str, Any]) -> list[Entry]:
    if _kind(model) not in _MODELS:
        raise Unfit(
            f"the model is a {model['class_name']!r}, whose layers are wired by its own code: save it as a Sequential"
            " or Functional model, or import its tf.train.Checkpoint"
        )
    return list(_walk(model["config"], None, "layers"))


def activation_name(given: Any, version: int) -> str:
    """From a name, a serialised function, or an activation layer."""
    if isinstance(given, dict) and given["class_name"] == "function":
        given = given["config"]
    elif isinstance(given, dict) and _kind(given) in ACTIVATION_LAYERS:
        return layer_activation(_kind(given), given["config"], version)
    elif isinstance(given, dict):
        raise ValueError(f"the activation {given['class_name']!r} is code, which is never run")
    name = str(given or "linear")
    try:
        return canonical("hard_sigmoid_keras2" if name == "hard_sigmoid" and version == 2 else name)
    except ValueError:
        raise ValueError(f"the activation {name[:40]!r} is not supported") from None


def layer_activation(kind: str, config: dict[str, Any], version: int) -> str:
    if kind == "Activation":
        return activation_name(config["activation"], version)
    slope = config.get("negative_slope", config.get("alpha", 0))
    ceiling, threshold = config.get("max_value"), config.get("threshold", 0)
    if kind == "ELU" and slope == 1:
        return "elu"
    if kind != "ELU" and slope > 0 and ceiling is None and not threshold:
        return canonical(f"leaky_relu({float(f'{slope:.7g}')})")  # Keras 2 stores the slope as a float32
    if kind != "ELU" and not slope and ceiling in (None, 6) and not threshold:
        return "relu6" if ceiling else "relu"
    raise ValueError(f"{kind} is not supported with these settings")


def _walk(config: Any, top: str | None, path: str) -> Iterator[Entry]:
    layers = config if isinstance(config, list) else config["layers"]  # a list before Keras 2.2.3
    previous = None
    for layer, place in _placed(layers):
        own = layer["config"]
        name = str(layer.get("name") or own["name"])
        fed = list(_tensors(layer["inbound_nodes"])) if "inbound_nodes" in layer else None
        detached = fed is not None and fed != ([(previous, 0)] if previous else [])
        if _kind(layer) in _MODELS and not detached:
            yield from _walk(own, top or name, f"{path}/{place}/layers")
        else:
            yield Entry(_kind(layer), own, name, top or name, f"{path}/{place}", detached)
        previous = name
    if isinstance(config, dict) and list(_tensors(config.get("output_layers", [previous, 0, 0]))) != [(previous, 0)]:
        outputs = sorted({name for name, _ in _tensors(config["output_layers"])})
        raise Unfit(f"it has several outputs, from {outputs[:5]}: save a model that gives the forecast alone")


def _kind(layer: dict[str, Any]) -> str:
    module = layer.get("module") or "keras"
    return str(layer["class_name"] if module.split(".")[0] in _LIBRARIES else f"{module}.{layer['class_name']}")


def _placed(layers: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], str]]:
    """An archive files each layer under its class in snake case, and numbers the repeats."""
    seen: Counter[str] = Counter()
    for layer in layers:
        name = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        yield layer, f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1


def _tensors(node: Any) -> Iterator[tuple[str, int]]:
    """The layer and output number of every tensor that is mentioned."""
    match node:
        case [str(layer), int(), int(output), *rest]:
            yield layer, output
            yield from _tensors(rest)
        case list() | dict():
            for part in node.values() if isinstance(node, dict) else node:
                yield from _tensors(part)
