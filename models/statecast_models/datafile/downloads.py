"""The sensor of rows that name none: their file, or what several downloads have in common."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Floats, Ints
from statecast_models.datafile.instants import NO_TIME
from statecast_models.datafile.labels import Labels
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.paths import without_years
from statecast_models.datafile.table import Table


def file_labels(table: Table, time: Ints, values: Sequence[Floats], options: DataOptions) -> Labels:
    spans = list(table.spans())
    families = defaultdict(list)
    for source, span in zip(table.sources, spans, strict=True):
        if source.family and (rows := span.start + np.flatnonzero(time[span] != NO_TIME)).size:
            families[source.family].append(rows)
    alike = {
        family
        for family, files in families.items()
        if not any(_differ(*pair, time, values) for pair in pairwise(sorted(files, key=lambda own: time[own].min())))
    }
    own = [source.family if source.family and source.family in alike else source.sensor for source in table.sources]
    middles = [time[(span.start + span.stop) // 2] for span in spans]
    years = np.array(middles, "datetime64[us]").astype("datetime64[Y]").astype(np.int64) + 1970
    named = [options.sensor or sensor for sensor in without_years(own, years.tolist())]
    codes, sensors = pd.factorize(np.array(named, object))
    return Labels(
        np.repeat(codes, table.sizes) if len(sensors) > 1 else np.broadcast_to(0, len(time)), sensors.tolist()
    )


def _differ(earlier: Ints, later: Ints, time: Ints, values: Sequence[Floats]) -> bool:
    """Whether two files' rows tell different stories of one stretch of time. A last row may have been unfinished."""
    shared = later[time[later] < time[earlier].max()]
    if len(shared) < 2 or not values:
        return False
    before, after = (pd.MultiIndex.from_arrays([time[rows], values[0][rows]]) for rows in (earlier, shared))
    return bool(after.isin(before).mean() < 0.5)
