"""Where training starts: from nothing, or from a model's variables, of which some may be renewed or frozen."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from statecast_models.core.arrays import Weights
from statecast_models.core.errors import InputError
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model
from statecast_models.training.recipe import Recipe


@dataclass(frozen=True)
class Start:
    model: Model | None = None
    kept: Weights = field(default_factory=dict)  # the variables that begin as the model has them
    fresh: tuple[str, ...] = ()  # those that begin as in a new network instead
    frozen: tuple[str, ...] = ()  # some of the kept ones
    derived: tuple[str, ...] = ()  # other kept ones, which are not learned but follow from those that are

    @property
    def learns(self) -> bool:
        return self.model is None or bool(self.fresh) or len(self.frozen + self.derived) < len(self.kept)

    @property
    def tunes(self) -> bool:
        """Whether a whole network of the pretrained kind goes on learning, and so has much to forget."""
        return self.model is not None and isinstance(self.model.spec, PretrainedSpec) and not self.fresh

    def notes(self) -> list[str]:
        if self.model is None:
            return []
        groups = {
            "Trained further": [name for name in self.kept if name not in self.frozen + self.derived],
            "Re-initialised": self.fresh,
            "Frozen": self.frozen,
            "Derived anew, if the validation range allows": self.derived * self.learns,
            "Left out": [name for name in self.model.weights if name not in self.kept and name not in self.fresh],
        }
        lines = [f"{title}: {', '.join(names)}" for title, names in groups.items() if names]
        return [f"Starting from model {self.model.fingerprint}", *lines]


@dataclass(frozen=True)
class InitFrom:
    """What was asked for. The patterns are those of a shell, over names such as `lstm_0/kernel`."""

    model: Model
    reinit: Sequence[str] = ()
    freeze: Sequence[str] = ()

    def __post_init__(self) -> None:
        _matching("--freeze", self.freeze, self.model.weights)  # now, rather than after the data is read

    @property
    def settings(self) -> dict[str, Any]:
        """The recipe's keys that the model settles, unless they are given anew."""
        spec = self.model.spec
        settings = {key: value for part in (spec.grid, spec) for key, value in part if key in Recipe.model_fields}
        settings["horizon"] = spec.asked
        if isinstance(spec, PretrainedSpec):
            del settings["units"]
        elif isinstance(spec, ImportedSpec):
            del settings["layers"]
            settings |= {"dropout": 0.0, "learning_rate": 0.001}  # Keras's default, so it most likely suits the network
        return settings

    def check_unchanged(self, recipe: Recipe) -> None:
        """An imported network stays what it is."""
        settings, free = self.settings, {"updates", "learning_rate", "seed"}
        for key in sorted(recipe.model_fields_set - free):
            if key not in settings or getattr(recipe, key) != settings[key]:
                raise InputError(
                    f"an imported model's {key} cannot be set in training, which takes only {', '.join(sorted(free))}"
                )

    @property
    def fields(self) -> frozenset[str]:
        """Those that the model knows of. The new data need not have them all."""
        return self.model.fields | Recipe(**self.settings).named_fields

    def start(self, shapes: dict[str, tuple[int, ...]]) -> Start:
        """For a network with these variables. Whatever it cannot take from the model must be named by `reinit`."""
        theirs = self.model.weights
        # An imported network's normalisation is a part of its scaler, and its bands come from its residuals.
        fixed = [name for name in theirs if name.startswith("affine_")]
        learned = [name for name in shapes | theirs if name not in (*fixed, BAND_OFFSETS)]
        renewed = _matching("--reinit", self.reinit, learned)
        misfits = {name: "is not in the new network" for name in theirs if name not in shapes}
        for name, shape in shapes.items():
            if name not in theirs:
                misfits[name] = "is not in the model"
            elif theirs[name].shape != shape:
                misfits[name] = f"is {list(theirs[name].shape)} in the model but {list(shape)} in the new network"
        if unnamed := [name for name in misfits if name not in renewed]:
            raise InputError(
                f"{unnamed[0]} {misfits[unnamed[0]]}: keep the model's settings, or give up its values with --reinit"
                f" for {', '.join(unnamed)}"
            )
        kept = {name: theirs[name] for name in shapes if name not in renewed}
        for pattern in self.freeze:
            if not any(fnmatchcase(name, pattern) for name in kept):
                raise InputError(f"--freeze {pattern!r} matches only what --reinit names, and that must be trained")
        fresh = tuple(name for name in shapes if name in renewed)
        frozen = _matching("--freeze", [*self.freeze, *fixed], kept)
        return Start(self.model, kept, fresh, frozen, (BAND_OFFSETS,) * (BAND_OFFSETS in kept.keys() - frozen))


def _matching(flag: str, patterns: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(
                f"{flag} {pattern!r} matches no variable: write one like 'lstm_0/*' for {', '.join(names)}"
            )
    return tuple(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))


def init_from(model: Model | None, reinit: Sequence[str], freeze: Sequence[str]) -> InitFrom | None:
    if model is None and (reinit or freeze):
        raise InputError("--reinit and --freeze choose among a model's variables: name the model with --init-from")
    return InitFrom(model, reinit, freeze) if model else None
