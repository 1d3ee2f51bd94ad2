"""Which fields go into one state, and which it forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Series

WHOLE_SENSOR = "*"  # in place of a field's name, in a series that is several values wide


@dataclass(frozen=True)
class Wiring:
    """With no `fields`, every field of a sensor is a series, and is forecast from its own past."""

    fields: tuple[str, ...] = ()  # the network's inputs; a field's place here is its lane
    targets: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.fields) or 1

    @property
    def target_count(self) -> int:
        return len(self.targets) or 1

    def holder(self, sensor: str, field: str) -> Series:
        """The series whose state takes these readings."""
        if not self.fields:
            return Series(sensor, field)
        return Series(sensor, self.fields[0] if len(self.fields) == 1 else WHOLE_SENSOR)

    def lanes(self, series: Sequence[tuple[str, str]]) -> Ints:
        """Each one's place in its holder's input, or -1 for a field that the network does not take."""
        if not self.fields:
            return np.zeros(len(series), np.int64)
        places = {field: lane for lane, field in enumerate(self.fields)}
        return np.array([places.get(field, -1) for _, field in series], np.int64)

    def outputs(self, holder: Series) -> list[Series]:
        """What a holder's forecasts are published as."""
        return [Series(holder.sensor, target) for target in self.targets] if self.targets else [holder]
