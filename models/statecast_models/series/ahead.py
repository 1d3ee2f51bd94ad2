"""Taking the inputs out of a finite set of readings, as what each of the others knows ahead."""

from collections.abc import Sequence

import numpy as np

from statecast_models.core.errors import InputError
from statecast_models.core.known import Known
from statecast_models.core.readings import Readings, Series


def with_inputs(readings: Readings, inputs: Sequence[str]) -> Readings:
    """A sensor takes its own field of each name, or else that of the only sensor which has one.

    Of two values for one time, the later stands. Readings that know something already are left as they are.
    """
    if not inputs or readings.known is not None:
        return readings
    fields = sorted({series.field for series in readings.series})
    if lacking := [name for name in inputs if name not in fields]:
        raise InputError(f"the input {lacking[0]!r} matches no field: the data has {fields[:20]}")
    is_input = np.array([series.field in inputs for series in readings.series], np.bool_)
    targets, given = readings[~is_input[readings.index]], readings[is_input[readings.index]]
    if not len(targets):
        raise InputError(
            f"nothing is left to forecast beside the inputs {list(inputs)}: a field cannot be its own input"
        )

    given = given[np.flatnonzero(np.isfinite(given.value))]
    given = given[np.lexsort((given.time, given.index))]
    given = given[(np.diff(given.time, append=0) != 0) | (np.diff(given.index, append=-1) != 0)]
    edges = np.searchsorted(given.index, np.arange(len(readings.series) + 2))  # the last range is empty

    places = {series: i for i, series in enumerate(readings.series)}
    series, sources = [one for one in readings.series if one.field not in inputs], []
    for name in inputs:
        having = [i for one, i in places.items() if one.field == name]
        otherwise = having[0] if len(having) == 1 else len(places)
        sources.append([places.get(Series(one.sensor, name), otherwise) for one in series])
    index = (np.cumsum(~is_input) - 1)[targets.index]
    source = np.transpose(sources)[index]
    known = Known(edges[source], edges[source + 1], given.time, given.value)
    return Readings(series, index, targets.time, targets.value, targets.held, known)
