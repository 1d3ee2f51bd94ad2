"""What a config asks of the stage."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from statecast.config import Config
from statecast.config.messages import InputConfig
from statecast.config.model import InputRef
from statecast.formats.input.values import matcher
from statecast.ordering.layout import NEVER, RULE
from statecast.recovery.ordered import require_own_names
from statecast_models.core.arrays import Records
from statecast_models.core.clock import SECOND
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.errors import InputError
from statecast_models.core.spec import Grid
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model

WITH_READINGS = ""  # in place of a topic, for an input that comes on the readings' own
InputName = tuple[str, str, str]  # its topic, sensor and field
_SKEW = 2 * SECOND


def is_asked_for(config: Config) -> bool:
    """A model's folder may ask for the stage too, by having inputs."""
    return bool(config.input.rekey or config.input.lateness or any(one.hold or one.inputs for one in config.entries))


def feed_topics(config: Config) -> list[str]:
    """Those that have inputs alone."""
    named = (one.topic for entry in config.entries for one in entry.inputs)
    return [topic for topic in dict.fromkeys(named) if topic and topic not in config.input.topics]


class Rules:
    """`models` has the model of each of the config's entries."""

    def __init__(self, config: Config, models: Sequence[Model]) -> None:
        self.config, self.models = config, models
        self.sources = [entry.sources_of(model.inputs) for entry, model in zip(config.entries, models, strict=True)]
        self.is_on = is_asked_for(config) or any(self.sources)
        self.input_names = tuple(one.name for refs in self.sources for one in refs)
        self.width = max(map(len, self.sources))
        self.feeds = self._feeds()
        self.shared = {self.name_of(one, "") for refs in self.sources for one in refs if one.sensor}
        self._own = [{(self._topic(one), one.field) for one in refs if not one.sensor} for refs in self.sources]
        if self.is_on:
            require_own_names(config, self.feeds)
        is_read = matcher(config.input.fields, config.input.exclude_fields) or bool
        if lost := [one.field for refs in self.sources for one in refs if not (self._topic(one) or is_read(one.field))]:
            raise InputError(f"input.fields or input.exclude_fields drops the input {lost[0]!r}: let it pass")

    def name_of(self, source: InputRef, sensor: str) -> InputName:
        return self._topic(source), source.sensor or sensor, source.field

    def is_input(self, name: InputName) -> bool:
        topic, sensor, field = name
        if not self.width or name in self.shared:
            return bool(self.width)
        for entry, own in zip(self.config.models, self._own, strict=False):
            if entry.takes_sensor(sensor) and ((topic, field) in own or "*" in entry.fields):
                return (topic, field) in own
        return (topic, field) in self._own[-1]

    def table(self, partitions: int) -> Records:
        """By entry. `partitions` counts those of the readings."""
        source = self.config.input
        rules = np.zeros(len(self.models), RULE)
        rules["skew"] = _SKEW * (source.rekey and partitions > 1)
        rules["expiry"] = min(self.config.limits.series_expiry // MICROSECOND, NEVER // 2)
        if isinstance(source.lateness, timedelta):
            rules["lateness"] = source.lateness // MICROSECOND
        else:
            rules["late_steps"] = source.lateness or 0
        for rule, entry, model in zip(rules, self.config.entries, self.models, strict=True):
            spec, grid = model.spec, model.spec.grid
            rule["step"], rule["phase"] = grid.step_us or 0, grid.phase_us if isinstance(grid, Grid) else 0
            rule["aggregates"], rule["horizon"], rule["inputs"] = bool(grid.aggregate), spec.horizon, len(model.inputs)
            rule["hold"] = entry.hold // MICROSECOND if entry.hold else 0
            rule["reach"] = spec.reach // MICROSECOND if isinstance(spec, PretrainedSpec) and spec.reach else 0
        return rules

    def _topic(self, source: InputRef) -> str:
        return source.topic if source.topic and source.topic not in self.config.input.topics else WITH_READINGS

    def _feeds(self) -> dict[str, InputConfig]:
        """How to read each topic that has inputs alone. One of its inputs may say so for all."""
        feeds: dict[str, InputConfig] = {}
        refs = [one for refs in self.sources for one in refs if self._topic(one)]
        for one in (one for one in refs if one.format or one.paths or one.time_unit):
            if feeds.setdefault(self._topic(one), layout := one.source(self.config.input)) != layout:
                raise InputError(f"two inputs read {one.topic} in different ways: give both the same format and paths")
        return {self._topic(one): one.source(self.config.input) for one in refs} | feeds
