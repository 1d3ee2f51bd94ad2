"""The models that a config names, and which of them takes each series."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from statecast.config import Config
from statecast.config.model import ModelEntry, ModelSettings
from statecast_models.core.arrays import Ints
from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.readings import Series
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving import folder, shipped
from statecast_models.serving.model import Model

_REMEMBERED = 1 << 16  # series whose way into a model of several fields is kept


def model_for(config: ModelSettings) -> Model:
    return folder.load(config.path) if config.path else shipped.pretrained(config.pretrained, **config.recipe)


def model_if_any(config: ModelSettings) -> Model | None:
    """None for a folder that is yet to be made."""
    return None if config.path and not config.path.exists() else model_for(config)


class Models(Sequence[Model]):
    """The distinct models of a config, each known by its place here. Entries that are alike have one between them."""

    def __init__(self, config: Config, of_entry: Sequence[Model]) -> None:
        self.of_entry, self._config = of_entry, config
        self._models = list({id(model): model for model in of_entry}.values())
        places = {id(model): place for place, model in enumerate(self._models)}
        self._places = [places[id(model)] for model in of_entry]
        fields = [model.spec.wiring.fields for model in self._models]
        self._wide, self.are_wired = [(place, own) for place, own in enumerate(fields) if len(own) > 1], any(fields)
        self.have_reach = any(isinstance(one.spec, PretrainedSpec) and one.spec.reach for one in self._models)
        self.way_in = lru_cache(_REMEMBERED)(self._way_in)

    @staticmethod
    def open(config: Config) -> "Models":
        opened: dict[Path | str, Model] = {}
        of_entry = []
        for place, entry in enumerate(config.entries):
            try:
                if entry.path:
                    model = opened[key] if (key := entry.path.resolve()) in opened else model_for(entry)
                    of_entry.append(opened.setdefault(key, model))
                    _refuse_misfit(entry, model)
                else:
                    model = model_for(entry)
                    of_entry.append(opened.setdefault(model.fingerprint, model))
            except InputError as error:
                raise InputError(f"{config.entry_name(place)}: {error}" if config.models else str(error)) from None
        return Models(config, of_entry)

    def __len__(self) -> int:
        return len(self._models)

    def __getitem__(self, place: int) -> Model:  # type: ignore[override]
        return self._models[place]

    def entries_of(self, place: int) -> list[str]:
        return [self._config.entry_name(entry) for entry, own in enumerate(self._places) if own == place]

    def entry_holding(self, place: int, series: Series) -> str:
        """The name of the entry by which this model has the series' state."""
        fields = self[place].spec.wiring.fields or (series.field,)
        entries = (self._config.entry_of(series.sensor, field) for field in (*fields, series.field))
        return self._config.entry_name(next(entry for entry in entries if self._places[entry] == place))

    def taking(self, sensor: str, field: str) -> int:
        """The model that this field's readings go to."""
        return self._places[self._config.entry_of(sensor, field)]

    def holding(self, series: Sequence[tuple[str, str]]) -> Ints:
        """The model of each state, by the series that it is stored as."""
        if len(self) == 1:
            return np.zeros(len(series), np.int64)
        return np.array([self._holding(*one) for one in series], np.int64)

    def only(self, place: int) -> "Models":
        """The same models, of which this one takes every series."""
        only = Models(self._config.model_copy(update={"models": ()}), self.of_entry)
        only._places = [place]
        return only

    def _holding(self, sensor: str, field: str) -> int:
        if field.startswith(WHOLE_SENSOR):
            with suppress(KeyError):
                return self._whole(sensor)[field]
        return self.taking(sensor, field)

    def _way_in(self, sensor: str, field: str) -> tuple[Series, int]:
        """As `Wiring.holder` and `Wiring.lanes`."""
        place = self.taking(sensor, field)
        wiring = self[place].spec.wiring
        holder, lane = wiring.holder(sensor, field), int(wiring.lanes([(sensor, field)])[0])
        if wiring.width > 1:
            holder = Series(sensor, next((name for name, own in self._whole(sensor).items() if own == place), field))
        return holder, lane if self._holding(*holder) == place else -1

    def _whole(self, sensor: str) -> dict[str, int]:
        """The sensor's models of several fields, by the field that names their state.

        That is `*` for the last, and for any other `*` with its first field.
        """
        found = [(place, own) for place, own in self._wide if any(self.taking(sensor, one) == place for one in own)]
        return {WHOLE_SENSOR + ("" if place == found[-1][0] else fields[0]): place for place, fields in found}


def _refuse_misfit(entry: ModelSettings, model: Model) -> None:
    """What only the folder can show to be wrong with its entry."""
    grid, name = model.spec.grid, f"the model at {entry.path}"
    if unknown := [one.name for one in entry.inputs if one.name not in model.inputs]:
        known = f"name one of {list(model.inputs)}" if model.inputs else "train it with --inputs"
        raise InputError(f"{name} has no input {unknown[0]!r}: {known}, or remove that from inputs")
    if own := [one.field for one in entry.sources_of(model.inputs) if entry.forecasts(one)]:
        raise InputError(f"{own[0]!r} is an input of {name}, so it cannot be forecast too: remove it from fields")
    if isinstance(entry, ModelEntry) and (lacking := [f for f in model.spec.wiring.fields if not entry.takes_field(f)]):
        raise InputError(f"{name} takes the field {lacking[0]!r}: add it to fields")
    if entry.hold and (grid.aggregate or not grid.step or entry.hold < grid.step):
        needs = "a model with one step and no aggregate"
        if grid.step and not grid.aggregate:
            needs = f"to last {format_duration(grid.step)} or more"
        raise InputError(f"hold needs {needs}, since {name} has {grid}")
